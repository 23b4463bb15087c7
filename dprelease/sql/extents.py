"""The range of an expression, by interval arithmetic on public bounds.

Privacy does not rest on it: values are clamped to whatever range it gives.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC
from typing import Any, NamedTuple

import pyarrow.compute as pc

from dprelease.accounting.values import Ranges
from dprelease.schema import times
from dprelease.sql.terms import DAY, EPOCH, LAST_TIME, Term

Span = tuple[float, float]
_ANY = (-math.inf, math.inf)
_PARTS = {"quarter": 4, "month": 12, "weekofyear": 53, "dayofmonth": 31, "dayofyear": 366}
_SAME = {
    "to float",
    "to integer",
    "finite",
    "in calendar",
    "else",
    "maybe",
    "min",
    "max",
    "calendar",
    "quantile",
    "nullif",
}
_NULL_MAKING = {"maybe", "nullif", "unknown", "read date", "sum", "power"}
_CORNERS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add, "+": operator.add, "subtract": operator.sub, "-": operator.sub,
    "multiply": operator.mul, "*": operator.mul, "/": operator.truediv,
    "quotient": operator.truediv,
    "power": math.pow,
}  # fmt: skip
_RISING: dict[str, Callable[[Any], Any]] = {
    "floor": math.floor,
    "round": lambda x: math.copysign(math.floor(abs(x) + 0.5), x),
    "exp": lambda x: math.exp(x) if x < 700 else math.inf,
    "sqrt": lambda x: math.sqrt(max(x, 0)),
    "ln": lambda x: math.log(x) if x > 0 else -math.inf,
    "log10": lambda x: math.log10(x) if x > 0 else -math.inf,
}


class Extent(NamedTuple):
    low: float
    high: float
    nullable: bool
    whole: bool

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)


class Extents:
    """Gives the extent of an inlined term, on rows of which `facts` hold."""

    def __init__(self, facts: Iterable[Term] = ()) -> None:
        self._known: dict[Term, Span] = {}
        self._found: dict[Term, Extent] = {}
        for fact in facts:
            self._known = _narrowest([self._known, _implied(fact, True)])

    def __call__(self, term: Term) -> Extent:
        if term not in self._found:
            parts = [self(part) for part in term.args]
            low, high = self._span(term, parts)
            whole = term.kind != "float" or _is_whole(term, parts)
            if term.kind != "float":
                low, high = (end if math.isinf(end) else int(end) for end in (low, high))
            nullable = self._nullable(term, parts, math.isfinite(high - low))
            nullable |= term.op in ("multiply", "exp") and max(-low, high) >= 2**63  # an overflow
            if term in self._known:
                first, last = self._known[term]
                low, high, nullable = max(low, first), min(high, last), False
            self._found[term] = Extent(min(low, high), high, nullable, whole)
        return self._found[term]

    def _span(self, term: Term, parts: Sequence[Extent]) -> Span:
        op = term.op
        if term.kind in ("text", "boolean", "key"):
            return (0, math.inf) if op == "length" else _ANY
        if op == "constant":
            return (
                _ANY
                if term.value is None
                else (float(term.value) if term.kind == "float" else term.value,) * 2
            )
        if op == "leaf":
            return _declared(term)
        if op == "add" and term.column is not None:
            zone = term.column.timezone
            low, high = (
                times.to_microseconds(times.wall_clock(int(t), zone).replace(tzinfo=UTC))
                if math.isfinite(t)
                else t
                for t in parts[0][:2]
            )
            return low, high
        if op in _SAME or op == "typical":
            return (self(term.value) if op == "typical" else parts[0])[:2]
        if op in ("case", "coalesce", "either", "list", "when", "label"):
            parts = parts[1:] if op in ("when", "label") else parts
            pairs = zip(parts, term.args[-len(parts) :], strict=True)
            parts = [part for part, of in pairs if not _is_null(of)] or parts
            return min(part.low for part in parts), max(part.high for part in parts)
        if op in ("least", "greatest"):
            return _picked(parts, least=op == "least")
        if op == "clamp":
            return (
                max(min(parts[0].low, parts[2].high), parts[1].low),
                max(min(parts[0].high, parts[2].high), parts[1].low),
            )
        if op in _CORNERS:
            return _corners(op, *parts)
        if op in _RISING:
            low, high = (_RISING[op](end) if math.isfinite(end) else end for end in parts[0][:2])
            return (max(low, 0) if op in ("exp", "sqrt") else low), high
        if op == "abs":
            return max(parts[0].low, -parts[0].high, 0), max(-parts[0].low, parts[0].high)
        if op in ("remainder", "%"):
            most = max(-parts[1].low, parts[1].high) - (op == "remainder")
            return max(-most, min(parts[0].low, 0)), min(most, max(parts[0].high, 0))
        return _of_time(op, parts)

    def _nullable(self, term: Term, parts: Sequence[Extent], bounded: bool) -> bool:
        op = term.op
        if op == "constant":
            return term.value is None
        if op == "leaf":
            return _has_nulls(term)
        if op in ("is null", "same", "count"):
            return False
        if op in ("coalesce", "least", "greatest"):
            return all(part.nullable for part in parts)
        if op == "when":
            return parts[1].nullable
        if op in ("/", "%", "quotient", "remainder") and parts[1].low <= 0 <= parts[1].high:
            return True
        if op in ("sqrt", "ln", "log10") and (parts[0].low < 0 or not bounded):
            return True
        if op in ("to float", "to integer") and term.args[0].kind == "text":
            return True
        if op == "case" and term.args[-1].op != "else":
            return True
        return op in _NULL_MAKING or any(part.nullable for part in parts)


def _is_null(term: Term) -> bool:
    term = term.args[-1] if term.op in ("when", "else") else term
    return term.op == "constant" and term.value is None


def _is_whole(term: Term, parts: Sequence[Extent]) -> bool:
    if term.op == "constant":
        return term.value is None or term.value % 1 == 0
    if term.op in ("floor", "round"):
        return True
    keeps = {
        "+",
        "-",
        "*",
        "%",
        "abs",
        "case",
        "when",
        "coalesce",
        "least",
        "greatest",
        "clamp",
        "either",
        *_SAME,
    } - {"quantile"}
    return term.op in keeps and all(part.whole for part in parts) and term.args[0].kind != "text"


def _declared(leaf: Term) -> Span:
    column, table = leaf.column, leaf.value.scan.table
    if table.rows is not None:
        ends = pc.min_max(table.rows()[leaf.value.stored]).as_py()
        return (0, 0) if ends["min"] is None else (ends["min"], ends["max"])
    if column is None:
        return _ANY
    low = -math.inf if getattr(column, "min", 0) is None else column.low
    return low, math.inf if getattr(column, "max", 0) is None else column.high


def _has_nulls(leaf: Term) -> bool:
    scan = leaf.value.scan
    if scan.optional or scan.table.result is not None:
        return True
    if scan.table.rows is not None:
        return bool(scan.table.rows()[leaf.value.stored].null_count)
    return leaf.kind != "key" and bool(leaf.column.nullable)


def _picked(parts: Sequence[Extent], *, least: bool) -> Span:
    """LEAST and GREATEST pass over nulls."""
    sure = [part for part in parts if not part.nullable]
    if least:
        return min(p.low for p in parts), min(
            (p.high for p in sure), default=max(p.high for p in parts)
        )
    return max((p.low for p in sure), default=min(p.low for p in parts)), max(p.high for p in parts)


def _corners(op: str, left: Extent, right: Extent) -> Span:
    lefts, rights = [left.low, left.high], [right.low, right.high]
    if op in ("/", "quotient") and right.low <= 0 <= right.high:
        if not right.whole:
            return (0, math.inf) if min(left.low, right.low) >= 0 else _ANY
        rights = [end for end in (*rights, -1, 1) if end and right.low <= end <= right.high] or [1]
    if op == "power" and left.low < 0:
        if right.low != right.high or right.low < 0:
            return _ANY
        lefts = [0, *(end for end in lefts if end >= 0 or right.whole)]
    try:
        ends = [_CORNERS[op](a, b) for a, b in itertools.product(lefts, rights)]
    except (OverflowError, ValueError):
        return _ANY
    ends = [0 if op in ("*", "multiply") and end != end else end for end in ends]
    ends = [
        end if abs(end) < 1e300 else math.copysign(math.inf, 1 if end > 0 else -1)
        for end in ends
        if end == end
    ]
    return (min(ends), max(ends)) if ends else _ANY


def _of_time(op: str, parts: Sequence[Extent]) -> Span:
    """A calendar value's extent is in days since the year 1."""
    if op in _PARTS:
        return 1, _PARTS[op]
    if op in ("count", "length", "instr"):
        return 0, math.inf
    if not parts or not parts[0].bounded:
        return _ANY
    low, high = parts[0][:2]
    if op == "periods":
        return (low + EPOCH) // parts[1].low, (high + EPOCH) // parts[1].low
    if op == "period start":
        return low * parts[1].low - EPOCH, high * parts[1].low - EPOCH
    if op == "days":
        return low - EPOCH // DAY, high - EPOCH // DAY
    if op == "year":
        first, last = (
            times.wall_clock(int(min(max(day * DAY - EPOCH, DAY - EPOCH), LAST_TIME))).year
            for day in (low, high)
        )
        return first, last
    if op == "add months":
        shifts = [parts[1].low * days for days in (28, 31)]
        return low + min(shifts) - 3, high + max(shifts) + 3
    return (low - 366, high) if op.startswith("start of") else _ANY


