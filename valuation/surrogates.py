"""Draws tables that agree with a summary. What it leaves unsaid comes from the validation rows.

Only noisy counts and public rows are used here, so all of it is post-processing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.schema import Column
from dprelease.valuation.rulers import STRETCHES, cells_at, is_lossless, ruler_of
from dprelease.valuation.summary import Summary, shared_out
from dprelease.valuation.trusted.examples import Array
from dprelease.valuation.trusted.positions import appended

MOST_ROWS = 200_000
_DIGITS_AT_ONCE = 2  # of one ordered column, before the next has its turn
_MATCHED_DIGITS = 24
_FEWEST_DONORS = 3
_SURE = 2  # standard errors


class Leaves(NamedTuple):
    """Sets of rows of which the summary tells the place, and the first `depths` digits."""

    places: Array
    codes: Array
    depths: Array
    counts: Array

    def take(self, chosen: Array) -> Leaves:
        return Leaves(*(part[chosen] for part in self))


class Surrogates:
    """The last of `columns` is the target. `bins` is each validation row's class or target bin."""

    def __init__(self, columns: Sequence[Column], validation: Table, bins: Array, classes: int):
        self._columns, self._bins, self._classes = columns, bins, classes
        self.rulers = tuple(ruler_of(column, validation) for column in columns)
        self._positions = np.column_stack([ruler.positions(validation) for ruler in self.rulers])
        self._codes = np.column_stack([ruler.codes(validation) for ruler in self.rulers])
        self._bits = np.array([ruler.bits for ruler in self.rulers])
        self._free = len(columns) - bool(classes)  # a class is told by the place

    def digits(self, importances: Array) -> Array:
        """All the codes' digits, in the order in which to ask: the columns take turns."""
        turns = [
            (
                digit // (_DIGITS_AT_ONCE if self._columns[column].ordered else 6),
                rank,
                column,
                digit,
            )
            for rank, column in enumerate(np.argsort(-importances[: self._free], kind="stable"))
            for digit in range(self._bits[column])
        ]
        digits = [(column, self._bits[column] - 1 - digit) for *_, column, digit in sorted(turns)]
        return np.array(digits, dtype=np.int64).reshape(-1, 2)

    def detail(self, summary: Summary) -> float:
        """How much of each column the summary tells, from 0 to 1, in the mean."""
        told, bits = self._told(summary)[-1, : self._free], self._bits[: self._free]
        return float(np.mean(1 - (2.0**-told - 2.0**-bits) / np.maximum(1 - 2.0**-bits, 0.5)))

    def is_complete(self, summary: Summary) -> bool:
        return bool((self._told(summary)[-1] == self._bits)[: self._free].all())

    def is_exact(self, summary: Summary) -> bool:
        """Whether a table drawn from counts without noise would be the real rows."""
        pairs = list(zip(self.rulers, self._columns, strict=True))[: self._free]
        return (
            self.is_complete(summary)
            and all(is_lossless(*pair) for pair in pairs)
            and all(level.counts.sum() == summary.counts.sum() for level in summary.levels)
        )

    def draw(
        self, summary: Summary, cells: Array, number: int, *, least_rows: int = 0
    ) -> tuple[Table, Array]:
        """A table, and the group of each row. `cells` is the cell of each validation row.

        Any `number` but 0 first adds as much noise again, to show how far the noise matters.
        """
        random = np.random.default_rng(number)
        leaves = self._leaves(summary, random, number, never_empty=bool(least_rows))
        total = max(leaves.counts.sum(), 1)
        drawn = np.ceil(leaves.counts * np.clip(total, least_rows, MOST_ROWS) / total)
        drawn[leaves.depths == self._bits[: self._free].sum()] = 1
        table, groups = self._rows(summary, cells, leaves, drawn, random)
        if summary.sizes is None or least_rows:
            return table, groups
        # A group with far fewer distinct rows than were drawn for it is made of copies.
        first = ~pd.DataFrame(table.columns).set_axis(groups).reset_index(names=[None]).duplicated()
        made = np.bincount(groups, first, len(summary.counts))
        distinct, error = summary.sizes[:, 0], np.sqrt(summary.sizes_variance)
        copied = distinct + _SURE * error < 0.8 * made
        if not copied.any():
            return table, groups
        distinct = distinct + bool(number) * random.normal(scale=error, size=len(distinct))
        rates = np.where(copied, distinct / np.maximum(made, 1), 1).clip(0, 1)
        drawn = np.maximum(np.round(drawn * rates[leaves.places // summary.counts.shape[1]]), 1)
        return self._rows(summary, cells, leaves, drawn, random)

    def _told(self, summary: Summary) -> Array:
        """For each depth, the number of digits of each column that it tells."""
        columns = np.concatenate([[0], *(level.digits[:, 0] for level in summary.levels)])
        asked = np.eye(len(self._bits), dtype=np.int64)[columns]
        asked[0] = 0
        return np.cumsum(asked, axis=0)

    def _leaves(
        self, summary: Summary, random: np.random.Generator, number: int, *, never_empty: bool
    ) -> Leaves:
        shaken = bool(number)

        def noise(variance: float, size: int) -> Array:
            return np.round(random.normal(scale=shaken * np.sqrt(variance), size=size))

        totals, variance = summary.totals()
        totals = np.round(totals + noise(variance, len(totals)))
        # A few rows can be worth much. Most tables make none from what may be noise alone, and the
        # others show what such rows could be worth.
        if_unsure = (number % 3 == 1) * (totals.clip(0) + np.round(np.sqrt(variance))) + never_empty
        totals = np.where(totals > _SURE * np.sqrt(variance), totals, if_unsure)
        keys = np.arange(summary.counts.size)
        occupied = summary.chances_occupied()
        noisy = summary.counts + noise(summary.variance, len(keys)).reshape(occupied.shape)
        noisy = noisy.clip(0) * (random.random(occupied.shape) < occupied if shaken else occupied)
        noisy *= np.maximum(totals / np.maximum(noisy.sum(axis=1), 1e-9), 1)[:, None]
        counts = shared_out(noisy.ravel(), keys // occupied.shape[1], totals, random, fill=True)
        blank = np.zeros((len(keys), len(self._bits)), dtype=np.int64)
        nodes, ended = Leaves(keys, blank, 0 * keys, counts), []
        for level in summary.confirmed_levels():
            width, divided = len(level.digits), np.searchsorted(keys, level.parents)
            noisy = level.counts + noise(level.variance, len(level.keys))
            counts = shared_out(noisy, level.parent, nodes.counts[divided], random, fill=False)
            keys, parents = level.keys, divided[level.parent]
            left = nodes.counts - np.bincount(parents, counts, len(nodes.counts))
            ended.append(nodes._replace(counts=left).take(left > 0))
            nodes = nodes.take(parents)
            nodes = nodes._replace(depths=nodes.depths + width, counts=counts)
            for place, (column, shift) in enumerate(level.digits.tolist(), 1):
                nodes.codes[:, column] |= (keys >> (width - place) & 1) << shift
        return Leaves(*map(np.concatenate, zip(*ended, nodes.take(nodes.counts > 0), strict=True)))

    def _rows(
        self,
        summary: Summary,
        cells: Array,
        leaves: Leaves,
        drawn: Array,
        random: np.random.Generator,
    ) -> tuple[Table, Array]:
        chosen = random.permutation(np.repeat(np.arange(len(drawn)), drawn.astype(np.int64)))
        rows = leaves._replace(counts=leaves.counts / drawn).take(chosen)
        groups, places = np.divmod(rows.places, summary.counts.shape[1])
        cell, label = np.divmod(places, self._classes or self._bins.max() + 1)
        donors = np.tile(self._donors(summary, cells, cell, rows, random), (len(self._bits), 1))
        donors[-1] = _one_with(self._bins, label, random)[0]
        told, columns, nulls = self._told(summary)[rows.depths], {}, {}
        for at, (ruler, column) in enumerate(zip(self.rulers, self._columns, strict=True)):
            if at == self._free and column.discrete:
                columns[column.name] = label + column.low
                continue
            positions = self._within(at, donors[at], rows.codes[:, at], told[:, at], random)
            columns[column.name], nulls[column.name] = cells_at(ruler, column, positions)
        numbers = np.arange(len(chosen))
        return Table(columns, nulls, numbers, rows.counts, numbers), groups

    def _donors(
        self, summary: Summary, cells: Array, cell: Array, rows: Leaves, random: np.random.Generator
    ) -> Array:
        """A validation row of the same cell that shares many of the first digits."""
        digits = np.vstack([np.zeros((0, 2), int), *(level.digits for level in summary.levels)])
        digits = digits[digits[:, 0] < len(self._bits) - 1][:_MATCHED_DIGITS]
        theirs = appended(cells, self._codes[: len(cells)], digits)
        ours, donors = appended(cell, rows.codes, digits), _one_with(cells, cell, random)[0]
        able = np.arange(len(cell))
        for depth in range(1, len(digits) + 1):
            able, shift = able[rows.depths[able] >= depth], len(digits) - depth
            found, choices = _one_with(theirs >> shift, ours[able] >> shift, random)
            able, found = able[choices >= _FEWEST_DONORS], found[choices >= _FEWEST_DONORS]
            donors[able] = found
        return donors

    def _within(
        self, column: int, donors: Array, codes: Array, told: Array, random: np.random.Generator
    ) -> Array:
        """Positions that begin with the digits told: the donor's, or failing that another's."""
        positions, bits = self._positions[:, column], self._bits[column]
        low, width = codes / 2**bits, 2.0**-told
        found, ordered = positions[donors], np.sort(positions)
        other, choices = _one_between(ordered, low, low + width, random)
        other = np.where(choices, ordered[other], low + width * random.random(len(low)))
        found = np.where((low <= found) & (found < low + width), found, other)
        stretches = len(self.rulers[column].knots) - 1
        if self._columns[column].ordered and stretches > STRETCHES // 4:
            # Exact twins of the validation rows would flatter a model that remembers its rows.
            start = np.minimum(np.floor(found * stretches), stretches - 1)
            moved = np.abs(found * stretches - start + random.uniform(-0.2, 0.2, len(low)))
            found = np.clip((start + 1 - np.abs(1 - moved)) / stretches, low, low + width)
        return np.where(told == bits, low + width / 2, found)


def _one_with(keys: Array, wanted: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """For each wanted key, a random index that has it or else one near it; and how many do."""
    order = np.argsort(keys, kind="stable")
    found, choices = _one_between(keys[order], wanted, wanted + 1, random)
    return order[found], choices


def _one_between(
    ordered: Array, low: Array, high: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    first, last = np.searchsorted(ordered, low), np.searchsorted(ordered, high)
    found = first + (random.random(len(first)) * (last - first)).astype(np.int64)
    return np.minimum(found, len(ordered) - 1), last - first
