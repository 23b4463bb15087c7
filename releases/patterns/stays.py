"""Stays, and places as clusters of the lattice's noisy cells."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from dprelease.metering import Meter, Records
from dprelease.releases.patterns.task import REACH
from dprelease.releases.patterns.trusted.codes import Array
from dprelease.releases.patterns.trusted.lattice import Lattice, coordinates

TOUCHING = 1.5  # in cells: a cell's eight neighbours lie within it
BOX = ("first_column", "first_row", "last_column", "last_row")


@dataclass(frozen=True, eq=False)
class Stays:
    """`records` is the cell of each stay, rising."""

    lattice: Lattice
    records: Records[Array]
    reserve: Fraction  # for intervals

    def left(self, meter: Meter) -> Fraction:
        return meter.left - self.reserve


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
    first, end = groups[[3, 4]].min().to_numpy(), groups[[5, 6]].max().to_numpy()
    x_min, y_min = lattice.degrees(first).round(6).T
    x_max, y_max = lattice.degrees(end).round(6).T
    margins = REACH * np.sqrt(cells.variance * groups.size().to_numpy())
    return pd.DataFrame(
        {"support": supports, "margin": margins, "x": x, "y": y}
        | {"x_min": x_min, "x_max": x_max, "y_min": y_min, "y_max": y_max}
        | dict(zip(BOX, np.hstack([first, end - 1]).T, strict=True))
    )
