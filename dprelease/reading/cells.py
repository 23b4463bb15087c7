"""Single cells as text, which is the form in which every kind of source can be compared."""

from bisect import bisect_left
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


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
    return _bytes_text(value) if isinstance(value, bytes) else str(value)


def _bytes_text(value: bytes) -> str:
    """Bytes that are not text are written in hexadecimal, so that two identifiers stay two."""
    with suppress(UnicodeDecodeError):
        if b"\0" not in value:
            return value.decode()
    return f"0x{value.hex()}"


def as_text(cells: pa.Array, decimal: str | None = None) -> pa.Array:
    """Cells of any type as text without outer spaces. A gap is the empty text, never null."""
    if pa.types.is_dictionary(cells.type):
        return as_text(cells.dictionary, decimal).take(cells.indices).fill_null("")
    if is_text(cells) or pa.types.is_integer(cells.type):
        text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        return text.fill_null("") if text.null_count else text
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return pa.array([cell_text(cell) for cell in cells.to_pylist()], pa.string())
    distinct = cells.dictionary_encode()
    texts = [cell_text(cell, decimal).strip() for cell in distinct.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(distinct.indices).fill_null("")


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
