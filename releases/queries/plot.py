"""A query's picture: a panel for each figure, with its intervals."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dprelease.release.captions import add_title, plain_text, shortened
from dprelease.schema import Schema

_MOST_ROWS_DRAWN = 2_000
_MOST_FIGURES_DRAWN = 6
_MOST_LABELS = 30


def draw_result(
    figure: Figure, whole: pd.DataFrame, record: dict[str, Any], schema: Schema
) -> None:
    parameters, table = record["parameters"], whole.head(_MOST_ROWS_DRAWN)
    names = [name for name in parameters["figures"] if name in table][:_MOST_FIGURES_DRAWN]
    keys = [name for name in parameters["columns"] if name not in parameters["figures"]]
    if not names:
        listed = table.head(_MOST_LABELS).to_string(index=False) if len(table) else ""
        figure.text(0.05, 0.9, listed, va="top", family="monospace", size=7)
        add_title(figure, f"{len(whole):,} rows, with no figure to draw", record)
        return
    places = np.arange(len(table))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for panel, name in zip(panels, names, strict=True):
        value, low, high = (
            table[name + end].to_numpy(float, na_value=np.nan) for end in ("", "_low", "_high")
        )
        panel.vlines(places, low, high, alpha=0.5)
        panel.plot(places, value, "o", markersize=3)
        panel.set_ylabel(name)
    ticks = places[:: len(places) // _MOST_LABELS + 1]
    worded = [_worded(key, table[key].iloc[ticks], record, schema) for key in keys]
    texts = [values for _, values in worded]
    labels = [", ".join(row) for row in zip(*texts, strict=True)] if keys else [""] * len(ticks)
    panels[-1].set_xticks(ticks, labels, rotation=45, ha="right")
    panels[-1].set_xlabel(", ".join(title for title, _ in worded) or "All rows")
    add_title(
        figure,
        f"Noisy figures, with {parameters.get('confidence', 0.95) * 100:g}% intervals",
        record,
    )


def _worded(
    key: str, values: Iterable[Any], record: dict[str, Any], schema: Schema
) -> tuple[str, list[str]]:
    """What to call a key and its values: the schema's words, if it is a column that has them."""
    texts = list(map(plain_text, values))
    if behind := record.get("labelled", {}).get(key):
        table, name = behind
        column = (schema.tables[table] if schema.tables else schema).columns[name]
        key, texts = column.label or key, list(map(column.shown, texts))
    return key, list(map(shortened, texts))
