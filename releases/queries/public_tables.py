"""A table given with `--table` has no schema, so its cells say what they are."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dprelease.errors import InputError
from dprelease.reading import read_text_table, read_values
from dprelease.packing import digest
from dprelease.schema import DatetimeColumn, FloatColumn, fold
from dprelease.sql.tables import Table, public_table

_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"
_CODE = r"\+.*|-?0\d.*|\d{16,}"  # such as 007, which stays text
_DATE = r"\d{4}/\d\d?/\d\d?|(\d\d?\W\d\d?|\d\d?\W[A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?,?)\W\d{4}"


def read_public_table(name: str, source: Any) -> tuple[Table, str]:
    """The table, and a digest that tells one version of it from another."""
    text = read_text_table(source).rename(columns=fold)
    if text.columns.has_duplicates:
        raise InputError("A public table has two columns with the same name. Rename one.")
    columns, faults = {}, {}
    for label in text:
        try:
            columns[label] = pa.array(_typed(text[label]), from_pandas=True)
        except InputError as error:  # refused only where it is used
            columns[label], faults[label] = pa.array(text[label], pa.string()), str(error)
    table = public_table(name, pa.table(columns), faults)
    return table, digest([list(text), text.to_numpy().tolist()])


def _typed(cells: pd.Series) -> Any:
    """Numbers as numbers, dates as dates, and the rest as text. Ambiguous dates are refused."""
    cells = cells.astype("string").str.strip()
    cells = cells.mask(cells == "")
    filled = cells.dropna()
    if filled.str.fullmatch(_PLAIN_NUMBER).all():
        return pd.to_numeric(cells)
    if filled.str.fullmatch(_DATE).all():
        return _dates(cells)
    if filled.str.fullmatch(r"\d{4}-\d\d-\d\d").all():
        with suppress(InputError):
            return _dates(cells)
    if not filled.str.fullmatch(_CODE).any():
        with suppress(InputError):
            values, null = read_values(cells, FloatColumn(type="float"))
            if not null.all() and np.isfinite(values).all():
                return pd.Series(values, dtype="Float64").mask(null)
    return cells


def _dates(cells: pd.Series) -> pa.Array:
    try:
        values, null = read_values(cells, DatetimeColumn(type="date"))
    except InputError:
        raise InputError(
            f"The dates of {cells.name!r} in a public table cannot all be read in just one way. "
            "Write them as 2024-12-31."
        ) from None
    return pa.array(values.view("datetime64[us]").astype("datetime64[D]"), mask=null)
