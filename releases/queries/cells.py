"""A public table has no schema, so its cells say what they are: numbers, dates or text."""

from contextlib import suppress

import pandas as pd

from dprelease.errors import InputError
from dprelease.reading.survey import guess_reader, respell

_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"
_CODE = r"\+.*|-?0\d.*|\d{16,}"  # such as 007, which stays text
_DATE = r"\d{4}/\d\d?/\d\d?|(\d\d?\W\d\d?|\d\d?\W[A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?,?)\W\d{4}"


def typed(cells: pd.Series) -> pd.Series:
    """Numbers as numbers, and dates as text in the form that sorts. Ambiguous dates are refused."""
    cells = cells.astype("string").mask(cells == "")
    filled = cells.dropna()
    if filled.str.fullmatch(_PLAIN_NUMBER).all():
        return pd.to_numeric(cells)
    dated, texts = filled.str.fullmatch(_DATE).all(), cells.fillna("").tolist()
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
    return plain if dated else plain.astype("Float64")
