"""A release's counts as they were estimated, and sums over them with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.labels import interval_names, tabulate
from dprelease.releases.common.workload import Query, overlap
from dprelease.releases.histogram.intervals import Errors, Selection, totals
from dprelease.releases.histogram.task import MOST_CELLS, Array
from dprelease.releases.inference.answers import normal_reach
from dprelease.releases.inference.groups import named_axes, non_negative_groups, whole_by_group
from dprelease.releases.inference.tidying import Tidying
from dprelease.schema.axes import Axis

EVIDENT = 6  # in standard deviations: a cell this large is not noise


class Sums(NamedTuple):
    counts: Array
    bounds: tuple[Array, Array] | None = None
    places: Array | None = None  # set if there are too many sums to list the empty ones


@dataclass(frozen=True, eq=False)
class Counts:
    axes: Sequence[Axis]
    cells: Array  # flat: for every cell, or for each of `places`
    errors: Errors | None
    places: Array | None
    confidence: float = CONFIDENCE
    apart: Sequence[int] = ()  # see `inference.groups`

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def interval_names(self) -> tuple[str, str]:
        return interval_names([axis.column for axis in self.axes])

    def table(self, query: Query | None = None) -> pd.DataFrame:
        """The answers to `query`, by default every cell."""
        query = query or (None,) * len(self.axes)
        kept = [axis for axis, pick in zip(self.axes, query, strict=True) if pick is None]
        counts, bounds, places = self.sums(query)
        return tabulate(kept, counts, bounds, self.interval_names, places)

    def tidied(self, tidying: Tidying) -> pd.DataFrame:
        """The table of every cell. Whole counts keep the totals of groups."""
        table = self.table()
        if tidying.whole and (named := self._named):
            table["count"] = whole_by_group(self.without_negatives(), named).ravel()
        return tidying.apply(table, self.interval_names)

    def without_negatives(self) -> Array:
        """The cells, with no rows moved between groups to make up for those below zero.

        If there are no groups of several cells with a known error, they are left as they are.
        """
        if not self._named:
            return self.cells
        cells, reach = self.cells.reshape(self.shape), normal_reach(self.confidence)

        def deviations(kept: Sequence[int]) -> Array:
            sides = enumerate(self.shape)
            sums = self._whole_sums([None if a in kept else np.ones(n, bool) for a, n in sides])
            return np.asarray(((sums.bounds or (0, 0))[1] - sums.counts) / reach)

        evident = cells > EVIDENT * np.median(deviations(range(cells.ndim)))
        return non_negative_groups(cells, {a: deviations([a]) for a in self._named}, evident)

    @property
    def _named(self) -> tuple[int, ...]:
        summed = self.errors and sum(size > 1 for size in self.shape) > 1
        return named_axes(self.shape, self.apart) if summed else ()

    def sums(self, query: Query) -> Sums:
        """A bin that a range cuts counts in proportion. The interval allows for none or all."""
        if self.places is not None:
            return self._sparse_sums(query, self.places)
        parts = [
            None if pick is None else overlap(pick, np.arange(size))
            for pick, size in zip(query, self.shape, strict=True)
        ]
        inner = [None if part is None else part == 1 for part in parts]
        if all(part is None or not (part % 1).any() for part in parts):
            return self._whole_sums(inner)
        counts = self.cells.reshape(self.shape).astype(float)
        for axis, part in reversed(list(enumerate(parts))):
            counts = counts if part is None else np.tensordot(counts, part, (axis, 0))
        least = self._whole_sums(inner).bounds
        most = self._whole_sums([None if part is None else part > 0 for part in parts]).bounds
        if least is None or most is None:
            return Sums(counts)
        return Sums(counts, (np.minimum(least[0], counts), np.maximum(most[1], counts)))

    def _whole_sums(self, selection: Selection) -> Sums:
        counts = totals(self.cells.reshape(self.shape), selection)
        errors = self.errors
        return Sums(counts, errors.bounds(counts, selection, self.confidence) if errors else None)

    def _sparse_sums(self, query: Query, places: Array) -> Sums:
        counts, groups, size = self.cells, np.zeros(len(places), dtype=np.int64), 1
        for pick, cells, length in zip(
            query, np.unravel_index(places, self.shape), self.shape, strict=True
        ):
            if pick is None:
                groups, size = groups * length + cells, size * length
            else:
                part = overlap(pick, cells)
                counts = counts * (part if (part % 1).any() else part == 1)
        listed = None
        if size > MOST_CELLS:
            listed, groups = np.unique(groups, return_inverse=True)
        sums = np.zeros(size if listed is None else len(listed), dtype=counts.dtype)
        np.add.at(sums, groups, counts)
        return Sums(sums, places=listed)

    def typical_error(self, selection: Selection) -> float | None:
        """The median half-width of the selected intervals."""
        bounds = self._whole_sums(selection).bounds if self.errors else None
        return None if bounds is None else round(float(np.median(bounds[1] - bounds[0])) / 2, 3)
