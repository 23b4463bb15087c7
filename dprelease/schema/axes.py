"""Axes: public ways to sort one column's values into numbered cells.

An axis has `bins` cells for values, then one for nulls if its column is nullable. A value in no
cell is left out. `codes` is the reference that every engine must agree with.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.schema.columns import (
    Column,
    DatetimeColumn,
    FloatColumn,
    IntegerColumn,
)
from dprelease.schema.times import DAY, Period, span
from dprelease.schema.values import decode

MAX_EDGES = 2**24
OUTSIDE = -1

Codes = NDArray[np.int64]
Bins = int | str | Sequence[int | float | str] | None


@dataclass(frozen=True, eq=False)
class Axis(ABC):
    column: Column

    @property
    @abstractmethod
    def bins(self) -> int:
        """The number of cells that hold values."""

    @property
    def size(self) -> int:
        return self.bins + self.column.nullable

    @property
    def ordered(self) -> bool:
        """Whether neighbouring cells hold neighbouring values."""
        return self.column.ordered

    def codes(self, values: NDArray[Any], null: NDArray[np.bool_] | None = None) -> Codes:
        """The cell of each value, or `OUTSIDE`."""
        codes = self._codes(values)
        return codes if null is None else np.where(null, self.bins, codes)

    def labels(self, cells: Codes | None = None) -> pd.Series:
        """What to call `cells` (by default all): the value, or a bin's lowest value."""
        cells = np.arange(self.size) if cells is None else cells
        null = cells >= self.bins
        return decode(self.column, self.starts(np.where(null, 0, cells)), null)

    @abstractmethod
    def starts(self, cells: Codes) -> NDArray[Any]:
        """The lowest value of each cell. On an ordered axis, cell `bins` starts where it ends."""

    @abstractmethod
    def _codes(self, values: NDArray[Any]) -> Codes: ...


@dataclass(frozen=True, eq=False)
class StepAxis(Axis):
    """`count` cells of equal whole width. Never enumerated, so it may be huge."""

    start: int
    step: int
    count: int

    @property
    def bins(self) -> int:
        return self.count

    def starts(self, cells: Codes) -> Codes:
        return self.start + self.step * np.asarray(cells, dtype=np.int64)

    def _codes(self, values: NDArray[Any]) -> Codes:
        codes = (values.astype(np.int64) - self.start) // self.step
        return np.where((codes >= 0) & (codes < self.count), codes, OUTSIDE)


@dataclass(frozen=True, eq=False)
class EdgeAxis(Axis):
    """Cell i is [edges[i], edges[i + 1]). On a float column the last cell is closed."""

    edges: NDArray[Any]

    @property
    def bins(self) -> int:
        return len(self.edges) - 1

    def starts(self, cells: Codes) -> NDArray[Any]:
        return self.edges[cells]

    def _codes(self, values: NDArray[Any]) -> Codes:
        codes = np.searchsorted(self.edges, values, side="right") - 1
        if self.column.continuous:
            codes = np.where(values == self.edges[-1], self.bins - 1, codes)
        return np.where(codes < self.bins, codes, OUTSIDE).astype(np.int64)


@dataclass(frozen=True, eq=False)
class KeyAxis(Axis):
    """A cell for each of `keys`: values that are public, or were found by a paid measurement."""

    keys: tuple[Any, ...]

    @property
    def bins(self) -> int:
        return len(self.keys)

    @property
    def ordered(self) -> bool:
        return False

    def starts(self, cells: Codes) -> NDArray[Any]:
        text = self.column.textual
        return np.array(self.keys or (0,), dtype=object if text else None)[cells]

    def _codes(self, values: NDArray[Any]) -> Codes:
        return np.asarray(self._index.get_indexer(values), dtype=np.int64)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)


