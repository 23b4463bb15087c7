"""Several spends that are charged together, under one (epsilon, delta)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from dprelease.accounting.region import Region
from dprelease.accounting.spend import Spend, Totals
from dprelease.mechanisms.cost import Cost
from dprelease.mechanisms.errors import InputError

if TYPE_CHECKING:
    from dprelease.accounting.composition import LossDistribution


@dataclass(frozen=True)
class JointSpend:
    """Steps whose costs were all fixed before any of them ran, as one (epsilon, delta) mechanism.

    The basic filter sees one spend, on the union of the steps' regions. A unit that only some steps
    see loses no more, since leaving steps out is post-processing. The Rényi filter sees each step
    as usual. Each step's meter and journal hold it to its own cost, however often it is interrupted
    or retried, and `composition` allows any order, so the price covers those too.
    """

    steps: tuple[Spend, ...]
    epsilon: Fraction
    delta: Fraction

    def __post_init__(self) -> None:
        if len({(step.version, step.until) for step in self.steps}) != 1:
            raise InputError("Steps that are priced together read one version of the data.")

    @property
    def cost(self) -> Cost:
        return Cost.approximate(self.epsilon, self.delta)

    @cached_property
    def holds(self) -> bool:
        """Whether the steps' privacy-loss distribution bears the price out."""
        return self.epsilon > 0 and distribution(self.steps).delta(self.epsilon) <= self.delta

    def entries(self, orders: Sequence[str]) -> list[tuple[str, Totals]]:
        """What it adds to each `Spend.group`."""
        free = Fraction(0)
        return [
            (union(self.steps).group, Totals(self.epsilon, self.delta).at(orders)),
            *(
                (step.group, replace(Totals.of(step.cost, orders), epsilon=free, delta=free) * n)
                for step, n in Counter(self.steps).items()
            ),
        ]


def union(steps: Sequence[Spend]) -> Spend:
    """Where the steps fall, taken as one. A promise holds for it only if it does for each.

    A unit that meets a `whole_units` step has all its rows in the union, so such a step does not
    keep the others from being row-linear.
    """
    steps = list(dict.fromkeys(steps))
    whole = [step.whole_units or step.region == Region.EVERYTHING for step in steps]
    return Spend(
        Cost(),
        Region(box for region in dict.fromkeys(s.region for s in steps) for box in region.boxes),
        all(
            w or (s.row_linear and s.cost.scales_by_row) for w, s in zip(whole, steps, strict=True)
        ),
        all(whole),
        steps[0].version,
        steps[0].until,
    )


def distribution(steps: Sequence[Spend]) -> LossDistribution:
    """The privacy loss of all the steps together."""
    from dprelease.accounting.composition import loss_distribution  # loads numpy

    parts = [
        (*cost.parts(), cost.rho_delta, n) for cost, n in Counter(s.cost for s in steps).items()
    ]
    return loss_distribution(
        tuple(epsilon for epsilons, _, _, n in parts for epsilon in epsilons * n),
        sum((rho * n for _, rho, _, n in parts), Fraction(0)),
        sum((leak * n for _, _, leak, n in parts), Fraction(0)),
    )
