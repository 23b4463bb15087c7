"""Per-period units: each lives in one period, so each period has a history of its own."""

from __future__ import annotations

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from dprelease.accounting.region import Box, Region
from dprelease.accounting.spend import Group, History, Totals, merged
from dprelease.accounting.values import Ranges
from dprelease.mechanisms.errors import InputError

_END_OF_TIME = 2**64


@dataclass(frozen=True, init=False)
class Periods:
    """Period i holds the times from `edges[i]` up to, but not including, `edges[i + 1]`.

    Times before the first edge, times from the last edge on, and null times each count as one more
    period for admission, so no spend escapes it.
    """

    column: str
    edges: tuple[int, ...]

    def __init__(self, column: str, edges: Iterable[int]) -> None:
        object.__setattr__(self, "column", column)
        object.__setattr__(self, "edges", tuple(map(operator.index, edges)))
        if len(self.edges) < 2 or any(start >= end for start, end in pairwise(self.edges)):
            raise InputError("Periods need two or more edges, in rising order.")

    def __len__(self) -> int:
        return len(self.edges) - 1

    def times(self, index: int) -> Ranges:
        """The times of a period, from -1 (too early) to `len(self)` (too late), then null."""
        if index > len(self):
            return Ranges(null=True)
        start = self.edges[index] if index >= 0 else -_END_OF_TIME
        end = self.edges[index + 1] if index < len(self) else _END_OF_TIME
        return Ranges(((start, end - 1),))

    def within(self, region: Region, index: int) -> Region:
        """The region as the units of one period meet it."""
        return _within(region, self.column, self.times(index))

    def split(self, history: History, *also: Region) -> list[tuple[range, History]]:
        """Runs of periods that no region, nor any of `also`, tells apart, each with its history."""
        reach = {group: list(self._reach(group.region, group.until)) for group in history}
        every = [*reach.values(), *map(self._reach, also)]
        ends = {end for spans in every for span in spans for end in span}
        starts = sorted({-1, len(self) + 1, len(self) + 2, *ends, *(end + 1 for end in ends)})
        entries: list[list[tuple[Group, Totals]]] = [[] for _ in starts[1:]]
        for group, totals in history.items():
            runs = {
                run
                for first, last in reach[group]
                for run in range(bisect_left(starts, first), bisect_right(starts, last))
            }
            for run in runs:
                narrowed = group._replace(region=self.within(group.region, starts[run]), until=None)
                entries[run].append((narrowed, totals))
        return [(range(*run), merged(entries[i])) for i, run in enumerate(pairwise(starts))]

    def count(self, region: Region, until: int | None = None) -> int:
        """How many of the periods between the edges the region touches."""
        touched = Ranges.of(self._reach(region, until)) & Ranges(((0, len(self) - 1),))
        return int(sum(last - first + 1 for first, last in touched.spans))

    def _reach(self, region: Region, until: int | None = None) -> Iterator[tuple[int, int]]:
        """The first and last period of each stretch of time in the region, before `until`."""
        latest = len(self) if until is None else bisect_left(self.edges, until) - 1
        for box in region.boxes:
            times = box.get(self.column)
            if not isinstance(times, Ranges):
                times = Ranges(((-_END_OF_TIME, _END_OF_TIME),), null=True)
            if times.null:
                yield len(self) + 1, len(self) + 1
            for span in times.spans:
                first, last = (bisect_right(self.edges, end) - 1 for end in span)
                if first <= latest:
                    yield first, min(last, latest)


@lru_cache(maxsize=16384)
def _within(region: Region, column: str, times: Ranges) -> Region:
    def narrowed(box: Box) -> Box:
        if column in box and times - box[column]:
            return {**box, column: times & box[column]}
        return {name: values for name, values in box.items() if name != column}

    return Region(map(narrowed, region.boxes))
