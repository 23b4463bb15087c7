"""From columns, bins and predicates to dimensions, and to queries over their atoms.

A dimension is a column, with any that are derived from it. Its axis is cut wherever a table's bins
or a predicate need it to be, so that each of them is a plain choice of atoms.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.accounting.values import Ranges, after
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.predicate.literals import day_around
from dprelease.releases.tables.constraints import MOST_COMBINATIONS, Grid
from dprelease.releases.tables.hierarchy import Array, examples, refine
from dprelease.releases.tables.nesting import find_nesting, partial_nesting
from dprelease.releases.tables.tabulation import Box, Tabulation
from dprelease.schema import Column, Schema
from dprelease.schema.axes import Axis, EdgeAxis, StepAxis, make_axis

MOST_BOXES = 16


@dataclass(frozen=True, eq=False)
class _Held:
    """A column's value at each atom of its dimension."""

    dimension: int
    lowest: Array
    null: Array


class Dimensions:
    def __init__(
        self, schema: Schema, axes: Sequence[Axis], predicates: Sequence[Predicate]
    ) -> None:
        self._schema = schema
        used = {axis.column.name for axis in axes}.union(*(p.columns for p in predicates))
        columns = [column for name, column in schema.columns.items() if name in used]
        nested = find_nesting(columns)
        bases = {fine.name for fine, _ in nested.values()}
        self.axes: list[Axis] = []
        self._held: dict[str, _Held] = {}
        for column in (column for column in columns if column.name not in nested):
            whole = column.listed or column.name in bases
            axis = make_axis(column) if whole else _cut_axis(column, axes, predicates)
            self._hold(len(self.axes), axis, np.arange(axis.size))
            self.axes.append(axis)
        for name, (fine, cells) in nested.items():
            self._hold(self._held[fine.name].dimension, make_axis(schema.columns[name]), cells)

    def implied_rules(self) -> Iterator[Grid]:
        """What cannot occur because two dimensions are read from one column of the file."""
        for one, other, impossible in partial_nesting([axis.column for axis in self.axes]):
            lines, first = np.unique(impossible, axis=0, return_inverse=True)
            groups = {
                self._held[one.name].dimension: first.ravel(),
                self._held[other.name].dimension: np.arange(impossible.shape[1]),
            }
            yield Grid(groups, lines)

    def tabulation(
        self,
        axes: Sequence[Axis],
        where: Predicate = Predicate.ALWAYS,
        importance: float = 1,
        summed: Collection[Axis] = (),
    ) -> Tabulation:
        """The table by `axes`, or its margin over those that are `summed`."""
        selection = self.grid(where)
        used = {self._held[axis.column.name].dimension for axis in axes} | selection.groups.keys()
        shape = dict.fromkeys(sorted(used), 1)
        cells = {d: np.zeros(self.axes[d].size, dtype=np.int64) for d in shape}
        for axis in axes:
            held = self._held[axis.column.name]
            codes, d = axis.codes(held.lowest, held.null), held.dimension
            inner = cells[d] if axis in summed else cells[d] * axis.size + codes
            cells[d] = np.where((cells[d] < 0) | (codes < 0), -1, inner)
            shape[d] *= 1 if axis in summed else axis.size
        boxes: list[Box] = []
        for sides in itertools.islice(_boxes(selection.holds), MOST_BOXES + 1):
            pairs = zip(selection.groups.items(), sides, strict=True)
            kept = {d: np.where(side[groups], cells[d], -1) for (d, groups), side in pairs}
            boxes.append(cells | kept)
        if not boxes:
            raise InputError("Its `where` selects no row that the schema allows.")
        if len(boxes) > MOST_BOXES:
            raise InputError(f"Its `where` has more than {MOST_BOXES} alternatives. Simplify it.")
        return Tabulation(shape, boxes, importance)

    def order(self, axes: Sequence[Axis]) -> Array:
        """For each cell in the order of `axes`, its place in their tabulation."""
        stored = sorted(axes, key=lambda axis: self._held[axis.column.name].dimension)
        places = np.arange(math.prod(axis.size for axis in axes))
        places = places.reshape([axis.size for axis in stored])
        return places.transpose([stored.index(axis) for axis in axes]).ravel()

    def grid(self, predicate: Predicate) -> Grid:
        """Where the predicate holds for every value of the atoms."""
        compared = {c.name: c for test in predicate.comparisons for c in (test.left, test.right)}
        partitions: dict[int, list[Array]] = {}
        for name in compared:
            held = self._held[name]
            partitions.setdefault(held.dimension, []).append(np.arange(len(held.null)))
        for test in predicate.conditions:
            held = self._held[name := test.column.name]
            inside = Predicate(test).mask({name: held.lowest}, {name: held.null})
            partitions.setdefault(held.dimension, []).append(inside.astype(np.int64))
        groups = {d: refine(*partitions[d]) for d in sorted(partitions)}
        shape = [partition.max() + 1 for partition in groups.values()]
        if not groups:
            return Grid({}, np.array(not predicate.text))
        if math.prod(map(int, shape)) << len(compared) > 4 * MOST_COMBINATIONS:
            raise InputError(f"{predicate.text!r:.80} tells too many combinations apart.")
        sides = np.meshgrid(*map(examples, groups.values()), indexing="ij")
        atoms = {d: side.ravel() for d, side in zip(groups, sides, strict=True)}
        at = {name: atoms[self._held[name].dimension] for name in predicate.columns}
        values = {name: self._held[name].lowest[places] for name, places in at.items()}
        nulls = {name: self._held[name].null[places] for name, places in at.items()}
        ends = [(values[name], self._highest(c)[at[name]]) for name, c in compared.items()]
        corners = (dict(zip(compared, each, strict=True)) for each in itertools.product(*ends))
        holds = np.all([predicate.mask(values | corner, nulls) for corner in corners], axis=0)
        return Grid(groups, np.reshape(holds, shape))

    def _hold(self, dimension: int, axis: Axis, cells: Array) -> None:
        null = cells >= axis.bins
        self._held[axis.column.name] = _Held(dimension, axis.starts(np.where(null, 0, cells)), null)

    def _highest(self, column: Any) -> Array:
        held = self._held[column.name]
        axis = self.axes[held.dimension]
        if axis.column.name != column.name:
            return held.lowest
        stops = axis.starts(np.minimum(np.arange(axis.size) + 1, axis.bins))
        if column.continuous:
            return np.where(stops < column.high, np.nextafter(stops, -np.inf), stops)
        if column.type == "date":
            return np.array([day_around(column, int(stop) - 1)[0] for stop in stops])
        return np.asarray(stops - 1)


