"""A result table as the bytes of a file."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from dprelease.errors import InputError

EXCEL_ROWS = 1_048_575
CSV_BATCH = 50_000


def to_parquet(table: pd.DataFrame) -> bytes:
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pandas(table, preserve_index=False), buffer)
    return buffer.getvalue()


def from_parquet(stored: bytes) -> pd.DataFrame:
    return pyarrow.parquet.ParquetFile(pa.BufferReader(stored)).read().to_pandas()


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8, with labels exactly as they are: for programs. For a spreadsheet, see `to_excel`."""
    return b"".join(csv_pieces(table))


def csv_pieces(table: pd.DataFrame) -> Iterator[bytes]:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(table.columns)
    columns = [_csv_column(table[name]) for name in table.columns]
    if len(columns) == 1 and columns[0].null_count:  # a blank line would not read as a row
        columns, quoted = [columns[0].cast(pa.string()).fill_null("")], True
    else:
        texts = (
            c for c in columns if pa.types.is_string(c.type) or pa.types.is_large_string(c.type)
        )
        quoted = any(pc.any(pc.match_substring_regex(c, '[",\r\n]')).as_py() for c in texts)
    style = "needed" if quoted else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
    yield header.getvalue().encode()
    for batch in pa.table(columns, names=list(map(str, table.columns))).to_batches(CSV_BATCH):
        body = io.BytesIO()
        pyarrow.csv.write_csv(batch, body, options)
        yield body.getvalue()


def _csv_column(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    if series.dtype.kind != "M":
        return pa.array(series, from_pandas=True)
    known = series.dropna()
    if (known == known.dt.normalize()).all():
        return pa.array(series.dt.tz_localize(None)).cast(pa.date32())
    return pa.array(series if known.dt.microsecond.any() else series.dt.as_unit("s"))


def to_excel(table: pd.DataFrame) -> bytes:
    """A workbook in which every label is a text cell, so that none is run as a formula."""
    from openpyxl import Workbook

    if len(table) > EXCEL_ROWS:
        raise InputError(f"A workbook holds {EXCEL_ROWS:,} rows. Save this as CSV or Parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("release")

    def cell(value: object) -> object:
        if isinstance(value, pd.Timestamp):
            return value.tz_localize(None)
        if isinstance(value, str):
            return text_cell(sheet, value)
        return None if pd.isna(value) else value

    sheet.append([cell(name) for name in table.columns])
    for row in table.itertuples(index=False):
        sheet.append([cell(value) for value in row])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def text_cell(sheet: Any, value: object) -> Any:
    """A cell of a write-only sheet, in which text stays text and is never run as a formula."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if not isinstance(value, str):
        return WriteOnlyCell(sheet, value)
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
    cell.data_type = "s"
    return cell
