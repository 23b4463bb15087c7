"""Rows for a rehearsal, drawn from the schema alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dprelease.engines.stored import to_numpy
from dprelease.reading.cells import flags
from dprelease.schema import Column, Schema
from dprelease.schema.links import UNIT_DOMAIN
from dprelease.schema.published import as_published
from dprelease.schema.tables import Described
from dprelease.schema.times import DAY
from dprelease.schema.values import decode

_ROWS_PER_UNIT = 5
_NULL_SHARE = 0.05


def made_up(
    schema: Schema, rows: int, public: Mapping[str, pa.Table] | None = None
) -> tuple[pd.DataFrame | dict[str, pd.DataFrame], Schema]:
    """Uniform rows, and the schema that reads them: derived columns are given directly.

    Linked tables get keys that join. `public` holds the real rows of the public ones.
    """
    random = np.random.default_rng(0)
    if schema.tables:
        return _linked(schema, rows, public or {}, random), as_published(schema)
    unit = np.arange(rows) // min(schema.unit.max_rows or _ROWS_PER_UNIT, _ROWS_PER_UNIT)
    frame = _frame(schema, schema.constant, unit, random)
    if schema.unit.column and schema.unit_column is None:
        frame[schema.unit.column] = unit
    if schema.weight:
        frame[schema.weight] = 1
    return frame, as_published(schema)


def _linked(
    schema: Schema, rows: int, public: Mapping[str, pa.Table], random: np.random.Generator
) -> dict[str, pd.DataFrame]:
    frames = {}
    units: dict[str, Any] = {}
    keys: dict[str, Any] = {}
    for name, link in schema.links.items():
        # Which row of its parent, or else which unit, each row belongs to.
        owners = len(units[link.parent]) if link.parent else rows // _ROWS_PER_UNIT
        owner = np.arange(owners) if link.key == link.by else random.integers(owners, size=rows)
        units[name] = units[link.parent][owner] if link.parent else owner
        numbers = {name: np.arange(len(owner)), UNIT_DOMAIN: units[name]}
        numbers[link.by.domain] = keys[link.parent][owner] if link.parent else owner
        keys[name] = numbers[link.key.domain] if link.key else owner
        frames[name] = _frame(schema.tables[name], set(), owner, random)
        for column, domain in link.identifiers:
            listed = schema.tables[name].find(column)
            frames[name][listed.name if listed else column] = numbers[domain]
    for name, table in public.items():
        stored = zip(schema.tables[name].columns.values(), table.columns, strict=True)
        frames[name] = pd.DataFrame(
            {c.name: decode(c, to_numpy(cells), flags(cells.is_null())) for c, cells in stored}
        )
    return frames


def _frame(
    table: Described, constant: set[str], unit: Any, random: np.random.Generator
) -> pd.DataFrame:
    rows = len(unit)
    frame = pd.DataFrame(index=range(rows))
    for name, column in table.columns.items():
        per_unit = name in constant
        null = random.random(rows) < _NULL_SHARE * (column.nullable and not per_unit)
        values = _uniform(column, rows, random)
        frame[name] = decode(column, values[unit] if per_unit else values, null)
    return frame


def _uniform(column: Column, rows: int, random: np.random.Generator) -> Any:
    if column.textual:
        return np.array([f"{column.name} {n}" for n in random.geometric(0.2, rows)], dtype=object)
    low, high = column.low, column.high
    if not column.bounded:
        reach = 365 * DAY if column.temporal else 100
        low = max(low, min(0, high - reach))
        high = min(high, low + reach)
    if column.continuous:
        share = random.random(rows)
        return low * (1 - share) + high * share
    return random.integers(int(low), int(high), rows, endpoint=True)
