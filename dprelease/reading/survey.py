"""Guessing column types, for drafts and for tables that have no schema.

A guess looks at all of a column's cells, so private data is never loaded this way.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprelease.errors import InputError
from dprelease.reading.cells import as_text, cell_text, loosely
from dprelease.reading.numbers import NumberStyle
from dprelease.reading.values import BadRow, ColumnReader
from dprelease.schema import DatetimeColumn, FloatColumn, IntegerColumn, times

MAX_CATEGORIES = 250
GAP_MARKS = ("?", "-", ".")

_DAY_FORMATS = [
    *(mark.join(order) for mark in "/-" for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y"),
]
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [day + clock for day in _DAY_FORMATS for clock in _CLOCK_FORMATS]
_OFFSET = r"^((\d{4}-\d\d)-\d\d[ T]\d\d:[\d:.]+)([-+]\d\d(?::?\d\d)?|Z)$"
_CODE = r"^(0\d+|\d{19,}|(?i:true|false))$"  # such as 007, which is no number


@dataclass
class Reading:
    """A candidate type for a column, and the range of the cells that it has read so far."""

    reader: ColumnReader
    low: Any = None
    high: Any = None
    gaps: bool = False
    whole_days: bool = True

    def fits(self, cells: pa.Array) -> bool:
        try:
            self.reader.read(cells.slice(0, 8))  # most readings fail at once
            values, null = self.reader.read(cells)
        except BadRow:
            return False
        self.gaps |= bool(null.any())
        values = values[~null & np.isfinite(values)]
        if len(values):
            known = [] if self.low is None else [self.low, self.high]
            ends = [values.min().item(), values.max().item(), *known]
            self.low, self.high = min(ends), max(ends)
            self.whole_days &= not (values % times.DAY).any()
        return True


@dataclass
class Survey:
    readings: list[Reading]  # the likeliest first
    spellings: dict[str, str] = field(default_factory=dict)  # the first few, by folded form
    marks: set[str] = field(default_factory=set)  # those of GAP_MARKS that occur
    rows: int = 0
    gaps: bool = False
    zone: str | None = None  # as a column of instants names it
    offsets: dict[str, datetime] = field(default_factory=dict)  # a time for each month and offset

    @classmethod
    def start(cls, separator: str | None) -> "Survey":
        styles = [NumberStyle(mark, separator == ";") for mark in (None, ".", ",")]
        numbers = (IntegerColumn(type="integer"), FloatColumn(type="float"))
        readers = [ColumnReader(column, style) for style in styles for column in numbers]
        shares = (NumberStyle(mark, separator == ";", "100") for mark in (None, ".", ","))
        readers += [ColumnReader(numbers[1], style) for style in shares]
        for spelling in (None, *_FORMATS):
            readers.append(ColumnReader(DatetimeColumn(type="datetime", format=spelling)))
        return cls([Reading(reader) for reader in readers])

    def add(self, cells: pa.Array) -> None:
        self.rows += len(cells)
        self.zone = getattr(cells.type, "tz", None)
        distinct = as_text(cells).unique()
        self.gaps |= pc.index(distinct, "").as_py() >= 0
        for cell in distinct.slice(0, 4 * MAX_CATEGORIES).to_pylist():
            if cell and len(self.spellings) <= MAX_CATEGORIES:
                self.spellings.setdefault(loosely(cell), cell)
        marked = pc.is_in(distinct, pa.array(GAP_MARKS))
        self.marks.update(distinct.filter(marked).to_pylist())
        distinct = self._without_offsets(distinct.filter(pc.invert(marked)))
        if pc.match_substring_regex(distinct, _CODE).true_count:
            self.readings = []
        self.readings = [reading for reading in self.readings if reading.fits(distinct)]

    def _without_offsets(self, texts: pa.Array) -> pa.Array:
        """Times as their own clocks show them, since a draft's bounds and days are on those."""
        timed = texts.filter(pc.match_substring_regex(texts, _OFFSET))
        if not len(timed):
            return texts
        kinds = pc.replace_substring_regex(timed, _OFFSET, r"\2\3")
        for first in np.unique(kinds.dictionary_encode().indices, return_index=True)[1][:200]:
            with suppress(ValueError):
                moment = datetime.fromisoformat(timed[first].as_py())
                self.offsets.setdefault(kinds[first].as_py(), moment)
        return pc.replace_substring_regex(texts, _OFFSET, r"\1")


def guess_reader(name: str, texts: Sequence[str]) -> ColumnReader | None:
    """The reader under which all `texts` are finite numbers, or all are times, if there is one.

    One that needs no `decimal` or `format` comes first. The others must agree.
    """
    cells = pa.array(texts, pa.string())
    if _merges_codes(cells):
        return None
    fitting: list[ColumnReader] = []
    for reading in Survey.start(None).readings:
        reader = reading.reader
        if reader.column.type == "integer" or reader.style.percent:
            continue
        if not reading.fits(cells) or reading.low is None:
            continue
        if not np.isfinite(reader.read(cells)[0]).all():
            return None
        if not (fitting or reader.style.decimal or getattr(reader.column, "format", None)):
            return reader
        fitting.append(reader)
    for other in fitting[1:]:
        pairs = zip(texts, respell(fitting[0], texts), respell(other, texts), strict=True)
        for text, one, another in pairs:
            if one != another:
                raise InputError(
                    f"In {name!r}, {text!r} could be {one} or {another}. Write the column like "
                    "1234.5 or 2024-12-31."
                )
    return fitting[0] if fitting else None


def _merges_codes(cells: pa.Array) -> bool:
    """Whether digits are too long for a number, or two would be one double, as 007 and 7 are."""
    codes = cells.filter(pc.match_substring_regex(cells, r"^-?\d+(\.0)?$"))
    codes = pc.replace_substring(codes, ".0", "").unique()
    if pc.match_substring_regex(codes, r"\d{19}").true_count:
        return True
    return len(codes.cast(pa.float64()).unique()) < len(codes)


def respell(reader: ColumnReader, texts: Sequence[str]) -> list[str]:
    """Numbers or times in their plain spelling, such as 1234.5 or 2024-12-31, and gaps as ""."""
    values, null = reader.read(pa.array(texts, pa.string()))
    exact = values if reader.column.type == "float" else values.view("datetime64[us]")
    return ["" if gap else cell_text(v) for v, gap in zip(exact.tolist(), null, strict=True)]
