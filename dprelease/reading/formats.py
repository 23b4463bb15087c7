"""Choosing the reader for a source."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from dprelease.errors import InputError
from dprelease.files import note_input
from dprelease.reading.databases import is_database, open_database
from dprelease.reading.delimited import RowTest, open_delimited, open_headerless
from dprelease.reading.frames import open_frame, open_parquet
from dprelease.reading.graphs import edge_frame, is_graph
from dprelease.reading.source import Source
from dprelease.schema.schema import FileOptions

_UNREAD = {".xls", ".xlsb", ".ods", ".numbers", ".zip", ".xz", ".json", ".sav", ".dta", ".sas7bdat"}


def open_table(
    source: Any,
    wanted: Sequence[str],
    options: FileOptions,
    *,
    skip_empty: bool = True,
    header: bool = True,
    ends: Sequence[str] | None = None,
    is_row: RowTest | None = None,
) -> Source:
    """A path, DataFrame or graph as a table. The header is the first row with the `wanted` names.

    `skip_empty` is for DataFrames: a file's empty rows are always skipped. `ends` names the two
    columns that a graph's edges get. Private rows come with `is_row`, the schema's test of a row.
    """
    if is_database(source):
        return open_database(source, options.table, options.decimal)
    if is_path(source):
        source = as_path(source)
    if (frame := as_frame(source, ends)) is not None:
        return open_frame(frame, options.decimal, skip_empty=skip_empty)
    path = as_path(source)
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".parquet", ".pq"):
        return open_parquet(path)
    header = header and not options.header
    if suffix in (".xlsx", ".xlsm"):
        from dprelease.reading.workbook import open_workbook

        table = open_workbook(path, wanted, options, header)
    elif suffix in _UNREAD:
        raise InputError(f"Cannot read {suffix} files. Save {path} as CSV, Parquet or .xlsx.")
    elif header:
        table = open_delimited(path, wanted, options, is_row)
    else:
        table = open_headerless(path, options, is_row)
    return replace(table, names=list(options.header)) if options.header else table


def as_frame(source: Any, ends: Sequence[str] | None = None) -> pd.DataFrame | None:
    """A table that is held in memory, or a graph, as a pandas DataFrame."""
    if isinstance(source, pd.DataFrame):
        return source
    if is_graph(source):
        return edge_frame(source, ends)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):  # Arrow, Polars
        return pa.table(source).to_pandas(types_mapper=pd.ArrowDtype)
    return None


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_path(source: Any) -> Path:
    if not is_path(source):
        raise InputError(f"Data must be a path or a DataFrame, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    if not os.path.exists(path):
        raise InputError(f"There is no file {source}.")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{source} is not a regular file. Save the data to a file first.")
    return note_input(path)


@contextmanager
def explaining_failures(source: Any) -> Iterator[None]:
    """Turn what libraries raise on a damaged file into an `InputError`."""
    label = source if is_path(source) else "the data"
    try:
        yield
    except UnicodeError:
        raise InputError(f"{label} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Cannot read {label}: {error}") from None
