import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.releases.histogram.smoothing import with_marginals

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 299, "nullable": True},
    "town": {"type": "category", "values": ["A", "B", "C"]},
    "rooms": {"type": "integer", "min": 1, "max": 4},
}


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    ages = pd.Series(random.binomial(100, 0.4, 5000), dtype="Int64").mask(random.random(5000) < 0.1)
    towns, rooms = random.choice(["A", "B"], 5000), random.integers(1, 5, 5000)
    return pd.DataFrame({"age": ages, "town": towns, "rooms": rooms})


@pytest.fixture
def people(ledger, frame):
    schema = dp.Schema(unit="row", columns=COLUMNS)
    return ledger.register("people", frame, schema, dp.Budget(epsilon=10**6), public=True)


def test_a_stored_release_answers_exactly_at_a_huge_epsilon(ledger, people, frame):
    releases.histogram(people, ["age", "town"], workload="ranges", epsilon=10**5, name="ages")
    release = ledger.show("ages")
    truth = (frame.age.between(30, 41) & (frame.town == "B")).sum()
    assert release.count(age=(30, 41), town="B") == pytest.approx([truth] * 3, abs=1e-3)
    assert release.marginal("town")["count"].tolist() == [
        *frame.town.value_counts().sort_index(),
        0,
    ]


@pytest.mark.parametrize("workload", ["cells", "ranges"])
def test_intervals_of_cells_hold_and_errors_are_below_those_of_flat(people, workload):
    truth = releases.histogram(people, ["age", "town"], method="flat", epsilon=10**5).table["count"]
    table = releases.histogram(
        people, ["age", "town"], workload=workload, epsilon=0.5, seed=0
    ).table
    assert truth.between(table.low, table.high).mean() > 0.93
    assert np.mean((table["count"] - truth) ** 2) < 7.8  # the variance of flat's noise


def test_a_few_queries_get_the_answers_of_matrix_from_calmer_cells(people):
    workload = [{"age": (0, 40)}, {"age": (18, 65), "town": "A"}, {"age": 39, "rooms": "*"}]
    auto, named = (
        releases.histogram(people, list(COLUMNS), workload=workload, method=m, epsilon=1, seed=0)
        for m in ("auto", "matrix")
    )
    assert np.allclose(auto.answer(workload)["count"], named.answer(workload)["count"], atol=0.01)
    assert auto.table["count"].std() < named.table["count"].std() / 5


@pytest.mark.parametrize("order", [1, 2])
def test_marginals_survive_rounding_and_sampling(people, frame, order):
    workload = f"marginals:{order}"
    release = releases.histogram(people, list(COLUMNS), workload=workload, epsilon=1, seed=0)
    truth = frame.town.value_counts().sort_index().to_numpy()
    towns = release.marginal("town").set_index("town")
    assert ((towns.low[:2] <= truth) & (truth <= towns.high[:2])).all()
    whole = release.tidy(whole=True).table.groupby("town", observed=True)["count"].sum()
    for counts in (whole, release.sample(seed=0).town.value_counts()):
        assert (counts - towns["count"]).abs().max() < 40


def test_a_fit_that_does_not_settle_is_not_used():
    table = np.array([[10**6, 3.0], [1, 10**6]]) + np.array([[0, 900], [-900, 0]])
    fitted = with_marginals(table, 10**5, {(0,): 2, (1,): 2})
    for axis in (0, 1):
        assert fitted.sum(axis) == pytest.approx(table.sum(axis), abs=100)


@pytest.mark.parametrize("workload", ["cells", "ranges", "marginals"])
def test_no_whole_count_or_its_interval_is_below_zero(people, workload):
    release = releases.histogram(people, list(COLUMNS), workload=workload, epsilon=0.1)
    assert release.table["count"].between(release.table.low, release.table.high).all()
    table = release.table if workload == "ranges" else release.tidy(whole=True).table
    assert (table.low >= 0).all()
    assert table["count"].between(table.low, table.high).all()


def test_many_queries_are_surveyed(people):
    workload = [{"age": (start, start + 50)} for start in range(240)]
    listed, ranges = (
        releases.histogram(people, ["age"], workload=asked, epsilon=1, seed=0)
        for asked in (workload, "ranges")
    )
    pd.testing.assert_frame_equal(listed.table, ranges.table)
