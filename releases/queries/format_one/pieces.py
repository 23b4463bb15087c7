"""The pieces into which format 1 cut a column, such that a query cannot tell their values apart."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from dprelease.releases.queries.statement import Statement
from dprelease.schema import Column
from dprelease.schema.axes import Axis, EdgeAxis, KeyAxis, make_axis
from dprelease.sql import local
from dprelease.sql.steps import inlined
from dprelease.sql.tables import ARROW_TYPES, Scan
from dprelease.sql.terms import Term, form, leaves, render, whole

_MOST_PIECES = 2**20
_PERIODS = {
    "second": r"(?i:\bseconds?\b)|%-?S",
    "minute": r"(?i:\bminutes?\b)|%-?M",
    "hour": r"(?i:\bhours?\b)|%-?[HIp]",
}
_ARITHMETIC: dict[str, Callable[..., Fraction]] = {
    **dict.fromkeys(("+", "add"), operator.add),
    **dict.fromkeys(("-", "subtract"), operator.sub),
    **dict.fromkeys(("*", "multiply"), operator.mul),
    **dict.fromkeys(("/", "quotient"), operator.truediv),
}
_DIGITS = {10**digits: digits for digits in range(1, 16)}
_ROUNDINGS = ("floor", "round", "quotient")
_LINEAR = {*_ARITHMETIC, "leaf", "constant", "finite", "to float"} - {"quotient"}


class Unrecognised(Exception):
    """Format 1 asked this in a way that we do not write out."""


class Domain:
    """Works out inlined terms on the values that private columns could hold."""

    def __init__(self, statement: Statement) -> None:
        self._text, self.where = statement.text, statement.where
        self._joins: dict[Scan, tuple[Term, Term]] = {}  # the private column, and the test
        for test in statement.tests:
            sides = sorted(leaves(test), key=lambda leaf: not leaf.value.scan.table.private)
            if [leaf.value.scan.table.private for leaf in sides] == [True, False]:
                self._joins.setdefault(sides[1].value.scan, (sides[0], test))
        self._filters = [
            fact
            for fact in statement.measurements[0].rows.facts
            if any(leaf.value.scan in self._joins for leaf in leaves(fact))
        ]

    @property
    def joined(self) -> list[Term]:
        return [leaf for leaf, _ in self._joins.values()]

    def sources(self, term: Term) -> list[Term]:
        """The private columns on which it depends, also through a join."""
        found = (self._joins.get(leaf.value.scan, (leaf,))[0] for leaf in leaves(inlined(term)))
        return list(dict.fromkeys(found))

    def filters(self, leaf: Term) -> list[Term]:
        return [test for test in self._filters if self.sources(test) == [leaf]]

    def evaluate(self, terms: Sequence[Term], columns: dict[Term, pa.Array]) -> pa.Table:
        own = {f"c{at}": cells for at, cells in enumerate(columns.values())}
        rows = pa.table(own | {"place": np.arange(len(own["c0"]))})
        names = {leaf: f"own.{name}" for leaf, name in zip(columns, own, strict=True)}
        joins = {scan: test for scan, (leaf, test) in self._joins.items() if leaf in columns}
        aliases = {scan: f"t{at}" for at, scan in enumerate(joins)}

        def column(part: Term) -> Term | None:
            if part.op != "leaf":
                return None
            name = names.get(part) or f"{aliases[part.value.scan]}.{part.value.stored}"
            return Term("column", (), part.kind, name)

        def sql(term: Term) -> str:
            return render(term.rewritten(_rounded_then).rewritten(column), "duckdb")

        items = "".join(f"{sql(term)} AS v{at}, " for at, term in enumerate(terms))
        joined = "".join(f" LEFT JOIN {aliases[s]} ON {sql(test)}" for s, test in joins.items())
        tables = {alias: _rows(scan) for scan, alias in aliases.items()} | {"own": rows}
        found = local.run(f"SELECT {items}place FROM own{joined} ORDER BY place", tables)
        return found.drop_columns("place")

    def cut(self, leaf: Term, terms: Sequence[Term], spacing: float = 0) -> tuple[Axis, pa.Array]:
        """The pieces, and a value of each. A `KeyAxis` has one more, for values that it lacks.

        Where `is_rounded`, values are multiples of `spacing`.
        """
        column: Any = leaf.column
        tests = [p.value for t in terms for p in t.walk() if p.op == "within" and p.args[1] == leaf]
        uses = [use for term in terms for use in _uses(term, leaf)]
        is_joined = leaf in self.joined
        if column.listed or _is_narrow(column):
            axis: Axis = make_axis(column)
            values = axis.starts(np.arange(axis.bins))
        elif column.textual or (is_joined and not (column.temporal and column.bounded)):
            named = [text for test in tests if column.textual for text in sorted(test.named)]
            axis = KeyAxis(column, tuple(dict.fromkeys([*self._keys(leaf), *named])))
            values = np.array(axis.keys, dtype=object)
        else:
            edges = [edge for test in tests for edge in _edges_of(test.spans, column)]
            if column.temporal and (uses or is_joined):
                edges += self._periods(column)
            else:
                edges += [edge for use in uses if use != leaf for edge in _bin_edges(use, column)]
            axis, values = _cut_at(column, edges, spacing)
        kind = ARROW_TYPES.get(leaf.kind, pa.int64())
        lacking = ["" if column.textual else None] * isinstance(axis, KeyAxis)
        rest = pa.array([None] * column.nullable + lacking, kind)
        return axis, pa.concat_arrays([pa.array(values, kind), rest])

    def _keys(self, leaf: Term) -> list[Any]:
        keys: list[Any] = []
        for scan, (own, test) in self._joins.items():
            public = next(part for part in leaves(test) if part != own)
            cells = _rows(scan)[public.value.stored].drop_null()
            if own == leaf:
                keys += cells.cast(ARROW_TYPES.get(leaf.kind, pa.int64())).to_pylist()
        return keys

    def _periods(self, column: Column) -> list[int]:
        named = (period for period, words in _PERIODS.items() if re.search(words, self._text))
        axis = make_axis(column, next(named, "day") if column.type == "datetime" else "day")
        if axis.bins > _MOST_PIECES:
            raise Unrecognised
        return list(axis.starts(np.arange(axis.bins)).tolist())


def is_rounded(leaf: Term, terms: Sequence[Term]) -> bool:
    """Whether a number had too many values to list, and more than its bins mattered."""
    wide = leaf.kind in ("integer", "float") and not _is_narrow(leaf.column)
    return wide and any(leaf in _uses(term, leaf) for term in terms)


def round_spacing(least: float) -> float:
    decade = math.floor(math.log10(least))
    return next(s for m in (1, 2, 5, 10) if (s := float(f"{m}e{decade}")) >= least)


def multiples(places: np.ndarray, spacing: float) -> np.ndarray:
    return np.asarray(np.round(places * spacing, max(0, -math.floor(math.log10(spacing)))))


def _rows(scan: Scan) -> pa.Table:
    if scan.table.rows is None:
        raise Unrecognised
    return scan.table.rows()


def _rounded_then(term: Term) -> Term | None:
    """ROUND(x, 1) was DuckDB's own, which takes 0.15 down where ours takes it up."""
    match term:
        case Term("/", (Term("round", (Term("finite", (Term("*", (x, up)),)),)), down)) if (
            up == down and up.op == "constant" and up.value in _DIGITS
        ):
            return form("round({0}, {1})", x, whole(_DIGITS[up.value]), kind="float")
    return None


