"""The default keeps peaks and the totals of groups, and its intervals hold where it smooths."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from dprelease import releases
from dprelease.errors import InputError
from dprelease.mechanisms import Randomness
from dprelease.metering import Allowance, Meter, Records
from dprelease.releases.common.workload import Workload
from dprelease.releases.histogram import METHODS
from dprelease.releases.histogram.counts import Counts
from dprelease.releases.histogram.task import Task
from dprelease.releases.inference.groups import zero_or_more
from dprelease.releases.inference.tidying import Tidying
from dprelease.schema import Schema
from dprelease.schema.axes import make_axis


def released(truth, epsilon, seed, workload="cells", named=(), method="auto"):
    """The method's counts without a ledger. The `named` axes are categories."""
    meter = Meter(
        Allowance.pure(Fraction(str(epsilon))), row_linear=True, randomness=Randomness(seed)
    )
    shape, ordered = truth.shape, tuple(axis not in named for axis in range(truth.ndim))
    task = Task(meter, Records(truth, (), True, 1), shape, ordered, Workload(workload))
    found = METHODS[method].run(task)
    columns = {f"c{n}": {"type": "integer", "min": 1, "max": size} for n, size in enumerate(shape)}
    schema = Schema(unit="row", columns=columns)
    axes = [make_axis(schema.column(name)) for name in columns]
    return Counts(axes, found.cells.ravel(), found.errors, None, apart=task.apart)


def heaped():
    """20,000 incomes in 2,000 bins, half of them on round thousands."""
    incomes = np.random.default_rng(0).lognormal(10.6, 0.6, 20_000)
    incomes[::2] = incomes[::2].round(-3)
    return np.histogram(incomes, 2000, (0, 200_000))[0]


def bias_over_rmse(errors):
    return np.abs(np.mean(errors, axis=0)) / np.sqrt(np.mean(np.square(errors), axis=0))


@pytest.mark.parametrize("workload", ["cells", "ranges"])
@pytest.mark.parametrize("epsilon", [0.05, 0.1, 1, 2.5, 10])
def test_intervals_hold_on_heaps_and_in_every_tenth(workload, epsilon):
    truth = heaped()
    tables = [released(truth, epsilon, seed, workload).table() for seed in range(4)]
    held = np.mean([(table.low <= truth) & (truth <= table.high) for table in tables], axis=0)
    assert held[::10].mean() >= 0.9
    assert held[np.argsort(truth, kind="stable")].reshape(10, -1).mean(axis=1).min() >= 0.9


@pytest.mark.parametrize("workload", ["cells", "ranges"])
def test_heaps_keep_their_height(workload):
    truth = heaped()
    heaps = truth - np.roll(truth, 1) > 141  # ten deviations of flat noise
    found = np.mean([released(truth, 0.1, seed, workload).cells for seed in range(6)], axis=0)
    assert found[heaps].sum() > 0.9 * truth[heaps].sum()


@pytest.mark.parametrize(("workload", "ground"), [("cells", 0), ("cells", 50), ("ranges", 50)])
def test_the_least_peaks_keep_their_height(workload, ground):
    truth = np.random.default_rng(0).poisson(ground, 4000)
    truth[37::200] += 142
    errors = [released(truth, 0.1, seed, workload).cells - truth for seed in range(8)]
    assert np.mean(errors, axis=0)[37::200].mean() > -14.2


def test_intervals_of_cells_are_hardly_wider_than_those_of_flat():
    auto, flat = (released(heaped(), 0.1, 0, method=m).table() for m in ("auto", "flat"))
    assert (auto.high - auto.low).mean() < 1.1 * (flat.high - flat.low).mean()


@pytest.mark.parametrize("method", ["hierarchical", "matrix", "privelet"])
def test_intervals_hold_when_most_draws_of_noise_are_zero(method):
    truth = np.full((8, 8, 8, 8), 5)
    table = released(truth, 2.5, 0, method=method).table()
    assert ((table.low <= 5) & (table.high >= 5)).mean() > 0.94


def census():
    """By place, age group, sex and race. One age group is narrow, and one race has two people."""
    ages, races = [6, 12, 3, 8, 13, 13, 13, 14, 10, 8], [20, 3, 1, 0]
    truth = np.random.default_rng(0).poisson(
        np.einsum("p,a,s,r->pasr", *map(np.array, ([0.2] * 20, ages, [1, 1], races)))
    )
    truth[3, 4, :, 3] = 1
    return truth


