"""The most that any possible unit has paid: parallel composition over regions.

A unit with k rows, j of them in a spend's region, pays at most the cost, and at most `weight`·j/k
of it. Summed over spends, the second is the mean over its rows of their cells' weighted sums. So

    load = min(plain sum, largest weighted sum over a cell)

for each total. A spend that misses a unit has the same output with or without it, and the filters'
proofs work pair by pair (Feldman and Zrnic 2021), so it is enough that the loads pass a route.

The loads of different versions of the data add up, across periods too: a row may have moved.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

from dprelease.accounting.budget import Route, TotalName
from dprelease.accounting.overlap import max_overlap
from dprelease.accounting.periods import Periods
from dprelease.accounting.region import Region
from dprelease.accounting.spend import TOTAL_NAMES, History, Totals, add_up


@dataclass(frozen=True)
class Units:
    """The shape of the privacy units, which decides what a history costs them."""

    max_rows: int
    periods: Periods | None

    def passes(self, history: History, route: Route | None) -> bool:
        """Whether every unit is within the route's limits."""
        if route is None:
            return False
        return all(
            _at_most(_plain_sum(history, name), limit)
            or _at_most(self._load(history, name, quick=True), limit)
            or _at_most(self._load(history, name), limit)
            for name, limit in route.items()
        )

    def loads(self, history: History) -> Totals:
        """The four loads."""
        epsilon, *rest = (self._load(history, name) for name in TOTAL_NAMES)
        return Totals(epsilon, *(amount or Fraction(0) for amount in rest))

    def room(
        self, history: History, name: TotalName, limit: Fraction, region: Region, version: int
    ) -> Fraction:
        """How much more of one total, at weight 1, the region can take in a history that passes."""
        versions = _by_version(history)
        latest = versions.pop(version, {})
        room = left = limit - sum(self._version_load(other, name) for other in versions.values())
        for current, inside in self._parts(latest, region):
            if not inside:
                continue
            used, weights = _plain_sum(current, name) or Fraction(0), self._weights(current, name)
            if max_overlap(weights) <= left:
                # A probe that outweighs all else pulls the peak into the region.
                probe = sum(weights.values(), Fraction(1))
                weights[inside] += probe
                used = min(used, max_overlap(weights) - probe)
            room = min(room, left - used)
        return max(room, Fraction(0))

    def _parts(
        self, history: History, region: Region = Region.EVERYTHING
    ) -> list[tuple[History, Region]]:
        """The history, and a region, as each kind of period meets them."""
        if self.periods is None:
            return [(history, region)]
        runs = self.periods.split(history, region)
        return [(part, self.periods.within(region, run.start)) for run, part in runs]

    def _load(self, history: History, name: TotalName, quick: bool = False) -> Fraction | None:
        if any(totals[name] is None for totals in history.values()):
            return None
        versions = _by_version(history).values()
        return add_up(self._version_load(part, name, quick) for part in versions)

    def _version_load(self, history: History, name: TotalName, quick: bool = False) -> Fraction:
        """The load in the period where it is largest."""
        load = Fraction(0)
        for part, _ in self._parts(history):
            if (plain := _plain_sum(part, name) or Fraction(0)) > load:
                load = max(load, min(plain, max_overlap(self._weights(part, name), quick=quick)))
        return load

    def _weights(self, history: History, name: TotalName) -> dict[Region, Fraction]:
        weights: dict[Region, Fraction] = defaultdict(Fraction)
        for group, totals in history.items():
            weights[group.region] += group.weight(name, self.max_rows) * (totals[name] or 0)
        return weights


def _by_version(history: History) -> dict[int, History]:
    versions: dict[int, History] = defaultdict(dict)
    for group, totals in history.items():
        versions[group.version][group] = totals
    return versions


def _plain_sum(history: History, name: TotalName) -> Fraction | None:
    return add_up(totals[name] for totals in history.values())


def _at_most(amount: Fraction | None, limit: Fraction) -> bool:
    return amount is not None and amount <= limit
