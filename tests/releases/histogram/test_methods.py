from fractions import Fraction

import numpy as np
import pytest

from dprelease.mechanisms import Cost, Randomness
from dprelease.metering import Allowance, Keyed, Meter, Records
from dprelease.releases.common.workload import Workload
from dprelease.releases.histogram import METHODS
from dprelease.releases.histogram.intervals import Errors, totals
from dprelease.releases.histogram.line import line_order
from dprelease.releases.histogram.task import Task

RANGES = Workload("ranges")
NAMED = [name for name in METHODS if name != "auto"]


def run(name, cells, epsilon=1, workload=RANGES, seed=0, allowance=None):
    method, cells = METHODS[name], np.asarray(cells)
    allowance = allowance or Allowance.pure(Fraction(epsilon))
    meter = Meter(allowance, row_linear=True, randomness=Randomness(seed))
    held = Keyed(list(np.nonzero(cells)), cells[cells > 0]) if method.traits.sparse else cells
    ordered = tuple(size != 3 for size in cells.shape)
    estimate = method.run(Task(meter, Records(held, (), True, 1), cells.shape, ordered, workload))
    assert meter.left == 0
    return estimate


def cells_of(estimate, shape):
    if estimate.places is None:
        assert estimate.cells.shape == shape
        return estimate.cells
    return np.bincount(estimate.places, estimate.cells, np.prod(shape)).reshape(shape)


def pairs(shape):
    whole = [((0, size),) for size in shape]
    queries = [tuple(None if a != left else whole[a] for a in range(3)) for left in range(3)]
    return Workload("marginals", tuple(queries))


@pytest.mark.parametrize("shape", [(1,), (37,), (5, 1, 3), (6, 3, 7)])
@pytest.mark.parametrize("name", NAMED)
def test_with_little_noise_any_shape_comes_back(name, shape):
    truth = np.random.default_rng(0).integers(20, size=shape)
    found = cells_of(run(name, truth, 10**6), shape)
    if name == "mwem":  # it asks only some of the ranges
        assert np.abs(found - truth).sum() <= 0.6 * np.abs(truth.mean() - truth).sum() + 1e-6
    else:
        assert found == pytest.approx(truth, abs=1e-3)


@pytest.mark.parametrize("name", NAMED)
def test_extremes_give_finite_counts(name):
    empty, huge = np.zeros((9, 4), dtype=int), np.array([2**60 + 1, 0, 2**60, 7, 0])
    for epsilon in (Fraction(1, 10**9), 10**6):
        assert np.isfinite(cells_of(run(name, empty, epsilon), empty.shape)).all()
    assert cells_of(run(name, huge), huge.shape).sum() == pytest.approx(2**61, rel=1e-6)
    gaussian = Allowance(Cost.concentrated(Fraction(1)), Cost(), gaussian=True)
    found = cells_of(run(name, empty + 100, allowance=gaussian), empty.shape)
    assert found.sum() == pytest.approx(3600, rel=0.1)


def range_error(name, truth, trials=3):
    errors = [cells_of(run(name, truth, seed=seed), truth.shape) - truth for seed in range(trials)]
    return np.sqrt(2 * np.cumsum(errors, axis=1).var(axis=1).mean())


@pytest.mark.parametrize(
    ("name", "most"),
    [
        *[("hierarchical", 0.6), ("privelet", 0.8), ("matrix", 0.6), ("dawa", 0.3), ("php", 0.4)],
        *[("dpcube", 0.5), ("filter", 0.3), ("compressive", 0.6)],
    ],
)
def test_ranges_over_a_long_sparse_axis_beat_flat(name, most):
    truth = np.zeros(3000, dtype=int)
    truth[[5, 700, 701, 2222]] = 4000
    flat = np.sqrt(1.84 * 3000 / 3)
    assert range_error(name, truth) < most * flat


@pytest.mark.parametrize("name", ["noisefirst", "efpa", "structurefirst"])
def test_cells_of_a_smooth_axis_beat_flat(name):
    truth = np.rint(20 + 10 * np.cos(np.linspace(0, np.pi, 1000))).astype(int)
    flat, found = (run(each, truth, Fraction(1, 10), Workload("cells")) for each in ("flat", name))
    assert np.std(found.cells - truth) < 0.5 * np.std(flat.cells - truth)


def test_marginals_from_fourier_are_consistent_and_not_negative():
    truth = np.random.default_rng(0).integers(9, size=(2, 5, 3))
    assert run("fourier", truth, Fraction(1, 10), pairs(truth.shape)).cells.min() >= 0
    found = run("fourier", truth, 10**6, pairs(truth.shape)).cells
    for axis in range(3):
        assert found.sum(axis) == pytest.approx(truth.sum(axis), abs=0.01)


@pytest.mark.parametrize(
    ("name", "shape", "marginals"),
    [
        ("flat", (40, 3, 2), False),
        ("hierarchical", (600, 3, 2), False),
        ("privelet", (21, 3, 2), False),
        ("noisefirst", (40, 3, 2), False),
        ("matrix", (14, 15, 16), True),
    ],
)
def test_intervals_hold_95_percent_after_being_stored(name, shape, marginals):
    truth, random = np.full(shape, 50), np.random.default_rng(0)
    workload = pairs(shape) if marginals else RANGES
    held = [[], [], []]
    for seed in range(80):
        estimate = run(name, truth, Fraction(1, 2), workload, seed)
        errors = Errors.restore(estimate.errors.state())
        first = np.arange(shape[0]) < random.integers(1, shape[0])
        whole = np.ones(shape[2], dtype=bool)
        selections = [None] * 3, [first, None, None], [None, None, whole]
        for tally, selection in zip(held, selections, strict=True):
            low, high = errors.bounds(totals(estimate.cells, selection), selection, 0.95)
            true = totals(truth, selection)
            tally.append(np.mean((low <= true) & (true <= high)))
    assert all(0.92 < np.mean(tally) < 0.99 for tally in held), np.mean(held, axis=1)


def test_the_line_visits_every_cell_and_steps_to_a_neighbour():
    assert sorted(line_order((5, 3, 11), (True, False, True))) == list(range(165))
    steps = np.diff(np.unravel_index(line_order((8, 8), (True, True)), (8, 8)))
    assert (np.abs(steps).sum(axis=0) == 1).all()
