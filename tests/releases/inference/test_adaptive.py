from fractions import Fraction

import numpy as np
import pytest

from dprelease.mechanisms import Randomness
from dprelease.metering import Allowance, Meter, Records
from dprelease.packing import pack, unpack
from dprelease.releases.inference.adaptive import Halving, denoise, posterior, survey
from dprelease.releases.inference.readings import Readings, interval

SHAPES = [(1,), (2,), (5,), (300,), (1000, 3), (7, 1, 33), (3,) * 6, (70, 41)]


def meter_for(epsilon, seed=0, delta=0):
    allowance = Allowance.split(Fraction(epsilon), Fraction(delta), gaussian=delta > 0, keys=0)
    return Meter(allowance, row_linear=True, randomness=Randomness(seed))


def surveyed(counts, epsilon, seed=0, ordered=None, **options):
    ordered = ordered or [True] * counts.ndim
    records = Records(counts, (), True, 1)
    return survey(meter_for(epsilon, seed, **options), records, counts.shape, ordered)


def patchy(shape):
    random = np.random.default_rng(0)
    return random.geometric(0.05, shape) * (random.random(shape) < 0.4)


def range_error(errors):
    """The RMSE of all ranges of a line."""
    return np.sqrt(2 * np.var(np.cumsum([0, *errors])))


@pytest.mark.parametrize("shape", SHAPES)
def test_every_level_holds_the_sums_between_its_edges(shape):
    counts, tree = patchy(shape), Halving(shape, [True] * len(shape))
    for level, edges in zip(tree.totals(counts), tree.edges, strict=True):
        expected = counts
        for axis, marks in enumerate(edges):
            expected = np.add.reduceat(expected, marks[:-1], axis)
        assert np.array_equal(level, expected)


@pytest.mark.parametrize(("size", "ordered"), [(4, True), (32, False)])
def test_categories_and_short_axes_are_divided_first(size, ordered):
    tree = Halving((640, size), (True, ordered))
    assert tree.shape_at(size.bit_length() - 1) == (1, size)


@pytest.mark.parametrize("shape", SHAPES)
def test_counts_are_exact_at_a_huge_epsilon(shape):
    counts = patchy(shape)
    assert np.array_equal(surveyed(counts, 10**6).cells, counts)
    noisy = meter_for(10**6).noise(Records(counts, (), True, 1), 1)
    assert np.array_equal(denoise(noisy, [True] * len(shape)), counts)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("epsilon", "scale"), [("0.001", 1), ("1", 0), ("1", 10**12)])
def test_estimates_are_finite_and_never_negative(shape, epsilon, scale):
    found = surveyed(patchy(shape) * scale, epsilon)
    ends = interval(*found.readings.marginal([None] * len(shape), shape), 0.95)
    assert np.isfinite([found.cells.ravel(), *ends]).all()
    assert found.cells.min() >= 0


def test_every_cell_spends_its_whole_sub_budget(monkeypatch):
    meter, opened, partition = meter_for(1), [], Meter.partition
    monkeypatch.setattr(
        Meter, "partition", lambda *given: opened.append(partition(*given)) or opened[0]
    )
    counts = np.concatenate([patchy(500), np.zeros(4500, int)])
    survey(meter, Records(counts, (), True, 1), counts.shape, [True])
    assert meter.left == 0
    assert not opened[0].left.any()


@pytest.mark.parametrize(("filled", "most"), [(4096, 20), (100, 5)])
def test_ranges_beat_a_fixed_hierarchy_and_by_far_on_sparse_counts(filled, most):
    counts = np.zeros(4096, int)
    counts[:filled] = np.random.default_rng(0).geometric(0.01, filled)
    errors = [range_error(surveyed(counts, 1, seed).cells - counts) for seed in range(12)]
    assert np.sqrt(np.mean(np.square(errors))) < most  # a 16-ary tree has 20, flat noise 52


def test_gaussian_noise_serves_too():
    counts = patchy(1000)
    assert range_error(surveyed(counts, 1, delta=Fraction(1, 10**6)).cells - counts) < 40


