"""Calls of aggregates and windows: as they were written, and as terms over the rows of one unit."""

import re
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from sqlglot import exp

from dprelease.errors import InputError
from dprelease.sql import values
from dprelease.sql.expressions import Translator, constant_of
from dprelease.sql.steps import inlined
from dprelease.sql.terms import NULL, Term, call, form, listed, real, whole
from dprelease.sql.values import Mistyped, arithmetic, convert, is_constant
from dprelease.syntax.parsing import bare, called, only, shown
from dprelease.syntax.vocabulary import AGGREGATES, NEIGHBOURS, OTHER_AGGREGATES, RANKS

SUMMARIES = ("count", "min", "max", "sum", "quantile")  # the forms that take many rows
PAIRED = ("corr", "covar", "covar_pop")
_FRAME_END = r"(UNBOUNDED|\d{1,9}) (PRECEDING|FOLLOWING)|CURRENT ROW"


@dataclass(frozen=True)
class Aggregate:
    """`kind` is "distinct" or a value of `AGGREGATES`. A count with no argument counts rows."""

    kind: str
    args: tuple[Term, ...] = ()
    level: Fraction = Fraction(1, 2)  # of a quantile
    name: str = field(default="", compare=False)


def is_aggregate(node: Any) -> bool:
    """Whether it is the whole call of an aggregate, and no window's function."""
    inner = node
    while isinstance(inner, exp.Filter | exp.WithinGroup):
        inner = inner.this
    wrapped = node.arg_key == "this" and isinstance(
        node.parent, exp.Window | exp.Filter | exp.WithinGroup
    )
    return not wrapped and called(inner) in (*AGGREGATES, *OTHER_AGGREGATES)


def read(node: Any, translate: Translator) -> Aggregate:
    try:
        found = _read(node, translate)
        if found.kind in ("count", "distinct"):
            return found
        typed = values.plain if found.kind in ("min", "max") else values.numeric
        return replace(found, args=tuple(map(typed, found.args)))
    except Mistyped as error:
        raise InputError(f"In {shown(node)}, a value {error}.") from None


def within_unit(of: Aggregate) -> Term:
    """The aggregate from summaries that no order of the rows can change."""
    term = of.args[0] if of.args else whole(1)
    count = call("count", "integer", term)
    if of.kind in ("count", "distinct"):
        return (
            count
            if of.kind == "count"
            else call("count", "integer", call("distinct", term.kind, term))
        )
    if of.kind in ("min", "max"):
        return call(of.kind, term.kind, term)
    if of.kind == "quantile":
        return values.finite(call("quantile", "float", convert(term, "float"), real(of.level)))
    if of.kind == "sum":
        return _total(term)
    if of.kind == "avg":
        return Term("typical", (arithmetic("/", _total(term), count),), "float", inlined(term))
    if of.kind in PAIRED:
        raise InputError("CORR and COVAR work across units, but not within one.")
    term = convert(term, "float")
    squared = arithmetic("/", arithmetic("*", _total(term), _total(term)), count)
    spread = arithmetic("-", _total(arithmetic("*", term, term)), squared)
    spread = arithmetic(
        "/",
        call("abs", "float", spread),
        count if of.kind.endswith("_pop") else arithmetic("-", count, whole(1)),
    )
    return spread if of.kind.startswith("var") else call("sqrt", "float", spread)


def window(node: Any, translate: Translator) -> Term:
    """A window's value, with a "window" term for each pass over the rows."""
    only(node, "this", "partition_by", "order", "spec", "over")
    partition = listed(*map(translate, node.args.get("partition_by") or ()))
    order = node.args.get("order")
    ordering = listed(*(_ordered(part, translate) for part in (order.expressions if order else ())))
    frame, name = _frame(node.args.get("spec"), bool(order)), called(node.this)

    def over(function: Term, frame: str, *, ties_matter: bool) -> Term:
        return Term("window", (function, partition, ordering), function.kind, (frame, ties_matter))

    if name not in (*RANKS, *NEIGHBOURS):
        aggregate = read(node.this, translate)
        if aggregate.kind in ("distinct", "quantile"):
            raise InputError(f"{shown(node.this)} cannot be a window on rows. Use GROUP BY.")
        by_rows = frame.startswith("ROWS")
        return within_unit(aggregate).rewritten(
            lambda part: over(part, frame, ties_matter=by_rows) if part.op in SUMMARIES else None
        )
    if not order and name in RANKS[1:-1]:
        raise InputError(f"{shown(node)} needs ORDER BY.")
    function = _positional(name, [translate(part) for part in node.this.expressions])
    return over(
        function, frame if name.endswith("_value") else "", ties_matter=name not in RANKS[1:-1]
    )