def _implied(test: Term, truth: bool) -> dict[Term, Span]:
    """The spans in which terms lie, and are not null, wherever `test` has this truth."""
    if test.op == "not":
        return _implied(test.args[0], not truth)
    if test.op in ("AND", "OR"):
        one, other = (_implied(part, truth) for part in test.args)
        if (test.op == "AND") == truth:
            return _narrowest([one, other])
        return {
            t: (min(one[t][0], other[t][0]), max(one[t][1], other[t][1])) for t in one if t in other
        }
    if test.op == "within":
        spans = test.value.spans if truth and isinstance(test.value, Ranges) else ()
        return {test.args[1]: (spans[0][0], spans[-1][1]) if spans else _ANY}
    if test.op == "is null":
        return {} if truth else {test.args[0]: _ANY}
    if test.op not in ("=", "<>", "<", "<=", ">", ">="):
        return {}
    term, limit = test.args
    if (
        not truth
        or test.op == "<>"
        or limit.op != "constant"
        or limit.kind in ("text", "boolean")
        or limit.value is None
    ):
        return {term: _ANY}
    end = float(limit.value) if limit.kind == "float" else limit.value
    return {term: (-math.inf if "<" in test.op else end, math.inf if ">" in test.op else end)}


def _narrowest(parts: Iterable[dict[Term, Span]]) -> dict[Term, Span]:
    found: dict[Term, Span] = {}
    for term, (low, high) in (item for part in parts for item in part.items()):
        first, last = found.get(term, _ANY)
        found[term] = max(low, first), min(high, last)
    return found
