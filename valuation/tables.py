"""Reads validation rows, and an owner's rows, exactly as the data set's own are read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dprelease import engines
from dprelease.engines.base import Table
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.reading import read_text_table
from dprelease.schema import Column, Schema, fold
from dprelease.schema.published import as_published
from dprelease.schema.values import decode
from dprelease.valuation.trusted.examples import Array


class Source:
    """A file or DataFrame that has some of a schema's columns."""

    def __init__(self, source: Any, schema: Schema, role: str) -> None:
        self._source, self._schema, self._role = source, schema, role
        self._header = {fold(name) for name in read_text_table(source).columns}

    def has(self, column: Column) -> bool:
        """A near miss is refused, since the feature would otherwise be left out unnoticed."""
        if self._header & {fold(column.name), fold(column.source or column.name)}:
            return True
        for name in sorted(self._header.difference(map(fold, self._schema.columns))):
            if _letters(name) == _letters(fold(column.name)):
                raise InputError(
                    f"The {self._role} have {name!r} where the schema has {column.name!r}. "
                    "Rename that column, or remove it."
                )
        return False

    def read(self, columns: Sequence[Column]) -> Table:
        if absent := [column.name for column in columns if not self.has(column)]:
            raise InputError(f"The {self._role} need these columns too: {', '.join(absent)}.")
        derivable = [self._as_found(column) for column in columns]
        weight = self._schema.weight if fold(self._schema.weight or "") in self._header else None
        spelling = self._schema.file.model_dump(include={"decimal", "missing"})
        try:
            return _typed(self._source, derivable, weight, spelling)
        except InputError as error:
            raise InputError(f"The {self._role} cannot be read. {error}") from None

    def _as_found(self, column: Column) -> Column:
        """A derived column may come as the column that it is made from, or ready-made."""
        ready_made = column.source and fold(column.source) not in self._header
        return as_published(self._schema).column(column.name) if ready_made else column


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)) or name


def encoded(frame: pd.DataFrame, names: Sequence[str], schema: Schema) -> Table:
    """The inverse of `decoded`, for rows that have been typed once already."""
    columns = list(map(as_published(schema).column, names))
    return _typed(frame.reset_index(drop=True), columns, schema.weight, {})


def decoded(table: Table, columns: Sequence[Column]) -> pd.DataFrame:
    cells = (decode(c, table.columns[c.name], table.nulls.get(c.name)) for c in columns)
    return pd.concat(cells, axis=1)


def model_frame(table: Table, columns: Sequence[Column]) -> pd.DataFrame:
    """The cells in the types that scikit-learn knows, whether or not any is empty."""
    frame = decoded(table, columns)
    for column in columns:
        cells = frame[column.name]
        if isinstance(cells.dtype, pd.StringDtype):
            frame[column.name] = pd.Series(cells.to_numpy(object, na_value=np.nan), dtype=object)
        elif column.nullable and not column.temporal:
            frame[column.name] = cells.astype(float)
    return frame


def taken(table: Table, chosen: Array) -> Table:
    """These rows, each as a unit of weight 1."""
    return Table(
        {name: cells[chosen] for name, cells in table.columns.items()},
        {name: flags[chosen] for name, flags in table.nulls.items()},
        np.arange(len(chosen)),
        np.ones(len(chosen), dtype=np.int64),
        table.position[chosen],
    )


def _typed(
    source: Any, columns: Sequence[Column], weight: str | None, spelling: dict[str, Any]
) -> Table:
    """The rows in the source's order."""
    named = {column.name: column for column in columns}
    schema = Schema(unit="row", columns=named, weight=weight, file=spelling)
    table = engines.load(source, schema).records(Predicate.ALWAYS, list(named))
    order = np.argsort(table.position)
    nulls = {name: flags[order] for name, flags in table.nulls.items()}
    cells = {name: values[order] for name, values in table.columns.items()}
    return Table(cells, nulls, table.unit, table.weight[order], table.position[order])
