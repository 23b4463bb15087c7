"""The groups of a query as format 1 laid them out: an axis for each column that makes them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dprelease.releases.queries.design import Setting
from dprelease.releases.queries.format_one.pieces import Domain, Unrecognised
from dprelease.releases.queries.output import numbered, shown_key
from dprelease.schema import Column
from dprelease.schema.axes import OUTSIDE, Axis, Codes, KeyAxis, StepAxis, make_axis
from dprelease.sql.steps import inlined
from dprelease.sql.terms import Term
from dprelease.sql.values import junction

_PLANNED_KEYS = 1_000


class Dimension(NamedTuple):
    """An axis as its digest has it, and an axis of the same size."""

    written: Any
    like: Axis

    @classmethod
    def of_size(cls, size: int, column: Column, *fields: Any) -> "Dimension":
        return cls([column, *fields], StepAxis(column, 0, 1, size - column.nullable))

    @classmethod
    def merging(cls, pieces: Axis, groups: Codes) -> "Dimension":
        size = int(groups.max()) + 1
        groups = np.append(groups, [OUTSIDE] * (pieces.size + 1 - len(groups))).astype(np.int64)
        return cls.of_size(size, pieces.column, pieces, groups, size)


class Groups:
    """`places` has each of today's `groups` among the cells, or `OUTSIDE` if it holds no row."""

    def __init__(self, domain: Domain, setting: Setting, groups: pa.Table) -> None:
        self._domain, self._groups = domain, groups
        self._keys = [inlined(key) for key in setting.measurement.keys]
        sources = [domain.sources(key) for key in self._keys]
        if any(len(own) > 1 for own in sources):
            raise Unrecognised
        self.dimensions: list[Dimension] = []
        self.places = np.zeros(len(groups), dtype=np.int64)
        for leaf in dict.fromkeys([*(leaf for own in sources for leaf in own), *domain.joined]):
            own = [at for at, found in enumerate(sources) if found == [leaf]]
            if [self._keys[at] for at in own] == [leaf] and _is_bare(leaf, domain):
                dimension, codes = self._bare(leaf.column, groups[own[0]])
            else:
                dimension, codes = self._merged(leaf, own)
            outside = (codes == OUTSIDE) | (self.places == OUTSIDE)
            self.places = np.where(outside, OUTSIDE, self.places * dimension.like.size + codes)
            self.dimensions.append(dimension)

    @property
    def size(self) -> int:
        return math.prod(dimension.like.size for dimension in self.dimensions)

    @property
    def planned(self) -> int:
        """How many there were taken to be, before any key was found."""
        listed = [d.like.size for d in self.dimensions if not isinstance(d.written, KeyAxis)]
        return math.prod(listed) * (1 if len(listed) == len(self.dimensions) else _PLANNED_KEYS)

    @staticmethod
    def _bare(column: Column, keys: pa.ChunkedArray) -> tuple[Dimension, Codes]:
        known = tuple(sorted(keys.drop_null().unique().to_pylist()))
        axis = make_axis(column) if column.listed or column.bounded else KeyAxis(column, known)
        values = keys.fill_null("" if column.textual else 0).to_numpy()
        return Dimension(axis, axis), axis.codes(values, keys.is_null().to_numpy())

    def _merged(self, leaf: Term, own: Sequence[int]) -> tuple[Dimension, Codes]:
        keys, filters = [self._keys[at] for at in own], self._domain.filters(leaf)
        pieces, values = self._domain.cut(leaf, [*keys, *filters])
        found = self._domain.evaluate([*keys, junction("AND", filters)], {leaf: values})
        kept = found[len(keys)].fill_null(False).to_numpy()
        then = _labels(found.filter(kept), keys)
        numbers = np.full(len(values), OUTSIDE)
        numbers[kept] = numbered(then, int(kept.sum()))
        now = _labels(self._groups.select(own), keys)
        cells = dict(zip(_tuples(then), numbers[kept].tolist(), strict=False))
        codes = [cells.get(key, OUTSIDE) for key in _tuples(now)] or [0] * len(self._groups)
        return Dimension.merging(pieces, numbers), np.array(codes, dtype=np.int64)


def _is_bare(leaf: Term, domain: Domain) -> bool:
    return leaf.kind in ("category", "integer", "text") and leaf not in domain.joined


def _labels(held: pa.Table, keys: Sequence[Term]) -> pa.Table:
    return pa.table({f"k{at}": shown_key(held[at], key) for at, key in enumerate(keys)})


def _tuples(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(cells.to_pylist() for cells in table.columns), strict=True))
