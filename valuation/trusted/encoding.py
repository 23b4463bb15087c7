"""Turns typed columns into numbers, with scales and levels from the public validation rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.engines.base import Table
from dprelease.errors import InputError
from dprelease.schema import CategoryColumn, Column
from dprelease.valuation.trusted.examples import Array, Examples

MOST_CLASSES = 100
MOST_GROUPS = 1000
_MOST_LEVELS = 100
# Keeps squares finite where the schema gives no bounds.
_FARTHEST = 1e100


def _known(table: Table, name: str, piece: slice = slice(None)) -> Array:
    nulls = table.nulls.get(name)
    return np.ones(len(table.weight[piece]), dtype=bool) if nulls is None else ~nulls[piece]


@dataclass(frozen=True)
class _Scaled:
    name: str
    centre: float
    spread: float
    width = 1

    def encode(self, cells: Array, known: Array) -> Array:
        scaled = (np.where(known, cells, self.centre) - self.centre) / self.spread
        return np.asarray(np.clip(scaled, -_FARTHEST, _FARTHEST)[:, None])


@dataclass(frozen=True)
class _OneHot:
    name: str
    levels: tuple[Any, ...]

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, cells: Array, known: Array) -> Array:
        return np.asarray((cells[:, None] == np.array(self.levels, cells.dtype)) & known[:, None])


@dataclass(frozen=True)
class _Empty:
    name: str
    width = 1

    def encode(self, cells: Array, known: Array) -> Array:
        return ~known[:, None]


def _parts(column: Column, validation: Table) -> list[_Scaled | _OneHot | _Empty]:
    known = _known(validation, column.name)
    cells = validation.columns[column.name][known]
    marker = [] if known.all() else [_Empty(column.name)]
    if not column.ordered:
        common = Counter(sorted(cells.tolist())).most_common(_MOST_LEVELS)
        return [_OneHot(column.name, tuple(level for level, _ in common)), *marker]
    if not known.any():
        return [*marker]
    numbers = np.clip(np.sort(cells.astype(float)), -_FARTHEST, _FARTHEST)
    spread = numbers.std() if numbers[0] < numbers[-1] else 0.0
    if not spread and column.bounded and column.ordered:
        spread = column.high / 4 - column.low / 4
    return [_Scaled(column.name, float(numbers.mean()), float(spread) or 1.0), *marker]


class Encoder:
    """Standardises numbers and times, and gives each common category a column of its own."""

    def __init__(self, features: Sequence[Column], target: Column, validation: Table) -> None:
        self.target = target
        self.class_names = _class_names(target)
        self.classes = len(self.class_names)
        self.names = [*(column.name for column in features), target.name]
        self.parts = [part for column in features for part in _parts(column, validation)]

    def rows(self, table: Table, piece: slice = slice(None)) -> Examples:
        """Each row is encoded by itself. One with no target has weight 0."""
        blocks = [
            part.encode(table.columns[part.name][piece], _known(table, part.name, piece))
            for part in self.parts
        ]
        known = _known(table, self.target.name, piece)
        labels = table.columns[self.target.name][piece]
        if self.classes and self.target.discrete:
            labels = np.where(known, labels.astype(np.int64) - self.target.low, 0)
        else:
            labels = np.clip(np.where(known, labels, 0.0), -_FARTHEST, _FARTHEST)
        return Examples(np.hstack(blocks, dtype=float), labels, table.weight[piece] * known)


def _class_names(target: Column) -> list[Any]:
    if target.listed:
        if not 2 <= len(target.labels) <= MOST_CLASSES:
            raise InputError(f"The target {target.name!r} must have 2 to {MOST_CLASSES} values.")
        return _listed(target)
    if target.numeric:
        two_valued = target.type == "integer" and target.high - target.low == 1
        return [target.low, target.high] if two_valued else []
    raise InputError(f"The target {target.name!r} must be a category or a number.")


def _listed(column: CategoryColumn) -> list[Any]:
    return [int(label) if column.numbered else label for label in column.labels]


class Groups:
    """A column's public list of values, and one more group for empty cells if it is nullable."""

    def __init__(self, column: Column) -> None:
        if not column.discrete or not column.bounded:
            raise InputError(
                f"Groups need a public list of values: make {column.name!r} a category, or an "
                "integer with bounds, in the schema."
            )
        if column.high - column.low >= MOST_GROUPS:
            raise InputError(f"{column.name!r} has more than {MOST_GROUPS:,} values to group by.")
        self.name, self._low = column.name, column.low
        numbers = range(column.low, column.high + 1)
        listed = _listed(column) if column.listed else list(numbers)
        self.labels = [*listed, None] if column.nullable else listed

    def of(self, table: Table, piece: slice = slice(None)) -> Array:
        """The number of each row's group."""
        codes = table.columns[self.name][piece].astype(np.int64) - self._low
        return np.where(_known(table, self.name, piece), codes, len(self.labels) - 1)
