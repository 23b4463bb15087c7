"""One column's cells as the values that engines hold, before clamping.

A value depends on its own cell and the schema alone. Arrow converts the plain cells at once; each
distinct remaining one is read in Python, which would give the plain ones the same value.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dprelease.reading.cells import BadCell, as_text, first_invalid, flags, loosely, plain
from dprelease.reading.numbers import NumberStyle
from dprelease.reading.source import shorten
from dprelease.reading.timestamps import from_wall_clock, read_moment, to_wall_clock
from dprelease.reading.uncorrected import corrected
from dprelease.schema import (
    CategoryColumn,
    Column,
    DatetimeColumn,
    fold,
    times,
)

UNLISTED = -1
BEYOND = 2**63 - 1  # stands for any integer too large to hold
# No number or time is spelled like these, whereas a category or a text may be.
GAPS = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan", "nat", "null", "none", "<na>", "\\n"})

_YEARS = times.FIRST, times.LAST
_NUMERIC = re.compile(r"[-+]?(?!0\d)([\d.,]+(e[-+]?\d+)?|inf)")
_ISO = r"^[12]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$"
_TRUTH = {"true": "1", "false": "0"}

Mask = NDArray[np.bool_]
Values = tuple[Any, Mask]  # an array, arbitrary where the mask says null


class BadRow(Exception):
    """The cell in one row of a batch cannot be used."""

    def __init__(self, row: int, problem: str, *, quotable: bool = True) -> None:
        super().__init__(problem)
        self.row, self._quotable = row, quotable

    def explain(self, name: str, cells: pa.Array) -> str:
        cell = as_text(cells.slice(self.row, 1))[0].as_py() if self._quotable else ""
        return f"column {name!r}: {repr(shorten(cell)) if cell else 'the cell'} {self}"


def refuse(bad: Mask, problem: str) -> None:
    if bad.any():
        raise BadRow(int(bad.argmax()), problem)


@dataclass(frozen=True)
class ColumnReader:
    column: Column
    style: NumberStyle = field(default_factory=NumberStyle)
    missing: frozenset[str] = frozenset()  # folded

    def read(self, cells: pa.Array) -> Values:
        column = self.column
        if column.temporal and getattr(cells.type, "extension_name", "") == "pandas.period":
            cells = pa.array(cells.to_pandas().dt.start_time)
        cells = plain(cells)
        if pa.types.is_dictionary(cells.type) and (
            not column.listed or first_invalid(cells.dictionary) is not None
        ):
            cells = cells.dictionary_decode()
        if (row := first_invalid(cells)) is not None:
            raise BadRow(row, "is not UTF-8 text. Convert the column to UTF-8.", quotable=False)
        by_value = column.ordered and corrected()
        if (
            column.prefix
            or column.lookup is not None
            or (self.missing and not (by_value and self._is_typed(cells)))
        ):
            cells = self._rewrite(as_text(cells, self.style.decimal))
        values, null = self._typed(cells)
        if by_value and self._marked and not (column.prefix or column.lookup is not None):
            null = null | np.isin(values, self._marked)
            values = np.where(null, 0, values)
        return values, null

    def _is_typed(self, cells: pa.Array) -> bool:
        """Whether `cells` are numbers that need no spelling out to be told from the markers."""
        exact = pa.types.is_floating if self.column.continuous else pa.types.is_signed_integer
        return self.column.numeric and bool(exact(cells.type))

    @cached_property
    def _marked(self) -> list[Any]:
        """The numbers or times that `missing` names, however a cell spells them."""
        found, readers = [], (self, replace(self, style=NumberStyle(".")))
        for marker in sorted(self.missing):
            for reader in readers if self.column.temporal or _NUMERIC.fullmatch(marker) else ():
                with suppress(BadRow):
                    values, null = reader._typed(pa.array([marker]))
                    found += values[~null].tolist()
                    break
        return found

    def _typed(self, cells: pa.Array) -> Values:
        column = self.column
        if column.type == "integer":
            return self._integers(cells)
        if column.continuous:
            return self._floats(cells)
        if column.temporal:
            return self._instants(cells, column)
        if column.listed:
            return self._categories(cells, column)
        text = as_text(cells)
        # pandas and numpy compare text only up to a NUL, so one cell could stand in for others.
        # Arrow alone compares identifiers, whose column has no name. Binary ones once held NULs.
        if b"\0" in bytes(text.buffers()[2] or b"") and (column.name or corrected()):
            problem = "holds a NUL character. Remove that character from the column."
            refuse(flags(pc.match_substring(text, "\0")), problem)
        return text, flags(pc.equal(pc.binary_length(text), 0))

    def _rewrite(self, text: pa.Array) -> pa.Array:
        """Blank what stands for a gap, and derive the column from the rest."""
        distinct = text.dictionary_encode()
        written = []
        for number, cell in enumerate(distinct.dictionary.to_pylist()):
            cell = "" if self._is_missing(cell) else cell[: self.column.prefix]
            if cell and self.column.lookup is not None:
                cell = self._look_up(cell)
            if cell is None:
                raise BadRow(
                    pc.index(distinct.indices, number).as_py(),
                    "is not in the column's lookup, which is published. Add it only if it would be "
                    "there whoever is in the data, or give the column `other: LABEL` or "
                    "`nullable: true`.",
                )
            written.append(cell)
        return pa.array(written, pa.string()).take(distinct.indices)

    def _is_missing(self, cell: str) -> bool:
        if fold(cell) in self.missing:
            return True
        if not self.missing or self.column.ordered or not corrected():
            return False
        return loosely(cell) in self._loosely_missing and fold(cell) not in self._listed

    @cached_property
    def _loosely_missing(self) -> set[str]:
        return set(map(loosely, self.missing))

    @cached_property
    def _listed(self) -> set[str]:
        return set(map(fold, [*self.column.categories, *(self.column.lookup or ())]))

    def _look_up(self, cell: str) -> str | None:
        found = self._lookup.get(fold(cell))
        if found is None and corrected():
            found = self._lookup.get(loosely(cell))
        if found is None:
            other = self.column.other if self.column.listed else None
            return other or ("" if self.column.nullable else None)
        return found

    @cached_property
    def _lookup(self) -> dict[str, str]:
        entries = (self.column.lookup or {}).items()
        loose = {loosely(key): value for key, value in entries if corrected()}
        return loose | {fold(key): value for key, value in entries}

    @cached_property
    def _style(self) -> NumberStyle:
        """Unless the schema says, the column's bounds show whether 12% is 12 or 0.12."""
        column = self.column
        if self.style.percent or not column.numeric:
            return self.style
        if column.type == "integer" or (column.max is not None and column.max >= 100):
            return replace(self.style, percent="100")
        return replace(self.style, percent="1") if column.high <= 1 else self.style

    def _integers(self, cells: pa.Array) -> Values:
        if pa.types.is_integer(cells.type):
            values, null = _split(cells)
            return (np.minimum(values, BEYOND) if values.dtype == np.uint64 else values).astype(
                np.int64, copy=False
            ), null
        if pa.types.is_floating(cells.type):
            values, null = self._floats(cells)
            refuse(values != np.floor(values), _NOT_WHOLE)
            return np.clip(values, -(2.0**62), 2.0**62).astype(np.int64), null
        text = as_text(cells, self.style.decimal)
        simple = pc.and_(pc.ascii_is_decimal(text), pc.less(pc.binary_length(text), 19))
        return _convert(text, flags(simple), pa.int64(), self._integer)

    def _integer(self, text: str) -> int:
        number = max(min(self._style.read(text, whole=True), Decimal(BEYOND)), Decimal(-BEYOND))
        if number != int(number):
            raise BadCell(_NOT_WHOLE)
        return int(number)

    def _floats(self, cells: pa.Array) -> Values:
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            values, null = _split(cells.cast(pa.float64(), safe=False))
        elif pa.types.is_decimal(cells.type):  # by way of text, which rounds to the nearest double
            values, null = _split(cells.cast(pa.string()).cast(pa.float64()))
        else:
            values, null = self._floats_from_text(as_text(cells, self.style.decimal))
        if (undefined := np.isnan(values)).any():
            values, null = np.where(undefined, 0, values), null | undefined
        return values + 0.0, null  # which also makes −0 and 0 one value

    def _floats_from_text(self, text: pa.Array) -> Values:
        decimals = r"\.\d{1,2}|\.\d{4,}" if self.style.decimal is None else ""
        if self.style.point_is_decimal:
            decimals = r"\.\d+"
            with suppress(pa.ArrowInvalid):
                values, null = _split(text.cast(pa.float64()))
                if not np.isnan(values).any():  # Arrow knows more spellings of NaN than we do
                    return values, null
        simple = flags(pc.match_substring_regex(text, rf"^-?\d+({decimals})?$"))
        return _convert(text, simple, pa.float64(), self._float)

    def _float(self, text: str) -> float:
        return float(self._style.read(text, whole=False))

    def _instants(self, cells: pa.Array, column: DatetimeColumn) -> Values:
        """A time with an offset keeps it. One without is on the clock of the column's zone."""
        zone, dated = column.timezone, column.type == "date"
        if pa.types.is_temporal(cells.type) and str(cells.type).startswith(("date", "timestamp")):
            own_zone = getattr(cells.type, "tz", None)
            if own_zone and dated and not zone and own_zone != "UTC":
                cells = pc.local_timestamp(cells)
            exact = cells.cast(pa.timestamp("us", getattr(cells.type, "tz", None)), safe=False)
            clocks, null = _split(exact.cast(pa.int64()))
            clocks = np.clip(clocks, *_YEARS)
            if own_zone and not dated:
                return clocks, null
            if own_zone and zone:
                clocks = to_wall_clock(clocks, zone)
        else:
            clocks, null = self._clocks(as_text(cells), column)
            if not dated:
                return clocks, null
        return from_wall_clock(clocks - clocks % times.DAY if dated else clocks, zone), null

    def _clocks(self, text: pa.Array, column: DatetimeColumn) -> Values:
        """Instants; for a date column, wall-clock times that are yet to be cut to their day."""
        zone, dated = column.timezone, column.type == "date"

        def read(cell: str) -> int:
            moment = read_moment(cell, column.format)
            if dated and not (zone and moment.tzinfo):
                return _within_years(times.to_microseconds(moment.replace(tzinfo=None)))
            instant = _within_years(times.to_microseconds(moment, zone))
            return times.to_microseconds(times.wall_clock(instant, zone)) if dated else instant

        simple = flags(pc.match_substring_regex(text, _ISO)) & (column.format is None)
        try:
            clocks, null = _convert(text, simple, pa.timestamp("us"), read)
        except pa.ArrowInvalid:  # such as 30 February, which the slow way will name
            return _convert(text, np.zeros_like(simple), pa.int64(), read)
        if not dated and simple.any():
            clocks[simple] = from_wall_clock(clocks[simple], zone)
        return clocks, null

    def _categories(self, cells: pa.Array, column: CategoryColumn) -> Values:
        if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
            cells = as_text(cells)
        distinct = cells.dictionary_encode()
        spellings = [fold(cell) for cell in as_text(distinct.dictionary).to_pylist()]
        codes = [
            column.codes[cell]
            if cell in column.codes
            else self._numbered_codes.get(_plain_number(cell), UNLISTED)
            for cell in spellings
        ]
        index, null = _split(distinct.indices)
        if "" in spellings:
            null = null | np.array([not cell for cell in spellings])[index]
        return np.array(codes or [0], dtype=np.int64).take(index), null

    @cached_property
    def _numbered_codes(self) -> dict[str, int]:
        codes = self.column.codes if self.column.listed else {}
        return {_plain_number(label): code for label, code in reversed(codes.items())}


