"""A predicate, and its three readings: as a region, as SQL and as a mask. They agree."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dprelease.accounting.region import Box, Region, intersection, simplified
from dprelease.accounting.values import Ranges, Span, Texts
from dprelease.mechanisms.errors import InputError
from dprelease.predicate.literals import Constant, extent, whole_days
from dprelease.predicate.tree import (
    TESTS,
    TRUE,
    Comparison,
    Condition,
    Junction,
    Node,
    balanced,
    complement,
    condition,
    junction,
)
from dprelease.schema import Column

Mask = NDArray[np.bool_]


@dataclass(frozen=True, repr=False)
class Predicate:
    """A filter on typed, clamped rows. Build one with `parse_predicate`."""

    ALWAYS: ClassVar[Predicate]

    _root: Node

    @classmethod
    def between(
        cls, column: Column, low: float | str | None, high: float | str | None
    ) -> Predicate:
        """From `low` to `high`, both included; None leaves an end open, and null never matches.

        A number is a value as engines hold it (a code, or microseconds); text is read as a literal.
        """
        if column.textual:
            raise InputError(f"The values of {column.name!r} have no order.")
        first = -math.inf if low is None else _extent(column, low)[0]
        last = math.inf if high is None else _extent(column, high)[1]
        return cls(condition(column, Ranges.of([(first, last)])))

    def __and__(self, other: Predicate) -> Predicate:
        return Predicate(junction("AND", [self._root, other._root]))

    def __invert__(self) -> Predicate:
        """All other rows. Unlike SQL's NOT, this takes in those that a null kept out."""
        return Predicate(complement(self._root))

    def __repr__(self) -> str:
        return f"Predicate({self.text!r})"

    @property
    def text(self) -> str:
        """The normal form, which parses back to this predicate. It is "" for `ALWAYS`."""
        return self._root.text

    @property
    def columns(self) -> frozenset[str]:
        """The columns on which the outcome depends, as the schema spells them."""
        compared = [side for test in self.comparisons for side in (test.left, test.right)]
        return frozenset(c.name for c in [*(test.column for test in self.conditions), *compared])

    @property
    def conditions(self) -> list[Condition]:
        """Its tests of one column."""
        return [leaf for leaf in _leaves(self._root) if isinstance(leaf, Condition)]

    @property
    def comparisons(self) -> list[Comparison]:
        """Its tests of one column against another, which only `parse_rule` allows."""
        return [leaf for leaf in _leaves(self._root) if isinstance(leaf, Comparison)]

    def region(self) -> Region:
        """The cells that can match; more of them if the predicate is too complex to follow."""
        return Region(_boxes(self._root))

    def sql(self, quote: Callable[[str], str], text_literal: Callable[[str], str]) -> str:
        """An expression over the engine's columns, for DuckDB or Spark, that is never NULL."""
        return _sql(self._root, quote, text_literal)

    def mask(
        self, columns: Mapping[str, NDArray[Any]], nulls: Mapping[str, Mask] | None = None
    ) -> Mask:
        """Which rows match: the reference for engines. None, NaN and `nulls` all mark a null."""
        size = len(next(iter(columns.values()), ()))
        return _mask(self._root, columns, nulls or {}, size)


Predicate.ALWAYS = Predicate(TRUE)


def _extent(column: Column, value: float | str) -> Span:
    if isinstance(value, str):
        return extent(column, Constant("string", value))
    if not math.isfinite(value):
        raise InputError(f"A limit on {column.name!r} must be finite; None leaves it open.")
    if column.continuous:
        return (float(value) + 0.0,) * 2
    if column.type == "date":
        return whole_days(column, int(value))
    if isinstance(value, np.integer):
        value = int(value)
    return math.ceil(value), math.floor(value)


def _leaves(node: Node) -> Iterator[Condition | Comparison]:
    if isinstance(node, Junction):
        for part in node.parts:
            yield from _leaves(part)
    else:
        yield node


def _boxes(node: Node) -> list[Box]:
    if isinstance(node, Condition):
        return [{node.column.name: node.values}]
    if isinstance(node, Comparison):
        return [{}]
    parts = [_boxes(part) for part in node.parts]
    if node.word == "OR":
        return simplified(box for boxes in parts for box in boxes)
    everything: list[Box] = [{}]
    return reduce(intersection, sorted(parts, key=_size), everything)


def _size(boxes: list[Box]) -> int:
    """Small parts go first: they prune early, and a long list is then copied only once."""
    return sum(len(values) for box in boxes for values in box.values())


def _sql(node: Node, quote: Callable[[str], str], text_literal: Callable[[str], str]) -> str:
    if isinstance(node, Comparison):
        return f"COALESCE({quote(node.left.name)} {node.sign} {quote(node.right.name)}, FALSE)"
    if isinstance(node, Junction):
        return _joined(node.word, [_sql(part, quote, text_literal) for part in node.parts])
    name, values = quote(node.column.name), node.values
    if isinstance(values, Ranges):
        test = _ranges_sql(name, values)
    elif values.named:
        listed = ", ".join(map(text_literal, sorted(values.named)))
        test = f"{name} {'NOT IN' if values.others else 'IN'} ({listed})"
    else:
        test = "TRUE" if values.others else "FALSE"
    return f"({name} IS NULL OR {test})" if values.null else f"({name} IS NOT NULL AND {test})"


def _ranges_sql(name: str, values: Ranges) -> str:
    # Zero stays out of lists, which an engine may match by bits: -0.0 must equal it.
    points = {low for low, high in values.spans if low == high != 0}
    tests = [
        f"{name} BETWEEN {_number_sql(low)} AND {_number_sql(high)}"
        for low, high in values.spans
        if low not in points
    ]
    if points:
        tests.append(f"{name} IN ({', '.join(map(_number_sql, sorted(points)))})")
    return _joined("OR", tests)


def _number_sql(value: float) -> str:
    """A bare 0.1 would be a DECIMAL in both engines, so doubles are read from their exact text."""
    return str(value) if isinstance(value, int) else f"CAST('{value!r}' AS DOUBLE)"


def _joined(word: str, tests: list[str]) -> str:
    if not tests:
        return "TRUE" if word == "AND" else "FALSE"
    return balanced(lambda left, right: f"({left} {word} {right})", tests)


def _mask(
    node: Node, columns: Mapping[str, NDArray[Any]], nulls: Mapping[str, Mask], size: int
) -> Mask:
    if isinstance(node, Comparison):
        names = node.left.name, node.right.name
        left, right = (np.asarray(columns[name]) for name in names)
        null = np.logical_or(nulls.get(names[0], False), nulls.get(names[1], False))
        return np.asarray(TESTS[node.sign](left, right) & (left == left) & (right == right) & ~null)
    if isinstance(node, Junction):
        join = np.logical_and if node.word == "AND" else np.logical_or
        masks = (_mask(part, columns, nulls, size) for part in node.parts)
        return reduce(join, masks, np.full(size, node.word == "AND"))
    cells, values = np.asarray(columns[node.column.name]), node.values
    if isinstance(values, Texts) or cells.dtype == object:
        held = ((cell if cell == cell else None) in values for cell in cells.tolist())
        matches = np.fromiter(held, dtype=bool, count=size)
    else:
        matches = (cells != cells) & values.null
        for low, high in values.spans:
            matches |= (low <= cells) & (cells <= high)
    return np.where(nulls.get(node.column.name, False), values.null, matches)
