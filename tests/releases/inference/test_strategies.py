import numpy as np
import pytest
from scipy import sparse

from dprelease.releases.common.trusted import exact_product
from dprelease.releases.inference.strategies import Demand, even_tree, fitted_strategy, fitted_tree
from dprelease.releases.inference.trees import Haar, WeightedTree, regular_starts


def ranges(size, count=300):
    spans = np.sort(np.random.default_rng(size).integers(size, size=(count, 2)), axis=1)
    return Demand.of(size, spans + np.array([0, 1]))


def dense(strategy):
    return sparse.csr_array(strategy.matrix()).toarray()


def error(strategy, demand):
    cells = np.arange(demand.size)
    spans = zip(demand.starts, demand.stops, strict=True)
    variance = sum(strategy.noise.of_sum(1.0 * ((a <= cells) & (cells < b))) for a, b in spans)
    return variance * np.abs(dense(strategy)).sum(axis=0).max() ** 2


BUILDERS = [
    Haar,
    lambda size: WeightedTree.even(size, regular_starts(size, 3)),
    lambda size: WeightedTree.even(size, regular_starts(size, 4, top=4)),
    lambda size: fitted_tree(ranges(size, 5)),
    lambda size: fitted_strategy(ranges(size)),
]


@pytest.mark.parametrize("size", [1, 2, 7, 16, 75])
@pytest.mark.parametrize("build", BUILDERS)
def test_solutions_and_variances_are_those_of_dense_least_squares(build, size):
    strategy, random = build(size), np.random.default_rng(0)
    inverse = np.linalg.pinv(dense(strategy))
    measured, weights = random.normal(size=(inverse.shape[1], 3)), random.random(size)
    assert strategy.solve(measured) == pytest.approx(inverse @ measured)
    assert strategy.noise.of_cells() == pytest.approx((inverse**2).sum(axis=1))
    assert strategy.noise.of_sum(weights) == pytest.approx(((weights @ inverse) ** 2).sum())


@pytest.mark.parametrize(("size", "gain"), [(100, 0.9), (700, 1.01)])
def test_a_fitted_strategy_matches_or_beats_the_best_even_tree(size, gain):
    demand = ranges(size)
    assert error(fitted_strategy(demand), demand) < gain * error(even_tree(demand), demand)


def test_a_few_ranges_are_measured_almost_directly():
    demand = Demand.of(5000, np.array([[0, 1234], [1234, 4000]]))
    assert error(fitted_strategy(demand), demand) < 2 * 1.2


def test_products_do_not_overflow():
    matrix = np.array([[60_000, -7], [1, 1]])
    values = np.array([2**60 + 1, -(2**61)])
    expected = (matrix.astype(object) @ values.astype(object)).tolist()
    assert exact_product(sparse.csr_array(matrix), values).tolist() == expected
