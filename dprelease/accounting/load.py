"""The most that any possible unit has paid: parallel composition over regions.

A unit with k rows, j of them in a spend's region, pays at most the cost, and at most `weight`·j/k
of it. Summed over any spends, the second is the mean over its rows of their cells' weighted sums,
which is at most their max overlap. Each spend may be counted either way, so for each total

    load = min(max overlap of all, plain sum of those of weight above 1 + max overlap of the rest)

A spend that misses a unit has the same output with or without it, and the filters' proofs work pair
by pair (Feldman and Zrnic 2021), so it is enough that the loads pass a filter.

The loads of different versions of the data add up, since a unit's rows may have changed. A
per-period unit has rows in one period only, in every version, so they add up within each period.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from dprelease.accounting.budget import Limits
from dprelease.accounting.overlap import max_overlap
from dprelease.accounting.periods import Periods
from dprelease.accounting.region import Region
from dprelease.accounting.spend import TOTAL_NAMES, History, Totals, add_up

Weights: TypeAlias = dict[Region, Fraction]

_ZERO = Fraction(0)


@dataclass(frozen=True)
class Units:
    """The shape of the privacy units, which decides what a history costs them."""

    max_rows: int
    periods: Periods | None

    def passes(self, history: History, limits: Limits | None) -> bool:
        """Whether every unit is within a filter's limits."""
        return limits is not None and all(
            _at_most(add_up(totals[name] for totals in history.values()), limit)
            or _at_most(self.load(history, name, quick=True), limit)
            or _at_most(self.load(history, name), limit)
            for name, limit in limits.items()
        )

    def loads(self, history: History) -> Totals:
        """The loads of the four named totals."""
        epsilon, delta, rho, rho_delta = (self.load(history, name) for name in TOTAL_NAMES)
        return Totals(epsilon, delta or _ZERO, rho or _ZERO, rho_delta or _ZERO)

    def load(self, history: History, name: str, quick: bool = False) -> Fraction | None:
        """One total's load, in the period where it is largest. None is infinite."""
        if any(totals[name] is None for totals in history.values()):
            return None
        return max(
            self._added(_by_version(part).values(), name, quick) for part, _ in self._parts(history)
        )

    def room(
        self, history: History, name: str, limit: Fraction, region: Region, version: int
    ) -> Fraction:
        """How much more of one total, at weight 1, the region can take in a history that passes."""
        room = limit
        for part, inside in self._parts(history, region):
            if not inside:
                continue
            versions = _by_version(part)
            latest = versions.pop(version, {})
            left, most = limit - self._added(versions.values(), name), _ZERO
            for plain, weights in self._countings(latest, name):
                if plain + max_overlap(weights) <= left:
                    # A probe that outweighs all else pulls the max overlap into the region.
                    probe = sum(weights.values(), Fraction(1))
                    weights[inside] += probe
                    most = max(most, left - plain - max_overlap(weights) + probe)
            room = min(room, most)
        return room

    def _parts(
        self, history: History, region: Region = Region.EVERYTHING
    ) -> list[tuple[History, Region]]:
        """The history, and a region, as each kind of period meets them."""
        if self.periods is None:
            return [(history, region)]
        runs = self.periods.split(history, region)
        return [(part, self.periods.within(region, run.start)) for run, part in runs]

    def _added(self, versions: Iterable[History], name: str, quick: bool = False) -> Fraction:
        loads = (
            min(plain + max_overlap(rest, quick=quick) for plain, rest in self._countings(v, name))
            for v in versions
        )
        return sum(loads, _ZERO)

    def _countings(self, history: History, name: str) -> list[tuple[Fraction, Weights]]:
        """The ways to count one version's spends: a plain sum, and weights by region."""
        plain = _ZERO
        light: Weights = defaultdict(Fraction)
        heavy: Weights = defaultdict(Fraction)
        for group, totals in history.items():
            amount, weight = totals[name] or _ZERO, group.weight(name, self.max_rows)
            (light if weight == 1 else heavy)[group.region] += weight * amount
            plain += amount * (weight > 1)
        if not plain:
            return [(plain, light)]
        for region, amount in light.items():
            heavy[region] += amount
        return [(plain, light), (_ZERO, heavy)]


def _by_version(history: History) -> dict[int, History]:
    versions: dict[int, History] = defaultdict(dict)
    for group, totals in history.items():
        versions[group.version][group] = totals
    return versions


def _at_most(amount: Fraction | None, limit: Fraction) -> bool:
    return amount is not None and amount <= limit