def _read(node: Any, translate: Translator) -> Aggregate:
    if isinstance(node, exp.Filter):
        inner, test = _read(node.this, translate), translate.condition(node.expression.this)
        return replace(
            inner, args=tuple(values.case([(test, a)]) for a in inner.args or [whole(1)])
        )
    if isinstance(node, exp.WithinGroup):
        order = node.expression.expressions if node.expression else []
        if (
            len(order) != 1
            or len(node.this.expressions) != 1
            or AGGREGATES.get(called(node.this)) != "quantile"
        ):
            raise InputError("Write PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY column).")
        level = _level(translate(node.this.expressions[0]))
        return Aggregate(
            "quantile",
            (translate(order[0].this),),
            1 - level if order[0].args.get("desc") else level,
        )
    name, given = called(node), [bare(part) for part in node.expressions]
    if name not in AGGREGATES:
        raise InputError(f"{shown(node)} can be used on a noisy result, but not on rows.")
    kind = AGGREGATES[name]
    if name == "count" and (not given or (len(given) == 1 and isinstance(given[0], exp.Star))):
        return Aggregate("count")
    if len(given) != 1 + (kind in PAIRED or (kind == "quantile" and name != "median")):
        raise InputError(f"{shown(node)} has the wrong number of arguments.")
    if isinstance(given[0], exp.Distinct):
        if name != "count" or len(given[0].expressions) != 1:
            raise InputError(f"In {shown(node)}: DISTINCT can only count the values of one column.")
        return Aggregate("distinct", (translate(given[0].expressions[0]),))
    if name in ("count_if", "countif"):
        return Aggregate("count", (values.case([(translate.condition(given[0]), whole(1))]),))
    args = [translate(part) for part in given]
    if (kind == "count" and is_constant(args[0])) or (kind == "sum" and args[0] == whole(1)):
        return Aggregate("count")
    if kind == "quantile" and name != "median":
        return Aggregate(kind, (args[0],), _level(args[1]))
    return Aggregate(kind, tuple(args))


def _level(term: Term) -> Fraction:
    level = Fraction(term.value) if is_constant(term) and term.kind == "float" else Fraction(0)
    if not 0 < level < 1 or level.denominator > 10**6:
        raise InputError("A quantile's level is a number between 0 and 1, of at most 6 decimals.")
    return level


def _total(term: Term) -> Term:
    if term.kind == "integer":
        return call("to integer", "integer", call("sum", "integer", term))
    billionths = call("sum", "integer", call("fixed", "integer", term))
    return arithmetic("/", call("to float", "float", billionths), real(10**9))


def _positional(name: str, args: list[Term]) -> Term:
    counts = {"ntile": [1], "lag": [1, 2, 3], "lead": [1, 2, 3]}.get(name, [name in NEIGHBOURS])
    if len(args) not in counts:
        raise InputError(f"{name.upper()} has the wrong number of arguments.")
    if name in RANKS:
        for part in args:
            constant_of(part, "integer", 1)
        return form(f"{name}({{all}})", *args, kind="float" if name in RANKS[3:5] else "integer")
    if name.endswith("_value"):
        return form(f"{name}({{0}})", values.plain(args[0]), kind=values.plain(args[0]).kind)
    distance = whole(constant_of(args[1], "integer", 0) if args[1:] else 1)
    term, missing = values.unified([values.plain(args[0]), args[2] if args[2:] else NULL])
    if term.kind == "integer":  # the default is cast to the column's type, which may be narrow
        term = call("to integer", "integer", term)
    return form(f"{name}({{all}})", term, distance, missing, kind=term.kind)


def _ordered(node: Any, translate: Translator) -> Term:
    direction = "DESC" if node.args.get("desc") else "ASC"
    nulls = "FIRST" if node.args.get("nulls_first") else "LAST"
    return form(f"{{0}} {direction} NULLS {nulls}", values.plain(translate(node.this)))


def _frame(spec: Any, ordered: bool) -> str:
    """Written out in full, since the order that settles ties would change the default."""
    if spec is None:
        return "" if ordered else "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
    found = re.fullmatch(
        f"(ROWS|RANGE) BETWEEN (?:{_FRAME_END}) AND (?:{_FRAME_END})",
        spec.sql("duckdb", comments=False).upper(),
    )
    if not found or (found[1] == "RANGE" and re.search(r"\d", found[0])):
        raise InputError(
            "On rows, a window's frame is like ROWS BETWEEN 2 PRECEDING AND CURRENT ROW."
        )
    return found[0]
