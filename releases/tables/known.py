"""Reading the totals that are already public."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.reading.tables import read_text_table, read_values
from dprelease.release.public_input import KNOWN_TOTALS, PublicInput
from dprelease.releases.common.spans import NULL
from dprelease.releases.tables.hierarchy import Array
from dprelease.releases.tables.layout import MOST_CELLS, read_axes, read_where
from dprelease.schema import IntegerColumn, Schema, fold
from dprelease.schema.axes import Axis

MOST_GROUPS = 200
LARGEST_TOTAL = 10**12
_COUNT = IntegerColumn(name="count", type="integer")
_BESIDE_COUNTS = re.compile(r"estimate|(count_)?(low|high)|.*_to")  # in one of our own tables


@dataclass(frozen=True, eq=False)
class Known:
    """Some cells of a table."""

    by: list[str]
    axes: list[Axis]
    where: Predicate
    cells: Array  # flat, in the order of `axes`
    counts: Array


def read_known(
    data: Dataset, entries: Sequence[Any], shown: Sequence[Axis]
) -> tuple[list[Known], list[PublicInput]]:
    """Each entry is a file, a DataFrame or one row. `shown` are the axes of the tables."""
    known: list[Known] = []
    inputs = []
    typed = [entry for entry in entries if isinstance(entry, Mapping)]
    sources = [entry for entry in entries if not isinstance(entry, Mapping)]
    if not all(isinstance(source, Path | pd.DataFrame) for source in sources):
        raise InputError("Each entry of `known` is a file, or a row such as {count: 27253}.")
    by_keys: dict[tuple[str, ...], list[list[str]]] = {}
    for row in typed:
        texts = [NULL if value is None else str(value) for value in row.values()]
        by_keys.setdefault(tuple(map(str, row)), []).append(texts)
    sources += [pd.DataFrame(rows, columns=list(keys)) for keys, rows in by_keys.items()]
    for source in sources:
        inputs.append(data.public_input(source, KNOWN_TOTALS))
        try:
            known += _read_table(read_text_table(source), data.schema, shown)
        except InputError as error:
            place = source.name if isinstance(source, Path) else "known"
            raise InputError(f"{place}: {error}") from None
    if len(known) > MOST_GROUPS:
        raise InputError(f"`known` may use at most {MOST_GROUPS} sets of columns and `where`.")
    return known, inputs


def _read_table(table: pd.DataFrame, schema: Schema, shown: Sequence[Axis]) -> Iterator[Known]:
    table = table[table.ne("").any(axis=1)]
    headers = {fold(header): header for header in table.columns}
    if "count" not in headers or len(headers) < table.shape[1] or table.empty:
        raise InputError("Known totals need a `count`, and each other column at most once.")
    counts, empty = read_values(table[headers.pop("count")], _COUNT)
    if empty.any() or not ((counts >= 0) & (counts <= LARGEST_TOTAL)).all():
        raise InputError(f"Every `count` must be a whole number from 0 to {LARGEST_TOTAL:,}.")
    wheres = table[headers.pop("where")] if "where" in headers else [""] * len(table)
    by = [h for key, h in headers.items() if schema.find(h) or not _BESIDE_COUNTS.fullmatch(key)]
    labels, axes = read_axes(by, schema)
    cells = [_cells(table[h], axis, h, shown) for h, axis in zip(by, axes, strict=True)]
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row, key in enumerate(zip(wheres, *(codes >= 0 for codes in cells), strict=True)):
        groups.setdefault(key, []).append(row)
    for (where, *given), rows in groups.items():
        kept = np.flatnonzero(given).tolist()
        places = np.zeros(len(rows), dtype=np.int64)
        if np.prod([float(axes[n].size) for n in kept]) > MOST_CELLS:
            raise InputError(f"Its columns make a table of more than {MOST_CELLS:,} cells.")
        for n in kept:
            places = places * axes[n].size + cells[n][rows]
        distinct = np.unique(np.array([places, counts[rows]]), axis=1)
        if len(np.unique(places)) < distinct.shape[1]:
            raise InputError("One cell is given two different counts.")
        yield Known(
            [labels[n] for n in kept], [axes[n] for n in kept], read_where(where, schema), *distinct
        )


def _cells(texts: pd.Series, axis: Axis, header: str, shown: Sequence[Axis]) -> Array:
    """−1 where a row is a total over this column: its cell is empty, and cannot mean null."""
    column = axis.column
    sizes = {other.size for other in shown if other.column.name == column.name}
    if sizes and axis.size not in sizes and fold(header) == fold(column.name):
        raise InputError(
            f"The tables put {column.name!r} in bins, so a value here could mean a bin or itself. "
            f'Give the bins in the heading, as in "{column.name}:0,18,65,100", or use `where`.'
        )
    if column.nullable and NULL not in map(fold, column.categories):
        texts = texts.mask(texts.str.lower() == NULL, "")
    plain = column.model_copy(update={"prefix": None, "lookup": None})
    values, null = read_values(texts, plain)
    cells = axis.codes(values)
    wrong = ~null & ((cells < 0) | (axis.starts(np.maximum(cells, 0)) != values))
    if wrong.any():
        raise InputError(
            f"{texts[wrong].iloc[0]!r:.60} is not a value of {column.name!r}"
            + (", nor the start of one of its bins." if column.ordered else ".")
        )
    return np.where(null, axis.bins if column.nullable else -1, cells)
