"""The public lattice whose cells stays are counted in.

Nodes of its quadtree are numbered by interleaving the bits of their two coordinates, so the cells
under a node of height h are a run of 4^h numbers.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from dprelease.releases.patterns.trusted.codes import Array

METRES_PER_DEGREE = 111_195


Bounds = tuple[float, float]


@dataclass(frozen=True)
class Lattice:
    """Cells over the schema's bounds, from their south-west corner. Sides are in degrees."""

    corner: tuple[float, float]
    far_corner: tuple[float, float]
    sides: tuple[float, float]
    shape: tuple[int, int]

    @classmethod
    def over(cls, x: Bounds, y: Bounds, metres: float) -> Self:
        """Cells are `metres` high, and as wide as that where the map is nearest the equator."""
        height = metres / METRES_PER_DEGREE
        width = height / max(math.cos(math.radians(min(max(0, y[0]), y[1]))), 0.01)
        shape = int((x[1] - x[0]) / width) + 1, int((y[1] - y[0]) / height) + 1
        return cls((x[0], y[0]), (x[1], y[1]), (width, height), shape)

    @property
    def depth(self) -> int:
        return max(1, (max(self.shape) - 1).bit_length())

    def cells(self, points: Array) -> Array:
        places = np.clip((points - self.corner) // self.sides, 0, np.array(self.shape) - 1)
        x, y = places.astype(np.int64).T
        return np.asarray(2 * _spread(x) + _spread(y))

    def degrees(self, places: Array) -> Array:
        return np.asarray(np.minimum(self.corner + places * self.sides, self.far_corner))

    def covers(self, nodes: Array, height: int) -> Array:
        """Whether each node has a cell on the map."""
        return np.asarray((coordinates(nodes) << height < self.shape).all(axis=1))

    def descendants(self, nodes: Array, height: int, lower: int) -> Array:
        """The nodes of height `lower` under `nodes` that are on the map, rising."""
        side = 1 << height - lower
        x, y = (_spread(np.arange(min(side, -(-size >> lower)))) for size in self.shape)
        below = (nodes[:, None] * side**2 + np.sort(2 * x[:, None] + y, axis=None)).ravel()
        return below if height == self.depth else np.asarray(below[self.covers(below, lower)])


_MASKS = (
    0x5555555555555555,
    0x3333333333333333,
    0x0F0F0F0F0F0F0F0F,
    0x00FF00FF00FF00FF,
    0x0000FFFF0000FFFF,
    0x00000000FFFFFFFF,
)


def _spread(values: Array) -> Array:
    for step in reversed(range(5)):
        values = (values | values << (1 << step)) & _MASKS[step]
    return np.asarray(values)


def coordinates(nodes: Array) -> Array:
    """Each node's column and row, among the nodes of its height."""
    values = np.column_stack([nodes >> 1, nodes]) & _MASKS[0]
    for step in range(5):
        values = (values | values >> (1 << step)) & _MASKS[step + 1]
    return np.asarray(values)