@pytest.mark.parametrize("whole", [False, True])
def test_totals_of_categories_are_unbiased(whole):
    truth, errors = census(), []
    for seed in range(120):
        table = released(truth, 0.05, seed, named=range(4)).tidied(Tidying(whole=whole))
        missed = table["count"].to_numpy().reshape(truth.shape) - truth
        errors.append([*missed.sum((0, 2, 3)), *missed.sum((0, 1, 2))])
    assert bias_over_rmse(errors).max() < 0.25 + 0.12 * whole  # 120 runs leave an error of 0.09
    assert np.mean(errors, axis=0)[-1] < 150


def test_sparse_cells_are_cleaned_and_their_groups_keep_the_measured_totals():
    truth = np.zeros((20, 30, 12), int)
    truth[2:6, 5:9, :3] = 400
    auto, flat = (
        released(truth, 0.1, 0, named=range(3), method=m).cells.reshape(truth.shape)
        for m in ("auto", "flat")
    )
    assert np.std(auto - truth) < 0.5 * np.std(flat - truth)
    for summed in range(3):
        assert auto.sum(summed) == pytest.approx(flat.sum(summed))


def test_a_column_of_categories_is_left_as_measured():
    truth = np.random.default_rng(0).poisson(5, 400)
    auto, flat = (released(truth, 0.1, 0, named=[0], method=m).cells for m in ("auto", "flat"))
    assert np.array_equal(auto, flat)


def test_ranges_move_no_rows_between_categories():
    truth = np.random.default_rng(0).poisson([5, 0, 0.05, 3, 0.2], (256, 5))
    runs = [released(truth, 0.1, seed, "ranges", named=[1]) for seed in range(60)]
    errors = [(run.cells.reshape(truth.shape) - truth).sum(0) for run in runs]
    assert bias_over_rmse(errors).max() < 0.45  # 60 runs leave an error of 0.13


def test_non_negative_totals_are_nearly_unbiased_at_every_size():
    noise, sizes = np.random.default_rng(0).normal(size=(100_000, 1)), np.arange(0, 5, 0.25)
    assert bias_over_rmse(zero_or_more(sizes + noise, np.ones(1)) - sizes).max() < 0.25


def test_named_bins_and_missing_values_keep_the_measured_totals(people):
    by = ["age:0,15,18,40,100", "cost:50", "day"]
    auto, flat = (
        releases.histogram(people, by, method=m, epsilon=0.1, seed=0) for m in ("auto", "flat")
    )
    assert np.allclose(auto.marginal("age")["count"], flat.marginal("age")["count"], atol=0.01)
    assert auto.count(cost="null").estimate == pytest.approx(
        flat.count(cost="null").estimate, abs=60
    )


def test_the_record_states_the_noise_though_intervals_are_cut_at_zero(people):
    release = releases.histogram(people, ["age", "day"], epsilon=0.05, seed=0)
    assert release.record["error"]["bound"] == pytest.approx(60, abs=3)
    for each in (release, release.tidy(round_to=50)):
        table = each.table
        arms = np.maximum(table.high - table["count"], table["count"] - table.low)
        assert each.record["error"]["bound"] == pytest.approx(arms.median(), abs=0.001)


@pytest.mark.parametrize(
    "options", [{"method": "flat"}, {"method": "matrix"}, {"workload": "ranges"}]
)
def test_a_stored_release_answers_at_its_own_confidence(ledger, people, options):
    widths = []
    for level in (0.5, 0.99):
        name = f"at {level}"
        releases.histogram(people, "age", confidence=level, epsilon=1, seed=0, name=name, **options)
        release = ledger.show(name)
        answer = release.count(age=(0, 100))
        assert release.record["error"]["confidence"] == level
        assert f"{level:.0%} interval" in str(answer)
        widths.append(answer.high - answer.low)
    assert widths[1] > 3 * widths[0]
    with pytest.raises(InputError, match="confidence"):
        releases.histogram(people, "age", confidence=95, epsilon=1)


@pytest.mark.parametrize("kind", ["float", "integer"])
def test_equal_depth_bins_lose_little_to_a_bound_1000_times_too_wide(register, kind):
    amounts = np.random.default_rng(0).lognormal(7, 1, 20_000).clip(max=100_000).round()
    frame, errors = pd.DataFrame({"amount": amounts.astype(int)}), []
    for most in (10**5, 10**8):
        data = register(frame, {"amount": {"type": kind, "min": 0, "max": most}})
        runs = [releases.histogram(data, "amount:q4", epsilon=0.2, seed=s) for s in range(6)]
        edges = np.array([run.table.amount[1:] for run in runs], float)
        errors.append(np.abs(edges - np.quantile(amounts, [0.25, 0.5, 0.75])).mean())
    assert errors[1] < 2 * errors[0] < 60