_NOT_WHOLE = "is not a whole number. Correct it, or give the column `type: float`."


def _plain_number(text: str) -> str:
    """One spelling for 1, 1.0 and true."""
    text = loosely(text)
    return _TRUTH.get(text, text)


def _within_years(instant: int) -> int:
    return min(max(instant, _YEARS[0]), _YEARS[1])


def _split(cells: pa.Array) -> Values:
    if not cells.null_count:
        return cells.to_numpy(), np.zeros(len(cells), dtype=bool)
    return cells.fill_null(0).to_numpy(), flags(cells.is_null())


def _convert(text: pa.Array, simple: Mask, kind: pa.DataType, read: Callable[[str], Any]) -> Values:
    values = np.zeros(len(text), dtype=np.float64 if kind == pa.float64() else np.int64)
    null = np.zeros(len(text), dtype=bool)
    if simple.all():
        values[:] = text.cast(kind).to_numpy().view(values.dtype)
        return values, null
    values[simple] = text.filter(simple).cast(kind).to_numpy().view(values.dtype)
    rows = np.flatnonzero(~simple)
    distinct = text.take(rows).dictionary_encode()
    index = distinct.indices.to_numpy()
    found: list[Any] = []
    try:
        for cell in distinct.dictionary.to_pylist():
            found.append(None if cell.lower() in GAPS else read(cell))
    except BadCell as problem:
        raise BadRow(int(rows[np.argmax(index == len(found))]), str(problem)) from None
    values[rows] = np.array([value or 0 for value in found], dtype=values.dtype)[index]
    null[rows] = np.array([value is None for value in found])[index]
    return values, null
