"""The questions that a histogram should answer best, in terms of cell numbers."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

SAMPLE = 4000  # boxes that stand for a workload too large to list
_SEED = 2718  # public and fixed, so that a strategy follows from the workload alone

Array = NDArray[Any]
Pick = tuple[tuple[float, float], ...] | None
"""Disjoint spans [start, stop) of an axis, where cell i is [i, i + 1); None for each cell."""
Query = tuple[Pick, ...]


def overlap(spans: Sequence[tuple[float, float]], cells: Array) -> Array:
    """The part of each of `cells` that the spans cover."""
    parts = (np.minimum(stop, cells + 1) - np.maximum(start, cells) for start, stop in spans)
    return sum((np.maximum(part, 0) for part in parts), np.zeros(len(cells)))


@dataclass(frozen=True)
class Workload:
    """Every cell; every range of the ordered axes; whole `marginals`; or listed `queries`."""

    kind: Literal["cells", "ranges", "marginals", "queries"]
    queries: tuple[Query, ...] = ()  # for the last two kinds

    def axis_sets(self, shape: Sequence[int]) -> list[tuple[int, ...]]:
        """The smallest marginal that answers each query, without repeats."""
        if not self.queries:
            return [tuple(range(len(shape)))]
        sets = (
            tuple(axis for axis, pick in enumerate(query) if pick != ((0, shape[axis]),))
            for query in self.queries
        )
        return sorted(set(sets))

    def blocks(self, shape: Sequence[int]) -> Array:
        """For each cell, a number that it shares with the cells beside it that no query parts."""
        runs = []
        for axis, size in enumerate(shape):
            picks = {query[axis] for query in self.queries}
            ends = np.array([span for pick in picks for span in pick or ()])
            cuts = np.arange(size) if None in picks else np.union1d(np.floor(ends), np.ceil(ends))
            runs.append(np.searchsorted(cuts[cuts > 0], np.arange(size), "right"))
        return np.asarray(np.ravel_multi_index(np.ix_(*runs), [run[-1] + 1 for run in runs]))

    def boxes(self, shape: Sequence[int], ordered: Sequence[bool]) -> Array:
        """Its counts as [start, stop) by box and axis: all, or a sample of about `SAMPLE`."""
        random = np.random.default_rng(_SEED)
        if self.kind == "ranges":
            ends = [
                _any_ranges(size, in_order, random)
                for size, in_order in zip(shape, ordered, strict=True)
            ]
            return np.stack(ends, axis=1)
        queries = self.queries or ((None,) * len(shape),)
        choices = [[_choices(*part) for part in zip(q, shape, strict=True)] for q in queries]
        sizes = [math.prod(map(len, query)) for query in choices]
        kept = min(1, SAMPLE / max(1, sum(sizes)))
        boxes = [
            _combined(query, size, math.ceil(size * kept), random)
            for query, size in zip(choices, sizes, strict=True)
            if size
        ]
        return np.concatenate(boxes) if boxes else Workload("cells").boxes(shape, ordered)


def closure(sets: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Every subset of any of `sets`, once."""
    parts = (itertools.combinations(axes, k) for axes in sets for k in range(len(axes) + 1))
    return sorted(set(itertools.chain.from_iterable(parts)))


def _any_ranges(size: int, ordered: bool, random: np.random.Generator) -> Array:
    """Ranges with uniform ends. An axis without order is asked one value at a time, or whole."""
    ends = np.sort(random.integers(size, size=(SAMPLE, 2 if ordered else 1)), axis=1)
    spans = np.column_stack([ends[:, 0], ends[:, -1] + 1])
    if not ordered:
        spans[random.integers(size + 1, size=SAMPLE) == 0] = 0, size
    return spans


def _choices(pick: Pick, size: int) -> Sequence[Any]:
    if pick is None:
        return range(size)
    return [(math.floor(start), math.ceil(stop)) for start, stop in pick if start < stop]


def _combined(
    choices: list[Sequence[Any]], size: int, count: int, random: np.random.Generator
) -> Array:
    chosen = np.arange(size) if count == size else random.integers(size, size=count)
    places = np.unravel_index(chosen, [len(options) for options in choices])
    ends = [
        at[:, None] + [0, 1] if isinstance(options, range) else np.array(options)[at]
        for options, at in zip(choices, places, strict=True)
    ]
    return np.stack(ends, axis=1)
