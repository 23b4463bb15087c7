"""From a unit's rows to its records: one basket, sequence or graph, or several."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.util import hash_array

from dprelease.engines.base import Table
from dprelease.metering import transform
from dprelease.releases.patterns.trusted.codes import Array


@dataclass(frozen=True, eq=False)
class Coding:
    """Numbers from 0 for a column's values: those from `low` up, or else those in `found`."""

    size: int
    low: int = 0
    found: Array | None = None

    def codes(self, values: Array) -> Array:
        """−1 stands for a value that was not found."""
        if self.found is None:
            return np.asarray(values - self.low)
        return np.asarray(pd.Index(self.found).get_indexer(values), np.int64)


def records_in(table: Table) -> int:
    return int(table.unit[-1]) + 1 if len(table) else 0


@transform()
def complete(table: Table) -> Table:
    """Drops rows that have an empty cell. What is left of a unit depends on that unit alone."""
    if not table.nulls:
        return table
    kept = np.flatnonzero(~np.any(list(table.nulls.values()), axis=0))
    return _renumbered(table, kept, table.unit[kept])


@transform()
def basket_counts(table: Table, column: str) -> Array:
    """Each unit as the number of its baskets."""
    _, firsts = _baskets(table, column)
    return np.bincount(table.unit[firsts])


@transform(lambda column, most: most)
def by_basket(table: Table, column: str, most: int) -> Table:
    """Each unit as at most `most` records: its rows with one value of `column`.

    Units never share a basket, even where they share a value. Those kept come first by a hash of
    the basket's value and of the value in the unit's first row, so other units have no say.
    """
    basket, firsts = _baskets(table, column)
    units, hashes = table.unit[firsts], hash_array(table.columns[column][firsts])
    starts = np.searchsorted(units, units)
    order = np.lexsort((hash_array(hashes + 2 * hashes[starts]), units))
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - starts
    kept = np.flatnonzero(rank[basket] < most)
    kept = kept[np.argsort(basket[kept], kind="stable")]
    return _renumbered(table, kept, basket[kept])


def _baskets(table: Table, column: str) -> tuple[Array, Array]:
    """Each row's basket, numbered as they first appear, and each basket's first row."""
    values, _ = pd.factorize(table.columns[column])
    basket, _ = pd.factorize(table.unit * len(table) + values)
    return basket, np.flatnonzero(np.diff(np.maximum.accumulate(basket), prepend=-1))


def _renumbered(table: Table, kept: Array, records: Array) -> Table:
    return Table(
        columns={name: values[kept] for name, values in table.columns.items()},
        nulls={},
        unit=np.cumsum(np.diff(records, prepend=-1) != 0) - 1,
        weight=table.weight[kept],
        position=table.position[kept],
    )
