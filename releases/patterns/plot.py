"""Pictures of patterns: bars with intervals, drawings of subgraphs, and a map of places."""

import json
import math
from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dprelease.release import Release
from dprelease.release.captions import add_title, column_title, shortened, value_texts

MOST_BARS = 50
MOST_DRAWINGS = 30
DRAWINGS_ACROSS = 6
MOST_NUMBERED = 20


def draw(figure: Figure, release: Release) -> None:
    table, schema, asked = release.table, release.schema, release.record["parameters"]
    kind, shown = asked["kind"], len(table)
    patterns = [json.loads(text) for text in table["pattern"]]
    if kind == "places":
        _draw_places(figure, table, [schema.column(asked[side]) for side in "xy"])
    elif kind == "subgraphs":
        shown = min(shown, MOST_DRAWINGS)
        _draw_subgraphs(figure, table, patterns)
    else:
        shown, joint = min(shown, MOST_BARS), " → " if kind == "sequences" else ", "
        names = [joint.join(value_texts(schema, asked["item"], each)) for each in patterns]
        _draw_bars(figure, table, names, column_title(schema, asked["item"]))
    part = "" if shown == len(table) else f", the first {shown} of {len(table):,}"
    add_title(figure, f"The most frequent {kind}{part}", release.record)


def _draw_bars(figure: Figure, table: pd.DataFrame, names: Sequence[str], items: str) -> None:
    shown = table[:MOST_BARS]
    figure.set_size_inches(9, 1.8 + 0.2 * len(shown))
    axes = figure.add_subplot(xlabel="support, with its interval", ylabel=items)
    errors = [shown["support"] - shown["low"], shown["high"] - shown["support"]]
    axes.barh(shown.index, shown["support"], xerr=errors, color="#6b9ac4", ecolor="0.25")
    axes.set_yticks(shown.index, [_cut(name, 60) for name in names[:MOST_BARS]], fontsize=8)
    axes.set_ylim(max(len(shown), 1) - 0.4, -0.6)


def _draw_subgraphs(figure: Figure, table: pd.DataFrame, patterns: Sequence[list[Any]]) -> None:
    shown = patterns[:MOST_DRAWINGS]
    down = max(1, math.ceil(len(shown) / DRAWINGS_ACROSS))
    figure.set_size_inches(10, 0.8 + 1.7 * down)
    for edges, row in zip(shown, table.itertuples(), strict=False):
        axes = figure.add_subplot(down, DRAWINGS_ACROSS, row.Index + 1)
        axes.set_title(f"{row.support:,} ({row.low:,} to {row.high:,})", fontsize=9)
        axes.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))
        axes.set_axis_off()
        places = nx.kamada_kawai_layout(nx.Graph(edge[:2] for edge in edges))
        labels = {}
        for a, b, labels[a], labels[b], *bond in edges:
            axes.plot(*np.transpose([places[a], places[b]]), color="0.4")
            for label in bond:
                middle = (places[a] + places[b]) / 2
                axes.annotate(_cut(str(label), 8), middle, fontsize=6, ha="center")
        box = {"boxstyle": "round", "facecolor": "#dbe8f4", "linewidth": 0}
        for node, label in labels.items():
            text = _cut(str(label), 8)
            axes.annotate(text, places[node], fontsize=8, ha="center", va="center", bbox=box)


def _draw_places(figure: Figure, table: pd.DataFrame, columns: Sequence[Any]) -> None:
    x, y = columns
    figure.set_size_inches(9, 7.5)
    axes = figure.add_subplot(xlabel=x.title, ylabel=y.title)
    if table.empty:
        axes.update_datalim([(x.low, y.low), (x.high, y.high)])
        axes.autoscale_view()
        return
    supports = table["support"].to_numpy(float)
    sizes = 20 + 400 * supports / supports.max()
    dots = axes.scatter(table["x"], table["y"], sizes, supports, cmap="viridis_r", alpha=0.7)
    for row in table.itertuples():
        sides = row.x_max - row.x_min, row.y_max - row.y_min
        axes.add_patch(Rectangle((row.x_min, row.y_min), *sides, fill=False, linewidth=0.4))
        if row.Index < MOST_NUMBERED:
            axes.annotate(str(row.Index + 1), (row.x, row.y), (7, 7), textcoords="offset points")
    axes.set_aspect(1 / max(math.cos(math.radians(table["y"].mean())), 0.1), adjustable="datalim")
    axes.ticklabel_format(useOffset=False)
    figure.colorbar(dots, ax=axes, label="stays", shrink=0.8)


def _cut(text: str, most: int) -> str:
    return shortened(" ".join(text.split()), most)
