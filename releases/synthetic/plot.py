"""A synthetic table's picture: one panel for each of its first columns."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dprelease.release import Release
from dprelease.release.captions import add_title, column_title, value_texts

_PANELS = 16
_BARS = 12
_MOST_BINS = 40


def draw(figure: Figure, release: Release) -> None:
    table, schema = release.table, release.schema
    names = table.columns[int("linked" in release.state) :][:_PANELS]  # less made-up identifiers
    across = math.ceil(math.sqrt(len(names)))
    down = math.ceil(len(names) / across)
    figure.set_size_inches(max(6, 3.2 * across), max(4, 2.4 * down))
    add_title(figure, f"{len(table):,} synthetic rows", release.record)
    for index, name in enumerate(names, start=1):
        axes, title = figure.add_subplot(down, across, index), column_title(schema, name)
        values = table[name].dropna()
        if schema.column(name).type in ("category", "text"):
            counts = values.value_counts()
            shown = counts.head(_BARS)[::-1]
            texts = value_texts(schema, name, shown.index, 20)
            axes.barh(range(len(shown)), shown, tick_label=texts)
            axes.set(xlabel=f"rows, in the {_BARS} largest" if len(counts) > _BARS else "rows")
            axes.set(ylabel=title)
        else:
            axes.set(xlabel=title, ylabel="rows")
            if len(values):
                axes.hist(values, bins=_edges(values))
                axes.tick_params("x", labelrotation=30)
        axes.tick_params(labelsize=7)


def _edges(values: pd.Series) -> Any:
    """Each bar of an integer column holds as many values as the next, or some would stand out."""
    if values.dtype.kind != "i" or values.abs().max() > 2**50:
        return min(_MOST_BINS, values.nunique())
    low, high = int(values.min()), int(values.max())
    step = (high - low) // _MOST_BINS + 1
    return np.arange(low, high + step + 1, step) - 0.5
