"""A map beside the real points."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dprelease.evaluation import charts, honesty, ranges
from dprelease.evaluation.comparison import (
    Comparison,
    Section,
    coverage,
    coverage_measure,
    numbers,
)
from dprelease.evaluation.counts import count_measures, uncounted
from dprelease.evaluation.subject import Array, Subject
from dprelease.releases.spatial.boxes import owners, spread
from dprelease.schema.axes import EdgeAxis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS = 200


def compare(subject: Subject) -> Comparison:
    table, edges = subject.release.table, subject.release.state["edges"]
    columns = [subject.column(subject.parameters[side]) for side in "xy"]
    axes = [EdgeAxis(*pair) for pair in zip(columns, edges, strict=True)]
    shape = axes[0].bins, axes[1].bins
    with_nulls = subject.sums(axes)
    real = with_nulls[: shape[0], : shape[1]]
    sides = [
        np.searchsorted(at, table[[f"{side}_min", f"{side}_max"]].to_numpy())
        for side, at in zip("xy", edges, strict=True)
    ]
    boxes, counts = np.stack(sides, axis=1), np.nan_to_num(numbers(table["count"]))
    in_boxes = np.bincount(owners(boxes, shape).ravel(), real.ravel(), len(boxes))
    released = spread(boxes, counts, shape)
    measures = count_measures(in_boxes, counts, len(boxes), "box")
    if "low" in table:
        measures.append(coverage_measure(coverage(in_boxes, table["low"], table["high"])))
    errors = ranges.errors_by_size(
        ranges.dense(real), ranges.dense(released), shape, subject.random
    )
    text = (
        f"The release has {len(boxes):,} boxes, on a grid of {shape[0]:,} × {shape[1]:,} cells. "
        "Here each box's count is spread evenly over its cells."
    )
    chart = partial(_draw, axes, [_coarser(real), _coarser(released)])
    sections = [Section("maps", "Maps", text, chart=chart), ranges.section(errors, "rectangles")]
    notes = uncounted(with_nulls.sum(), real.sum(), "not on the map")
    total = honesty.total_finding(in_boxes.sum(), counts.sum())
    ends = table.get("low"), table.get("high")
    judged = honesty.judge(in_boxes, counts, *ends, noun="boxes", confidence=subject.confidence)
    return Comparison(measures, sections, notes, total) + judged


def _coarser(cells: Array) -> Array:
    for axis, size in enumerate(cells.shape):
        cells = np.add.reduceat(cells, np.arange(0, size, -(-size // _PIXELS)), axis)
    return cells


def _draw(axes: list[EdgeAxis], maps: list[Array], figure: "Figure") -> None:
    from matplotlib.colors import SymLogNorm

    x, y = axes
    extent = x.edges[0], x.edges[-1], y.edges[0], y.edges[-1]
    norm = SymLogNorm(1, vmin=0, vmax=max(1, *(cells.max() for cells in maps)))
    panels = charts.panels(figure, ["real", "released"], 4.8)
    for panel, cells in zip(panels, maps, strict=True):
        image = panel.imshow(
            cells.T,
            "Blues",
            norm,
            aspect="auto",
            interpolation="none",
            origin="lower",
            extent=extent,
        )
        panel.set(xlabel=charts.short(x.column.name, 40), ylabel=charts.short(y.column.name, 40))
    figure.colorbar(image, ax=panels, label="rows in a pixel")
