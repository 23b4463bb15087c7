"""A series' picture: a line and its band for each of the largest groups."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from dprelease.errors import InputError
from dprelease.release import Release
from dprelease.release.captions import add_title, column_title, value_texts

MOST_LINES = 8
MOST_POINTS = 4000


def draw(figure: Figure, release: Release) -> None:
    if release.table.empty:
        raise InputError("This stream has not been fed yet, so there is nothing to draw.")
    parameters, schema = release.record["parameters"], release.schema
    time, *by, value = release.table.columns[: len(parameters["by"]) + 2]
    label = f"sum of {column_title(schema, parameters['sum'])}" if parameters["sum"] else "count"
    shown, band = [value, "low", "high"], "its interval"
    if release.record["method"] in ("dft", "fast") and "model_low" in release.table:
        shown, band = [value, "model_low", "model_high"], "a model's band, which misses peaks"
    if release.record["method"] == "tree":
        shown, label = ["total", "total_low", "total_high"], f"running {label}"
    groups = int((release.table[time] == release.table[time].iloc[0]).sum())
    values = release.table[shown].to_numpy(float).reshape(-1, groups, 3)
    steps = release.table[time].iloc[::groups]
    if steps.dtype.kind == "M":
        steps = steps.dt.tz_localize(None)
    add_title(figure, f"The {label} in each step, with {band}", release.record)
    axes = figure.add_subplot(xlabel=column_title(schema, time), ylabel=label)
    largest = np.argsort(-np.abs(values[..., 0]).sum(axis=0), kind="stable")[:MOST_LINES]
    for group in largest:
        _draw_band(axes, steps, values[:, group], faint=groups > 1)
    if by:
        texts = (value_texts(schema, name, release.table[name].iloc[largest]) for name in by)
        names = list(map(", ".join, zip(*texts, strict=True)))
        heading = ", ".join(column_title(schema, name) for name in by)
        some = f"\n{len(largest)} largest of {groups:,}" if groups > len(largest) else ""
        figure.legend(axes.lines, names, title=heading + some, loc="outside right center")
    if steps.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    axes.margins(x=0)
    axes.grid(alpha=0.25)


def _draw_band(axes: Axes, steps: pd.Series, values: np.ndarray, *, faint: bool) -> None:
    """Runs of steps too close to tell apart are drawn as their mean, within their widest band."""
    starts = np.arange(0, len(steps), -(-len(steps) // MOST_POINTS))
    middle = np.add.reduceat(values[:, 0], starts) / np.diff(starts, append=len(steps))
    low, high = np.minimum.reduceat(values[:, 1], starts), np.maximum.reduceat(values[:, 2], starts)
    x = steps.to_numpy()[starts]
    (line,) = axes.plot(x, middle, linewidth=1.1, marker="." if len(x) <= 40 else "")
    axes.fill_between(
        x, low, high, color=line.get_color(), alpha=0.14 if faint else 0.25, linewidth=0
    )