def _is_narrow(column: Any) -> bool:
    return bool(column.type == "integer" and column.high - column.low < _MOST_PIECES)


def _uses(term: Term, leaf: Term) -> Iterator[Term]:
    """Outside plain tests: each rounding of a linear function of `leaf`, or else `leaf` itself."""
    if term == leaf or (term.op in _ROUNDINGS and leaves(term) == [leaf] and _is_linear(term)):
        yield term
    elif term.op != "within" and (term.op != "is null" or term.args[0] != leaf):
        for part in term.args:
            yield from _uses(part, leaf)


def _is_linear(rounding: Term) -> bool:
    inner = [part for argument in rounding.args for part in argument.walk()]
    divisors = (part.args[1] for part in (rounding, *inner) if part.op in ("/", "quotient"))
    return all(part.op in _LINEAR for part in inner) and all(
        not leaves(divisor) and _unrounded(divisor, 0) for divisor in divisors
    )


def _edges_of(spans: Any, column: Column) -> Iterator[float]:
    for first, last in spans:
        yield from (first, math.nextafter(last, math.inf) if column.continuous else last + 1)


def _bin_edges(rounding: Term, column: Any) -> Iterator[float]:
    """Where it can change, and the next value after each such point."""
    start = _unrounded(rounding, 0)
    slope = _unrounded(rounding, 1) - start
    if not column.bounded or abs(slope) * Fraction(column.high - column.low) > _MOST_PIECES:
        raise Unrecognised
    low, high = sorted(slope * Fraction(end) + start for end in (column.low, column.high))
    for step in range(math.ceil(low), math.floor(high) + 1) if slope else ():
        at = (step - start) / slope
        if column.continuous:
            yield from (float(at), math.nextafter(at, math.inf))
        else:
            yield from (math.ceil(at), math.floor(at) + 1)


def _unrounded(term: Term, x: int) -> Fraction:
    """The exact value of a linear term where its column is `x`. ROUND is FLOOR of a half more."""
    if not term.args:
        return Fraction(x if term.op == "leaf" else str(term.value or 0))
    first, *second = (_unrounded(part, x) for part in term.args)
    return (
        _ARITHMETIC[term.op](first, *second) if second else first + Fraction(term.op == "round", 2)
    )


def _cut_at(column: Any, points: list[Any], spacing: float) -> tuple[Axis, np.ndarray]:
    if spacing:
        places = np.arange(column.low // spacing, column.high // spacing + 1)
        points = points + ((places + 0.5) * spacing).astype(type(column.low)).tolist()
    inside = sorted({column.low, *(p for p in points if column.low < p <= column.high)})
    starts = np.array(inside, dtype=np.float64 if column.continuous else np.int64)
    edges = np.append(starts, column.high if column.continuous else column.high + 1)
    # The middle of a piece, so that rounding at its edge cannot put it in the next bin.
    values = starts + (edges[1:] / 2 - starts / 2) if column.continuous else starts
    axis, values = EdgeAxis(column, edges), np.where(values < edges[1:], values, starts)
    if spacing:
        near = multiples(np.rint((starts + edges[1:]) / 2 / spacing), spacing).astype(starts.dtype)
        values = np.where(axis.codes(near) == np.arange(axis.bins), near, values)
    return axis, values
