"""A table given with `--table` has no schema, so its cells say what they are."""

from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from dprelease.errors import InputError
from dprelease.packing import digest
from dprelease.reading import read_text_table
from dprelease.reading.survey import guess_reader, respell
from dprelease.schema import fold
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
    dated, texts = filled.str.fullmatch(_DATE).all(), cells.fillna("").tolist()
    if filled.str.fullmatch(r"\d{4}-\d\d-\d\d").all():
        with suppress(pa.ArrowInvalid):
            return pa.array(cells, pa.string()).cast(pa.date32())
    reader = None
    if dated or not filled.str.fullmatch(_CODE).any():
        with suppress(InputError):  # unclear numbers stay text
            reader = guess_reader(str(cells.name), texts)
    if dated and not (reader and reader.column.type == "datetime"):
        raise InputError(
            f"The dates of {cells.name!r} in a public table cannot all be read in just one way. "
            "Write them as 2024-12-31."
        )
    if not reader or not (dated or reader.column.type == "float"):
        return cells
    plain = pd.Series(respell(reader, texts), dtype="string").replace("", pd.NA)
    return pa.array(plain, pa.string()).cast(pa.date32()) if dated else plain.astype("Float64")
