"""A result table as the bytes of a file."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from dprelease.errors import InputError

EXCEL_ROWS = 1_048_575
CSV_BATCH = 50_000
_EXCEL_CHARACTERS = 32_767
# What XML cannot hold is written as _x001B_, which Excel reads back. So is the _ of such a text.
_ESCAPED_IN_EXCEL = re.compile(
    r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
)


def to_parquet(table: pd.DataFrame) -> bytes:
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pandas(table, preserve_index=False), buffer)
    return buffer.getvalue()


def parquet_of_batches(batches: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """One file, in pieces, of tables with the same columns."""
    tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in batches)
    first, buffer = next(tables), io.BytesIO()
    with pyarrow.parquet.ParquetWriter(buffer, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def from_parquet(stored: bytes) -> pd.DataFrame:
    large = len(stored) > 2**20  # threads take longer to start than a small table takes to read
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(stored)).read(use_threads=large)
    return table.to_pandas(use_threads=large)


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8, with labels exactly as they are: for programs. For a spreadsheet, see `to_excel`."""
    return b"".join(csv_pieces(table))


def csv_of_batches(batches: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """The same for CSV. Each table's first piece is the header."""
    for number, batch in enumerate(batches):
        yield from islice(csv_pieces(batch), bool(number), None)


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
    columns = [_excel_column(column) for _, column in table.items()]
    book = Workbook(write_only=True)
    sheet = book.create_sheet("release")
    for row in itertools.chain([table.columns], zip(*columns, strict=True)):
        sheet.append([_exact_cell(sheet, value) for value in row])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def _exact_cell(sheet: Any, value: object) -> object:
    """openpyxl writes 16 digits of a float, and 17 may be needed to read the same one back."""
    if isinstance(value, float) and float(f"{value:.16g}") != value:
        cell = text_cell(sheet, repr(value))
        cell.data_type = "n"
        return cell
    return text_cell(sheet, value) if isinstance(value, str) else value


def _excel_column(column: pd.Series) -> list[Any]:
    """A column's cells. If a spreadsheet would alter any of them, all are written as text."""
    values = column.astype(object).where(column.notna(), None).tolist()
    if any(isinstance(value, str) and len(value) > _EXCEL_CHARACTERS for value in values):
        raise InputError(
            f"A workbook's cell holds {_EXCEL_CHARACTERS:,} characters, and {column.name!r} has "
            "a longer text. Save this as CSV or Parquet."
        )
    if any(map(_lost_in_excel, set(values))):
        return [None if value is None else str(value) for value in values]
    return list(map(_excel_value, values))


def _lost_in_excel(value: object) -> bool:
    """Excel keeps 15 digits, no time zone, milliseconds, and the days from 1900."""
    if isinstance(value, datetime) and (is_repeated_hour(value) or value.microsecond % 1000):
        return True
    if isinstance(value, date):
        return value.year < 1900
    return isinstance(value, int | Decimal) and len(Decimal(value).as_tuple().digits) > 15


def _excel_value(value: object) -> object:
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def cells_of(sheets: Mapping[str, Iterable[Iterable[Any]]]) -> pd.DataFrame:
    """Every filled cell of a workbook, as one table that styles and file versions do not change."""
    cells = [
        (name, line, place, repr(value))
        for name, lines in sheets.items()
        for line, values in enumerate(lines)
        for place, value in enumerate(values)
        if value not in (None, "")
    ]
    return pd.DataFrame(cells, columns=["sheet", "line", "place", "value"])


def is_repeated_hour(time: datetime) -> bool:
    """Whether the clocks of its zone show this time twice, as when they go back in autumn."""
    shown = datetime.combine(time.date(), time.time(), time.tzinfo)
    return shown.replace(fold=0).utcoffset() != shown.replace(fold=1).utcoffset()


def text_cell(sheet: Any, value: object) -> Any:
    """A cell of a write-only sheet, in which text stays text and is never run as a formula."""
    from openpyxl.cell import WriteOnlyCell

    if not isinstance(value, str):
        return WriteOnlyCell(sheet, value)
    cell = WriteOnlyCell(sheet, _ESCAPED_IN_EXCEL.sub(lambda m: f"_x{ord(m[0]):04X}_", value))
    cell.data_type = "s"
    return cell
