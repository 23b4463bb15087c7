"""PostgreSQL's bulk read: COPY sends a table as CSV, and Arrow types it by the declared types."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from psycopg import sql

_MOST_ROWS = 2**16  # in a block, since a row may hold long text
# A role or a server may have set these otherwise. The last keeps the order of the rows.
_SETTINGS = """
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3;
SET LOCAL bytea_output = 'hex'; SET LOCAL synchronize_seqscans = off
"""
_TYPES = {
    **dict.fromkeys(("int2", "int4", "int8"), pa.int64()),
    **dict.fromkeys(("float4", "float8"), pa.float64()),  # each is sent as its shortest decimal
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
_WITHIN_CALENDAR = (
    "CASE WHEN {0} < '0001-01-01' THEN '0001-01-01' WHEN {0} > '9999-12-31 23:59:59.999999' "
    "THEN '9999-12-31 23:59:59.999999' ELSE {0} END"
)
_SELECTED = {
    **dict.fromkeys(("date", "timestamp", "timestamptz"), _WITHIN_CALENDAR),
    "money": "{0}::numeric",
}


def copy_out(
    connection: psycopg.Connection[Any],
    place: list[str],
    columns: list[str],
    size: int,
    decimal: str | None,
) -> Iterator[list[pa.Array]]:
    def select(cells: list[Any]) -> sql.Composed:
        listed = sql.SQL(", ").join(cells)
        return sql.SQL("SELECT {} FROM {}").format(listed, sql.Identifier(*place))

    names = list(map(sql.Identifier, columns))
    with connection.cursor() as cursor:
        cursor.execute(_SETTINGS)
        described = cursor.execute(select(names) + sql.SQL(" LIMIT 0")).description or []
        kinds = [_type_name(connection, column.type_code) for column in described]
        cells = [
            sql.SQL(_SELECTED.get(kind, "{0}")).format(name)
            for name, kind in zip(names, kinds, strict=True)
        ]
        # Under a header of our own, since Arrow drops a byte order mark that starts a block.
        header = ",".join(map(str, range(len(kinds)))).encode() + b"\n"
        with cursor.copy(sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(select(cells))) as copy:
            rows = iter(copy)
            while block := _joined(header, islice(rows, min(size, _MOST_ROWS))):
                table = _parsed(block, kinds)
                yield [
                    _finished(column.combine_chunks(), kind, decimal)
                    for column, kind in zip(table.columns, kinds, strict=True)
                ]


def _joined(header: bytes, rows: Iterable[Any]) -> bytes:
    """Empty if there are no rows. `bytes.join` would keep every row alive, at thrice the time."""
    block = io.BytesIO()
    block.writelines(chain([header], rows))
    return block.getvalue() if block.tell() > len(header) else b""


def _type_name(connection: psycopg.Connection[Any], oid: int) -> str:
    known = connection.adapters.types.get(oid)
    return known.name if known and known.oid == oid else "text"  # an array is found by its element


def _parsed(text: bytes, kinds: list[str]) -> pa.Table:
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types={str(n): _TYPES.get(kind, pa.string()) for n, kind in enumerate(kinds)},
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
        ),
    )


def _finished(cells: pa.Array, kind: str, decimal: str | None) -> pa.Array:
    if kind == "bytea":
        return pa.array([bytes.fromhex(cell[2:]) for cell in cells.to_pylist()], pa.binary())
    if kind in ("numeric", "money"):  # of any length, so spelled as `cell_text` spells a Decimal
        whole = pc.ends_with(pc.utf8_rtrim(cells, "0"), ".")
        cells = pc.if_else(whole, pc.utf8_rtrim(pc.utf8_rtrim(cells, "0"), "."), cells)
        return pc.replace_substring(cells, ".", ",") if decimal == "," else cells
    return cells
