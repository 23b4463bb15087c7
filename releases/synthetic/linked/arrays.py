"""Made-up rows as engines hold them, which is how they are compared with the real ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.schema import Column


def table(columns: dict[str, Any], nulls: dict[str, Any], rows: int) -> Table:
    each = np.arange(rows)
    return Table(columns, nulls, each, np.ones_like(each), each)


def beside(*parts: Table) -> Table:
    columns = {name: values for part in parts for name, values in part.columns.items()}
    nulls = {name: null for part in parts for name, null in part.nulls.items()}
    return table(columns, nulls, len(parts[0]))


def stacked(parts: Sequence[Table]) -> Table:
    names = parts[0].columns
    columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in names}
    nulls = {name: np.concatenate([part.nulls[name] for part in parts]) for name in names}
    return table(columns, nulls, sum(map(len, parts)))


def encoded(frame: pd.DataFrame, columns: Mapping[str, Column]) -> Table:
    """The reverse of `decode`. `columns` gives each of the frame's its name in the result."""
    values = {name: _held(column, frame[column.name]) for name, column in columns.items()}
    nulls = {name: frame[c.name].isna().to_numpy(copy=True) for name, c in columns.items()}
    return table(values, nulls, len(frame))


def _held(column: Column, values: pd.Series) -> NDArray[Any]:
    if column.listed:
        labels = list(map(int, column.labels)) if column.numbered else column.labels
        return np.asarray(pd.Index(labels).get_indexer(values).clip(0), dtype=np.int64)
    if column.temporal:
        return np.where(values.isna(), column.low, pd.DatetimeIndex(values).as_unit("us").asi8)
    kind, empty = (object, "") if column.textual else (float if column.continuous else np.int64, 0)
    return np.array(values.to_numpy(kind, na_value=empty))
