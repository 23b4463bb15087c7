"""The privacy tests must themselves be able to fail: each planted fault here has to be caught."""

import logging
import warnings
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from dprelease.mechanisms import Laplace, Randomness, SparseVector
from dprelease.metering import Allowance, Sensitivity, statistic, transform
from dprelease.metering.secret import reveal
from tests.privacy.audit import audit
from tests.privacy.case import USER, Case
from tests.privacy.cases.metering import COLUMNS, ages, noise, releasing
from tests.privacy.marker import places_with_marker
from tests.privacy.replay import Leak, replay_case
from tests.privacy.statistical import epsilon_lower_bound, outcome_of


def case_of(measure, unit="row", **options):
    schema = {"unit": unit, "columns": COLUMNS}
    return Case(name=measure.__name__, schema=schema, release=releasing(measure), **options)


def bound_for(mechanism, left, right, runs=4000):
    randomness = Randomness(seed=0)
    sides = [
        [
            outcome_of(lambda values=values: mechanism(np.array(values), randomness))
            for _ in range(runs)
        ]
        for values in (left, right)
    ]
    return epsilon_lower_bound(*sides).epsilon


def laplace(scale):
    return Laplace(epsilon=1, sensitivity=scale)


def test_the_bound_on_honest_noise_is_close_below_its_epsilon():
    assert 0.7 < bound_for(laplace(1), [0, 5], [1, 5]) <= 1


def test_identical_inputs_give_no_bound_however_many_events_are_tried():
    assert bound_for(laplace(1), [0] * 200, [0] * 200, runs=500) == 0


def test_half_the_noise_is_caught_even_when_spread_over_many_values():
    assert bound_for(laplace(2), [0] * 4, [1] * 4) > 1


def no_noise_on_values(values, randomness):
    return values >= laplace(2)(0, randomness)


def never_stops(values, randomness):
    return laplace(4)(values, randomness) >= laplace(2)(0, randomness)


@pytest.mark.parametrize("broken", [no_noise_on_values, never_stops])
def test_a_broken_sparse_vector_is_caught(broken):
    assert bound_for(broken, [1, -1] * 100, [0, 0] * 100, runs=3000) > 1


def test_the_sound_sparse_vector_passes():
    sound = SparseVector(epsilon=1, sensitivity=1)
    assert bound_for(sound, [1, -1] * 100, [0, 0] * 100, runs=3000) <= 1


def bounds_from_the_data(meter, rows):
    """Leaves out the cells above the oldest age that occurs."""
    oldest = np.flatnonzero(reveal(ages(rows))).max(initial=-1)
    return noise(meter, rows)[: oldest + 1]


def test_bounds_from_the_data_are_caught():
    case = case_of(
        bounds_from_the_data, unit=USER, row=lambda random: {"age": random.choice([0] * 7 + [3])}
    )
    assert audit(case, runs=200, seconds=60, candidates=30)[0].epsilon > 1
    with pytest.raises(Leak, match="table differed"):
        replay_case(case, 30)


def test_an_exception_counts_as_an_output():
    def mean(values, randomness):
        return laplace(1)(sum(values.tolist()) // len(values), randomness)

    assert bound_for(mean, [], [1], runs=200) > 1


def test_half_the_noise_in_the_meter_is_caught_by_the_replay(monkeypatch):
    honest = Allowance.noise

    def halved(*arguments):
        mechanism = honest(*arguments)
        return replace(mechanism, sensitivity=mechanism.sensitivity / 2)

    monkeypatch.setattr(Allowance, "noise", halved)
    with pytest.raises(Leak, match="lost 2, and 1 was charged"):
        replay_case(case_of(noise))


def measuring(declared, function):
    registered = statistic(declared)(function)
    return lambda meter, rows: meter.noise(registered(ages(rows)), 1).values


@pytest.mark.parametrize(
    ("declared", "function", "complaint"),
    [
        (Sensitivity(l1=1), lambda c: np.append(c, c.sum()), "l1 moved"),
        (Sensitivity(l1=2, l2_squared=2), lambda c: 2 * c, "l2_squared moved"),
        (Sensitivity(l1=2, linf=1), lambda c: 2 * c, "linf moved"),
        (Sensitivity(l1=2, monotone=True), lambda c: np.append(c, -c), "both ways"),
        (Sensitivity(l1=1), lambda c: np.ones(c.sum(), int), "shape changed"),
        (Sensitivity(l1=Fraction(1, 2)), lambda c: c, "l1 moved"),
    ],
)
@pytest.mark.parametrize("unit", ["row", USER], ids=["rows", "users"])
def test_an_understated_sensitivity_is_caught(declared, function, complaint, unit):
    with pytest.raises(Leak, match=complaint):
        replay_case(case_of(measuring(declared, function), unit))


def test_an_understated_stability_is_caught():
    doubled = transform(stability=1)(lambda counts: 2 * counts)
    with pytest.raises(Leak, match="l1 moved"):
        replay_case(case_of(lambda meter, rows: meter.noise(doubled(ages(rows)), 1).values))


def test_a_share_chosen_from_the_data_is_caught():
    def measure(meter, rows):
        return meter.noise(ages(rows), Fraction(1, 1 + int(reveal(ages(rows)).sum()))).values

    with pytest.raises(Leak, match="asked something else"):
        replay_case(case_of(measure))


def refuse(message):
    raise ValueError(message)


@pytest.mark.parametrize(
    ("tell", "place"),
    [
        (print, "messages"),
        (logging.debug, "messages"),
        (warnings.warn, "messages"),
        (refuse, "error"),
    ],
)
def test_a_value_that_is_let_slip_is_found(tell, place, tmp_path):
    def measure(meter, rows):
        tell(str(list(reveal(rows.table(["town"])).columns["town"])))
        return noise(meter, rows)

    assert places_with_marker(case_of(measure), tmp_path) == [place]


def test_a_value_in_the_result_is_found(tmp_path):
    case = case_of(lambda meter, rows: reveal(rows.table(["town"])).columns["town"])
    assert "table" in places_with_marker(case, tmp_path)
