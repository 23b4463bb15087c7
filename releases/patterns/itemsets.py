"""Itemsets: sets of items that are in one basket. A pattern is its items' codes, rising."""

from collections.abc import Iterator, Sequence
from typing import Any

from dprelease.releases.patterns.alphabet import Alphabet
from dprelease.releases.patterns.task import Space
from dprelease.releases.patterns.trusted.codes import Array, Pattern

MOST_BASIS = 12  # items, so 4,096 cells


class Itemsets(Space):
    def __init__(self, items: Alphabet, longest: int) -> None:
        self._items = items
        self.seeds = items.coding.size
        self.longest = longest

    def parents(self, pattern: Pattern) -> list[Pattern]:
        size = len(pattern)
        return [pattern[:at] + pattern[at + 1 :] for at in range(size)] if size > 1 else []

    def extensions(self, pattern: Pattern, seeds: Sequence[Pattern]) -> Iterator[Pattern]:
        return (tuple(sorted(pattern + seed)) for seed in seeds if seed[0] not in pattern)

    def spelled(self, pattern: Pattern) -> list[Any]:
        return sorted(map(self._items.label, pattern))


def superset_sums(cells: Array) -> Array:
    """From the cells of one basis to the supports of its subsets."""
    sums = cells.astype(float)
    for bit in range(len(cells).bit_length() - 1):
        halves = sums.reshape(-1, 2, 1 << bit)
        halves[:, 0] += halves[:, 1]
    return sums


def subsets(basis: Pattern) -> list[Pattern]:
    """In the order of the cells, the empty one first."""
    found: list[Pattern] = [()]
    for item in basis:
        found += [(*subset, item) for subset in found]
    return found
