"""Noise, intervals, dry runs and prices."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease.errors import InputError

GROUPS = 1500
COLUMNS = {
    "g": {"type": "integer", "min": 0, "max": GROUPS - 1},
    "x": {"type": "integer", "min": 0, "max": 100},
}
COUNT = "SELECT COUNT(*) AS n FROM visits"


@pytest.fixture(scope="module", params=[1, 100])
def alike(request, register):
    """Groups that all hold the same skewed values, so that each is a further trial."""
    values, weights = [0, 3, 10, 11, 40, 90], np.array([4, 3, 3, 2, 2, 1]) * request.param
    rows = pd.DataFrame({"x": values, "n": weights}).merge(
        pd.DataFrame({"g": range(GROUPS)}), how="cross"
    )
    return register(rows, COLUMNS, weight="n", delta=1e-3), np.repeat(values, weights)


@pytest.mark.parametrize(("method", "epsilon"), [("laplace", 1), ("laplace", 30), ("gaussian", 1)])
def test_intervals_hold_the_truth_95_times_in_100(alike, answer, method, epsilon):
    data, x = alike
    truths = {
        "COUNT(*)": len(x),
        "SUM(x)": x.sum(),
        "AVG(x)": x.mean(),
        "VAR(x)": x.var(ddof=1),
        "STDDEV_POP(x)": x.std(),
        "SUM(x) / COUNT(*)": x.mean(),
        "QUANTILE(x, 0.7)": np.quantile(x, 0.7),
    }
    items = ", ".join(f'{call} AS "{call}"' for call in truths)
    table = answer(data, f"SELECT {items} FROM visits GROUP BY g", epsilon=epsilon, method=method)
    for call, truth in truths.items():
        held = (table[f"{call}_low"] <= truth + 1e-9) & (truth - 1e-9 <= table[f"{call}_high"])
        assert held.mean() > 0.93, call
    if epsilon == 1:
        assert (abs(table["COUNT(*)"] - len(x)) > 0.7 * (table["COUNT(*)_high"] - len(x))).any()


def test_a_count_and_a_sum_share_one_draw_of_noise(alike, answer):
    data, x = alike
    sql = "SELECT COUNT(*) n, SUM(x) s FROM visits GROUP BY g"
    table = answer(data, sql, epsilon=0.1, delta=0)
    # With half of epsilon each, these would be 28 and 2,828.
    assert (table.n - len(x)).std() == pytest.approx(20, rel=0.1)
    assert (table.s - x.sum()).std() == pytest.approx(1414, rel=0.1)


def test_gaussian_noise_is_chosen_only_where_it_errs_less(register, frame):
    data = register(frame, unit={"column": "person", "max_rows": 100}, epsilon=10, delta=1e-5)

    def method(**options):
        asked = dp.releases.query(data, COUNT + " GROUP BY age", epsilon=1, dry_run=True, **options)
        return asked.record["method"]

    assert method() == "laplace"
    assert method(max_rows_per_group=1) == "gaussian"
    assert method(max_rows_per_group=1, delta=0) == "laplace"


def test_a_dry_run_goes_from_epsilon_to_error_and_back(register, frame):
    data = register(frame, epsilon=1)

    def dry(sql, **options):
        return dp.releases.query(data, sql, dry_run=True, **options).record

    assert dry(COUNT, epsilon=0.1)["expected_error"] == {"error": {"n": 30}}
    assert dry(COUNT, error=30)["cost"]["epsilon"] == pytest.approx(0.0982, abs=1e-4)
    mean = "SELECT AVG(age) AS mean, MEDIAN(age), COUNT(*) FROM visits"
    found = dry(mean, error={"mean": 0.5}, group_size=1000)["expected_error"]
    assert found["error"]["mean"] == pytest.approx(0.5, rel=0.01)
    with pytest.raises(InputError, match="how many rows"):
        dry(mean, error=1)
    assert data.remaining() == 1


def test_limits_and_where_cut_the_noise(visits):
    def error(sql, **options):
        record = dp.releases.query(visits, sql, epsilon=1, dry_run=True, **options).record
        return record["expected_error"]["error"]["s"]

    whole = "SELECT SUM(cost) s FROM visits "
    assert error(whole, max_rows_per_group=1) == pytest.approx(error(whole) / 2, rel=0.01)
    assert error(whole + "WHERE cost < 50") == pytest.approx(error(whole) / 10, rel=0.01)


def test_queries_on_rows_that_cannot_overlap_share_one_epsilon(register, frame, shops):
    data = register(frame, epsilon=1)
    joined = f"{COUNT} JOIN shops ON shop = id WHERE region = "
    for sql in (joined + "'North'", joined + "'South'", COUNT + " WHERE shop = 5"):
        dp.releases.query(data, sql, tables={"shops": shops}, epsilon=0.6)
    assert data.remaining() == Fraction(2, 5)


def test_a_function_in_where_is_priced_as_the_ranges_that_pass(register, frame):
    data = register(frame, epsilon=1)
    for month in (1, 12):
        release = dp.releases.query(data, f"{COUNT} WHERE MONTH(date) = {month}", epsilon=1)
    assert release.record["where"] == data.where("date >= '2024-12-01'").predicate.text


def test_a_rare_key_is_left_out(register, frame):
    data = register(frame.assign(town=["Rare", *frame.town[1:]]), epsilon=1, delta=1e-6)
    sql = "SELECT town, COUNT(*) FROM visits GROUP BY town"
    release = dp.releases.query(data, sql, epsilon=1, seed=1)
    assert release.table.town.dropna().tolist() == ["Ayr", "Bath", "O'Hare"]
    assert [noise["epsilon"] for noise in release.record["noise"]] == ["1"]


def test_keys_are_found_as_easily_for_units_that_may_have_many_rows(register, answer):
    rows = pd.DataFrame({"user": np.arange(900) // 3, "town": ["Ayr", "Bath", "Hull"] * 300})
    unit = {"column": "user", "max_rows": 50}
    data = register(rows, {"town": {"type": "text"}}, unit=unit, delta=0.1)
    sql = "SELECT town, COUNT(*) FROM visits GROUP BY town"
    assert answer(data, sql, epsilon=1, delta=1e-6).town.tolist() == ["Ayr", "Bath", "Hull"]
    units = answer(data, "SELECT COUNT(DISTINCT user) AS n FROM visits GROUP BY town", epsilon=200)
    assert units.n.between(295, 305).sum() == 3


def test_at_a_large_epsilon_every_key_of_two_units_is_found(register, answer):
    rows = pd.DataFrame({"user": np.arange(40) // 20, "code": list(range(20)) * 2})
    unit = {"column": "user", "max_rows": 20}
    data = register(rows, {"code": {"type": "integer"}}, unit=unit, delta=0.1)
    assert len(answer(data, "SELECT code, COUNT(*) FROM visits GROUP BY code")) == 20


def test_confidence_sets_the_level_of_the_intervals(alike, answer):
    data, x = alike
    table = answer(data, COUNT + " GROUP BY g", epsilon=0.1, delta=0, confidence=0.6)
    held = (table.n_low <= len(x)) & (len(x) <= table.n_high)
    assert held.mean() == pytest.approx(0.6, abs=0.05)
    with pytest.raises(InputError, match="a share from"):
        answer(data, COUNT, confidence=95)


def test_a_count_of_units_does_not_stop_disjoint_counts_from_sharing(register, frame):
    data = register(frame, unit={"column": "person", "max_rows": 20}, epsilon=1)
    for age in range(9):
        dp.releases.query(data, f"{COUNT} WHERE age = {age}", epsilon=0.1)
    dp.releases.query(data, "SELECT COUNT(DISTINCT person) FROM visits WHERE shop = 1", epsilon=0.1)
    assert data.remaining() == Fraction(8, 10)
