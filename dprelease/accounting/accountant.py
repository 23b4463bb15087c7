"""The admission rule: a privacy filter that stays valid however spends are chosen.

A spend is admitted when the whole history, with it, passes the basic filter or the Rényi filter.
Fix two neighbours and an analyst, whose transcripts have probabilities P and Q. The real delta is
the sum over transcripts of (P − e^ε·Q)₊.

**The basic filter** holds Σεᵢ ≤ ε and Σδᵢ ≤ δ_b, and is (ε, δ_b)-DP (Rogers et al. 2016).

**The Rényi filter** holds ΣDᵢ ≤ R at one order α = 1 + λ, and Σδ′ᵢ ≤ δ_t. Given the past, each
mechanism has a part P̃ᵢ ≤ Pᵢ, of mass at least 1 − δ′ᵢ, with ΣP̃ᵢ^α·Qᵢ^(−λ) ≤ e^(λDᵢ). (An (ε, δ′)
mechanism is, on both sides, 1 − δ′ of an ε-DP one and δ′ of another: take the first.) Let P̃ be
their product along a transcript. By induction from the last spend back, with the limits less what
is already spent, P̃ has mass at least 1 − δ_t, and ΣP̃^α·Q^(−λ) ≤ e^(λR). For every x ≥ 0,
(x − e^ε)₊ ≤ c·x^α·e^(−λε), with c = λ^λ/α^α. Put x = P̃/Q and sum under Q: the real delta is at most
δ_t + c·e^(λ(R − ε)), and the budget chooses R to make the second term δ_c. ∎

**Their union.** Each filter accepts every prefix of a history that it accepts. So a transcript that
passes one is just as likely in the experiment that stops before that filter breaks. Those that pass
the first add at most δ_b to the real delta, and the others at most δ_c + δ_t. ∎

**Interleaving.** A stream, an open sparse vector or a plan answers while other releases are made.
Under an (ε, δ) label it can be simulated from one draw made at its charge (Lyu 2022; Vadhan and
Zhang 2023), and under a zCDP label each of its measurements is a spend in the induction above.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, Protocol, TypeAlias

from dprelease.accounting import usage
from dprelease.accounting.budget import Budget
from dprelease.accounting.errors import BudgetExceeded
from dprelease.accounting.joint import JointSpend
from dprelease.accounting.load import Units
from dprelease.accounting.loss import Loss, lifetime_loss, period_losses
from dprelease.accounting.periods import Periods
from dprelease.accounting.region import Region
from dprelease.accounting.spend import Group, History, Spend, Totals, merged, read_group
from dprelease.mechanisms.cost import Cost, Number
from dprelease.mechanisms.errors import InputError


class Priced(Protocol):
    """Anything that states its cost, such as a mechanism."""

    @property
    def cost(self) -> Cost: ...


Chargeable: TypeAlias = Spend | JointSpend | Cost | Priced

_CHARGING = threading.RLock()  # makes check and charge one step, across allocations too


class Accountant:
    """Admits spends while the budget holds for every possible unit. It keeps no database.

    `max_rows` is the most rows that a unit has. With `parallel=False` regions are ignored and all
    spends add up. With `periods`, a unit is one person's rows in one period.

    >>> accountant = Accountant(Budget(epsilon=0.3))
    >>> accountant.charge(Cost.pure(0.1), Cost.pure(0.1))
    >>> accountant.remaining()
    Fraction(1, 10)
    """

    def __init__(
        self,
        budget: Budget,
        *,
        max_rows: int = 1,
        parallel: bool = True,
        periods: Periods | None = None,
        name: str = "budget",
    ) -> None:
        if not isinstance(budget, Budget):
            raise InputError("An accountant needs a Budget, such as Budget(epsilon=1).")
        if not isinstance(max_rows, int) or max_rows < 1:
            raise InputError(f"max_rows is a whole number from 1 up, not {max_rows!r}.")
        self.budget = budget
        self.name = name
        self.units = Units(max_rows, periods)
        self._parallel = parallel
        self._history: History = {}
        self._parent: Accountant | None = None
        self._allocations: set[str] = set()

    def allocate(self, name: str, budget: Budget | Number) -> Accountant:
        """A cap under this budget. It reserves nothing: a spend must pass it and every ancestor.

        A bare epsilon takes this budget's mode and a like share of its delta, so that the cap
        admits the same kinds of release. A `Budget` is taken as it stands.
        """
        if name in self._allocations:
            raise InputError(f"{self.name!r} already has an allocation called {name!r}.")
        cap = budget if isinstance(budget, Budget) else self.budget.portion(budget)
        child = Accountant(cap, parallel=self._parallel, name=name)
        child.units, child._parent = self.units, self
        self._allocations.add(name)
        return child

    def fits(self, *spends: Chargeable, times: int = 1) -> bool:
        """Whether `charge` would admit all of these now, that many `times` over."""
        entries = [(group, totals * times) for group, totals in self._entries(spends)]
        return all(level._admits(entries) for level in self.lineage())

    def check(self, *spends: Chargeable) -> None:
        """Raise `BudgetExceeded` unless all of these fit together. Changes nothing."""
        entries = self._entries(spends)
        for level in self.lineage():
            if not level._admits(entries):
                requested = Cost.total(_as_spend(spend).cost for spend in spends)
                region = Region(box for group, _ in entries for box in group.region.boxes)
                left = level._remaining(region, max(group.version for group, _ in entries))
                raise BudgetExceeded(level.name, requested, left, level.budget)

    def charge(self, *spends: Chargeable) -> None:
        """Admit all of these or, raising `BudgetExceeded`, none. Charge before drawing noise."""
        settled = [_as_spend(spend) for spend in spends]
        with _CHARGING:
            self.check(*settled)
            self._record(self._entries(settled))

    def restore(self, group: str, totals: Totals) -> None:
        """Add stored spends of one `Spend.group`, unchecked, here and to every ancestor."""
        with _CHARGING:
            self._record([(self._group(group), totals)])

    def remaining(
        self,
        region: Region = Region.EVERYTHING,
        *,
        version: int | None = None,
        alone: bool = False,
    ) -> Fraction:
        """The epsilon of the largest pure, row-linear release on the region that fits now.

        It is exact under the basic filter, and else rounded down. `version` defaults to the last
        spent on. With `alone`, the budgets above an allocation are left out of account.
        """
        if version is None:
            spent_on = (group.version for level in self.lineage() for group in level._history)
            version = max(spent_on, default=0)
        region = region if self._parallel else Region.EVERYTHING
        levels = [self] if alone else self.lineage()
        return min(level._remaining(region, version) for level in levels)

    def usage(self) -> dict[str, Any]:
        """The loads and, for each filter, its limits, the share used and whether it is open."""
        return usage.usage(self.units, self._history, self.budget)

    def within_budget(self) -> bool:
        """Whether the history passes a filter, as any that was charged and not restored does."""
        return self._passes(self._history)

    def load(self, name: str, *spends: Chargeable) -> Fraction | None:
        """The load that these spends alone would put on one total, such as "epsilon"."""
        return self.units.load(merged(self._entries(spends)), name)

    def history_load(self, name: str) -> Fraction | None:
        """The load of all that this level has spent."""
        return self.units.load(self._history, name)

    def closes_renyi_filter(self, *spends: Chargeable) -> bool:
        """Whether these would end sub-linear composition for good, here or in an ancestor."""
        entries = self._entries(spends)
        return any(
            self.units.passes(level._history, level.budget.renyi_filter)
            and not self.units.passes(merged(entries, level._history), level.budget.renyi_filter)
            for level in self.lineage()
        )

    closes_route_b = closes_renyi_filter

    def period_loads(self) -> list[Loss]:
        """The loss in each period, in order."""
        return period_losses(self._history, self.budget, self.units, self._periods())

    def period_starts(self) -> list[int]:
        """The first period of each run that no spend tells apart."""
        periods = self._periods()
        starts = {max(run.start, 0) for run, _ in periods.split(self._history)}
        return sorted(start for start in starts if start < len(periods))

    def lifetime(self) -> Loss:
        """The loss of a person who is present in every period."""
        return lifetime_loss(self._history, self.budget, self.units, self._periods())

    def _periods(self) -> Periods:
        if self.units.periods is None:
            raise InputError(f"{self.name!r} has no periods: its unit has no `per`.")
        return self.units.periods

    def lineage(self) -> Iterator[Accountant]:
        """This accountant, and then each one above it."""
        level: Accountant | None = self
        while level is not None:
            yield level
            level = level._parent

    def _group(self, key: str) -> Group:
        group = read_group(key)
        return group if self._parallel else group._replace(region=Region.EVERYTHING)

    def _entries(self, spends: Sequence[Chargeable]) -> list[tuple[Group, Totals]]:
        orders = [level.budget.order for level in self.lineage() if level.budget.order]
        entries = []
        for spend, times in Counter(map(_as_spend, spends)).items():
            if isinstance(spend, JointSpend) and not spend.holds:
                raise InputError("These steps cost more than that, taken together.")
            for key, totals in spend.entries(orders):
                group = self._group(key)  # on an empty region, each need only fit by itself
                entries.append((group, totals * times if times > 1 and group.region else totals))
        return entries

    def _record(self, entries: list[tuple[Group, Totals]]) -> None:
        for level in self.lineage():
            level._history = merged(entries, level._history)

    def _admits(self, entries: list[tuple[Group, Totals]]) -> bool:
        # A spend on an empty region is free, but like any other it must fit the budget by itself.
        alone = [{g._replace(region=Region.EVERYTHING): t} for g, t in entries if not g.region]
        return not entries or all(map(self._passes, [*alone, merged(entries, self._history)]))

    def _passes(self, history: History) -> bool:
        filters = self.budget.basic_filter, self.budget.renyi_filter
        return any(self.units.passes(history, limits) for limits in filters)

    def _remaining(self, region: Region, version: int) -> Fraction:
        def admitted(epsilon: Fraction) -> bool:
            spend = Spend(Cost.pure(epsilon), region, row_linear=True, version=version)
            return self._admits(self._entries([spend]))

        # A search for the max overlap that meets its work limit may not admit all the room.
        room = usage.largest_pure(self.units, self._history, self.budget, region, version)
        return room if not room or admitted(room) else usage.largest(admitted, Fraction(0), room, 8)


def _as_spend(spend: Any) -> Spend | JointSpend:
    return spend if isinstance(spend, Spend | JointSpend) else Spend(getattr(spend, "cost", spend))
