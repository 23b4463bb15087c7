"""A cell's position along its column, as binary digits: each further digit halves the doubt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.valuation.trusted.examples import Array


@dataclass(frozen=True)
class Ruler:
    """Gives each stretch between two knots an equal part of [0, 1). All of it is public.

    Cells are measured in `step`s. Text counts as its place in `vocabulary`, or as one past the end.
    In a nullable column the first stretch is for empty cells.
    """

    name: str
    knots: Array
    bits: int
    whole: bool
    nullable: bool
    step: int = 1
    vocabulary: tuple[str, ...] | None = None

    def numbers(self, table: Table) -> Array:
        """A whole number stands in the middle of its unit."""
        cells = table.columns[self.name]
        if self.vocabulary is not None:
            found = pd.Index(self.vocabulary, dtype=object).get_indexer(cells)
            cells = np.where(found < 0, len(self.vocabulary), found)
        numbers = cells // self.step + 0.5 if self.whole else cells.astype(float)
        numbers = np.clip(numbers, self.knots[int(self.nullable)], self.knots[-1])
        null = table.nulls.get(self.name, False)
        return np.asarray(np.where(null, self.knots[:2].mean(), numbers))

    def positions(self, table: Table) -> Array:
        numbers, stretches = self.numbers(table), len(self.knots) - 1
        at = np.clip(np.searchsorted(self.knots, numbers, side="right") - 1, 0, stretches - 1)
        within = (numbers - self.knots[at]) / (self.knots[at + 1] - self.knots[at])
        return np.asarray((at + within) / stretches)

    def codes(self, table: Table) -> Array:
        """The first `bits` binary digits of each position."""
        codes = (self.positions(table) * 2**self.bits).astype(np.int64)
        return np.asarray(np.clip(codes, 0, 2**self.bits - 1))


@dataclass(frozen=True)
class Split:
    """Divides some nodes of a tree by further digits of the rows' codes.

    `parents` are the keys of those nodes, rising. Each line of `digits` is a column's number and
    how far to shift its code. A child's key is its parent's place in `parents`, then those digits.
    """

    parents: Array
    digits: Array

    @property
    def size(self) -> int:
        return len(self.parents) << len(self.digits)

    def children(self, keys: Array, codes: Array) -> Array:
        """The child of each row, or −1 if its node is not divided."""
        places = np.minimum(np.searchsorted(self.parents, keys), len(self.parents) - 1)
        return np.where(self.parents[places] == keys, appended(places, codes, self.digits), -1)


def appended(keys: Array, codes: Array, digits: Array) -> Array:
    for column, shift in digits.tolist():
        keys = keys << 1 | codes[:, column] >> shift & 1
    return keys
