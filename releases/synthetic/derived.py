"""Columns that the schema derives from another synthetic column, and that must agree with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.errors import InputError
from dprelease.reading import read_values
from dprelease.schema import CategoryColumn, Column, TextColumn, fold

Arrays = Mapping[str, NDArray[Any]]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Derivation:
    """`derived` follows from `source` wherever that shows the original cell.

    It does not where it is empty or `other`. There the model's own draw of `derived` stands, so a
    rare postcode that was not found can still have its prefix.
    """

    source: CategoryColumn | TextColumn
    derived: Column

    @property
    def columns(self) -> set[str]:
        return {self.source.name, self.derived.name}

    def apply(self, table: Table) -> None:
        known, values, null = self._implied(table.columns, table.nulls)
        table.columns[self.derived.name][known] = values
        table.nulls[self.derived.name][known] = null

    def mask(self, columns: Arrays, nulls: Arrays) -> Mask:
        """The rows that disagree. Empty text never does: it stands for any value not found."""
        known, values, null = self._implied(columns, nulls)
        name = self.derived.name
        empty = nulls[name][known]
        agree = np.where(null, empty, ~empty & (columns[name][known] == values))
        known[known] = ~(agree | (empty & self.derived.textual))
        return known

    def _implied(self, columns: Arrays, nulls: Arrays) -> tuple[Mask, NDArray[Any], Mask]:
        """The rows whose source settles the derived value, and for those, the value or null."""
        known = ~nulls[self.source.name]
        places, distinct = pd.factorize(columns[self.source.name][known])
        cells, shown = np.asarray(distinct), np.ones(len(distinct), dtype=bool)
        if self.source.listed:
            shown = cells != self.source.codes.get(fold(self.source.other or ""), -1)
            cells = np.array(self.source.labels, dtype=object)[cells]
        values, null, readable = _read(self.derived, cells)
        settled = (shown & readable)[places]
        known[known] = settled
        return known, values[places[settled]], null[places[settled]]


def derivations(columns: Sequence[Column]) -> list[Derivation]:
    """Only labels and text are shown as they were written, so only they can be sources."""
    sources: dict[str, CategoryColumn | TextColumn] = {}
    for column in sorted(columns, key=lambda c: (c.type != "category", c.source is not None)):
        plain = not column.prefix and column.lookup is None
        if plain and not column.ordered:
            sources.setdefault(fold(column.source or column.name), column)
    return [
        Derivation(source, column)
        for column in columns
        if (source := sources.get(fold(column.source or column.name))) and source is not column
    ]


def _read(column: Column, cells: NDArray[Any]) -> tuple[NDArray[Any], Mask, Mask]:
    """Each cell's value in `column`, whether it is null, and whether it can be read at all.

    A listed label that no real row has may be missing from the lookup, and nothing may fail now.
    """
    try:
        values, null = read_values(pd.Series(cells, dtype="string"), column)
    except InputError:
        if len(cells) > 1:
            halves = (_read(column, half) for half in np.array_split(cells, 2))
            values, null, readable = map(np.concatenate, zip(*halves, strict=True))
            return values, null, readable
        return _read(column, np.array([""]))[0], np.array([True]), np.array([False])
    readable = ~null | column.nullable
    if column.listed:
        values = np.where(values < 0, column.codes.get(fold(column.other or ""), -1), values)
        readable &= null | (values >= 0)
    elif not column.textual:
        values = values.clip(column.low, column.high)
    return values, null, readable
