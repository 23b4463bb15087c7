"""Pictures of a graph's degrees, and of a statistic with its interval."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dprelease.release import Release
from dprelease.release.captions import add_title

_LINEAR_DEGREES = 64  # a longer tail is drawn on logarithmic axes


def draw_graph(figure: Figure, release: Release) -> None:
    degrees = pd.concat([release.table[end] for end in release.table]).value_counts()
    counts = np.bincount(degrees.to_numpy(np.int64), minlength=1)
    counts[0] = release.schema.node_count - len(degrees)
    add_title(figure, "Degrees in the synthetic graph", release.record)
    _draw_degrees(figure, counts)


def draw_statistic(figure: Figure, release: Release) -> None:
    table = release.table
    add_title(figure, release.record["method"].replace("-", " ").capitalize(), release.record)
    if "degree" in table:
        counts = table["count"] if "count" in table else np.bincount(table["degree"])
        _draw_degrees(figure, np.asarray(counts))
        return
    values, low, high = table.iloc[:, -3:].to_numpy(np.float64).T
    axes, places = figure.subplots(), np.arange(1, len(table) + 1)
    axes.errorbar(places, values, [values - low, high - values], fmt="o", capsize=4)
    axes.set(xlabel="the estimate, with its interval", ylabel=table.columns[-3], xticks=[])
    if "rank" in table:
        axes.set(xlabel="rank", xticks=places[:: 1 + len(places) // 20])


def _draw_degrees(figure: Figure, counts: NDArray[np.int64]) -> None:
    axes, degrees = figure.subplots(), np.flatnonzero(counts)
    axes.plot(degrees, counts[degrees], "o", markersize=4)
    axes.set(xlabel="degree", ylabel="nodes")
    if len(counts) > _LINEAR_DEGREES:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)  # logarithmic, with room for 0
        axes.set(yscale="log", xlim=(-0.2, 1.3 * len(counts)))
    axes.grid(alpha=0.3)