def _cut_axis(column: Any, axes: Sequence[Axis], predicates: Sequence[Predicate]) -> Axis:
    # Two columns that must be equal are cut alike, so that their atoms are the same or apart.
    alike = {column.name}
    for pair in (pair for predicate in predicates for pair in predicate.comparisons):
        names = {pair.left.name, pair.right.name}
        if pair.sign == "<>" and column.name in names and pair.left.type == pair.right.type:
            alike |= names
    kind = np.float64 if column.continuous else np.int64
    cuts = [np.array([column.low], kind)]
    for axis in (axis for axis in axes if axis.column.name in alike):
        edges = axis.starts(np.arange(axis.bins + 1))
        cuts += [edges[:-1], np.nextafter(edges[-1:], np.inf) if column.continuous else edges[-1:]]
    for test in (test for predicate in predicates for test in predicate.conditions):
        if test.column.name in alike and isinstance(test.values, Ranges):
            cuts.append(np.array([(a, after(b)) for a, b in test.values.spans], kind).ravel())
    starts = np.unique(np.concatenate(cuts))
    starts = starts[(column.low <= starts) & (starts <= column.high)]
    edges = np.append(starts, column.high + (not column.continuous))
    if not column.continuous and len(starts) > 1 and not np.diff(edges, 2).any():
        return StepAxis(column, int(edges[0]), int(edges[1] - edges[0]), len(starts))
    return EdgeAxis(column, edges)


def _boxes(holds: Array) -> Iterator[tuple[Array, ...]]:
    """Boxes that do not overlap and cover all that holds, each as a mask along every side."""
    if not holds.ndim:
        yield from [()] * bool(holds)
        return
    alike: dict[bytes, list[int]] = {}
    for number, part in enumerate(holds):
        alike.setdefault(part.tobytes(), []).append(number)
    for numbers in alike.values():
        side = np.isin(np.arange(len(holds)), numbers)
        yield from ((side, *rest) for rest in _boxes(holds[numbers[0]]))


def relevant_rules(
    schema: Schema, rules: Sequence[Predicate], columns: Collection[Column]
) -> list[Predicate]:
    """The rules that bear on these columns, directly or through other rules."""

    def roots(names: Collection[str]) -> set[str]:
        return {(schema.columns[name].source or name).lower() for name in names}

    usable = [r for r in rules if not any(schema.columns[name].textual for name in r.columns)]
    reached = roots([column.name for column in columns])
    for _ in usable:
        reached = reached.union(*(roots(r.columns) for r in usable if roots(r.columns) & reached))
    return [rule for rule in usable if roots(rule.columns) & reached]
