"""Private sequences, and the supports of runs of items in them."""

from collections import Counter

import numpy as np

from dprelease.engines.base import Table
from dprelease.metering import Sensitivity, statistic, transform
from dprelease.releases.patterns.trusted.codes import Array, Pattern
from dprelease.releases.patterns.trusted.collection import Collection, distinct, split
from dprelease.releases.patterns.trusted.records import Coding, records_in


class Sequences(Collection):
    """All sequences end to end. `items` is −1 where the item is not in the alphabet."""

    def __init__(self, size: int, seed_count: int, items: Array, records: Array) -> None:
        known = items >= 0
        super().__init__(size, seed_count, items[known], records[known])
        self.records = records
        self.offsets = np.arange(len(records)) - np.searchsorted(records, records)
        self._items = items
        self._next = np.where(np.diff(records, append=-1) == 0, np.roll(items, -1), -1)
        self._continued: dict[Pattern, tuple[Array, Array]] = {}

    def holders(self, pattern: Pattern) -> Array:
        return self.bitset(self.records[self.starts(pattern)])

    def starts(self, pattern: Pattern) -> Array:
        """Where the pattern starts, each time that it occurs."""
        starts, items = self.continued(pattern[:-1])
        first, last = np.searchsorted(items, [pattern[-1], pattern[-1] + 1])
        return starts[first:last]

    def continued(self, pattern: Pattern) -> tuple[Array, Array]:
        """The pattern's starts that an item follows in the same record, sorted by that item."""
        if pattern not in self._continued:
            starts = self.starts(pattern) if pattern else np.arange(len(self._items))
            items = self._next[starts + len(pattern) - 1] if pattern else self._items
            order = np.argsort(items)[np.count_nonzero(items < 0) :]
            self._continued[pattern] = starts[order], items[order]
        return self._continued[pattern]


@transform()
def sequences(table: Table, column: str, order: str, coding: Coding) -> Sequences:
    """Each record as its items by `order`, and by code where that ties. Equal rows count once."""
    items, times = coding.codes(table.columns[column]), table.columns[order]
    rows = np.lexsort((items, times, table.unit))
    keys = table.unit[rows], times[rows], items[rows]
    fresh = np.ones(len(rows), bool)
    fresh[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return Sequences(records_in(table), coding.size, keys[2][fresh], keys[0][fresh])


@statistic(lambda parents, places: Sensitivity(l1=places, linf=1, monotone=True))
def child_supports(records: Sequences, parents: Array, places: int) -> Array:
    """For each row of `parents` and each item, the records in which that item follows that run.

    Only runs that start in the first `places` places count. The parents are equally long, and a
    repeated one gets zeros, so a place adds to at most one count. A record adds at most 1 to each.
    """
    counts = np.zeros((len(parents), len(records.seed_supports)), np.int64)
    size = max(records.size, 1)
    for parent, row in {tuple(run): row for row, run in enumerate(parents.tolist())}.items():
        starts, items = records.continued(parent)
        early = records.offsets[starts] < places
        pairs = distinct(items[early] * size + records.records[starts[early]])
        counts[row] = np.bincount(pairs // size, minlength=counts.shape[1])
    return counts.ravel()


def _run_sensitivity(patterns: Array, places: Array) -> Sensitivity:
    listed = Counter(split(patterns))
    by_length = Counter(map(len, listed))
    held = sum(min(count, int(places[length])) for length, count in by_length.items())
    return Sensitivity(l1=held * max(listed.values()), linf=1, monotone=True)


@statistic(_run_sensitivity)
def run_supports(records: Sequences, patterns: Array, places: Array) -> Array:
    """The records in which each `joined` run of length n starts in the first `places[n]` places.

    One run of a given length starts at each place, so a record holds no more than `places[n]`
    different runs of length n, nor more than there are in the list.
    """
    counts = []
    for pattern in split(patterns):
        starts = records.starts(pattern)
        early = starts[records.offsets[starts] < places[len(pattern)]]
        counts.append(len(distinct(records.records[early])))
    return np.array(counts, np.int64)
