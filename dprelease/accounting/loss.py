"""What per-period units have lost: in each period, and over the lifetime of a person."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from dprelease.accounting.budget import Budget
from dprelease.accounting.load import Units
from dprelease.accounting.periods import Periods
from dprelease.accounting.spend import History, Totals, add_up
from dprelease.mechanisms.rounding import exp_above, root_below, round_up

_ONE = Fraction(1)


@dataclass(frozen=True)
class Loss:
    """The loads from `start` to `end` (microseconds), and one (epsilon, delta) that covers them.

    The pair is a sum of linear labels or of registered budgets. It is never the running rho
    converted to an epsilon, which is no guarantee when spends are chosen adaptively.
    """

    start: int
    end: int
    totals: Totals
    epsilon: Fraction | None
    delta: Fraction

    def to_json(self) -> dict[str, Any]:
        """The loss for display."""
        return {
            "start": self.start,
            "end": self.end,
            "epsilon": None if self.epsilon is None else float(self.epsilon),
            "delta": float(self.delta),
            "loads": self.totals.to_floats(),
        }


def period_losses(history: History, budget: Budget, units: Units, periods: Periods) -> list[Loss]:
    """The loss of one unit of each period."""
    losses = []
    inside_one = Units(units.max_rows, None)
    for indices, part in _runs(history, periods):
        totals = inside_one.loads(part)
        pair = totals.epsilon, min(totals.delta, _ONE)
        if part and not inside_one.passes(part, budget.basic_filter):
            pair = budget.guarantee
        losses += [Loss(periods.edges[i], periods.edges[i + 1], totals, *pair) for i in indices]
    return losses


def lifetime_loss(history: History, budget: Budget, units: Units, periods: Periods) -> Loss:
    """The loss of a person who is a unit in every period.

    Releases on one period each compose across periods. A release over n periods meets the person
    as a group of n units, so its deltas grow by e^((n - 1)·epsilon), and its rho by n, per period.
    """
    reach = {group: periods.count(group.region, group.until) for group in history}
    grown = {group: _for_periods(totals, reach[group]) for group, totals in history.items()}
    totals = Totals()
    for indices, part in _runs(grown, periods):
        totals = sum([Units(units.max_rows, None).loads(part)] * len(indices), totals)

    # Where the Rényi filter carries a period, the sum of the periods' own figures can be smaller.
    each = period_losses(history, budget, units, periods)
    epsilon = add_up(loss.epsilon for loss in each)
    delta = sum((loss.delta for loss in each), Fraction(0))
    if any(count > 1 for count in reach.values()):
        delta = _grown(delta, epsilon)

    usual_delta = budget.guarantee[1] * len(periods)
    epsilon, delta = min(
        [(totals.epsilon, min(totals.delta, _ONE)), (epsilon, min(delta, _ONE))],
        key=lambda pair: (pair[0] is None, max(pair[1], usual_delta), pair),
    )
    return Loss(periods.edges[0], periods.edges[-1], totals, epsilon, delta)


def _runs(history: History, periods: Periods) -> list[tuple[range, History]]:
    runs = periods.split(history)
    return [(range(max(run.start, 0), min(run.stop, len(periods))), part) for run, part in runs]


def _for_periods(totals: Totals, count: int) -> Totals:
    if count <= 1:
        return totals
    others = None if totals.epsilon is None else (count - 1) * totals.epsilon
    # A step of a joint spend has no epsilon of its own, but its rho bounds that of its keys.
    keys = None if others is None else max(others, (count - 1) * root_below(2 * totals.rho))
    delta, rho_delta = _grown(totals.delta, others), _grown(totals.rho_delta, keys)
    return Totals(totals.epsilon, delta, count * totals.rho, rho_delta)


def _grown(delta: Fraction, epsilon: Fraction | None) -> Fraction:
    """delta·e^epsilon, rounded up, and at most 1."""
    if not delta:
        return delta
    if epsilon is None or epsilon > 2000:
        return _ONE
    return min(_ONE, round_up(delta * exp_above(epsilon)))
