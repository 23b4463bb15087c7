"""Columns that hold the key of a public table. Only public rows and names are read here."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.dataset import Dataset
from dprelease.engines.stored import to_numpy
from dprelease.errors import InputError
from dprelease.schema import Column, fold
from dprelease.schema.values import decode

_PREFIX = re.compile(r"^[a-z]{1,2}_")  # as in l_partkey and p_partkey


class Reference(NamedTuple):
    to: str  # TABLE.COLUMN
    keys: NDArray[Any]  # sorted, and as engines hold them in the column that refers


def found_by_name(data: Dataset, column: Column) -> Reference | None:
    """A public table's key is its `key`, or else its first column if no value repeats there."""
    name = fold(column.name)
    for table, described in data.schema.tables.items():
        key = described.find(described.key or next(iter(described.columns), None))
        if not described.public or key is None or not (column.discrete or column.textual):
            continue
        own, stem = fold(key.name), fold(table).removesuffix("s")
        alike = own != "id" and _PREFIX.sub("", name) == _PREFIX.sub("", own)
        if alike or name in (f"{stem}_{own}", f"{fold(table)}_{own}"):
            values = _public(data, table, key)
            if (described.key or values.is_unique) and len(keys := _keys(column, values)):
                return Reference(f"{table}.{key.name}", keys)
    return None


def named(data: Dataset, column: Column, to: str) -> Reference:
    for table, described in data.schema.tables.items():
        for key in described.columns.values() if described.public else ():
            if fold(to) == fold(f"{table}.{key.name}"):
                if not len(keys := _keys(column, _public(data, table, key))):
                    raise InputError(
                        f"{column.name!r} can hold no value of {table}.{key.name}. A reference is "
                        "an integer, a category or text."
                    )
                return Reference(f"{table}.{key.name}", keys)
    raise InputError(f"{to!r} is not a column of a public table. Write it as TABLE.COLUMN.")


def bounded_by(column: Column, keys: NDArray[Any]) -> Column:
    """An integer needs no bounds of its own: those of the keys are public."""
    if column.type != "integer":
        return column
    return column.model_copy(update={"min": int(keys[0]), "max": int(keys[-1])})


def mend(
    column: Column, keys: NDArray[Any], values: NDArray[Any], null: Any, random: np.random.Generator
) -> None:
    """Make each value a key, in place. Empty text stands for any key that was not found."""
    if column.type == "integer":
        values[:] = keys[np.searchsorted(keys, values).clip(max=len(keys) - 1)]
        return
    valid = pd.Series(values).isin(keys).to_numpy() & ~null
    wrong = ~valid & (~null | (column.textual and not column.nullable))
    others = keys if column.textual or not valid.any() else values[valid]
    values[wrong], null[wrong] = random.choice(others, int(wrong.sum())), False


def _public(data: Dataset, table: str, column: Column) -> pd.Series:
    cells = data.public_rows(table).column(
        list(data.schema.tables[table].columns).index(column.name)
    )
    return decode(column, to_numpy(cells.drop_null()))


def _keys(column: Column, values: pd.Series) -> NDArray[Any]:
    written: Sequence[str] = values.astype("string").tolist()
    if column.textual:
        return np.array(sorted(set(written)), dtype=object)
    if column.listed:
        codes = {column.codes.get(fold(text), -1) for text in written} - {-1}
        return np.array(sorted(codes), dtype=np.int64)
    if column.type != "integer":
        return np.array([])
    whole = np.unique([int(text) for text in written if re.fullmatch(r"-?\d{1,18}", text)])
    return whole[(column.low <= whole) & (whole <= column.high)].astype(np.int64)
