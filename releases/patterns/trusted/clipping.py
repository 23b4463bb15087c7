"""Supports to which one record adds a limited total. Its load is how many patterns it holds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from dprelease.metering import Sensitivity, statistic, transform
from dprelease.releases.patterns.trusted.codes import Array, Pattern
from dprelease.releases.patterns.trusted.collection import (
    Collection,
    count_bits,
    from_bits,
    split,
    to_bits,
)

TICKS = 1024  # to a whole record, so that parts of one are integers


WATCHED = 3  # what is cut off is counted up to this many limits more


_CHUNK_BYTES = 2**22


class Holdings(ABC):
    """Which records hold which of some public patterns."""

    loads: Array

    @abstractmethod
    def totals(self, weights: Array) -> Array:
        """For each pattern, the sum of its holders' weights, which are from 0 to `TICKS`."""


class _Seeds(Holdings):
    """Lists of holders: the seeds may be too many for a bitset each."""

    def __init__(self, records: Collection) -> None:
        self._records = records
        self.loads = np.bincount(records.seed_holders, minlength=records.size)

    def totals(self, weights: Array) -> Array:
        running = np.append(0, np.cumsum(weights[self._records.seed_holders]))
        return np.asarray(np.diff(running[self._records.seed_starts]))


class _Bitsets(Holdings):
    def __init__(self, records: Collection, patterns: Sequence[Pattern]) -> None:
        step = min(255, 1 + _CHUNK_BYTES // (records.size + 1))  # a chunk's loads fit in a byte
        self._chunks = [
            np.stack([records.holders(pattern) for pattern in patterns[start : start + step]])
            for start in range(0, len(patterns), step)
        ]
        self.loads = np.zeros(records.size, np.int64)
        for chunk in self._chunks:
            self.loads += from_bits(chunk, records.size).sum(axis=0, dtype=np.uint8)

    def totals(self, weights: Array) -> Array:
        planes = [to_bits(weights >> bit & 1) for bit in range(TICKS.bit_length())]
        return np.concatenate(
            [
                np.sum([count_bits(chunk & plane) << bit for bit, plane in enumerate(planes)], 0)
                for chunk in self._chunks
            ]
        )


@transform()
def holdings(records: Collection, patterns: Array | None) -> Holdings:
    """Each record as those of the `joined` patterns, or else of all seeds, that it holds."""
    return _Seeds(records) if patterns is None else _Bitsets(records, split(patterns))


@transform()
def loads_of(held: Holdings) -> Array:
    """Each record as its load."""
    return held.loads


@statistic(Sensitivity(linf=2))
def limit_scores(loads: Array, limits: Array, allowed: int) -> Array:
    """Best for the first limit with no more records over it than `allowed`, or than under it.

    A record is over a limit or under it, never both, so it moves that limit's `excess` by at most
    2. A score is the lesser of two such numbers, so it moves no further.
    """
    loads = np.sort(loads[loads > 0])
    under = np.searchsorted(loads, limits, side="right")
    excess = 2 * (len(loads) - under - np.minimum(under, allowed)) - 1
    return np.minimum(-excess, np.append(-excess[0], excess[:-1]))


@statistic(lambda limit: Sensitivity(l1=TICKS * limit, monotone=True))
def clipped_supports(held: Holdings, limit: int) -> Array:
    """A record of load m adds ⌊TICKS × min(m, limit) / m⌋ to m patterns: TICKS × limit at most."""
    return held.totals(TICKS * np.minimum(held.loads, limit) // np.maximum(held.loads, 1))


@statistic(lambda limit, groups: Sensitivity(l1=TICKS * WATCHED * limit, monotone=True))
def clipped_off(held: Holdings, limit: int, groups: Array) -> Array:
    """What the limit took from each group of patterns (−1: no group).

    A record of load m adds ⌊TICKS × x / m⌋ for each of m patterns, where x ≤ WATCHED × limit, and a
    pattern is in at most one group.
    """
    excess = np.clip(held.loads - limit, 0, WATCHED * limit)
    sums = np.zeros(groups.max() + 2, np.int64)
    np.add.at(sums, groups, held.totals(TICKS * excess // np.maximum(held.loads, 1)))
    return sums[:-1]
