"""With next to no noise, a query gives what DuckDB gives."""

import numpy as np
import pandas as pd
import pytest

import dprelease as dp

JOIN = "visits v JOIN shops s ON v.shop = s.id"
SAME_AS_DUCKDB = [
    "SELECT COUNT(*), COUNT(cost), COUNT(DISTINCT person), COUNT(town) FROM visits",
    "SELECT SUM(cost), SUM(age), AVG(cost), VAR_POP(age), STDDEV(cost) FROM visits",
    "SELECT sex, VARIANCE(cost), STDDEV_POP(age), COUNT(*) FROM visits GROUP BY sex ORDER BY 1",
    "select V.SEX, sum(v.Cost) from VISITS v where age between 20 and 30 group by all order by 1;",
    "SELECT FLOOR(age / 10) * 10 AS decade, COUNT(*) FROM visits GROUP BY decade",
    "SELECT FLOOR(cost / 100), AVG(age) FROM visits GROUP BY 1 HAVING COUNT(*) > 0 ORDER BY 1",
    "SELECT CEIL((cost + 10) / 170) c, COUNT(*) n FROM visits GROUP BY 1 HAVING n > 0 ORDER BY c",
    "SELECT age // 25, age % 2, COUNT(*) FROM visits GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT CASE WHEN cost <= 100 THEN 'low' WHEN cost < 500 THEN 'high' ELSE 'other' END AS band,"
    " COUNT(*) FROM visits GROUP BY band ORDER BY band DESC",
    "SELECT debt > 0 AS owes, COUNT(*) FROM visits GROUP BY owes ORDER BY owes",
    "SELECT CASE sex WHEN 'F' THEN 1 ELSE 0 END, COUNT(*) FROM visits GROUP BY 1 ORDER BY 1",
    "SELECT DATE_TRUNC('month', date) AS month, COUNT(*) FROM visits GROUP BY month ORDER BY 1",
    "SELECT YEAR(date), EXTRACT(quarter FROM date), SUM(age) FROM visits GROUP BY 1, 2 ORDER BY 2",
    "SELECT HOUR(seen), COUNT(*) FROM visits WHERE date >= DATE '2024-03-01' GROUP BY 1 ORDER BY 1",
    "SELECT CAST(seen AS DATE), COUNT(*) FROM visits GROUP BY 1 ORDER BY 1",
    "SELECT town, COUNT(DISTINCT person) FROM visits GROUP BY town ORDER BY town",
    "SELECT town FROM visits GROUP BY town ORDER BY town NULLS FIRST",
    "SELECT sex, town, code, AVG(age) FROM visits GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
    "SELECT age, COUNT(*) AS count FROM visits GROUP BY age HAVING COUNT(*) > 22 "
    "ORDER BY count DESC, age LIMIT 5 OFFSET 1",
    "SELECT shop + 1, COUNT(*) FROM visits GROUP BY shop ORDER BY AVG(cost)",
    "SELECT ROUND(100 * SUM(age) / COUNT(*)), -SUM(age), GREATEST(COUNT(*), 0) FROM visits",
    "SELECT AVG(CASE WHEN sex = 'F' THEN 1 ELSE 0 END), COUNT(*) FILTER (WHERE cost > 9), "
    "COUNT_IF(age < 18), SUM(age * 2), VAR_POP(age % 7), COUNT(*) FROM visits",
    "SELECT SUM(LEAST(GREATEST(debt, 0), 1000)), SUM(LEAST(age, 50)) FROM visits",
    "SELECT SUM(cost), AVG(cost) FROM visits WHERE cost BETWEEN 100 AND 120",
    f"SELECT region, COUNT(*), SUM(rent) FROM {JOIN} GROUP BY region ORDER BY region",
    f"SELECT shop, region, COUNT(*) FROM {JOIN} GROUP BY shop, region ORDER BY shop",
    f"SELECT COUNT(*) FROM {JOIN} WHERE s.region = 'North' AND age > 40",
    "SELECT COALESCE(region, 'none') r, COUNT(*) FROM visits LEFT JOIN shops ON id = shop "
    "GROUP BY r ORDER BY r",
    f"SELECT rent, COUNT(*) / rent, SUM(rent * age) FROM {JOIN} GROUP BY rent ORDER BY rent",
    '-- note\nSELECT /* c */ Sex AS "A b", COUNT(1) AS rows FROM "Visits" GROUP BY "A b" '
    "ORDER BY rows DESC; -- done",
    "SELECT 'all', STRFTIME(seen, '%d %H') || 'h', SUM(1) FROM visits GROUP BY 1, 2 ORDER BY 2",
    "SELECT COUNT(*) FROM visits WHERE MONTH(date) IN (2, 12) AND (age < 9 OR shop = 1)",
    "SELECT COUNT(*) FROM visits WHERE seen::date <> '2024-01-02' AND LOWER(sex) NOT LIKE 'f%'",
    "SELECT COUNT(*) FROM visits WHERE COALESCE(FLOOR(cost / 50), 2) = 2 AND age % 2 = 0",
    "SELECT shop, SUM(CASE WHEN sex = 'F' THEN cost ELSE 0 END), COUNT_IF(age > shop), "
    "AVG(age) FILTER (WHERE cost > 9 AND seen < '2024-01-05') FROM visits GROUP BY 1 ORDER BY 1",
    "SELECT COUNT_IF(town <> 'Ayr'), COUNT_IF(town IS NULL), COUNT(debt) FILTER (WHERE shop = 1) "
    "FROM visits",
    "SELECT AVG(cost::double), STDDEV(ABS(cost - 9) / 60), SUM(9 / NULLIF(age, 0)) FROM visits",
    "SELECT ROUND(AVG(age)::numeric, 1), CAST(AVG(age) AS DECIMAL(9, 1)), SQRT(VAR_POP(age)), "
    "COALESCE(SUM(age) / NULLIF(COUNT(*), 0), 0), ABS(-COUNT(*)), AVG(age)::int FROM visits",
    "SELECT sex, CASE WHEN COUNT(*) > 1000 THEN AVG(age) END, IF(COUNT(*) > 1000, 'many', 'few') "
    "FROM visits GROUP BY sex HAVING SUM(age) / (COUNT(*) - 1) > 1 ORDER BY sex",
]


