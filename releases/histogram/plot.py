"""A histogram's picture: bars with their intervals, a heat map, or one panel for each column."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from dprelease.release import Release
from dprelease.release.captions import add_title, plain_text, shortened
from dprelease.releases.common.labels import cell_texts
from dprelease.releases.histogram.counts import Counts
from dprelease.releases.histogram.task import Array
from dprelease.schema.axes import Axis

MOST_BARS = 60
MOST_SERIES = 4  # in one panel; more make a heat map
MOST_STEPS = 2000  # drawn along one axis; longer ones show each run's range
SPIKE = 30  # times the third largest count: one above that calls for a log scale
MOST_NAMED = 25  # ticks that each get a label


def draw_histogram(figure: Figure, counts: Counts, release: Release) -> None:
    axes, names, table = counts.axes, ["count", *counts.interval_names], release.table
    if table.empty:
        figure.text(0.5, 0.5, "No cell was large enough to publish.", ha="center")
    elif len(axes) > 2 or len(table) < math.prod(counts.shape):
        _draw_margins(figure, counts)
    elif len(axes) == 1:
        _draw_series(figure.subplots(), axes[0], _numbers(table, names)[:, :, None])
    else:
        values = _numbers(table, names).reshape(-1, *counts.shape)
        across = int(counts.shape[1] > counts.shape[0])
        if min(counts.shape) > MOST_SERIES:
            _draw_heat_map(figure, axes[0], axes[1], values[0])
        else:
            values = values.swapaxes(1, 2) if across else values
            _draw_series(figure.subplots(), axes[across], values, axes[1 - across])
    counted = "Estimated population" if release.schema.survey_weight else "Count"
    add_title(figure, f"{counted} by {', '.join(a.column.title for a in axes)}", release.record)


def _numbers(table: pd.DataFrame, names: list[str]) -> Array:
    """Counts, then lower and upper ends if there are any. A suppressed one is NaN."""
    present = names if names[1] in table else names[:1]
    return np.array([table[name].to_numpy(float, na_value=np.nan) for name in present])


def _draw_margins(figure: Figure, counts: Counts) -> None:
    wide = min(3, len(counts.axes)) if len(counts.axes) != 4 else 2
    high = math.ceil(len(counts.axes) / wide)
    figure.set_size_inches(max(9, 4 * wide), max(5, 3.2 * high))
    for number, axis in enumerate(counts.axes):
        panel = figure.add_subplot(high, wide, number + 1)
        sums = counts.sums(tuple(None if a is axis else ((0, a.size),) for a in counts.axes))
        if counts.places is not None and axis.size > MOST_STEPS:
            cells = np.flatnonzero(sums.counts) if sums.places is None else sums.places
            heights = sums.counts[cells] if sums.places is None else sums.counts
            panel.vlines(cells + 0.5, 0, heights)
            _frame(panel, axis, heights)
        else:
            values = np.array([sums.counts, *(sums.bounds or ())], dtype=float)
            _draw_series(panel, axis, values[:, :, None], legend=number == 0)


def _draw_series(
    panel: Any, axis: Axis, values: Array, series: Axis | None = None, legend: bool = True
) -> None:
    """`values` is indexed by (count, low, high), then cell, then series."""
    names = ["noisy count"] if series is None else _texts(series, np.arange(series.size))
    handles = []
    for number in range(len(names)):
        part, colour = values[:, :, number], f"C{number}"
        if axis.size * len(names) <= 2 * MOST_BARS and axis.size <= MOST_BARS:
            width = 0.9 / len(names)
            middles = np.arange(axis.size) + 0.05 + width * (number + 0.5)
            handles.append(panel.bar(middles, np.nan_to_num(part[0]), width, color=colour))
            if len(part) > 1:
                panel.vlines(middles, part[1], part[2], color="black", linewidth=1.2)
        else:
            handles.append(_draw_steps(panel, part[:, : axis.bins], colour))
            if axis.size > axis.bins:
                _draw_null(panel, axis, part[:, -1], colour)
    _frame(panel, axis, values[0])
    if legend:
        about = "with intervals" if len(values) > 1 else "no interval: biased"
        heading = about if series is None else f"{series.column.title}, {about}"
        place = {"loc": "outside lower center", "ncols": len(names), "frameon": False}
        panel.figure.legend(handles, names, title=heading, fontsize=8, title_fontsize=8, **place)


def _frame(panel: Any, axis: Axis, counts: Array) -> None:
    """Zeros and clamped values pile up in an end cell, which must not hide or flatten the rest."""
    panel.axhline(0, color="grey", linewidth=0.6)
    panel.set(ylabel="count", xlim=(-axis.size / 100, axis.size * 1.01))
    largest = np.sort(np.nan_to_num(counts), axis=None)[-3:]
    if axis.size > MOST_NAMED and len(largest) == 3 and largest[2] > SPIKE * max(largest[0], 1):
        panel.set_yscale("symlog", linthresh=10 ** int(math.log10(largest[2] / 1000 + 1)))
        lowest = min(2 * panel.dataLim.y0, 0)
        panel.set(ylabel="count (log scale)", ylim=(lowest, 2 * largest[2]))
    _label(panel.xaxis, axis)


def _draw_steps(panel: Any, values: Array, colour: str) -> Any:
    size = values.shape[1]
    starts = np.arange(0, size, math.ceil(size / MOST_STEPS))
    edges = np.append(starts, size).repeat(2)[1:-1]

    def band(low: Array, high: Array, **style: Any) -> Any:
        ends = np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
        return panel.fill_between(edges, *np.repeat(ends, 2, axis=1), color=colour, **style)

    if len(values) > 1:
        band(values[1], values[2], alpha=0.25, linewidth=0)
    return band(values[0], values[0], linewidth=1)


def _draw_null(panel: Any, axis: Axis, values: Array, colour: str) -> None:
    """A named point: as one more step, rows without a value would pass for the largest values."""
    place = axis.bins + 0.5
    panel.plot(place, values[0], "o", color=colour, markersize=4)
    if len(values) > 1:
        panel.vlines(place, values[1], values[2], color=colour, linewidth=1)
    beside = {"xytext": (-4, 4), "textcoords": "offset points", "ha": "right", "fontsize": 8}
    panel.annotate("null", (place, values[0]), **beside)


def _draw_heat_map(figure: Figure, first: Axis, second: Axis, values: Array) -> None:
    panel = figure.subplots()
    shown = np.maximum(values, 0).T
    top = max(np.nan_to_num(shown).max(), 1)
    image = panel.imshow(
        shown,
        origin="lower",
        aspect="auto",
        extent=(0, first.size, 0, second.size),
        norm=PowerNorm(0.5, 0, top),
    )
    figure.colorbar(image, label="count (square-root scale)")
    _label(panel.xaxis, first)
    _label(panel.yaxis, second)


def _label(side: Any, axis: Axis) -> None:
    """Cell i is drawn over [i, i + 1). Ticks name single values at its middle, bins at its edge."""
    side.set_label_text(axis.column.title)
    if axis.size <= MOST_NAMED or (not axis.ordered and axis.size <= MOST_BARS):
        cells = np.arange(axis.size)
        texts = _texts(axis, cells)
        side.set_ticks(cells + 0.5, texts)
        crowded = sum(map(len, texts)) * len(side.figure.axes) ** 0.5 > 50 or len(cells) > 12
    else:
        side.set_major_locator(MaxNLocator(8, integer=True))
        side.set_major_formatter(
            FuncFormatter(
                lambda at, _: (
                    _texts(axis, np.array([int(at)]), ends=False)[0] if 0 <= at < axis.size else ""
                )
            )
        )
        crowded = axis.column.type not in ("integer", "float")
    side.set_tick_params(labelsize=8)
    if crowded and side.axis_name == "x":
        for label in side.get_ticklabels():
            label.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")


def _texts(axis: Axis, cells: Array, ends: bool = True) -> list[str]:
    if ends and axis.column.numeric:
        return [shortened(text) for text in cell_texts(axis, cells)]
    return [shortened(axis.column.shown(plain_text(value))) for value in axis.labels(cells)]
