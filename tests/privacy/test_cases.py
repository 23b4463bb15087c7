"""Every case of every family, through each check. `-k NAME` picks some out."""

from dataclasses import replace
from fractions import Fraction
from random import Random

import pytest

from dprelease.mechanisms import Randomness
from dprelease.metering import TRUSTED
from tests.privacy.audit import EPSILON, RUNS, audit
from tests.privacy.calibration import first_overdrawn
from tests.privacy.case import all_cases, cases_of, families
from tests.privacy.harness import engines_for, name_of, order_of, run
from tests.privacy.marker import places_with_marker
from tests.privacy.neighbours import neighbours
from tests.privacy.replay import Leak, replay, replay_case
from tests.privacy.sources import modules_with


def parameters():
    """A family whose cases cannot be loaded fails alone, and leaves the others to run."""
    for family in families():
        try:
            yield from (pytest.param(case, id=case.name) for case in cases_of(family))
        except Exception as error:
            yield pytest.param(error, id=family)


@pytest.fixture(params=list(parameters()))
def case(request):
    if isinstance(request.param, Exception):
        raise request.param
    return request.param


def test_a_replay_on_a_neighbour_stays_within_what_was_declared(case):
    reached = replay_case(case)
    assert reached, "the plan measured nothing"
    assert any(reached.values()), "no neighbour moved a true value, so no bound was checked"


def test_no_event_is_likelier_than_the_charge_allows(case):
    if case.name not in RUNS:
        pytest.skip("too weak: it could not catch halved noise in time, so the replay has to")
    finding, _ = audit(case, runs=RUNS[case.name])
    assert finding.epsilon <= EPSILON, finding.event
    assert audit(case, runs=RUNS[case.name], halved=True)[0].epsilon > EPSILON, "too few runs"


def test_the_replay_notices_halved_noise(case):
    """Halved in the meter, and then in one measurement at a time, by half its sensitivity."""
    order, pair = order_of(case, EPSILON), engines_for(case, neighbours(case, Random(0)))
    with pytest.raises(Leak, match=r"too little noise|was charged"):
        replay(order, *pair, halved=True)
    questions = [question for question, _ in run(order, pair[1], Randomness(0)).measurements]
    assert first_overdrawn(order.allowance, questions) is None
    for question in {name_of(each): each for each in reversed(questions)}.values():
        for key, divisor in (("sensitivity", 2), ("sensitivity_squared", 4)):
            # A sparse vector's sensitivity is checked against each statistic, after it is opened.
            if key in question.mechanism and question.statistic and question.kind != "above":
                less = {key: str(Fraction(question.mechanism[key]) / divisor)}
                planted = replace(question, mechanism=question.mechanism | less)
                asked = [planted if each is question else each for each in questions]
                assert first_overdrawn(order.allowance, asked), name_of(question)


def test_a_planted_value_shows_nowhere(case, tmp_path):
    assert places_with_marker(case, tmp_path) == []


def test_no_table_and_no_epsilon_makes_it_fail(case):
    """A failure after the charge would waste it, and could tell a table from its neighbour."""
    for engine in engines_for(case, [case.public_rows, neighbours(case, Random(0)).larger]):
        for epsilon in ("0.001", 1_000_000):
            order = order_of(case, epsilon)
            output = run(order, engine, Randomness(0)).output
            if isinstance(output, Exception):
                raise output
            assert list(output["table"])[: len(order.plan.columns)] == list(order.plan.columns)


def test_every_count_of_runs_belongs_to_a_case():
    assert RUNS.keys() <= {case.name for case in all_cases()}


def test_every_trusted_function_is_replayed_by_some_case():
    assert list(modules_with(r"^@(statistic|transform|calibration)\b"))
    ours = {entry.name for place, entry in TRUSTED.items() if place.startswith("dprelease.")}
    assert sorted(ours.difference(*map(replay_case, all_cases()))) == []