def assert_same(found, expected, tolerance=1e-4):
    assert len(found) == len(expected)
    for at in range(expected.shape[1]):
        ours, theirs = found.iloc[:, at], expected.iloc[:, at]
        assert ours.isna().tolist() == theirs.isna().tolist()
        if theirs.dtype.kind in "if":
            assert ours.dropna().tolist() == pytest.approx(theirs.dropna().tolist(), tolerance)
        else:
            assert ours.dropna().tolist() == theirs.dropna().tolist()


@pytest.mark.parametrize("sql", SAME_AS_DUCKDB)
def test_a_query_agrees_with_duckdb(visits, answer, exact, shops, sql):
    ordered = sql + " ORDER BY 1" if sql.endswith("decade") else sql
    assert_same(answer(visits, sql, tables={"shops": shops}), exact(ordered))


def test_quantiles_in_every_spelling(visits, answer, frame):
    sql = (
        "SELECT MEDIAN(cost) a, QUANTILE(cost, 0.9) b, QUANTILE_CONT(age, .25) c, "
        "PERCENTILE_DISC(0.25) WITHIN GROUP (ORDER BY age DESC) d, MEDIAN(age * 2) e FROM visits"
    )
    expected = [*frame.cost.quantile([0.5, 0.9]), *frame.age.quantile([0.25, 0.75])]
    found = answer(visits, sql).iloc[0, :5].tolist()
    assert found == pytest.approx([*expected, 2 * frame.age.median()], abs=1)


def test_a_quantile_of_a_wide_column_has_four_digits(register, answer):
    columns = {"big": {"type": "integer", "min": 0, "max": 10**9}}
    data = register(pd.DataFrame({"big": [0, 123_456_789, 10**9]}), columns)
    assert answer(data, "SELECT MEDIAN(big / 10) m FROM visits").m[0] == 12_350_000


def test_the_selected_columns_come_first_and_intervals_follow(visits):
    sql = "SELECT COUNT(*), sex, AVG(hours-per-week) AS hours FROM visits GROUP BY sex"
    table = dp.releases.query(visits, sql, epsilon=1).table
    assert list(table) == [
        "count",
        "sex",
        "hours",
        "count_low",
        "count_high",
        "hours_low",
        "hours_high",
    ]
    assert table.sex.tolist() == ["M", "F"]


def test_width_bucket_has_a_bucket_for_each_side(visits, answer, frame):
    table = answer(visits, "SELECT WIDTH_BUCKET(cost, 0, 400, 4), COUNT(*) FROM visits GROUP BY 1")
    inside = np.histogram(frame.cost.dropna(), [-10, 0, 100, 200, 300, 400, 501])[0]
    assert table.iloc[:6, 0].tolist() == list(range(6))
    assert table["count"].tolist() == [*inside, frame.cost.isna().sum()]


@pytest.mark.parametrize("side", ["", "LEFT"])
def test_a_public_table_lists_the_keys_of_a_text_column(register, frame, answer, side):
    towns = pd.DataFrame({"Town": ["Ayr", "Bath", "Cork"], "land": ["S", "E", "I"]})
    key = "land" if side else "town"
    sql = f"SELECT {key}, COUNT(*) FROM visits {side} JOIN towns USING (town) GROUP BY 1"
    counts = answer(register(frame), sql, tables={"towns": towns})["count"].tolist()
    ayr, bath = (frame.town == "Ayr").sum(), (frame.town == "Bath").sum()
    assert counts == ([bath, 0, ayr, len(frame) - ayr - bath] if side else [ayr, bath, 0])


