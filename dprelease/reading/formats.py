"""Choosing the reader for a source."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from dprelease.errors import InputError
from dprelease.reading.databases import file_of, is_database, label_of, open_database
from dprelease.reading.delimited import RowTest, open_delimited, open_headerless
from dprelease.reading.frames import collected, from_arrow, open_frame
from dprelease.reading.graphs import edge_frame, is_graph
from dprelease.reading.parts import open_parts
from dprelease.reading.paths import JSON_LINES, STATISTICS, WORKBOOKS, ending, is_parquet, parts_of
from dprelease.reading.paths import as_path as as_path
from dprelease.reading.paths import is_path as is_path
from dprelease.reading.source import Batch, Source
from dprelease.schema.schema import FileOptions

_UNREAD = {".xls", ".xlsb", ".ods", ".numbers", ".zip", ".xz", ".feather", ".orc", ".avro", ".rds"}


def settled(source: Any) -> Any:
    """`source` in a form that can be read again and again. Call this once, on what a user gave."""
    return collected(file_of(source))


def open_table(
    source: Any,
    wanted: Sequence[str],
    options: FileOptions,
    *,
    skip_empty: bool = True,
    count_empty: bool = False,
    header: bool = True,
    ends: Sequence[str] | None = None,
    is_row: RowTest | None = None,
    listed: Mapping[str, Collection[str]] | None = None,
) -> Source:
    """A path, DataFrame or graph as a table. The header is the first row with the `wanted` names.

    A row that holds nothing is left out of a DataFrame if `skip_empty`, and of a file unless
    `count_empty`. `ends` names the two columns that a graph's edges get. Private rows come with
    `is_row`, the schema's test of a row, and `listed`, its categories by folded name.
    """
    if is_database(source):
        return open_database(source, options.table, options.decimal)
    if is_path(source):
        source = as_path(source)
    if (frame := as_frame(source, ends)) is not None:
        table = open_frame(frame, options.decimal)
        return _without_blank(table) if skip_empty else table
    path = as_path(source)
    parts, logged = parts_of(path)
    if all(is_parquet(part.path) for part in parts):
        from dprelease.reading.parquet import open_parquet

        return open_parquet(str(path), parts, logged, listed or ())
    open_file = partial(_open_file, options=options, header=header, is_row=is_row, listed=listed)
    if path.is_file():
        table = open_file(path, wanted)
    else:
        table = open_parts(str(path), parts, wanted, open_file)
    return table if count_empty else _without_blank(table)


def _open_file(
    path: Path,
    wanted: Sequence[str],
    *,
    options: FileOptions,
    header: bool,
    is_row: RowTest | None,
    listed: Mapping[str, Collection[str]] | None,
) -> Source:
    suffix = path.suffix.lower()
    if suffix in _UNREAD or (suffix != ending(path) and ending(path) in STATISTICS + WORKBOOKS):
        raise InputError(f"Cannot read {suffix} files. Save {path} as CSV, Parquet or .xlsx.")
    if is_parquet(path) or is_database(path) or is_graph(path):
        raise InputError(f"{path} cannot be read as a part among these files. Narrow the pattern.")
    if suffix in STATISTICS:
        from dprelease.reading.labelled import open_labelled

        return open_labelled(path, listed or {}, options.decimal)
    if ending(path) in (".json", *JSON_LINES):
        from dprelease.reading.json_lines import open_json_lines

        return open_json_lines(path, wanted, options.decimal)
    if ending(path) == ".arff":
        from dprelease.reading.arff import open_arff

        return open_arff(path)
    header = header and not options.header
    if suffix in WORKBOOKS:
        from dprelease.reading.workbook import open_workbook

        table = open_workbook(path, wanted, options, header)
    elif header:
        table = open_delimited(path, wanted, options, is_row)
    else:
        table = open_headerless(path, options, is_row)
    return replace(table, names=list(options.header)) if options.header else table


def _without_blank(table: Source) -> Source:
    return replace(table, batches=lambda columns: map(Batch.without_blank, table.batches(columns)))


def as_frame(source: Any, ends: Sequence[str] | None = None) -> pd.DataFrame | None:
    """A table that is held in memory, or a graph, as a pandas DataFrame."""
    if isinstance(source, pd.DataFrame):
        return source
    return edge_frame(source, ends) if is_graph(source) else from_arrow(source)


@contextmanager
def explaining_failures(source: Any) -> Iterator[None]:
    """Turn what libraries raise on a damaged file into an `InputError`."""
    label = label_of(source) if is_path(source) else "the data"
    try:
        yield
    except UnicodeError:
        raise InputError(f"{label} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Cannot read {label}: {error}") from None
