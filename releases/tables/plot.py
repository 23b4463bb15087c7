"""A panel for each table: bars with their intervals, or a heat map."""

import math
from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from dprelease.release.captions import add_title, shortened
from dprelease.releases.common.labels import cell_texts
from dprelease.releases.tables.hierarchy import Array
from dprelease.releases.tables.layout import Layout
from dprelease.releases.tables.result import TableSet
from dprelease.schema.axes import Axis

MOST_PANELS = 12
MOST_BARS = 100
MOST_TICKS = 20


def draw_tables(figure: Figure, release: TableSet) -> None:
    layouts = release.layouts[:MOST_PANELS]
    across = min(3, len(layouts)) if len(layouts) != 4 else 2
    down = math.ceil(len(layouts) / across)
    figure.set_size_inches(max(9, 5.2 * across), max(5, 3.9 * down))
    some = f" (the first {len(layouts)} of {len(release.layouts)} tables)"
    add_title(figure, release.title + some * (len(release.layouts) > MOST_PANELS), release.record)
    for number, layout in enumerate(layouts, start=1):
        panel = figure.add_subplot(down, across, number)
        where = f"\nwhere {shortened(layout.spec.where, 50)}" if layout.spec.where else ""
        panel.set_title(shortened(layout.title, 55) + where, fontsize=9)
        first = len(layout.axes)
        figures = release.tables[layout.name].iloc[:, first : first + 4].to_numpy(float).T
        if first < 2:
            _draw_bars(panel, layout, figures)
        else:
            _draw_heat_map(panel, layout, figures[0])


def _draw_bars(panel: Any, layout: Layout, figures: Array) -> None:
    count, _, low, high = figures
    if len(count) <= MOST_BARS:
        panel.bar(np.arange(len(count)), count)
        panel.vlines(np.arange(len(count)), low, high, color="black", linewidth=1)
    else:
        panel.plot(count, linewidth=0.8)
    panel.set_ylabel("count" + ", with 95% interval" * (len(count) <= MOST_BARS), fontsize=8)
    panel.tick_params(labelsize=7)
    if layout.axes:
        _name(panel.xaxis, layout.axes[0])
    else:
        panel.set(xticks=[], xlim=(-2, 2), xlabel="total")


def _draw_heat_map(panel: Any, layout: Layout, count: Array) -> None:
    """The first two columns, summed over any others."""
    one, other, *rest = layout.axes
    shown = count.reshape(one.size, other.size, -1).sum(axis=2).T
    image = panel.imshow(shown, aspect="auto", norm=PowerNorm(0.5, 0, max(shown.max(), 1)))
    summed = f", all {' and '.join(axis.column.title for axis in rest)}" if rest else ""
    bar = panel.figure.colorbar(image)
    bar.set_label(shortened(f"count{summed}", 45), fontsize=8)
    bar.ax.tick_params(labelsize=7)
    _name(panel.xaxis, one)
    _name(panel.yaxis, other)


def _name(side: Any, axis: Axis) -> None:
    cells = np.arange(0, axis.size, math.ceil(axis.size / MOST_TICKS))
    texts = [shortened(text, 20) for text in cell_texts(axis, cells)]
    slanted = side.axis_name == "x" and sum(map(len, texts)) > 35
    style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    side.set_ticks(cells, texts, fontsize=7, **style)
    side.set_label_text(shortened(axis.column.title, 45), fontsize=8)
