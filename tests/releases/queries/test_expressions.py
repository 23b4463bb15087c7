"""Expressions are worked out on the rows themselves, and none can fail."""

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease.releases.common.weights import weight_notes
from dprelease.releases.queries.statement import Statement
from tests.releases.queries.test_answers import assert_same

WIDE = {"type": "float", "min": 0, "max": 100_000}
SAME_AS_DUCKDB = [
    "SELECT shop, SUM(debt * (1 - cost / 500)) FROM visits GROUP BY shop ORDER BY shop",
    "SELECT AVG(debt - cost), SUM(age * debt) / SUM(age), CORR(age, age * shop) FROM visits",
    "SELECT COVAR_POP(age, age + shop), AVG(date::date - DATE '2024-01-01') FROM visits",
    "SELECT SUM(LEAST(cost, 5)), SUM(LEAST(cost + 0, 5)) FROM visits",
    "SELECT age, COUNT(*) FROM visits WHERE age BETWEEN 17 AND 21 GROUP BY age ORDER BY age",
    "SELECT COUNT(*) FROM visits WHERE age > shop * 10 AND town LIKE '%a%'",
    "SELECT sex, shop, COUNT(*) FROM visits GROUP BY ROLLUP (sex, shop) ORDER BY 1, 2",
    "SELECT shop, COUNT(*) / SUM(COUNT(*)) OVER (), RANK() OVER (ORDER BY SUM(age)), "
    "SUM(SUM(age)) OVER (ORDER BY shop) FROM visits GROUP BY shop ORDER BY shop",
    "SELECT 'f' g, COUNT(*) FROM visits WHERE sex = 'F' UNION ALL "
    "SELECT 'm', COUNT(*) FROM visits WHERE sex = 'M' ORDER BY 1",
    "WITH spent AS (SELECT person, SUM(cost) total FROM visits GROUP BY 1) "
    "SELECT AVG(total), COUNT_IF(total > 500) FROM spent",
    "SELECT AVG(age) FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY person ORDER BY seen) n "
    "FROM visits) WHERE n = 1",
    "SELECT COUNT(*) FROM visits a JOIN visits b ON a.person = b.person AND a.age < b.age",
    "SELECT COUNT(*) FROM visits WHERE person IN (SELECT person FROM visits WHERE age > 90)",
    "SELECT COUNT(*) FROM visits WHERE debt > (SELECT AVG(debt) FROM visits)",
    "SELECT COUNT(*) FROM (SELECT DISTINCT person, sex FROM visits)",
    *(
        "SELECT COUNT(*), SUM(s) FROM (SELECT person, shop // 3 s FROM visits WHERE age < 50 "
        f"{word} SELECT person, shop // 3 FROM visits WHERE sex = 'F')"
        for word in ("UNION ALL", "UNION", "INTERSECT", "EXCEPT")
    ),
    "SELECT COUNT(*) FROM (SELECT person FROM visits EXCEPT "
    "SELECT person FROM visits WHERE age > 50)",
    "SELECT COUNT(*) FROM (SELECT person, CASE WHEN age > 50 THEN person END FROM visits "
    "GROUP BY 1, 2)",
    "SELECT DISTINCT town FROM visits ORDER BY town",
]


@pytest.mark.parametrize("sql", SAME_AS_DUCKDB)
def test_a_query_agrees_with_duckdb(visits, answer, exact, sql):
    assert_same(answer(visits, sql), exact(sql), tolerance=1e-3)


def test_a_comparison_of_wide_columns_is_exact(register, answer):
    data = register(pd.DataFrame({"a": [20.0] * 1000, "b": 10.0}), {"a": WIDE, "b": WIDE})
    assert answer(data, "SELECT COUNT(*) FILTER (WHERE a > b) AS n FROM visits").n[0] == 1000


def test_what_would_fail_is_null(register, answer):
    columns = {"x": {"type": "integer", "min": -1, "max": 20}, "word": {"type": "text"}}
    data = register(pd.DataFrame({"x": [-1, 0, 20], "word": ["7", "no", "a"]}), columns)
    known = {"1 / x": 2, "5 % x": 2, "LN(x)": 1, "SQRT(x)": 2, "x * 922337203685477580": 2}
    known |= {"EXP(x * 100)": 2, "POWER(x, 0.5)": 2, "CAST(word AS INT)": 1}
    items = ", ".join(f'COUNT({text}) AS "{text}"' for text in known)
    assert answer(data, f"SELECT {items} FROM visits").iloc[0][list(known)].to_dict() == known


