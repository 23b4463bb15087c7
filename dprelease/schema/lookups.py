"""A `lookup_file`: a small public table of two columns, read along with its schema."""

import csv
import io
import re
from itertools import dropwhile
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from dprelease.errors import InputError
from dprelease.files import note_input
from dprelease.schema.columns import fold


def read_lookup(path: str | PathLike[str]) -> dict[str, str]:
    """Two columns, from and to. A header is optional, so it is kept as one more entry."""
    file = note_input(Path(path).expanduser())
    try:
        rows = [[_text(cell) for cell in row] for row in _rows(file)]
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, ValueError, KeyError, csv.Error, BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    rows = list(dropwhile(lambda row: sum(map(bool, row)) < 2, rows))  # a title
    used = sorted({number for row in rows for number, cell in enumerate(row) if cell})
    if len(used) != 2:
        raise InputError(f"{path} must have two columns: a value, and what it becomes.")
    lookup: dict[str, tuple[str, str]] = {}
    for row in filter(any, rows):
        key, value = (row[number] if number < len(row) else "" for number in used)
        if fold(lookup.setdefault(fold(key), (key, value))[1]) != fold(value):
            raise InputError(f"{path} gives {key!r} two different values. Keep one.")
    return dict(lookup.values())


def _rows(path: Path) -> list[Any]:
    import pandas as pd
    import pyarrow as pa

    if path.suffix.lower() in (".xlsx", ".xlsm"):
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
        return next((sheet.to_numpy().tolist() for sheet in sheets.values() if len(sheet)), [])
    if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
        frame = pd.read_parquet(path).astype(object).fillna("")
        return [list(frame.columns), *frame.to_numpy().tolist()]
    with pa.input_stream(str(path), compression="detect") as stream:
        text = re.sub(r"\Asep=.\r?\n", "", stream.read().decode("utf-8-sig"))
    readings = (
        list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True))
        for mark in ",;\t|"
    )
    return max(readings, key=lambda rows: sum(len(row) > 1 for row in rows))


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
