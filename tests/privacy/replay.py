"""Checks a plan's privacy argument exactly, on one pair of neighbours.

The neighbour is run with the first run's noisy answers. If it asks the same questions and gives the
same output, then the output is a function of those answers alone. What is left to check is that
each question's true values move by no more than was declared, that its noise is as large as that
requires, and that the losses fit the charge.
"""

from fractions import Fraction
from functools import cache
from typing import NamedTuple

import pandas as pd
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from dprelease.engines.selection import unit_sizes
from dprelease.mechanisms import Randomness
from dprelease.metering.secret import reveal
from dprelease.packing import digest
from tests.privacy.calibration import first_overdrawn
from tests.privacy.differences import broken_bounds, difference, real_loss, share_reached
from tests.privacy.harness import Diverged, engines_for, name_of, order_of, run
from tests.privacy.neighbours import neighbours

# On a few rows, a method takes its data-led branches only when the noise is small.
EPSILONS = (1, 100)


class Leak(AssertionError):
    """A method's output or measurements depend on private rows by more than it paid for."""


class Replayed(NamedTuple):
    reached: dict[
        str, float
    ]  # by each step of a measurement: the largest share of a declared bound
    share_lost: float  # the real loss on this pair, as a share of the charge


def replay(order, first, second, seed=0, *, halved=False):
    """Run on the engine `first`, replay on `second`, and raise `Leak` at anything amiss."""
    original = run(order, first, Randomness(seed), halved=halved)
    if isinstance(original.output, Exception):
        raise original.output
    try:
        repeated = run(order, second, earlier=original.measurements, halved=halved)
    except Diverged as error:
        raise Leak(f"Given the same answers, {error}.") from None
    if isinstance(repeated.output, Exception):
        raise Leak("Given the same answers, only the neighbour failed.") from repeated.output
    if len(repeated.measurements) < len(original.measurements):
        raise Leak("Given the same answers, it asked for fewer measurements.")
    for part, value in original.output.items():
        if _fingerprint(value) != _fingerprint(repeated.output[part]):
            raise Leak(f"Given the same answers, its {part} differed.")
    part = _part_paid(order, first, second)
    pairs = zip(original.measurements, repeated.measurements, strict=True)
    losses, reached = [], {}
    for (question, _), (twin, _) in pairs:
        loss, share = _checked(question, twin, part)
        losses.append(loss)
        reached = largest(reached, dict.fromkeys(name_of(question).split(" of "), share))
    share_lost = _checked_share(order.allowance, losses)
    questions = [question for question, _ in original.measurements]
    if overdrawn := first_overdrawn(order.allowance, questions):
        raise Leak(f"In {name_of(overdrawn)}, there is too little noise for the share paid.")
    return Replayed(reached, share_lost)


@cache
def replay_case(case, examples=8):
    """Replay on generated neighbours, in both directions. Gives the most that was `reached`."""
    found = []

    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    @given(st.randoms(use_true_random=True).map(lambda random: neighbours(case, random)))
    def check(tables):
        pair = engines_for(case, tables)
        for epsilon in EPSILONS:
            found.append(replay(order_of(case, epsilon), *pair, len(tables.larger)).reached)
            pair.reverse()

    check()
    return largest(*found)


def largest(*shares):
    return {name: max(each.get(name, 0) for each in shares) for name in set().union(*shares)}


def _part_paid(order, first, second):
    """How much of the charge the accountant puts on the unit by which two engines differ."""
    if first.schema.tables:
        return Fraction(1)
    if order.pays_by_unit:  # all of it, for any matching row, kept by the schema or not
        units = [unit_sizes(engine, order.where)[1].sum() for engine in (first, second)]
        return Fraction(bool(units[0] != units[1]))
    rows = abs(first.row_count(order.where) - second.row_count(order.where))
    return Fraction(rows, order.snapshot.schema.max_rows)


def _checked(question, twin, part):
    """One measurement's real (epsilon, rho), and how near it came to its declared bounds."""
    statistic = question.statistic
    if statistic is None:  # the public seed, or the price of a whole sparse vector
        return (real_loss(question.mechanism, [[1]]) if question.mechanism else (0, 0)), 0
    try:
        rows = difference(reveal(statistic), reveal(twin.statistic))
    except ValueError as error:
        raise Leak(f"In {name_of(question)}: {error}") from error
    part = part if statistic.row_linear else Fraction(part > 0)
    if not part and any(map(any, rows)):
        raise Leak(f"In {name_of(question)}, a unit outside the selection changed the values.")
    for broken in broken_bounds(rows, statistic.sensitivity, part):
        raise Leak(f"In {name_of(question)}, {broken}.")
    loss = (0, 0) if question.kind == "above" else real_loss(question.mechanism, rows)
    return loss, share_reached(rows, statistic.sensitivity)


def _checked_share(allowance, losses):
    charged = allowance.cost.rho if allowance.gaussian else allowance.cost.epsilon
    lost = sum(loss[allowance.gaussian] for loss in losses)
    if lost > charged:
        raise Leak(f"Its measurements lost {float(lost):g}, and {float(charged):g} was charged.")
    return float(lost / charged)


def _fingerprint(value):
    if isinstance(value, pd.DataFrame):
        return digest((value.to_dict("split"), list(map(str, value.dtypes))))
    return digest(value)
