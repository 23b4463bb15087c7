"""The error of sums over random boxes of cells, by the size of the box."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dprelease.evaluation import charts
from dprelease.evaluation.comparison import Section, median
from dprelease.evaluation.subject import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZES = 8
BOXES = 200  # of each size

BoxSum = Callable[[Array, Array], float]
"""The sum over the cells from one corner up to, and without, another."""


def dense(cells: Array) -> BoxSum:
    running = cells.cumsum(axis=0)  # so that a box costs only its other sides

    def total(start: Array, stop: Array) -> float:
        rest = tuple(map(slice, start[1:], stop[1:]))
        before = running[start[0] - 1][rest].sum() if start[0] else 0
        return float(running[stop[0] - 1][rest].sum() - before)

    return total


def sparse(cells: Sequence[Array], values: Array) -> BoxSum:
    """For a domain too large to list: `values` at these cell numbers, and 0 elsewhere."""
    order = np.argsort(cells[0])
    first, *others = (numbers[order] for numbers in cells)
    values = values[order]

    def total(start: Array, stop: Array) -> float:
        run = slice(*np.searchsorted(first, [start[0], stop[0]]))
        inside = np.ones(run.stop - run.start, dtype=bool)
        for numbers, low, high in zip(others, start[1:], stop[1:], strict=True):
            inside &= (low <= numbers[run]) & (numbers[run] < high)
        return float(values[run] @ inside)

    return total


def errors_by_size(
    real: BoxSum,
    released: BoxSum,
    shape: Sequence[int],
    random: np.random.Generator,
    widest: Sequence[int] | None = None,
) -> pd.DataFrame:
    """From single cells up to `widest`, by default the whole domain. All sides grow together."""
    limit = np.array(widest or shape, dtype=np.int64)
    growth = np.linspace(0, 1, SIZES)[:, None]
    every_side = np.minimum(np.rint(limit**growth).astype(np.int64), limit)
    every_side[-1] = limit
    rows = []
    for sides in np.unique(every_side, axis=0):
        starts = _starts([int(n) for n in np.array(shape) - sides + 1], random)
        truth, found = (np.array([f(at, at + sides) for at in starts]) for f in (real, released))
        error, filled = np.abs(found - truth), np.abs(truth) > 1e-9
        rows.append(
            {
                "cells": math.prod(map(float, sides)),
                "sides": " × ".join(f"{side:,}" for side in sides),
                "mean real": truth.mean(),
                "mean error": error.mean(),
                "95% of errors below": np.quantile(error, 0.95),
                "median error %": 100 * median(error[filled] / np.abs(truth[filled])),
            }
        )
    table = pd.DataFrame(rows)
    return table if np.count_nonzero(limit > 1) > 1 else table.drop(columns="sides")


def section(table: pd.DataFrame, what: str) -> Section:
    text = (
        f"Sums over up to {BOXES} {what} of each size, placed at random. The last column is in "
        "proportion to the real sum, where that is not 0."
    )
    chart = partial(_draw, table) if len(table) > 1 else None
    return Section("ranges", "Error against range size", text, table, chart)


def _starts(room: list[int], random: np.random.Generator) -> Array:
    if math.prod(room) <= BOXES:
        return np.array(list(np.ndindex(*room)))
    return np.asarray(random.integers(room, size=(BOXES, len(room))))


def _draw(table: pd.DataFrame, figure: "Figure") -> None:
    absolute, relative = charts.panels(figure, ["Error", "Median error, % of the real sum"], 3)
    line = {"color": charts.RELEASED, "marker": "o", "markersize": 4}
    absolute.plot(table["cells"], table["mean error"], label="mean", **line)  # type: ignore[arg-type]
    absolute.plot(table["cells"], table["95% of errors below"], "--", label="95%", **line)  # type: ignore[arg-type]
    absolute.legend(frameon=False)
    relative.plot(table["cells"], table["median error %"], **line)  # type: ignore[arg-type]
    for axes in (absolute, relative):
        axes.set(xscale="log", xlabel="cells in the range", ylim=(0, None))
        axes.grid(alpha=0.25)