@pytest.mark.parametrize("epsilon", [0.001, 10**6])
def test_an_empty_table_gives_every_group_and_means_within_bounds(register, frame, answer, epsilon):
    data = register(frame.head(0), delta=1e-6)
    sql = "SELECT shop, AVG(cost) a, STDDEV(age) s, MEDIAN(age) m FROM visits GROUP BY shop"
    table = answer(data, sql, epsilon=epsilon)
    assert table.shop.tolist() == list(range(6))
    assert table.a.between(-10, 500).all()
    assert table.m.between(0, 99).all()
    assert table.notna().all(axis=None)
    by_town = sql.replace("shop", "town") + " HAVING a > 1 ORDER BY town"
    assert answer(data, by_town, epsilon=epsilon).empty


def test_a_weight_counts_as_rows(register, answer):
    rows = pd.DataFrame({"x": [1, 9], "n": [3 * 10**12, 10**12]})
    data = register(rows, {"x": {"type": "float", "min": 0, "max": 10}}, weight="n")
    table = answer(data, "SELECT COUNT(*), AVG(x), VAR(x), MEDIAN(x) FROM visits", epsilon=1)
    assert table.iloc[0, :4].tolist() == pytest.approx([4e12, 3, 12, 1])


def test_days_are_those_of_the_columns_time_zone(register, answer):
    column = {"type": "datetime", "min": "2024-03-30", "max": "2024-04-01"}
    rows = pd.DataFrame({"at": ["2024-03-31T22:30:00Z", "2024-03-30T23:30:00Z"]})
    data = register(rows, {"at": column | {"timezone": "Europe/Paris"}})
    table = answer(data, 'SELECT "at", COUNT(*) FROM visits GROUP BY 1')
    assert table["count"].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("rents", "opened"),
    [
        (["1500.5", "2000", "", "7"], ["2019-12-31", "2020-01-15", "2021-03-20", "2022-01-13"]),
        (["1,500.5", "2e3", "n/a", "7"], ["31/12/2019", "15/01/2020", "20/03/2021", "13/1/2022"]),
        (["1500,5", "2 000", "NaN", "7"], ["31 Dec 2019", "15 Jan 2020", "20 Mar 2021", ""]),
    ],
)
def test_a_public_table_is_read_as_people_write_it(register, answer, rents, opened):
    data = register(pd.DataFrame({"shop": [0, 1, 1, 2]}), {"shop": {"type": "integer"}})
    shops = pd.DataFrame({"shop": range(4), "rent": rents, "opened": opened, "code": "007"})
    sql = (
        "SELECT code, SUM(rent) AS every, SUM(rent) FILTER (WHERE opened >= '2020-01-01') AS new "
        "FROM visits JOIN s USING (shop) GROUP BY code"
    )
    found = answer(data, sql, tables={"s": shops}).iloc[0]
    assert found.code == "007"
    assert [found.every, found.new] == pytest.approx([5500.5, 4000], abs=0.1)


def test_ambiguous_public_dates_are_refused_only_where_they_are_used(visits, answer):
    tables = {"s": pd.DataFrame({"shop": [0], "opened": ["01/02/2020"]})}
    sql = "SELECT COUNT(*) FROM visits JOIN s USING (shop)"
    assert answer(visits, sql, tables=tables)["count"][0] > 0
    with pytest.raises(dp.InputError, match="Write them as 2024-12-31"):
        answer(visits, sql + " WHERE opened > '2020-01-15'", tables=tables)


def test_a_join_on_a_derived_column_meets_its_values(register, answer):
    lookup = {"A1": "heart", "A2": "heart", "B1": "lung"}
    chapter = {"type": "category", "values": ["heart", "lung"], "from": "code", "lookup": lookup}
    data = register(pd.DataFrame({"code": ["A1", "A2", "B1"]}), {"chapter": chapter})
    fees = pd.DataFrame({"chapter": ["heart", "lung"], "fee": [10, 1]})
    sql = "SELECT SUM(fee) FROM visits JOIN fees USING (chapter)"
    assert answer(data, sql, tables={"fees": fees}).sum_fee[0] == 21


def test_an_expression_of_two_wide_columns_can_be_grouped(register, answer):
    wide = {"type": "integer", "min": 0, "max": 499}
    rows = pd.DataFrame({"a": [400, 30, 7], "b": [100, 20, 9], "g": [0, 0, 499]})
    data = register(rows, dict.fromkeys(rows, wide))
    table = answer(data, "SELECT g, SUM(a - b) AS gap FROM visits GROUP BY g").set_index("g")
    assert table.gap[table.gap != 0].to_dict() == {0: 310, 499: -2}


def test_an_expression_works_where_no_key_is_found(register, frame, answer):
    data = register(frame[:0], delta=1e-3)
    assert answer(data, "SELECT town, SUM(age * shop) FROM visits GROUP BY town").empty