def test_batches_change_nothing(monkeypatch):
    whole = surveyed(patchy((40, 30)), 1).cells
    monkeypatch.setattr(posterior, "BATCH", 50)
    assert np.allclose(surveyed(patchy((40, 30)), 1).cells, whole)


@pytest.mark.parametrize("kept", [(0,), (1,), (0, 2), (0, 1, 2)])
def test_a_marginal_has_the_bounds_of_its_rows_asked_one_by_one(kept):
    shape = (5, 3, 6)
    state = surveyed(patchy(shape), 1, ordered=[False, True, True]).readings.state()
    readings = Readings(**unpack(pack(state)))
    masks = [np.arange(size) > 0 for size in shape]
    together = readings.marginal(
        [None if axis in kept else masks[axis] for axis in range(3)], shape
    )
    for row, place in enumerate(np.ndindex(*(shape[axis] for axis in kept))):
        for axis, cell in zip(kept, place, strict=True):
            masks[axis] = np.arange(shape[axis]) == cell
        alone = readings.marginal(masks, shape)
        assert np.array(together)[..., row] == pytest.approx(np.array(alone)[..., 0])


@pytest.mark.parametrize("density", [0, 0.15, 0.3, 3])
def test_the_total_is_unbiased_where_noise_decides_how_finely_to_look(density):
    counts = np.random.default_rng(0).poisson(density, (64, 64))
    sums = [
        surveyed(counts, 1, seed).readings.marginal([np.ones(64)] * 2, counts.shape)
        for seed in range(25)
    ]
    scores = [(least.values - counts.sum()) / np.sqrt(least.variances) for least, _ in sums]
    assert abs(np.mean(scores)) < 0.6  # three standard errors
    assert 0.55 < np.std(scores) < 1.5


def test_intervals_hold_at_least_95_percent_of_ranges():
    counts, random, held = patchy(600), np.random.default_rng(1), []
    for seed in range(30):
        readings = surveyed(counts, "0.3", seed).readings
        for start, stop in np.sort(random.integers(601, size=(10, 2))):
            mask = (np.arange(600) >= start) & (np.arange(600) < stop)
            low, high = interval(*readings.marginal([mask], counts.shape), 0.95)
            held.append(low <= counts[mask].sum() <= high)
    assert 0.93 <= np.mean(held) < 1


def over_flat(counts, ordered, trials, epsilon="0.1", delta=0):
    squares = np.zeros(2)
    for seed in range(trials):
        noisy = meter_for(epsilon, seed, delta).noise(Records(counts, (), True, 1), 1)
        squares += [((c - counts) ** 2).sum() for c in (denoise(noisy, ordered), noisy.values)]
    return np.sqrt(squares[0] / squares[1])


@pytest.mark.parametrize("size", [4, 40, 2000])
@pytest.mark.parametrize(("low", "high"), [(0, 30), (100, 700), (1000, 10**6)])
def test_cells_are_no_worse_than_flat_where_there_is_nothing_to_learn(size, low, high):
    counts = np.random.default_rng(0).integers(low, high, size)
    assert over_flat(counts, [True], min(60, 10_000 // size)) < 1.01


@pytest.mark.parametrize("delta", [0, Fraction(1, 10**6)])
def test_cells_are_far_better_than_flat_on_sparse_counts(delta):
    counts = np.zeros((80, 6, 20), int)
    counts[10:30, 2] = patchy((20, 20)) * 10
    assert over_flat(counts, [True, False, True], 2, delta=delta) < 0.3


def test_a_sparse_line_is_far_better_than_flat():
    counts = np.zeros(4000, int)
    counts[:100] = 500
    assert over_flat(counts, [True], 3) < 0.3


def test_traces_in_empty_cells_do_not_inflate_the_total():
    counts = np.zeros((150, 150), int)
    counts[:20, :20] = patchy((20, 20)) * 10
    for seed in range(3):
        noisy = meter_for("0.1", seed).noise(Records(counts, (), True, 1), 1)
        most = max(noisy.values.sum(), counts.sum())
        assert denoise(noisy, [True, True]).sum() < most + 1000  # flat's deviation is 2,100
