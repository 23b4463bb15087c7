"""Faults that users have met in other libraries."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import dprelease as dp

X = {"x": {"type": "float", "min": 0, "max": 10, "nullable": True}}


@pytest.mark.parametrize("call", ["SUM", "AVG", "VAR", "STDDEV", "MEDIAN"])
def test_a_column_without_bounds_is_given_private_ones(visits, answer, exact, call):
    sql = f"SELECT {call}(debt) FROM visits WHERE debt > 0"
    expected = exact(sql.replace("VAR(", "VARIANCE(")).iloc[0, 0]
    assert answer(visits, sql).iloc[0, 0] == pytest.approx(expected, rel=2e-3)


def test_nan_and_infinity_never_get_through_clamping(register, answer):
    data = register(pd.DataFrame({"x": [np.nan, np.inf, -np.inf, 1e308, 4]}), X)
    table = answer(data, "SELECT SUM(x), AVG(x), VAR_POP(x), MEDIAN(x), COUNT(x) FROM visits")
    assert np.isfinite(table.to_numpy()).all()
    assert table.iloc[0, :3].tolist() == pytest.approx([24, 6, 18], abs=0.01)


@pytest.mark.parametrize(("kind", "bound"), [("float", 1e308), ("integer", 2**62 - 1)])
def test_bounds_whose_sum_could_overflow_are_as_good_as_none(register, answer, kind, bound):
    column = {"type": kind, "min": -bound, "max": bound}
    data = register(pd.DataFrame({"x": [3] * 100}), {"x": column})
    assert answer(data, "SELECT SUM(x) FROM visits").sum_x[0] == pytest.approx(300, rel=1e-3)


def test_a_sum_past_64_bits_does_not_wrap(register, answer):
    column = {"type": "integer", "min": -(10**15), "max": 10**15}
    data = register(pd.DataFrame({"x": [10**15] * 20_000}), {"x": column})
    table = answer(data, "SELECT SUM(x), STDDEV(x) FROM visits")
    assert table.sum_x[0] == pytest.approx(2e19)
    assert table.stddev_x[0] < 1e11


@pytest.fixture(scope="module")
def one_user_in_100_groups(register):
    rows = pd.DataFrame({"user": 1, "shop": range(100)})
    columns = {"shop": {"type": "integer", "min": 0, "max": 99}}
    return register(rows, columns, unit={"column": "user", "max_rows": 100}, delta=1e-3)


@pytest.mark.parametrize("key", ["shop // 100", "CASE WHEN shop >= 0 THEN 'all' END", "chain"])
def test_the_noise_covers_100_rows_that_an_expression_merges(one_user_in_100_groups, answer, key):
    data, sql = one_user_in_100_groups, "SELECT COUNT(*) FROM visits JOIN s USING (shop) GROUP BY "
    options = {"tables": {"s": pd.DataFrame({"shop": range(100), "chain": "one"})}}
    for method, bound in (("laplace", "sensitivity"), ("gaussian", "sensitivity_squared")):
        release = dp.releases.query(data, sql + key, epsilon=1, method=method, **options)
        assert release.record["noise"][0][bound] == ("100" if method == "laplace" else "10000")
    assert answer(data, sql + key, **options)["count"].tolist() == [100]
    assert answer(data, sql + key, max_rows_per_group=1, **options)["count"].tolist() == [1]
    assert answer(data, sql + "shop", max_rows_per_group=1, **options)["count"].sum() == 100


def test_the_epsilon_asked_for_is_the_whole_querys(register, frame):
    data = register(frame, unit={"column": "person", "max_rows": 2}, epsilon=1)
    sql = (
        "SELECT COUNT(*), COUNT(DISTINCT person), SUM(age), AVG(cost), VAR(cost), MEDIAN(age) "
        "FROM visits GROUP BY sex HAVING SUM(shop) > 0"
    )
    record = dp.releases.query(data, sql, epsilon=0.3).record
    assert data.remaining() == Fraction(7, 10)
    assert math.isclose(sum(Fraction(n["epsilon"]) * n["times"] for n in record["noise"]), 0.3)


def test_a_number_with_one_possible_value_has_that_mean_and_no_spread(register):
    data = register(pd.DataFrame({"x": [0.5, 0.5, 3]}), X)
    sql = "SELECT AVG(x) AS a, MEDIAN(x) AS m, STDDEV(x) AS s FROM visits WHERE x = 0.5"
    row = dp.releases.query(data, sql, epsilon=0.01).table.iloc[0]
    assert row[["a", "a_low", "a_high", "m", "m_low", "m_high"]].tolist() == [0.5] * 6
    assert row[["s", "s_low", "s_high"]].tolist() == [0] * 3
