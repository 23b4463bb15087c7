"""What an aggregate took from each row in format 1: a column, or a table of an expression."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dprelease.releases.queries.format_one.groups import Dimension
from dprelease.releases.queries.format_one.pieces import (
    Domain,
    Unrecognised,
    is_rounded,
    round_spacing,
)
from dprelease.releases.queries.output import numbered
from dprelease.schema import Column
from dprelease.sql.steps import inlined
from dprelease.sql.terms import Term, leaves, whole
from dprelease.sql.values import TIMES, case, is_known

MOST_CELLS = 2**22
_MOST_POINTS = 2**17
_STEPS = 2**26  # between the bounds of a float
_CLAMPS = ("least", "greatest", "to float", "constant", "leaf")


@dataclass(frozen=True, eq=False)
class Value:
    """An expression's `lookup` places each cell of `dimensions` in `levels`, or past them."""

    column: Column
    low: float
    high: float
    whole: bool
    nullable: bool
    dimensions: Sequence[Dimension] = ()
    lookup: Any = None
    levels: Any = None
    notes: Sequence[str] = ()

    @property
    def step(self) -> float:
        fine = max((self.high - self.low) / _STEPS, max(-self.low, self.high) / 2**50, 1e-100)
        return 1 if self.whole else 2.0 ** math.ceil(math.log2(fine))

    @property
    def span(self) -> tuple[int, int]:
        """The bounds in steps, at least one apart."""
        first = math.floor(self.low / self.step)
        return first, max(first + 1, math.ceil(self.high / self.step))


def presence(term: Term, domain: Domain, groups: int) -> Value | None:
    """For COUNT. None if that counts every row."""
    term = inlined(term)
    if term.kind == "key" or not leaves(term):
        return None
    if term.column is not None and (term.op == "leaf" or term.kind in TIMES):
        return Value(term.column, 0, 1, True, True) if term.column.nullable else None
    value = _tabulated(case([(_has_value(term), whole(1))]), domain, groups)
    return value if value.nullable else None


def number(term: Term, domain: Domain, groups: int) -> Value:
    term = inlined(term)
    columns = [leaf.column for leaf in leaves(term)]
    column: Any = columns[0] if len(columns) == 1 else None
    is_number = column is not None and column.type in ("integer", "float")
    if not is_number or any(part.op not in _CLAMPS for part in term.walk()):
        return _tabulated(term, domain, groups)
    ends = [column.low, column.high]
    spans = [getattr(box.get(column.name), "spans", None) for box in domain.where.region().boxes]
    if None not in spans:
        ends = [end for own in spans for span in own or () for end in span] or ends
    low, high = (_clamped(term, end) for end in (min(ends), max(ends)))
    is_whole = column.type == "integer" and low % 1 == high % 1 == 0
    return Value(column, low, high, is_whole, column.nullable)


def _clamped(term: Term, end: float) -> float:
    if not term.args:
        return end if term.op == "leaf" else float(term.value or 0)
    return (min if term.op == "least" else max)(_clamped(part, end) for part in term.args)


def _has_value(term: Term) -> Term:
    """IS NOT NULL, moved into the branches of a CASE."""
    if term.op != "case":
        return is_known(term)
    branches = (replace(b, args=(*b.args[:-1], _has_value(b.args[-1]))) for b in term.args)
    return replace(term, args=tuple(branches), kind="boolean")


def _tabulated(term: Term, domain: Domain, groups: int) -> Value:
    """The more `groups` the query planned for, the fewer points had a rounded column."""
    parts: dict[Term, list[Term]] = {}
    for part in dict.fromkeys(_of_one_column(term, domain)):
        parts.setdefault(domain.sources(part)[0], []).append(part)
    dimensions, examples, notes = [], [], []

    def classify(leaf: Term, spacing: float = 0) -> None:
        pieces, values = domain.cut(leaf, parts[leaf], spacing)
        classes = numbered(domain.evaluate(parts[leaf], {leaf: values}), len(values))
        dimensions.append(Dimension.merging(pieces, classes))
        examples.append(values.take(np.unique(classes, return_index=True)[1]))

    rounded = [leaf for leaf, own in parts.items() if is_rounded(leaf, own)]
    listed = [leaf for leaf in parts if leaf not in rounded]
    for leaf in listed:
        classify(leaf)
    room = MOST_CELLS // groups / math.prod(map(len, examples))
    for leaf in rounded:
        column, points = leaf.column, min(_MOST_POINTS, int(0.99 * room ** (1 / len(rounded))))
        if not (points and column.bounded):
            raise Unrecognised
        finest = max(-column.low, column.high, 1e-86) / 1e14
        classify(leaf, spacing := round_spacing(max((column.high - column.low) / points, finest)))
        notes.append(f"In earlier answers, {column.name} is rounded to a multiple of {spacing:g}.")
    if not parts or math.prod(map(len, examples)) > MOST_CELLS:
        raise Unrecognised
    cells = np.indices(list(map(len, examples))).reshape(len(examples), -1)
    columns = {
        leaf: v.take(at) for leaf, v, at in zip(listed + rounded, examples, cells, strict=True)
    }
    found = domain.evaluate([term], columns)[0].cast(pa.float64(), safe=False)
    places, levels = pd.factorize(found.to_numpy(), sort=True)
    if not len(levels):
        raise Unrecognised
    return Value(
        dimensions[0].like.column,
        float(levels[0]),
        float(levels[-1]),
        not (levels % 1).any(),
        bool(found.null_count),
        dimensions,
        np.where(places < 0, len(levels), places),
        levels,
        notes,
    )


def _of_one_column(term: Term, domain: Domain) -> Iterator[Term]:
    """The largest parts that each depend on one private column."""
    if len(domain.sources(term)) == 1 and term.op not in ("when", "else", "list"):
        yield term
    else:
        for part in term.args:
            yield from _of_one_column(part, domain)
