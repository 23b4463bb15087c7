"""Bounds that a query pays to find, and declared ones that are far too wide."""

import numpy as np
import pandas as pd
import pytest

import dprelease as dp

UNITS = 3000
COUNT = "SELECT COUNT(*) AS n, SUM(x) AS total FROM visits"


@pytest.fixture(scope="module")
def skewed():
    random = np.random.default_rng(0)
    user = np.repeat(np.arange(UNITS), random.geometric(0.2, UNITS))
    return pd.DataFrame({"user": user, "x": random.lognormal(3, 1, len(user))})


@pytest.fixture(scope="module")
def unbounded(register, skewed):
    return register(skewed, {"x": {"type": "float"}}, unit={"column": "user"})


def test_a_release_says_its_bounds_and_what_they_may_have_cut(unbounded, skewed):
    release = dp.releases.query(unbounded, COUNT, epsilon=1, seed=0)
    totals = skewed.groupby("user").x.agg(["size", "sum"])
    for found, real in zip(release.record["bounds"], (totals["size"], totals["sum"]), strict=True):
        assert real.quantile(0.95) < found["bound"] < 2 * real.max()
        assert (real - found["bound"]).clip(lower=0).sum() <= found["may_cut"]
        assert any(f"A bound of {found['bound']:,.6g} on" in n for n in release.record["notes"])
    assert release.table.n[0] == pytest.approx(len(skewed), rel=0.02)


def test_intervals_allow_for_what_a_found_bound_cuts(unbounded, skewed, answer):
    tables = pd.concat(answer(unbounded, COUNT, epsilon=1, seed=seed) for seed in range(20))
    for name, truth in (("n", len(skewed)), ("total", skewed.x.sum())):
        assert ((tables[f"{name}_low"] <= truth) & (truth <= tables[f"{name}_high"])).sum() >= 18


@pytest.mark.parametrize("bounds", [{}, {"min": 0, "max": 2000}])
def test_a_mean_of_skewed_values_is_not_priced_by_the_largest(register, skewed, answer, bounds):
    rows = skewed.assign(x=skewed.x.where(skewed.index % 7 > 0), g=skewed.user % 3)
    columns = {"x": {"type": "float", "nullable": True} | bounds}
    columns["g"] = {"type": "integer", "min": 0, "max": 3}
    data = register(rows, columns, unit={"column": "user"})
    sql, truth = "SELECT AVG(x) AS m, COUNT(x) AS n FROM visits GROUP BY g", rows.groupby("g").x
    exact = answer(data, sql)
    assert exact.m[:3].tolist() == pytest.approx(truth.mean().tolist(), rel=1e-4)
    assert exact.n.tolist() == [*truth.count(), 0]
    tables = pd.concat(answer(data, sql, epsilon=1, seed=seed) for seed in range(5))
    full, truths = tables.drop(3), np.tile(truth.mean(), 5)
    assert ((full.m - truths) ** 2).mean() ** 0.5 < 3  # a tenth of the mean
    assert ((full.m_low <= truths) & (truths <= full.m_high)).all()
    assert tables.m_high[3].max() == bounds.get("max", np.inf)  # the empty group


def test_too_few_units_for_a_search_are_noted(unbounded):
    sql = "SELECT COUNT(*), AVG(x) FROM visits"
    few, many = (dp.releases.query(unbounded, sql, epsilon=e, seed=0) for e in (0.01, 1))
    assert "Few units" in str(few.record["notes"])
    assert few.table.avg_x_high[0] == np.inf
    assert "Few units" not in str(many.record["notes"])


def test_max_rows_takes_the_place_of_the_search(unbounded):
    sql = "SELECT COUNT(*) FROM visits"
    record = dp.releases.query(unbounded, sql, epsilon=1, max_rows=7).record
    assert "bounds" not in record
    assert record["error"]["error"]["count"] == pytest.approx(7 * np.log(20), abs=1)


@pytest.mark.parametrize("call", ["AVG(x)", "MEDIAN(x)", "QUANTILE(x, 0.9)"])
def test_a_bound_1000_times_too_wide_at_most_doubles_the_error(register, answer, call):
    x = np.random.default_rng(1).lognormal(10.3, 0.7, 300).round().clip(max=200_000)
    rows = pd.DataFrame({"x": x}).merge(pd.DataFrame({"g": range(200)}), how="cross")
    truth = {"A": x.mean(), "M": np.median(x), "Q": np.quantile(x, 0.9)}[call[0]]

    def error(most):
        columns = {"x": {"type": "integer", "min": 0, "max": most}}
        data = register(rows, columns | {"g": {"type": "integer", "min": 0, "max": 199}})
        table = answer(data, f"SELECT {call} AS v FROM visits GROUP BY g", epsilon=1)
        return ((table.v - truth) ** 2).mean() ** 0.5

    assert error(200_000_000) < 2 * error(200_000)


def test_a_quantile_past_a_found_range_has_an_open_interval(register, answer):
    rows = pd.DataFrame({"x": [10] * 5000 + [10**6] * 10, "rich": [0] * 5000 + [1] * 10})
    rich = {"type": "integer", "min": 0, "max": 1}
    data = register(rows, {"x": {"type": "integer", "min": 0, "max": 10**9}, "rich": rich})
    table = answer(data, "SELECT MEDIAN(x) AS m FROM visits GROUP BY rich", epsilon=0.5)
    assert table.m[0] == 10
    assert table.m_high[1] == 10**9


def test_a_delta_does_not_make_a_median_worse(register, frame):
    data = register(frame, epsilon=1, delta=1e-6)
    sql = "SELECT MEDIAN(cost) FROM visits GROUP BY shop"
    assert dp.releases.query(data, sql, epsilon=0.05, dry_run=True).record["method"] == "laplace"
