"""Columns seen at several resolutions, and the flat tables over them.

A column's finest cells are its *codes*. A *level* groups them, and each level refines the one
before. A *scope* names some columns with a level for each, so age by sex can be held in 8 x 2
cells while age alone keeps all its 85. A table over a scope is a flat array, first column slowest.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.integer[Any]]
"""Coded rows, with shape (columns, rows)."""

Scope = tuple[tuple[int, int], ...]
"""Pairs of column and level, sorted by column."""


def join(scopes: Iterable[Scope]) -> Scope:
    """The smallest scope from which each of `scopes` can be summed."""
    return tuple(dict(sorted(set().union(*scopes))).items())


def columns_of(scope: Scope) -> tuple[int, ...]:
    return tuple(column for column, _ in scope)


@dataclass(frozen=True, eq=False)
class Domain:
    """`levels[column][level][code]` is the group of a code. The last level keeps codes apart."""

    levels: Sequence[Sequence[Ints]]

    @cached_property
    def examples(self) -> list[list[Ints]]:
        """`examples[column][level][group]` is the group's first code."""
        return [[np.unique(groups, return_index=True)[1] for groups in c] for c in self.levels]

    @cached_property
    def sizes(self) -> list[list[int]]:
        """The number of groups at each level of each column."""
        return [[len(codes) for codes in column] for column in self.examples]

    def __len__(self) -> int:
        return len(self.levels)

    def finest(self, columns: Iterable[int]) -> Scope:
        return tuple((column, len(self.levels[column]) - 1) for column in sorted(columns))

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return tuple(self.sizes[column][level] for column, level in scope)

    def cells(self, scope: Scope) -> int:
        sizes = self.sizes
        return math.prod([sizes[column][level] for column, level in scope])

    def coarser(self, scope: Scope) -> Scope | None:
        """`scope` with its widest column one level down, or None if all are at their coarsest."""
        wide = [(self.sizes[column][level], column) for column, level in scope if level > 0]
        if not wide:
            return None
        widest = max(wide)[1]
        return tuple((column, level - (column == widest)) for column, level in scope)

    def within(self, scope: Scope, cells: float) -> Scope:
        """`scope`, coarsened until it has at most `cells` cells or can go no further."""
        while self.cells(scope) > cells and (coarser := self.coarser(scope)):
            scope = coarser
        return scope

    def projection(self, source: Scope, target: Scope) -> Ints:
        """For each cell of `source`, the cell of `target` that contains it."""
        wanted = dict(target)
        index = np.zeros(1, dtype=np.int64)
        for column, level in source:
            if column in wanted:
                groups = self.levels[column][wanted[column]][self.examples[column][level]]
                index = np.add.outer(index * self.sizes[column][wanted[column]], groups).ravel()
            else:
                index = np.repeat(index, self.sizes[column][level])
        return index

    def locate(self, codes: Codes, scope: Scope) -> Ints:
        """The cell of `scope` in which each row falls."""
        index = np.zeros(codes.shape[1], dtype=np.int64)
        for column, level in scope:
            index *= self.sizes[column][level]
            index += self.levels[column][level].take(codes[column])
        return index


def covers(outer: Scope, inner: Scope) -> bool:
    levels = dict(outer)
    return all(levels.get(column, -1) >= level for column, level in inner)
