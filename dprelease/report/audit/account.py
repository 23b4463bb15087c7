"""One data set's history, added up in the ways that an auditor asks for."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from dprelease.accounting import Region, Spend
from dprelease.accounting.budget import TotalName
from dprelease.accounting.spend import add_up
from dprelease.ledger.accounts import PROFILE_KINDS, AccountState, spend_of
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import unfinished_in
from dprelease.ledger.status import advice, repeats, standing, status
from dprelease.ledger.wording import counted_in_rho
from dprelease.mechanisms.cost import exact
from dprelease.report.audit.inputs import Assumed, inputs_of
from dprelease.report.audit.total import charges_in_total

MOST_POINTS = 60
# Each point of the timeline prices every selection again, so many selections get fewer points.
_SELECTIONS_PRICED = 3_000
_LEAST_POINTS = 4


class Sum(NamedTuple):
    """Costs added as they stand, before any saving. An infinite epsilon is None."""

    releases: int
    epsilon: Fraction | None
    rho: Fraction


class Point(NamedTuple):
    when: datetime
    position: int  # among the data set's charges and changes of terms
    spent: float
    limit: float


class Composition(NamedTuple):
    """How the releases give one of the accountant's loads. None is infinite."""

    everyone: Fraction | None  # the sum over releases that read every row
    selections: Fraction | None  # the sum over the others
    saved: Fraction | None  # by disjoint selections, plans and Rényi divergences
    total: Fraction | None


@dataclass(frozen=True)
class Account:
    """`history` is the data set's part of `Evidence.audit`."""

    state: AccountState
    history: list[Entry]

    @property
    def profile(self) -> Entry:
        return self.state.profile

    def of_kind(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.history if entry["kind"] in kinds]

    @cached_property
    def charges(self) -> list[Entry]:
        return self.of_kind("charge")

    @cached_property
    def public_inputs(self) -> list[Assumed]:
        """Each distinct input that a schema or a release took to be public."""
        found: dict[str, Assumed] = {}
        for entry in self.of_kind("charge", *PROFILE_KINDS):
            for public in inputs_of(entry):
                key = json.dumps(public, sort_keys=True)
                found.setdefault(key, Assumed(public, [])).entries.append(entry)
        return list(found.values())

    @cached_property
    def status(self) -> dict[str, Any]:
        """As `dprelease budget --json`."""
        last = self.charges[-1] if self.charges else None
        local = sum(exact(note.get("local_epsilon", 0)) for note in self.of_kind("note"))
        return status(self.state) | {
            "local": {"epsilon": float(local)},
            "last": last and repeats(self.state, last),
            "unfinished": unfinished_in(self.history),
        }

    @property
    def advice(self) -> list[str]:
        """The sentences that `dprelease budget` prints."""
        return advice(self.status)

    @property
    def adds_up(self) -> bool:
        """Whether the sum of the epsilons is itself within the limit, as the basic filter asks."""
        return bool(self.status["usage"]["basic_filter"]["open"])

    @property
    def uses_rho(self) -> bool:
        """Whether what is spent is counted in rho, as `dprelease budget` then shows it."""
        return bool(self.charges) and counted_in_rho(self.status)

    @cached_property
    def in_total(self) -> set[int]:
        """The numbers of the charges that the worst-placed unit pays for."""
        total = (self.state.budget.order or "rho") if self.uses_rho else "epsilon"
        return charges_in_total(self.state, self.history, total)

    @property
    def loss_so_far(self) -> tuple[float, float]:
        """Epsilon and delta: the basic filter's loads, or else the limit.

        A running rho is never converted, since that is no guarantee for adaptive choices.
        """
        known = self.status["usage"]["loads"] if self.adds_up else self.status["limit"]
        return known["epsilon"], known["delta"]

    def sum(self, charges: Iterable[Entry]) -> Sum:
        costs = [self._spends[charge["number"]].cost for charge in charges]
        rho = add_up(cost.rho for cost in costs) or Fraction(0)
        return Sum(len(costs), add_up(cost.epsilon for cost in costs), rho)

    def by(self, label: Callable[[Entry], str], charges: list[Entry]) -> dict[str, Sum]:
        groups = defaultdict(list)
        for charge in charges:
            groups[label(charge)].append(charge)
        return {name: self.sum(members) for name, members in groups.items()}

    @cached_property
    def on_selections(self) -> list[Entry]:
        """The charges that fall on only some of the units."""
        if not self.profile["unit"]["parallel"]:
            return []
        return [c for c in self.charges if self._spends[c["number"]].region != Region.EVERYTHING]

    def composition(self, name: TotalName) -> Composition:
        selected = {charge["number"] for charge in self.on_selections}
        everyone = getattr(self.sum(c for c in self.charges if c["number"] not in selected), name)
        selections = getattr(self.sum(self.on_selections), name)
        usage = self.status["usage"]
        load = (usage["renyi_filter"]["used"] if name == "rho" else usage["loads"])[name]
        if None in (load, everyone, selections):
            return Composition(everyone, selections, None, None)
        saved = exact(float(everyone + selections)) - exact(load)
        return Composition(everyone, selections, round(saved, 14), exact(load))

    def timeline(self) -> list[Point]:
        """What `budget` said after each charge or change of terms, or after an even sample."""
        events = self.of_kind("charge", *PROFILE_KINDS)
        wanted = _SELECTIONS_PRICED // max(1, len(self.state.sums))
        steps = min(MOST_POINTS, max(_LEAST_POINTS, wanted))
        chosen = {step * (len(events) - 1) // steps for step in range(steps + 1)}
        state, points = AccountState(events[0], self.state.allocations), []
        for position, entry in enumerate(events):
            if entry["kind"] == "charge":
                state.replay(entry)
            else:
                state.profile = entry
            if position in chosen:
                level = standing(state.accountant(), state.profile["epoch"])
                when, limit = datetime.fromisoformat(entry["when"]), level["limit"]["epsilon"]
                points.append(Point(when, position, level["used"] * limit, limit))
        return points

    @cached_property
    def _spends(self) -> dict[int, Spend]:
        return {charge["number"]: spend_of(charge) for charge in self.charges}
