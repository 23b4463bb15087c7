"""Sequences: runs of items, next to one another and in order. A pattern is its items' codes."""

from collections.abc import Iterator, Sequence
from typing import Any

from dprelease.releases.patterns.alphabet import Alphabet
from dprelease.releases.patterns.task import Space
from dprelease.releases.patterns.trusted.codes import Pattern


class Runs(Space):
    """If `anchored`, a run counts only at a sequence's start.

    `truncate` is how much of a sequence the two-phase method reads.
    """

    def __init__(self, items: Alphabet, longest: int, *, anchored: bool, truncate: int) -> None:
        self._items = items
        self.seeds = items.coding.size
        self.longest = longest
        self.anchored = anchored
        self.truncate = truncate

    def parents(self, pattern: Pattern) -> list[Pattern]:
        if len(pattern) == 1:
            return []
        return [pattern[:-1]] if self.anchored else [pattern[:-1], pattern[1:]]

    def extensions(self, pattern: Pattern, seeds: Sequence[Pattern]) -> Iterator[Pattern]:
        return (longer for seed in seeds for longer in (pattern + seed, seed + pattern))

    def spelled(self, pattern: Pattern) -> list[Any]:
        return list(map(self._items.label, pattern))
