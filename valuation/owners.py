"""Picking out one owner's rows by the unit's column, and never anybody else's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dprelease.errors import InputError
from dprelease.schema import CategoryColumn, IntegerColumn, Schema, TextColumn, fold
from dprelease.valuation.tables import decoded, encoded


@dataclass(frozen=True)
class Owner:
    column: str
    value: Any


def identified(owner: Any, schema: Schema) -> Owner:
    """The identifier as the data set holds it, if the schema holds no other in the same way."""
    unit = fold(schema.unit.column or "")
    column = next((c for c in schema.columns.values() if fold(c.name) == unit), None)
    if not isinstance(column, TextColumn | IntegerColumn | CategoryColumn):
        raise InputError(
            "To look an owner up, the schema must have a unit column and list it under `columns`, "
            "as text, an integer or a category. Otherwise give the owner's rows."
        )
    frame = pd.DataFrame({column.name: [str(owner)]})
    try:
        table = encoded(
            frame.assign(**{schema.weight: 1} if schema.weight else {}), [column.name], schema
        )
        (value,) = decoded(table, [column])[column.name].dropna()
    except (InputError, ValueError):
        raise InputError(f"The owner {owner!r} is not a value of {column.name!r}.") from None
    if column.type == "integer" and value in (column.min, column.max):
        shared = f"Identifiers at or past a bound of {column.name!r} are all held as {value}"
    elif column.listed and fold(str(value)) == fold(column.other or ""):
        shared = f"Identifiers that {column.name!r} does not list are all held as {value!r}"
    else:
        return Owner(column.name, value)
    raise InputError(
        f"{shared}, so this owner could be handed other people's rows. Widen the column in the "
        "schema, or give the owner's rows."
    )
