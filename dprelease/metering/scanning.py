"""Handles on rows that stay in the engine, for statistics that are sums over units."""

from collections.abc import Sequence

from dprelease.engines.base import Table
from dprelease.engines.row_scan import RowScan
from dprelease.engines.scanning import Blocks, EngineBlocks
from dprelease.metering.meter import Meter
from dprelease.metering.rows import Rows
from dprelease.metering.secret import Records


def row_scan(rows: Rows, columns: Sequence[str]) -> Records[RowScan]:
    """`Rows.table`, for large arrays that add up over rows. Journals know it by the same name."""
    return rows._by_row(RowScan(rows._engine, rows._where, columns), "table", columns)


def row_blocks(rows: Rows, columns: Sequence[str]) -> Records[Blocks]:
    """`Rows.table`, on any engine and in bounded memory. A record is a row."""
    return rows._by_row(EngineBlocks(rows._engine, rows._where, columns), "blocks", columns)


def unit_blocks(rows: Rows, columns: Sequence[str]) -> Records[Blocks]:
    """`Rows.units` likewise. A record is all rows of a unit, or without a unit column, a row."""
    if rows.schema.unit.column is None:
        return row_blocks(rows, columns)
    blocks = EngineBlocks(rows._engine, rows._where, columns)
    return rows._by_unit(blocks, 1, "unit blocks", columns)


def given_blocks(table: Table, meter: Meter) -> Records[Blocks]:
    """A caller's own rows. That each is one whole unit is taken on trust, as an external spend."""
    return Records(Blocks(table), (("given rows",),), True, 1, meter=meter)
