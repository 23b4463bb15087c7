"""Equivalence classes (rows that look alike) and what they reveal of a sensitive column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dprelease.disclosure.columns import Column, Flags, Floats, Ints

_ROUNDING = 1e-12  # a class at exactly t must not fail on the last bit of a sum


def classes_of(codes: Iterable[Ints], rows: int) -> Ints:
    """Number the distinct combinations of codes from 0, in order of appearance."""
    keys, possible = np.zeros(rows, np.int64), 1
    for column in codes:
        size = int(column.max()) + 1
        if possible * size >= 2**63:
            keys, possible = pd.factorize(keys)[0], rows
        keys, possible = keys * size + column, possible * size
    return np.asarray(pd.factorize(keys)[0], np.int64)


def starts_of(sorted_keys: Ints) -> Ints:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.diff(sorted_keys, prepend=-1))


class Spread:
    """The distribution of a sensitive column in each class, stored sparsely."""

    def __init__(self, classes: Ints, column: Column, rows: Ints, counts: Ints | None) -> None:
        pairs, pair_of_row = np.unique(
            classes * column.size + column.codes[rows], return_inverse=True
        )
        self._ordered = column.ordered
        self._classes, self._values = np.divmod(pairs, column.size)
        self._counts = np.bincount(pair_of_row, counts)
        self._sizes = self._per_class(self._counts)
        self._shares = self._counts / self._sizes[self._classes]

    def distinct(self) -> Ints:
        return np.bincount(self._classes)

    def entropy_l(self) -> Floats:
        """Entropy l-diversity: the exponential of each class's entropy."""
        return np.exp(-self._per_class(self._shares * np.log(self._shares)))

    def distance(self, overall: Floats) -> Floats:
        """Earth mover's distance from the whole table's shares (Li, Li and others, 2007).

        Any two categories are 1 apart; the m ordered values lie 1/(m - 1) apart.
        """
        if not self._ordered:
            return self._per_class(np.maximum(self._shares - overall[self._values], 0))
        present = overall > 0
        return self._ordered_distance(np.cumsum(overall[present]), np.cumsum(present) - 1)

    def _ordered_distance(self, cumulative: Floats, rank_of_value: Ints) -> Floats:
        # The distance is the area between two cumulative curves. A class's curve is flat from
        # each of its values to the next, so prefix sums give each stretch's area at once.
        area = np.concatenate([[0.0], np.cumsum(cumulative)])
        first = starts_of(self._classes)
        begin = rank_of_value[self._values]
        end = np.roll(begin, -1)
        end[first - 1] = len(cumulative)
        earlier = np.cumsum(self._sizes) - self._sizes
        height = (np.cumsum(self._counts) - earlier[self._classes]) / self._sizes[self._classes]
        cross = np.clip(np.searchsorted(cumulative, height), begin, end)
        stretches = height * (2 * cross - begin - end) + area[begin] + area[end] - 2 * area[cross]
        total: Floats = self._per_class(stretches) + area[begin[first]]
        return total / max(len(cumulative) - 1, 1)

    def _per_class(self, terms: Floats | Ints) -> Floats:
        return np.asarray(np.bincount(self._classes, terms), float)


def shares_of(column: Column, rows: Ints | None = None, counts: Ints | None = None) -> Floats:
    """The share of the rows that holds each value."""
    totals = np.bincount(column.codes if rows is None else column.codes[rows], counts, column.size)
    return np.asarray(totals / totals.sum(), float)


@dataclass(frozen=True)
class Requirement:
    """What every class must have: k rows, l sensitive values, and a distance of at most t."""

    k: int
    diversity: int | None
    closeness: float | None
    sensitive: Sequence[Column]

    def overall(self, rows: Ints | None = None, counts: Ints | None = None) -> list[Floats]:
        """The distributions that t is measured from."""
        return [shares_of(column, rows, counts) for column in self.sensitive]

    def met(
        self, classes: Ints, rows: Ints, overall: Sequence[Floats], counts: Ints | None = None
    ) -> Flags:
        """Which classes pass. Row `rows[i]` is in `classes[i]`, `counts[i]` times."""
        passed = np.bincount(classes, counts) >= self.k
        for column, shares in zip(self.sensitive, overall, strict=True):
            spread = Spread(classes, column, rows, counts)
            if self.diversity is not None:
                passed &= spread.distinct() >= self.diversity
            if self.closeness is not None:
                passed &= spread.distance(shares) <= self.closeness + _ROUNDING
        return passed
