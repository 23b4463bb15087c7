"""A table as a linear query over the dimensions' atoms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.releases.tables.hierarchy import Array, Lattice, Marginal, indicator, refine

Box = dict[int, Array]
"""For each dimension, the cell of each atom, or −1 for an atom that the box leaves out."""


@dataclass(frozen=True, eq=False)
class Tabulation:
    """The sum of boxes that do not overlap. One is enough, unless a `where` joins columns by OR.

    Its cells are flat, the first dimension slowest. One that only `where` uses has one cell.
    """

    shape: dict[int, int]
    boxes: Sequence[Box]
    importance: float = 1

    @property
    def size(self) -> int:
        return math.prod(self.shape.values())

    def partition(self, dimension: int) -> Array:
        """The groups of atoms that it tells apart."""
        return refine(*(box[dimension] for box in self.boxes))

    def marginal(self, lattice: Lattice) -> Marginal:
        """The coarsest marginal from which it can be summed."""
        return tuple(
            max(hierarchy.level_of(box[d]) for box in self.boxes) if d in self.shape else 0
            for d, hierarchy in enumerate(lattice.hierarchies)
        )

    def matrix(self, atoms: Mapping[int, Array]) -> Any:
        """What sums a grid into its cells, given an atom for each place along the grid's sides."""
        places = np.full(math.prod(map(len, atoms.values())), -1)
        for box in self.boxes:
            flat = np.zeros(1, dtype=np.int64)
            for d in sorted(atoms.keys() | box.keys()):
                side = atoms.get(d, np.zeros(1, dtype=np.int64))
                cells = box[d][side] if d in box else np.zeros_like(side)
                outside = np.logical_or.outer(flat < 0, cells < 0)
                flat = np.where(outside, -1, flat[:, None] * self.shape.get(d, 1) + cells).ravel()
            places = np.maximum(places, flat)
        return indicator(places, self.size)


@dataclass(frozen=True, eq=False)
class Totals:
    """Cells of a tabulation whose counts are known."""

    tabulation: Tabulation
    cells: Array
    counts: Array