def test_rows_are_selected_before_a_unit_is_bounded(register, answer):
    rows = pd.DataFrame({"plane": np.arange(10_000) // 100, "day": np.arange(10_000) % 100})
    columns, sql = {"day": {"type": "integer"}}, "SELECT COUNT(*) n FROM visits WHERE day >= 95"
    limited = register(rows, columns, unit={"column": "plane", "max_rows": 20})
    assert answer(limited, sql).n[0] < 200
    assert answer(limited, sql, max_rows=20).n[0] == 500
    assert answer(register(rows, columns, unit={"column": "plane"}), sql).n[0] == 500


def test_count_if_has_the_noise_of_the_sum_that_it_is(register, frame):
    data = register(frame, unit={"column": "person", "max_rows": 16}, delta=1e-3)

    def error(call):
        sql = f"SELECT {call} AS n FROM visits GROUP BY age"
        options = {"epsilon": 1, "method": "gaussian", "max_rows_per_group": 1, "dry_run": True}
        return dp.releases.query(data, sql, **options).record["expected_error"]["error"]["n"]

    summed = error("SUM(CASE WHEN shop > 2 THEN 1 ELSE 0 END)")
    assert error("COUNT_IF(shop > 2)") == pytest.approx(summed, rel=0.05)


def test_a_named_query_is_found_however_it_is_laid_out(register, frame):
    data = register(frame, epsilon=1)
    sql = "SELECT sex, COUNT(*) FROM visits WHERE town = 'Ayr' GROUP BY sex"
    first = dp.releases.query(data, sql, epsilon=1, name="q")
    tidied = "select sex,\n  count( * ) -- all\nfrom visits where town='Ayr'\ngroup  by sex;"
    again = dp.releases.query(data, tidied, epsilon=1, name="q")
    assert again.replayed
    assert again.table.equals(first.table)
    with pytest.raises(dp.NameTaken):
        dp.releases.query(data, sql.replace("Ayr", "AYR"), epsilon=1, name="q")


def test_an_underscore_stands_for_a_hyphen_in_a_name(visits, answer, frame):
    table = answer(visits, "SELECT SUM(hours_per_week) AS hours FROM visits")
    assert table.hours[0] == frame["hours-per-week"].sum()


def test_survey_weights_estimate_the_population(register):
    rows = pd.DataFrame({"x": [1, 1, 9], "w": [10.0, 20.0, 70.0]})
    columns = {"x": {"type": "integer", "min": 0, "max": 9}, "w": WIDE | {"max": 100}}
    data = register(rows, columns, survey_weight="w")
    sql = "SELECT COUNT(*), SUM(x), AVG(x), MEDIAN(x) FROM visits"
    with pytest.warns(dp.PrivacyWarning):
        release = dp.releases.query(data, sql, epsilon=10**6, seed=0)
    assert release.table.iloc[0, :4].tolist() == pytest.approx([100, 660, 6.6, 9], rel=1e-3)
    assert release.record["notes"][0] == weight_notes(data.schema)[0]
    assert "not weighted" not in str(release.record["notes"])


def test_a_plot_shows_the_schemas_labels(register):
    column = {
        "type": "category",
        "values": [1, 2],
        "label": "Sex",
        "labels": {1: "Men", 2: "Women"},
    }
    data = register(pd.DataFrame({"sex": [1, 2]}), {"sex": column})
    release = dp.releases.query(data, "SELECT sex, COUNT(*) FROM visits GROUP BY 1", epsilon=1)
    panel = release.plot().axes[0]
    assert panel.get_xlabel() == "Sex"
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["Men", "Women"]


def test_a_predicate_that_format_one_wrote_out_is_kept_for_its_query(visits):
    def kept(stored):
        statement = Statement("SELECT COUNT(*) FROM visits WHERE FLOOR(cost / 50) = 2", visits, {})
        statement.keep_predicate(stored)
        return statement.where.text

    assert kept("cost >= 100 AND cost < 150") == "cost >= 100 AND cost < 150"
    assert not kept("cost >= 100 AND cost < 150 AND age >= 18")
