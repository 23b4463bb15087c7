"""Single cells as text, which is the form in which every kind of source can be compared."""

import re
import unicodedata
from bisect import bisect_left
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dprelease.reading.uncorrected import corrected
from dprelease.schema import fold, times

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_OTHER_WIDTH = re.compile("[\xa0\u2000-\u200a\u202f\u3000\uff01-\uffee]")
_TYPESET = str.maketrans("‘’“”‐‑–—−", "''\"\"-----", "\u200b\ufeff\xad")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]\d*|\.\d+e[-+]\d\d?)")
_BINARY = bytes, bytearray, memoryview
_TICKS = {"s": 10**6, "ms": 10**3, "us": 1}  # microseconds in each


class BadCell(Exception):
    """A cell cannot be used. The message follows its value: "is not a number. ..."."""


def cell_text(value: Any, decimal: str | None = None) -> str:
    """How a CSV file would spell `value`. A whole number has no decimals; a gap is empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if value is None or pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating | Decimal):
        whole = abs(float(value)) < 1e19 and value == int(value)
        return str(int(value)) if whole else str(value).replace(".", decimal or ".")
    if isinstance(value, date):
        text = value.isoformat(" ") if isinstance(value, datetime) else value.isoformat()
        return text.removesuffix(" 00:00:00")
    return _bytes_text(bytes(value)) if isinstance(value, _BINARY) else str(value)


def _bytes_text(value: bytes) -> str:
    """Bytes that are not text are written in hexadecimal, so that two identifiers stay two."""
    if not corrected():
        return value.decode(errors="replace")
    with suppress(UnicodeDecodeError):
        text = value.decode()
        # Outer spaces are dropped from text, which would merge keys of two bytes.
        padded = len(value) <= 2 and (text.startswith(" ") or not text.isprintable())
        if not (padded or _CONTROL.search(text)):
            return text
    return f"0x{value.hex()}"


def loosely(text: str) -> str:
    """One spelling for 1 and 1.0, for letters and spaces of any width, and for typeset marks.

    Leading zeros stay, since they make a code.
    """
    if corrected() and not text.isascii():
        text = _OTHER_WIDTH.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
        text = text.translate(_TYPESET)
    text = fold(text)
    if "e" in text and _NUMBER.fullmatch(text) and corrected():
        text = f"{Decimal(text):f}"
    if re.fullmatch(r"-?\d+[.,]\d*", text) and not re.fullmatch(r"-?[1-9]\d*,\d{3}", text):
        return text.replace(",", ".").rstrip("0").removesuffix(".")
    return text


def plain(cells: pa.Array) -> pa.Array:
    """The same values in Arrow's everyday types."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(cells.indices, plain(cells.dictionary), safe=False)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(cells))
    if kind in (pa.string_view(), pa.binary_view()):
        return cells.cast(pa.large_string() if is_text(cells) else pa.large_binary())
    if isinstance(kind, pa.BaseExtensionType):
        return _without_extension(cells)
    if kind in (pa.float16(), pa.float32()) and corrected():
        # The double of the shortest decimal that names it: 0.7, and not 0.699999988.
        if kind == pa.float16():
            cells = pa.array(cells.to_numpy(zero_copy_only=False).astype(str).astype(np.float32))
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_date32(kind):
        return _within_calendar(cells, pa.int32(), times.DAY)
    if pa.types.is_timestamp(kind) and kind.unit in _TICKS:
        return _within_calendar(cells, pa.int64(), _TICKS[kind.unit])
    return cells


def _without_extension(cells: pa.ExtensionArray) -> pa.Array:
    name = cells.type.extension_name
    if name.startswith("pandas."):  # periods and intervals
        return pa.array([cell_text(cell) or None for cell in cells.to_pandas()], pa.string())
    if name == "arrow.uuid":
        keys = cells.storage.to_pylist()
        return pa.array([key and str(UUID(bytes=key)) for key in keys], pa.string())
    return plain(cells.storage)


def _within_calendar(cells: pa.Array, counts: pa.DataType, tick: int) -> pa.Array:
    """Databases write "infinity" as the largest count, which would overflow in a finer unit."""
    low, high = (pa.scalar(end // tick, counts) for end in times.calendar())
    ends = pc.min_max(cells.view(counts)).as_py()
    if ends["min"] is None or low.as_py() <= ends["min"] <= ends["max"] <= high.as_py():
        return cells
    raised = pc.max_element_wise(cells.view(counts), low, skip_nulls=False)
    return pc.min_element_wise(raised, high, skip_nulls=False).view(cells.type)


def as_text(cells: pa.Array, decimal: str | None = None) -> pa.Array:
    """Cells of any type as text without outer spaces. A gap is the empty text, never null."""
    cells = plain(cells)
    if pa.types.is_dictionary(cells.type):
        return as_text(cells.dictionary, decimal).take(cells.indices).fill_null("")
    if is_text(cells) or pa.types.is_integer(cells.type):
        text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        return text.fill_null("") if text.null_count else text
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return pa.array([cell_text(cell) for cell in cells.to_pylist()], pa.string())
    distinct = cells.dictionary_encode()
    texts = [cell_text(_python(cell), decimal).strip() for cell in distinct.dictionary]
    return pa.array(texts, pa.string()).take(distinct.indices).fill_null("")


def _python(cell: pa.Scalar) -> Any:
    try:
        return cell.as_py()
    except OverflowError:  # a time within a day of the calendar's ends
        return "infinity" if cell.value > 0 else "-infinity"


def first_invalid(cells: pa.Array) -> int | None:
    """The first cell that breaks its own type, as a string does that is not UTF-8.

    Parquet and Spark hand such cells on unchecked, and they would fail whatever met them later.
    """

    def valid(part: pa.Array) -> bool:
        try:
            part.validate(full=True)
        except pa.ArrowInvalid:
            return False
        return True

    if pa.types.is_primitive(cells.type) or valid(cells):
        return None
    # A slice of a list keeps all the values, so each prefix is copied.
    prefixes = range(1, len(cells))
    return bisect_left(prefixes, True, key=lambda n: not valid(pa.concat_arrays([cells[:n]])))


def is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string(), pa.string_view())


def flags(mask: pa.Array) -> "np.ndarray[Any, np.dtype[np.bool_]]":
    return np.asarray(mask.to_numpy(zero_copy_only=False), dtype=bool)
