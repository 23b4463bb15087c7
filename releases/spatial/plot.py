"""The map: each box coloured by its density, and outlined where there is room."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from dprelease.release.captions import add_title
from dprelease.releases.spatial.boxes import Array, spread, widths
from dprelease.releases.spatial.tree import BoxTree

OUTLINED = 1 / 130  # of the map's side: outlines of smaller boxes would hide their colour
DECADES = 4


def draw_map(
    figure: Figure,
    tree: BoxTree,
    counts: Array,
    edges: list[Array],
    names: list[str],
    record: dict[str, Any],
) -> None:
    spans = [float(side[-1]) - float(side[0]) for side in edges]
    # Sides of like length are taken to share a unit, as degrees or metres do.
    aspect = spans[1] / spans[0] if 1 / 3 <= spans[1] / spans[0] <= 3 else 0.8
    figure.set_size_inches(10, min(8.2 * aspect + 0.9, 10))
    add_title(figure, f"Rows by {names[0]} and {names[1]}", record)
    axes = figure.add_subplot(xlabel=names[0], ylabel=names[1], box_aspect=aspect)
    density = spread(tree.boxes, counts, tree.shape)
    top = max(float(np.quantile(density, 0.9999)), 1e-9)
    floor = max(top / 10**DECADES, min(float(np.median(density)), top / 10))
    image = axes.pcolorfast(
        *(side.astype(float) for side in edges),
        np.maximum(density.T, floor),
        norm=LogNorm(floor, top),
        cmap=colormaps["magma_r"],
    )
    large = tree.boxes[(widths(tree.boxes) >= OUTLINED * np.array(tree.shape)).all(axis=1)]
    corners = np.stack(
        [edges[0][large[:, 0, [0, 1, 1, 0]]], edges[1][large[:, 1, [0, 0, 1, 1]]]], 2
    )
    outlines = PolyCollection(list(corners), facecolors="none", edgecolors="0.45", linewidths=0.2)
    axes.add_collection(outlines)
    label = f"rows per cell of a {tree.shape[0]} × {tree.shape[1]} grid"
    figure.colorbar(image, ax=axes, label=label, shrink=0.8)
