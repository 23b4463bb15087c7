"""Coded rows that remember the tables counted from them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.releases.synthetic.trusted.domain import (
    Codes,
    Domain,
    Ints,
    Scope,
    columns_of,
    covers,
)

_REMEMBERED_CELLS = 2**24
_REMEMBERED_VALUES = 2**27


def tally(cells: Codes, size: int, weights: Ints | None) -> Ints:
    """The weight in each of `size` cells, summed as integers and so exactly."""
    if weights is None:
        return np.bincount(cells, minlength=size)
    counts = np.zeros(size, dtype=np.result_type(weights, np.int64))
    np.add.at(counts, cells, weights)
    return counts


class CodedRows:
    """Ask for the finest table over some columns first: coarser ones are then summed from it."""

    def __init__(self, domain: Domain, codes: Codes, weights: Ints | None = None) -> None:
        self.domain = domain
        self.codes = codes
        self.weights = weights
        self._tables: dict[tuple[int, ...], dict[Scope, Ints]] = {}
        self._cells = 0
        self._groups: dict[tuple[int, int], Codes] = {}

    def count(self, scope: Scope) -> Ints:
        if self._cells > _REMEMBERED_CELLS:
            self._tables, self._cells = {}, 0
        known = self._tables.setdefault(columns_of(scope), {})
        if scope not in known:
            size = self.domain.cells(scope)
            if finer := next((other for other in known if covers(other, scope)), None):
                known[scope] = tally(self.domain.projection(finer, scope), size, known[finer])
            else:
                known[scope] = tally(self._locate(scope, size), size, self.weights)
            self._cells += size
        return known[scope]

    def _locate(self, scope: Scope, size: int) -> Codes:
        """`Domain.locate`, in narrow integers and from remembered groups: several times faster."""
        index: NDArray[Any] = np.zeros(self.codes.shape[1], np.uint16 if size < 2**16 else np.int64)
        for column, level in scope:
            index *= self.domain.sizes[column][level]
            index += self._grouped(column, level)
        return index

    def _grouped(self, column: int, level: int) -> Codes:
        if (column, level) not in self._groups:
            if len(self._groups) * self.codes.shape[1] > _REMEMBERED_VALUES:
                del self._groups[next(iter(self._groups))]
            narrow = np.min_scalar_type(self.domain.sizes[column][level] - 1)
            groups = self.domain.levels[column][level].astype(narrow)
            self._groups[column, level] = groups.take(self.codes[column])
        return self._groups[column, level]
