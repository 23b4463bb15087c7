"""Which columns are functions of others, as a state is of the postcode it is derived from."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dprelease.errors import InputError
from dprelease.reading.tables import read_values
from dprelease.releases.tables.hierarchy import Array
from dprelease.schema import Column, fold
from dprelease.schema.axes import make_axis

MOST_VALUES = 1_000_000
_UNLISTED = "\ufffd"  # stands for every cell that no list names


def find_nesting(columns: Sequence[Column]) -> dict[str, tuple[Column, Array]]:
    """For each column that follows from a finer one: that column, and a cell for each of its."""
    listed = [column for column in columns if 0 < (column.value_count or 0) <= MOST_VALUES]
    nested: dict[str, tuple[Column, Array]] = {}
    finest: list[Column] = []
    for column in sorted(listed, key=lambda c: (c.source is not None, -(c.value_count or 0))):
        for fine in finest:
            related = fold(fine.source or fine.name) == fold(column.source or "")
            if related and (cells := _function(fine, column)) is not None:
                nested[column.name] = fine, cells
                break
        else:
            finest.append(column)
    return nested


def partial_nesting(columns: Sequence[Column]) -> Iterator[tuple[Column, Column, Array]]:
    """Categories from one source of which neither follows from the other, and the pairs of their
    cells that cannot occur. An area called `other`, for one, may lie in any state.
    """
    for one, other in itertools.combinations([column for column in columns if column.listed], 2):
        shape = make_axis(one).size, make_axis(other).size
        related = fold(one.source or one.name) == fold(other.source or other.name)
        if related and shape[0] * shape[1] <= MOST_VALUES and (pairs := _pairs(one, other)):
            impossible = np.ones(shape, dtype=bool)
            impossible[pairs] = False
            yield one, other, impossible


def _pairs(fine: Column, coarse: Column) -> tuple[Array, Array] | None:
    """Reads, as both columns, every kind of cell that the file may hold."""
    texts = [*_spellings(fine), *_spellings(coarse), ""]
    if fine.listed or fine.lookup:
        texts += [text + _UNLISTED for text in texts]
    else:
        texts = [t for t in texts if t.removeprefix("-").isdecimal() or t in (*fine.missing, "")]
    # Zeros in front leave a number as it is, and change its prefix. Files pad to the longest
    # number, or further if the coarse column's own values say so.
    numbers = [text for text in texts if text.isdecimal()] if coarse.prefix or fine.prefix else []
    width = max(map(len, numbers), default=0)
    texts += [text.zfill(width) for text in numbers if len(text) < width]
    longer = [text.zfill(width + more) for more in (1, 2) for text in numbers]
    try:
        inner, outer = (
            np.concatenate([_cells(column, texts), _cells(column, longer, or_other=False)])
            for column in (fine, coarse)
        )
    except InputError:
        return None
    readable = (inner >= 0) & (outer >= 0)
    return inner[readable], outer[readable]


def _function(fine: Column, coarse: Column) -> Array | None:
    if not (pairs := _pairs(fine, coarse)):
        return None
    inner, outer = pairs
    cells = np.full(make_axis(fine).size, -1)
    cells[inner] = outer
    if (cells[inner] != outer).any():
        return None
    # A value that a lookup lacks cannot occur. A number may have had zeros before its prefix.
    if coarse.prefix and not fine.listed and (cells < 0).any():
        return None
    return np.asarray(np.maximum(cells, 0))


def _spellings(column: Column) -> list[str]:
    if column.lookup is not None:
        return [*column.lookup, *column.missing]
    axis = make_axis(column)
    return [*(column.categories or map(str, axis.starts(np.arange(axis.bins)))), *column.missing]


def _cells(column: Column, texts: list[str], *, or_other: bool = True) -> Array:
    """The cell that each text is read into, or −1 if it would be refused."""
    values, null = read_values(
        pd.Series(texts, dtype=str), column.model_copy(update={"nullable": True})
    )
    if or_other and (other := getattr(column, "other", None)):
        values = np.where(
            values < 0, [fold(c) for c in column.categories].index(fold(other)), values
        )
    return np.where(null & (not column.nullable), -1, make_axis(column).codes(values, null))
