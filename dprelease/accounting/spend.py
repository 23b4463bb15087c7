"""A cost together with where it falls, and the sums that stand for many such spends."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

from dprelease.accounting.budget import TotalName
from dprelease.accounting.region import Region
from dprelease.mechanisms.cost import Cost, exact, exact_text, round_up
from dprelease.mechanisms.errors import InputError

TOTAL_NAMES: tuple[TotalName, ...] = ("epsilon", "delta", "rho", "rho_delta")
_FINEST_STEP = 10**300


@dataclass(frozen=True)
class Totals:
    """The sums that admission needs. `epsilon` is None once it is infinite.

    `renyi` has the divergence divided by the order, at some orders. At any other, `rho` bounds it.
    """

    epsilon: Fraction | None = Fraction(0)
    delta: Fraction = Fraction(0)
    rho: Fraction = Fraction(0)
    rho_delta: Fraction = Fraction(0)
    renyi: Mapping[str, Fraction] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in (*TOTAL_NAMES, *self.renyi):
            value = self[name]
            if (name != "epsilon") if value is None else (value.numerator < 0):
                raise InputError(f"A total of {name} must be a number from 0 up.")
            # Sums of unlike fractions grow longer without end, unless they are rounded up.
            if value is not None and value.denominator > _FINEST_STEP:
                rounded = Fraction(math.ceil(value * _FINEST_STEP), _FINEST_STEP)
                if name in self.renyi:
                    object.__setattr__(self, "renyi", {**self.renyi, name: rounded})
                else:
                    object.__setattr__(self, name, rounded)

    @classmethod
    def of(cls, cost: Cost, orders: Sequence[str] = ()) -> Totals:
        """The totals of one cost."""
        renyi = {order: _at_order(cost, order) for order in orders}
        return cls(cost.epsilon, cost.delta, cost.rho, cost.rho_delta, renyi)

    def __getitem__(self, name: str) -> Fraction | None:
        """A total by its name, or by its Rényi order."""
        return getattr(self, name) if name in TOTAL_NAMES else self.renyi.get(name, self.rho)

    def at(self, orders: Iterable[str]) -> Totals:
        """The same, with just these orders."""
        return replace(self, renyi={order: self.renyi.get(order, self.rho) for order in orders})

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            add_up([self.epsilon, other.epsilon]),
            self.delta + other.delta,
            self.rho + other.rho,
            self.rho_delta + other.rho_delta,
            {
                order: self.renyi.get(order, self.rho) + other.renyi.get(order, other.rho)
                for order in {**self.renyi, **other.renyi}
            },
        )

    def __mul__(self, times: int) -> Totals:
        renyi = {order: value * times for order, value in self.renyi.items()}
        epsilon = self.epsilon and self.epsilon * times
        return Totals(epsilon, self.delta * times, self.rho * times, self.rho_delta * times, renyi)

    def to_json(self) -> dict[str, Any]:
        """The sums as exact text."""
        sums: dict[str, Any] = {
            n: None if (v := self[n]) is None else exact_text(v) for n in TOTAL_NAMES
        }
        renyi = {order: exact_text(value) for order, value in self.renyi.items()}
        return {**sums, "renyi": renyi} if renyi else sums

    def to_floats(self) -> dict[str, float | None]:
        """The sums for display."""
        return {n: None if (v := self[n]) is None else float(v) for n in TOTAL_NAMES}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Totals:
        """Read what `to_json` wrote."""
        try:
            epsilon, *rest = (stored[name] for name in TOTAL_NAMES)
            renyi = {order: exact(value) for order, value in stored.get("renyi", {}).items()}
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"Totals have the keys {', '.join(TOTAL_NAMES)}.") from error
        delta, rho, rho_delta = map(exact, rest)
        return cls(None if epsilon is None else exact(epsilon), delta, rho, rho_delta, renyi)


@lru_cache(maxsize=8192)
def _at_order(cost: Cost, order: str) -> Fraction:
    return min(cost.rho, round_up(cost.divergence(order) / exact(order)))


def add_up(amounts: Iterable[Fraction | None]) -> Fraction | None:
    """A sum in which None is infinite."""
    numerators: dict[int, int] = defaultdict(int)  # few denominators occur, and integers add fast
    for amount in amounts:
        if amount is None:
            return None
        numerators[amount.denominator] += amount.numerator
    return sum((Fraction(top, bottom) for bottom, top in numerators.items()), Fraction(0))


class Group(NamedTuple):
    """All that admission needs to know of a spend, besides its totals."""

    region: Region
    row_linear: bool
    whole_units: bool
    version: int
    until: int | None = None

    def weight(self, total: str, max_rows: int) -> int:
        """The w for which a unit with j of its k rows in the region pays at most w·j/k of it."""
        if self.whole_units or self.region == Region.EVERYTHING:
            return 1
        return 1 if self.row_linear and total not in ("delta", "rho_delta") else max_rows


History: TypeAlias = dict[Group, Totals]


def merged(entries: Iterable[tuple[Group, Totals]], into: History | None = None) -> History:
    """A new history with the entries added. Those that read no row are left out."""
    history = dict(into or {})
    for group, totals in entries:
        if group.region:
            history[group] = history[group] + totals if group in history else totals
    return history


@dataclass(frozen=True)
class Spend:
    """One release's cost, and the caller's promises about what it reads.

    `region`: the mechanism sees no row outside it. `row_linear`: its noise was scaled to the row
    limit m, so a unit with j rows in the region meets j/m of each epsilon and (j/m)² of each rho.
    `whole_units`: a unit's rows are all inside the region or all outside. `version`: spends on
    different versions of the data add up, since a row may have moved between regions. `until`:
    that version has no row in any period that starts at this time or later.
    """

    cost: Cost
    region: Region = Region.EVERYTHING
    row_linear: bool = False
    whole_units: bool = False
    version: int = 0
    until: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.cost, Cost):
            raise InputError("Charge a Cost, such as Cost.pure(0.1), or an object with a `.cost`.")
        if not isinstance(self.region, Region) or not isinstance(self.version, int):
            raise InputError("A spend's region is a Region, and its version is an integer.")

    def entries(self, orders: Sequence[str]) -> list[tuple[str, Totals]]:
        """What it adds to its `group`."""
        return [(self.group, Totals.of(self.cost, orders))]

    @cached_property
    def group(self) -> str:
        """A key shared by the spends that can be merged by adding their totals."""
        whole_units = bool(self.whole_units) or self.region == Region.EVERYTHING
        row_linear = bool(self.row_linear) and self.cost.scales_by_row and not whole_units
        flags = {"row_linear": row_linear, "whole_units": whole_units, "version": self.version}
        until = {} if self.until is None else {"until": self.until}
        return json.dumps({"region": self.region.to_json(), **flags, **until})


@lru_cache(maxsize=4096)
def read_group(key: str) -> Group:
    """Read a `Spend.group`."""
    try:
        stored = json.loads(key)
        return Group(Region.from_json(stored.pop("region")), **stored)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError("This is not the group of a spend.") from error
