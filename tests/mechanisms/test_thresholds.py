"""The sparse vector and thresholded keys."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

from dprelease.mechanisms import Cost, SparseVector, ThresholdedKeys
from dprelease.mechanisms.errors import InputError
from tests.mechanisms.fit import fits_choices

SUPPORT = np.arange(-300, 301)


def laplace_masses(scale):
    weights = np.exp(-abs(SUPPORT) / scale)
    return weights / weights.sum()


def first_above_chances(values, threshold_scale, value_scale):
    """The chance that each value is the first above 0, and last that none is."""
    reached, chances = laplace_masses(threshold_scale), []
    for value in values:
        above = (value + SUPPORT >= SUPPORT[:, None]) @ laplace_masses(value_scale)
        chances.append(reached @ above)
        reached = reached * (1 - above)
    return [*chances, reached.sum()]


@pytest.mark.parametrize("interactive", [True, False])
def test_the_sparse_vector_fits_its_distribution(interactive, randomness):
    values = [-8, -2, 0, 3]
    mechanism = SparseVector(epsilon=2, sensitivity=2, max_above=2)

    def first_above():
        if not interactive:
            return [*mechanism(values, randomness), 4][0]
        run = mechanism.open(randomness)
        return next((i for i, value in enumerate(values) if run.above(value + 7, 7)), 4)

    assert fits_choices(first_above, first_above_chances(values, 2, 8))
    assert not fits_choices(first_above, first_above_chances(values, 2, 4))


def test_the_monotone_form_fits_its_distribution(randomness):
    values = [-8, -2, 0, 3]
    mechanism = SparseVector(epsilon=3, sensitivity=2, max_above=3, monotone=True)

    def first_above():
        return [*mechanism(values, randomness), 4][0]

    assert fits_choices(first_above, first_above_chances(values, 2, 3))
    assert not fits_choices(first_above, first_above_chances(values, 2, 6))


def test_the_monotone_scales_keep_epsilon_only_when_values_move_one_way():
    def loss(shifts):
        before = first_above_chances([0] * len(shifts), 2, 2)
        return np.abs(np.log(np.divide(first_above_chances(shifts, 2, 2), before))).max()

    assert 0.9 < max(loss([*[a] * 30, b]) for a in (0, 1) for b in (0, 1)) <= 1 + 1e-9
    assert loss([*[1] * 30, -1]) > 1.2


def test_the_sparse_vector_stops_when_used_up(randomness):
    mechanism = SparseVector(epsilon=1, sensitivity=1, max_above=2)
    far = mechanism.error_bound(0.999999) + 1
    run = mechanism.open(randomness)
    assert [run.above(value, 0) for value in (far, -far, far)] == [True, False, True]
    with pytest.raises(InputError, match="used up"):
        run.above(-far, 0)
    assert mechanism([far, -far, far, far], randomness) == [0, 2]
    assert mechanism.cost == Cost.pure(1)


@pytest.mark.parametrize("epsilon", ["0.001", "1", "30", "1e6"])
@pytest.mark.parametrize("delta", ["0.1", "1e-6", "1e-400"])
@pytest.mark.parametrize(("max_keys", "max_per_key"), [(1, 1), (5, 1), (3, 4)])
def test_the_threshold_is_the_least_that_keeps_delta(epsilon, delta, max_keys, max_per_key):
    keys = ThresholdedKeys(epsilon=epsilon, delta=delta, max_keys=max_keys, max_per_key=max_per_key)
    with mpmath.workprec(200):
        q = mpmath.exp(-mpmath.mpf(epsilon) / (max_keys * max_per_key))
        leak = max_keys * q ** (keys.threshold - max_per_key) / (1 + q)
        assert leak <= mpmath.mpf(delta) < leak / q


def test_rare_keys_appear_as_often_as_the_noise_says_and_absent_ones_never(randomness):
    keys = ThresholdedKeys(epsilon=1, delta=0.1, max_keys=1)
    kept, noisy = keys([1] * 50_000 + [0] * 1000 + [100], randomness)
    assert kept[-2] < 50_000
    assert kept[-1] == 51_000
    assert noisy.min() == keys.threshold == 3
    assert len(kept) / 50_000 == pytest.approx(np.exp(-2) / (1 + np.exp(-1)), rel=0.07)
    assert keys.cost == Cost.approximate(1, Fraction(1, 10))


def test_a_smaller_total_sensitivity_means_less_noise():
    keys = ThresholdedKeys(epsilon=1, delta=1e-6, max_keys=5, max_per_key=5, sensitivity=5)
    assert keys.noise.scale == 5
    assert [len(part) for part in keys([])] == [0, 0]


@pytest.mark.parametrize("wrong", [{"delta": 0}, {"delta": 1}, {"max_keys": 0}, {"max_keys": 1.5}])
def test_bad_key_parameters_are_refused(wrong):
    with pytest.raises(InputError):
        ThresholdedKeys(**{"epsilon": 1, "delta": 1e-6, "max_keys": 1} | wrong)
