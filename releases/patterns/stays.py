"""Stay points on a public lattice, and places as clusters of its noisy cells.

Nodes of the lattice's quadtree are numbered by interleaving the bits of their two coordinates, so
the cells under a node of height h are a run of 4^h numbers.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dprelease.metering import Records
from dprelease.releases.patterns.task import REACH, Array

METRES_PER_DEGREE = 111_195
TOUCHING = 1.5  # in cells: a cell's eight neighbours lie within it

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


@dataclass(frozen=True, eq=False)
class Stays:
    """`records` is the cell of each stay, rising."""

    lattice: Lattice
    records: Records[Array]


@dataclass(frozen=True, eq=False)
class Cells:
    """Nodes whose noisy counts stand out from the noise, and the variance of that noise."""

    nodes: Array
    heights: Array
    counts: Array
    variance: float


def cluster(lattice: Lattice, cells: Cells, least: int) -> pd.DataFrame:
    """Weighted DBSCAN on the noisy cells: a core cell has `least` stays in and around it."""
    from sklearn.cluster import DBSCAN

    sides = 1 << cells.heights[:, None]
    lows = coordinates(cells.nodes) * sides
    centres = lows + sides / 2
    labels = np.zeros(0, int)
    if len(centres):
        labels = DBSCAN(TOUCHING, min_samples=least).fit_predict(
            centres, sample_weight=cells.counts
        )
    parts = pd.DataFrame(
        np.column_stack([cells.counts, centres * cells.counts[:, None], lows, lows + sides])
    )
    groups = parts[labels >= 0].groupby(labels[labels >= 0])
    sums, supports = groups.sum().to_numpy(), groups[0].sum().to_numpy()
    x, y = lattice.degrees(sums[:, 1:3] / supports[:, None]).round(6).T
    x_min, y_min = lattice.degrees(groups[[3, 4]].min().to_numpy()).round(6).T
    x_max, y_max = lattice.degrees(groups[[5, 6]].max().to_numpy()).round(6).T
    margins = REACH * np.sqrt(cells.variance * groups.size().to_numpy())
    return pd.DataFrame(
        {"support": supports, "margin": margins, "x": x, "y": y}
        | {"x_min": x_min, "x_max": x_max, "y_min": y_min, "y_max": y_max}
    )
