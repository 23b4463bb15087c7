"""Coded rows that remember the tables counted from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Table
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


class Coder(Protocol):
    """Gives each row a code below `size`, by that row alone."""

    @property
    def size(self) -> int: ...

    def codes(self, table: Table) -> Ints: ...


class Countable(ABC):
    """Ask for the finest table over some columns first: coarser ones are then summed from it."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._tables: dict[tuple[int, ...], dict[Scope, Ints]] = {}
        self._cells = 0

    @abstractmethod
    def total(self, summand: "Summand") -> Any:
        """The sum over blocks of rows. `summand` gives a flat array that adds up over rows."""

    @abstractmethod
    def _tally(self, scopes: Sequence[Scope]) -> list[Ints]: ...

    def count(self, scope: Scope) -> Ints:
        return self.counts([scope])[0]

    def counts(self, scopes: Sequence[Scope]) -> list[Ints]:
        """In one pass over the rows, or in none."""
        if self._cells > _REMEMBERED_CELLS:
            self._tables, self._cells = {}, 0
        missing: dict[tuple[int, ...], list[Scope]] = {}
        for scope in scopes:
            known = self._tables.setdefault(columns_of(scope), {})
            asked = missing.setdefault(columns_of(scope), [])
            if scope not in known and not any(covers(other, scope) for other in (*known, *asked)):
                asked.append(scope)
        if fresh := [scope for asked in missing.values() for scope in asked]:
            for scope, table in zip(fresh, self._tally(fresh), strict=True):
                self._tables[columns_of(scope)][scope] = table
                self._cells += len(table)
        return list(map(self._summed, scopes))

    def _summed(self, scope: Scope) -> Ints:
        known = self._tables[columns_of(scope)]
        if scope not in known:
            finer, size = next(s for s in known if covers(s, scope)), self.domain.cells(scope)
            known[scope] = tally(self.domain.projection(finer, scope), size, known[finer])
            self._cells += size
        return known[scope]


class CodedRows(Countable):
    """Rows in one array."""

    def __init__(self, domain: Domain, codes: Codes, weights: Ints | None = None) -> None:
        super().__init__(domain)
        self.codes = codes
        self.weights = weights
        self._groups: dict[tuple[int, int], Codes] = {}

    def total(self, summand: "Summand") -> Any:
        return summand(self)

    def _tally(self, scopes: Sequence[Scope]) -> list[Ints]:
        sized = ((scope, self.domain.cells(scope)) for scope in scopes)
        return [tally(self._locate(scope, size), size, self.weights) for scope, size in sized]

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


Summand = Callable[[CodedRows], Any]


class CodedBlocks(Countable):
    """Rows that `total` visits a block at a time, in memory or on a cluster."""

    def __init__(self, domain: Domain, total: Callable[[Summand], Any]) -> None:
        super().__init__(domain)
        self._total = total

    def total(self, summand: Summand) -> Any:
        return self._total(summand)

    def _tally(self, scopes: Sequence[Scope]) -> list[Ints]:
        flat = self.total(lambda block: np.concatenate(block._tally(scopes)))
        return np.split(flat, np.cumsum([self.domain.cells(scope) for scope in scopes])[:-1])