def make_axis(column: Column, bins: Bins = None) -> StepAxis | EdgeAxis:
    """The axis for `bins`: a number of bins, a list of edges, a period, or a cell per value.

    Text may spell any of them: "10", "0,18,65,100", "month". Whole-valued columns include their
    last edge, as floats do. Times default to days.
    """
    name = column.name
    if isinstance(bins, str):
        bins = _read_bins(bins)
    if column.textual:
        raise InputError(f"{name!r} is text, which has no public list of values to count over.")
    if column.listed:
        if bins is not None:
            raise InputError(f"{name!r} is a category, so it has one cell per value and no bins.")
        return StepAxis(column, 0, 1, len(column.labels))
    if isinstance(bins, bool) or not isinstance(bins, int | np.integer | Iterable | None):
        raise InputError(f"The bins of {name!r} must be a whole number, edges or a period.")
    if not isinstance(bins, int | np.integer | str | None):
        return _from_edges(column, list(bins))
    if not column.bounded:
        raise InputError(f"{name!r} needs `min` and `max` in the schema, or a list of bin edges.")
    if isinstance(bins, int | np.integer):
        return _equal_bins(column, int(bins))
    if column.temporal:
        edges = Period.parse(bins or "day").edges(column.low, column.high, column.timezone)
        if isinstance(edges, range):
            return StepAxis(column, edges.start, edges.step, len(edges) - 1)
        return EdgeAxis(column, np.array(edges, dtype=np.int64))
    if bins is None and column.type == "integer":
        return StepAxis(column, column.low, 1, column.high - column.low + 1)
    raise InputError(f"{name!r} needs a number of bins or a list of edges, such as {name}:20.")


def _read_bins(text: str) -> Bins:
    text = text.strip()
    if "," in text:
        return text.strip("[]()").split(",")
    return int(text) if text.isdecimal() and len(text) < 19 else text


def _equal_bins(
    column: IntegerColumn | FloatColumn | DatetimeColumn, count: int
) -> StepAxis | EdgeAxis:
    if count < 1:
        raise InputError(f"{column.name!r} needs at least one bin.")
    if column.continuous:
        _check_edge_count(column, count)
        share = np.arange(count + 1) / count
        # Rounded, so that an edge of 0.3 is the double that a cell "0.3" is read as.
        edges = column.low * (1 - share) + column.high * share
        magnitude = max(abs(column.low), abs(column.high))
        if 1e-6 < magnitude < 1e14:
            edges = np.round(edges, 14 - int(np.ceil(np.log10(magnitude))))
        edges[0], edges[-1] = column.low, column.high
        edges = np.unique(edges)
        return EdgeAxis(column, edges if len(edges) > 1 else np.repeat(edges, 2))
    grain = DAY if column.type == "date" else 1
    values = (column.high - column.low + grain // 2) // grain + 1
    count = min(count, values)
    # Where clocks change, days differ in length.
    zone = column.zone if grain == DAY else None
    if values % count == 0 and zone is None:
        return StepAxis(column, column.low, values // count * grain, count)
    _check_edge_count(column, count)
    # 0..100 in ten bins is 0-9, 10-19, ... 90-100.
    offsets = -(-np.arange(count + 1, dtype=object) * (values - 1) // count)
    offsets[-1] = values
    if values % count == 0:
        offsets = np.arange(count + 1) * (values // count)
    if zone is not None:
        days = Period(1, "day").edges(int(column.low), int(column.high), zone)
        return EdgeAxis(column, np.array(days, dtype=np.int64)[offsets.astype(np.int64)])
    return EdgeAxis(column, (column.low + offsets * grain).astype(np.int64))


def _from_edges(column: IntegerColumn | FloatColumn | DatetimeColumn, given: list[Any]) -> EdgeAxis:
    _check_edge_count(column, len(given))
    problem = f"The bin edges of {column.name!r} must be two or more values in rising order."
    if column.temporal:
        spans = [span(str(edge), column.timezone) for edge in given]
        edges = np.array([first for first, _ in spans], dtype=np.int64)
        last = spans[-1][1] + 1 if spans else 0
    else:
        try:
            edges = np.array([float(edge) for edge in given])
        except (TypeError, ValueError, OverflowError):
            raise InputError(problem) from None
        if (
            len(edges) < 2
            or not (np.abs(edges) < (1e300 if column.type == "float" else 2**53)).all()
        ):
            raise InputError(problem)
        last = edges[-1]
        if column.type == "integer":
            edges, last = np.ceil(edges).astype(np.int64), int(np.floor(last)) + 1
    if len(edges) < 2 or (np.diff(edges) <= 0).any():
        raise InputError(problem)
    edges[-1] = last
    return EdgeAxis(column, edges)


def _check_edge_count(column: Column, count: int) -> None:
    if count > MAX_EDGES:
        raise InputError(f"{column.name!r} can have at most {MAX_EDGES:,} bins.")
