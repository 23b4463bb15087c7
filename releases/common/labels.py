"""Counts as the table that users get: the columns, `count`, its interval, and where bins end."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dprelease.errors import InputError
from dprelease.release.captions import plain_text
from dprelease.releases.common.spans import limits
from dprelease.releases.common.trusted import Array
from dprelease.schema import Column, Schema, fold
from dprelease.schema.axes import Axis, Bins, StepAxis
from dprelease.schema.times import DAY, HOUR
from dprelease.schema.values import decode

DECIMALS = 6  # a million cells may each hold a trace of a row, and those must still add up


def split_spec(spec: object, schema: Schema) -> tuple[str, Bins]:
    """`COL[:BINS]`, where both a name and a time among the edges may hold colons."""
    if not isinstance(spec, str):
        raise InputError("Name each column as text, such as 'sex' or 'age:10'.")
    named = [
        match.start()
        for match in re.finditer(r":|\Z", spec[:1000])
        if fold(spec[: match.start()]) in map(fold, schema.columns)
    ]
    end = max(named, default=len(spec.partition(":")[0]))
    return spec[:end], spec[end + 1 :].strip() or None


def interval_names(columns: Sequence[Column]) -> tuple[str, str]:
    taken = any(column.name in ("low", "high") for column in columns)
    return ("count_low", "count_high") if taken else ("low", "high")


def printable(counts: Array) -> Array:
    """Flat, and without the dust of floating point. Integers stay as they are."""
    counts = np.asarray(counts).ravel()
    return counts if counts.dtype.kind == "i" else counts.astype(float).round(DECIMALS) + 0.0


def tabulate(
    axes: Sequence[Axis],
    counts: Array,
    bounds: tuple[Array, Array] | None,
    names: tuple[str, str],
    places: Array | None = None,
) -> pd.DataFrame:
    """A row for every cell with the first axis slowest, or for the flat positions `places`."""
    counts = printable(counts)
    left = np.arange(len(counts)) if places is None else places
    labels, ends = {}, {}
    for axis in reversed(axes):
        left, cells = np.divmod(left, max(axis.size, 1))
        labels[axis.column.name] = axis.labels(cells)
        if is_binned(axis):
            ends[f"{axis.column.name}_to"] = bin_ends(axis, cells)
    table = dict(reversed(labels.items())) | {"count": counts}
    if bounds is not None:
        table |= dict(zip(names, map(printable, bounds), strict=True))
    for name, values in reversed(ends.items()):
        while name in table:
            name += "_"
        table[name] = values
    return pd.DataFrame(table, copy=False)


def cell_texts(axis: Axis, cells: Array | None = None) -> list[str]:
    """What readers should see for `cells`, by default all: the schema's label, or a bin's range."""
    column, cells = axis.column, np.arange(axis.size) if cells is None else cells
    starts = [plain_text(value) for value in axis.labels(cells)]
    if not is_binned(axis):
        return [column.shown(start) for start in starts]
    ends = [plain_text(value) for value in bin_ends(axis, cells)]
    texts = []
    for cell, start, end in zip(cells, starts, ends, strict=True):
        is_open = column.type == "datetime" or (column.continuous and cell < axis.bins - 1)
        joint = " to under " if is_open else " to "
        texts.append(column.shown(start) if start == end else start + joint + end)
    return texts


def is_binned(axis: Axis) -> bool:
    """Whether a cell holds several values. Days are not bins, even where they differ in length."""
    if not axis.ordered:
        return False
    if isinstance(axis, StepAxis):
        return axis.step != (DAY if axis.column.type == "date" else 1)
    days = axis.column.type == "date"
    return not days or bool((np.diff(axis.starts(np.arange(axis.bins + 1))) > 30 * HOUR).any())


def bin_ends(axis: Axis, cells: Array) -> pd.Series:
    """A bin's last integer or day. For a float or a time, where the next bin starts."""
    column, null = axis.column, cells >= axis.bins
    stops = axis.starts(np.where(null, 0, cells) + 1)
    if column.continuous or column.type == "datetime":
        return decode(column, stops, null)
    starts = axis.starts(np.where(null, 0, cells))
    stops = np.where(starts < limits(column)[1], np.minimum(stops, limits(column)[1]), stops)
    return at_grain(column, decode(column, stops - 1, null))


def at_grain(column: Column, values: pd.Series) -> pd.Series:
    """For a date column, the start of each instant's day."""
    if column.type != "date":
        return values
    return values.dt.floor("D", ambiguous=True, nonexistent="shift_forward")
