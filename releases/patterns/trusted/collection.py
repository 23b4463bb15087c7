"""Private baskets, sequences or graphs, and the supports of patterns in them.

Every sensitivity here rests on one fact, which each subclass must keep: whether a record holds a
pattern depends on that record and that pattern alone. Caches change the speed and nothing else.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from dprelease.metering import Sensitivity, statistic
from dprelease.releases.patterns.trusted.codes import Array, Pattern

END = -1


class Collection(ABC):
    """`size` records. Record `records[i]` holds seed `seeds[i]`; the pairs may repeat."""

    def __init__(self, size: int, seed_count: int, seeds: Array, records: Array) -> None:
        self.size = size
        seeds, self.seed_holders = np.divmod(distinct(seeds * size + records), max(size, 1))
        self.seed_supports = np.bincount(seeds, minlength=seed_count)
        self.seed_starts = np.append(0, np.cumsum(self.seed_supports))
        self._seed_bits: dict[int, Array] = {}
        self._counted = np.zeros(0, np.int64), np.zeros(0, np.int64)

    @abstractmethod
    def holders(self, pattern: Pattern) -> Array:
        """A bitset of the records that hold the pattern."""

    def records_with(self, seed: int) -> Array:
        return self.seed_holders[self.seed_starts[seed] : self.seed_starts[seed + 1]]

    def seed_bits(self, seed: int) -> Array:
        if seed not in self._seed_bits:
            self._seed_bits[seed] = self.bitset(self.records_with(seed))
        return self._seed_bits[seed]

    def bitset(self, records: Array) -> Array:
        flags = np.zeros(self.size, bool)
        flags[records] = True
        return to_bits(flags)

    def supports(self, patterns: Array) -> Array:
        """Of `joined` patterns. A list that only grew since the last call is not counted again."""
        known, counts = self._counted
        if not np.array_equal(known, patterns[: len(known)]):
            known, counts = known[:0], counts[:0]
        added = [count_bits(self.holders(pattern)) for pattern in split(patterns[len(known) :])]
        self._counted = patterns.copy(), np.append(counts, np.array(added, np.int64))
        return self._counted[1]


def to_bits(flags: Array) -> Array:
    words = np.zeros(-(-len(flags) // 64), np.uint64)
    packed = np.packbits(flags)
    words.view(np.uint8)[: len(packed)] = packed
    return words


def from_bits(words: Array, size: int) -> Array:
    return np.unpackbits(words.view(np.uint8), axis=-1, count=size)


def count_bits(words: Array) -> Array:
    return np.asarray(np.bitwise_count(words).sum(axis=-1, dtype=np.int64))


def distinct(values: Array) -> Array:
    """`np.unique` for values of 0 or more, by sorting, which is many times faster than its hash."""
    values = np.sort(values)
    return np.asarray(values[np.diff(values, prepend=-1) != 0])


def joined(patterns: Iterable[Pattern]) -> Array:
    """Patterns end to end, as an array that the journal can digest quickly."""
    return np.array([part for pattern in patterns for part in (*pattern, END)], np.int64)


def split(patterns: Array) -> list[Pattern]:
    parts, ends = patterns.tolist(), np.flatnonzero(patterns == END).tolist()
    return [tuple(parts[start + 1 : end]) for start, end in zip([-1, *ends], ends, strict=False)]


@statistic(Sensitivity(l1=1, monotone=True))
def record_count(records: Collection) -> Array:
    """A record is counted once."""
    return np.array([records.size])


@statistic(lambda patterns: Sensitivity(l1=int((patterns == END).sum()), linf=1, monotone=True))
def supports(records: Collection, patterns: Array) -> Array:
    """A record adds 1 to each of the `joined` patterns that it holds: at most, to all of them."""
    return records.supports(patterns)


@statistic(Sensitivity(linf=1, monotone=True))
def candidate_supports(records: Collection, patterns: Array, taken: Array) -> Array:
    """The supports of all seeds and then of `joined` patterns, less the public positions `taken`.

    A record adds 0 or 1 to each.
    """
    return np.delete(np.append(records.seed_supports, records.supports(patterns)), taken)
