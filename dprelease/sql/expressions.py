"""From a sqlglot expression to a typed term. Whatever is not known here is refused."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from sqlglot import exp

from dprelease.errors import InputError
from dprelease.mechanisms.cost import exact
from dprelease.sql import clock, values
from dprelease.sql.terms import FALSE, NULL, TRUE, Term, call, real, whole
from dprelease.sql.values import Mistyped, arithmetic, compare, convert, finite, is_constant, text
from dprelease.syntax.parsing import bare, called, only, operands, shown
from dprelease.syntax.vocabulary import TIME_PARTS

MOST_WILDCARDS = 4  # matching takes time that grows as the text's length to this power
MOST_LISTED = 10_000
_FARTHEST = 10**6  # position in a text
_NO_PLACES, _TO_THE_END = whole(0), whole(_FARTHEST)

_SIGNS: dict[type, str] = {
    exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=",
}  # fmt: skip
_OPERATORS: dict[type, str] = {
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.IntDiv: "//", exp.Mod: "%",
}  # fmt: skip


class Translator:
    """`outside` gives the term of a name, subquery, aggregate or window, and None for the rest."""

    def __init__(self, outside: Callable[[Any], Term | None]) -> None:
        self._outside = outside

    def __call__(self, node: Any) -> Term:
        node = bare(node)
        if not isinstance(node, exp.Expression):
            raise InputError("An expression is incomplete.")
        try:
            term = self._outside(node) or self._term(node)
        except Mistyped as error:
            raise InputError(f"In {shown(node)}, a value {error}.") from None
        return values.negation(term) if node.args.get("negate") else term

    def condition(self, node: Any) -> Term:
        term = self(node)
        if term.kind == "category":
            return compare("=", term, TRUE)
        flag = (
            term.column is not None and (term.column.low, term.column.high) == (0, 1)
            if term.kind == "integer"
            else False
        )
        if flag:
            return compare("=", term, TRUE)
        if term.kind not in ("boolean", "null"):
            raise InputError(f"{shown(node)} is not true or false, as age > 30 would be.")
        return convert(term, "boolean")

    def _term(self, node: Any) -> Term:
        kind = type(node)
        if kind is exp.Literal:
            if node.is_string:
                return text(node.name)
            return values.number(exact(node.name), is_whole=node.name.isdecimal())
        if kind in (exp.Boolean, exp.Null):
            return NULL if kind is exp.Null else TRUE if node.this else FALSE
        if kind in (exp.And, exp.Or):
            parts = [self.condition(part) for part in operands(node, kind)]
            return values.junction(node.key.upper(), parts)
        if kind is exp.Not:
            return values.negation(self.condition(node.this))
        if kind in _OPERATORS:
            return self._operation(_OPERATORS[kind], node)
        if kind is exp.Neg:
            return arithmetic("-", whole(0), self(node.this))
        if kind is exp.Pow:
            return _power(self(node.this), self(node.expression))
        if kind is exp.DPipe:
            return call("concat", "text", as_text(self(node.this)), as_text(self(node.expression)))
        if kind in (exp.Cast, exp.TryCast):
            only(node, "this", "to", "safe", "requires_string")
            return _cast(self(node.this), node.to)
        if kind is exp.Case:
            return self._case(node)
        if kind is exp.Anonymous:
            return self._call(called(node), node)
        return self._test(node)

    def _test(self, node: Any) -> Term:
        kind = type(node)
        if kind in _SIGNS:
            left, right = self(node.this), self(node.expression)
            if "null" in (left.kind, right.kind):
                raise InputError("Nothing equals NULL. Write IS NULL or IS NOT NULL.")
            return compare(_SIGNS[kind], left, right)
        if kind is exp.Between:
            only(node, "this", "low", "high", "negate")
            term, low, high = self(node.this), self(node.args["low"]), self(node.args["high"])
            return values.junction("AND", [compare(">=", term, low), compare("<=", term, high)])
        if kind is exp.In and node.expressions:
            if len(node.expressions) > MOST_LISTED:
                raise InputError(f"IN can list at most {MOST_LISTED:,} values.")
            return values.among(self(node.this), [self(item) for item in node.expressions])
        if kind is exp.Is and isinstance(node.expression, exp.Null):
            term = self(node.this)
            return call("is null", "boolean", values.stored(term) or term)
        if kind is exp.Is and isinstance(node.expression, exp.Boolean):
            return call("same", "boolean", self.condition(node.this), self(node.expression))
        if kind in (exp.NullSafeEQ, exp.NullSafeNEQ):
            same = call(
                "same", "boolean", *values.comparable(self(node.this), self(node.expression))
            )
            return same if kind is exp.NullSafeEQ else values.negation(same)
        if kind in (exp.Like, exp.ILike):
            pattern, term = self(node.expression), as_text(self(node.this))
            if (
                not is_constant(pattern)
                or pattern.kind != "text"
                or pattern.value.count("%") > MOST_WILDCARDS
            ):
                raise InputError(
                    f"LIKE takes a pattern in quotes, with at most {MOST_WILDCARDS} of %."
                )
            if kind is exp.ILike:
                term, pattern = call("lower", "text", term), text(pattern.value.lower())
            return call("like", "boolean", term, pattern)
        advice = " Use EXISTS, or compare with MIN or MAX." * (kind in (exp.All, exp.Any))
        raise InputError(f"An expression on rows cannot hold {shown(node)}.{advice}")

    def _operation(self, sign: str, node: Any) -> Term:
        first, second = bare(node.this), bare(node.expression)
        if sign == "+" and isinstance(first, exp.Interval):
            first, second = second, first
        left = self(first)
        if isinstance(second, exp.Interval) and sign in ("+", "-"):
            amount, unit = self._interval(second)
            return clock.moved(left, arithmetic(sign, whole(0), amount), unit)
        right = self(second)
        if left.kind not in values.TIMES or sign not in ("+", "-"):
            return arithmetic(sign, left, right)
        if right.kind == "integer" and left.kind == "date":
            return clock.moved(left, arithmetic(sign, whole(0), right), "day")
        if sign == "+" or left.kind != "date" or clock.timed(right).kind != "date":
            raise InputError(f"In place of {shown(node)}, use DATE_DIFF('hour', a, b) or INTERVAL.")
        return clock.difference("day", right, left)

    def _interval(self, node: Any) -> tuple[Term, str]:
        amount, unit = self(node.this), node.text("unit")
        if amount.kind == "text" and is_constant(amount):
            found = re.fullmatch(r"\s*(-?\d{1,12})\s*([a-zA-Z]*)\s*", amount.value)
            if not found:
                raise InputError("Write an interval as INTERVAL 30 DAY.")
            amount, unit = whole(int(found[1])), found[2] or unit
        return amount, unit

    def _case(self, node: Any) -> Term:
        def test(part: Any) -> Term:
            return compare("=", self(node.this), self(part)) if node.this else self.condition(part)

        branches = [(test(part.this), self(part.args.get("true"))) for part in node.args["ifs"]]
        otherwise = node.args.get("default")
        return values.case(branches, self(otherwise) if otherwise else None)

    def _call(self, name: str, node: Any) -> Term:
        if name not in _FUNCTIONS:
            raise InputError(f"{name.upper()} can be used on a noisy result, but not on rows.")
        fewest, most, build = _FUNCTIONS[name]
        if not fewest <= len(node.expressions) <= most:
            raise InputError(f"{shown(node)} has the wrong number of arguments.")
        first = self.condition if name == "if" else self
        return build(first(node.expressions[0]), *map(self, node.expressions[1:]))


def as_text(term: Term) -> Term:
    term = values.plain(term)
    if term.kind in values.TIMES:
        return clock.formatted(term, "%Y-%m-%d" if term.kind == "date" else "%Y-%m-%d %H:%M:%S")
    if term.kind == "float":  # -0 equals 0, so which of them stands for a group is left to chance
        term = call("+", "float", term, real(0))
    return term if term.kind == "text" else call("to text", "text", term)


def constant_of(term: Term, kind: str, least: float = -_FARTHEST, most: float = _FARTHEST) -> Any:
    if not is_constant(term) or term.kind != kind:
        raise Mistyped(f"must be a constant {'whole number' if kind == 'integer' else kind}")
    if kind != "text" and not least <= term.value <= most:
        raise Mistyped(f"must lie from {least:,} to {most:,}")
    return term.value


def _cast(term: Term, to: Any) -> Term:
    term = values.plain(term)
    if to.is_type(*exp.DataType.TEXT_TYPES):
        return as_text(term)
    if to.is_type("date", "datetime", "timestamp", "timestampntz", "timestamptz"):
        time = (
            clock.read_date(term)
            if term.kind == "text" and not is_constant(term)
            else clock.timed(term)
        )
        if not to.is_type("date"):
            return convert(time, "time")
        if is_constant(time) and time.kind != "date":
            raise InputError("Write a date as DATE '2024-12-31'.")
        return time if time.kind == "date" else clock.truncated("day", time)
    if to.is_type("boolean"):
        return convert(term, "boolean")
    if not to.is_type(*exp.DataType.NUMERIC_TYPES):
        raise InputError(f"A value cannot be cast to {shown(to)}.")
    term = finite(call("to float", "float", term)) if term.kind == "text" else values.numeric(term)
    if to.is_type(*exp.DataType.INTEGER_TYPES):
        return term if term.kind == "integer" else call("to integer", "integer", _round(term))
    sizes = [int(size.name) for size in to.expressions if size.name.isdecimal()]
    digits = [*sizes, 0][1] if sizes else 3  # as in DuckDB
    return _round(_float(term), whole(digits)) if to.is_type("decimal") else _float(term)


def _float(term: Term) -> Term:
    return convert(values.numeric(term), "float")


def _round(term: Term, places: Term = _NO_PLACES) -> Term:
    digits, term = constant_of(places, "integer", -15, 15), values.numeric(term)
    if digits >= 0 and term.kind == "integer":
        return term
    if not digits:
        return call("round", "float", term)
    up, down = ("*", "/") if digits > 0 else ("/", "*")
    scale = real(10 ** abs(digits))
    return arithmetic(down, call("round", "float", arithmetic(up, term, scale)), scale)


def _floor(term: Term) -> Term:
    term = values.numeric(term)
    return term if term.kind == "integer" else call("floor", "float", term)


def _minus(term: Term) -> Term:
    return arithmetic("-", whole(0), term)


def _abs(term: Term) -> Term:
    term = values.numeric(term)
    size = call("abs", "float", _float(term))
    return size if term.kind == "float" else call("to integer", "integer", size)


def _sign(term: Term) -> Term:
    tests = ((">", 1), ("<", -1), ("=", 0))
    return values.case(
        [(compare(sign, values.numeric(term), whole(0)), whole(n)) for sign, n in tests]
    )


def _power(base: Term, exponent: Term) -> Term:
    return finite(call("power", "float", _float(base), _float(exponent)))


def _logarithm(first: Term, second: Term | None = None) -> Term:
    if second is None:
        return call("log10", "float", _float(first))
    return arithmetic("/", *(call("ln", "float", _float(term)) for term in (second, first)))


def _alike(op: str) -> Callable[..., Term]:
    def build(*terms: Term) -> Term:
        same = values.unified([values.plain(term) for term in terms])
        return call(op, same[0].kind, *same) if len(same) > 1 else same[0]

    return build


def _width_bucket(term: Term, low: Term, high: Term, count: Term) -> Term:
    ends = [_float(low), _float(high)]
    if not all(map(is_constant, ends)) or ends[0].value >= ends[1].value:
        raise InputError("Write WIDTH_BUCKET(column, low, high, number of buckets).")
    buckets = constant_of(count, "integer", 1)
    place = arithmetic("*", arithmetic("-", _float(term), low), count)
    place = _floor(arithmetic("/", place, arithmetic("-", high, low)))
    held = call("clamp", "float", place, real(-1), real(buckets))
    return arithmetic("+", call("to integer", "integer", held), whole(1))


def _on_text(op: str, kind: Any = "text", *limits: tuple[int, int] | None) -> Callable[..., Term]:
    """A function of one text, and of constants: each a whole number within limits, or text."""

    def build(term: Term, *rest: Term) -> Term:
        for given, ends in zip(rest, limits, strict=True):
            if ends:
                constant_of(given, "integer", *ends)
            elif not constant_of(given, "text"):
                raise Mistyped("is empty")
        return call(op, kind, as_text(term), *rest)

    return build


def _substring(term: Term, start: Term, length: Term = _TO_THE_END) -> Term:
    if constant_of(start, "integer") < 0:
        term, start = call("right", "text", as_text(term), whole(-start.value)), whole(1)
    return _on_text("substring", "text", (1, _FARTHEST), (0, _FARTHEST))(term, start, length)


def _replace(term: Term, old: Term, new: Term) -> Term:
    if len(constant_of(new, "text")) > len(constant_of(old, "text")):
        raise InputError("On rows, REPLACE cannot make a text longer. Use CASE.")
    return call("replace", "text", as_text(term), old, new)


def _concat(*terms: Term) -> Term:
    parts = [call("coalesce", "text", as_text(term), text("")) for term in terms]
    return reduce(lambda left, right: call("concat", "text", left, right), parts)


def _affix(side: str) -> Callable[..., Term]:
    def build(term: Term, part: Term) -> Term:
        end = call(side, "text", as_text(term), whole(len(constant_of(part, "text"))))
        return call("=", "boolean", end, part)

    return build


def _by_period(build: Callable[..., Term]) -> Callable[..., Term]:
    return lambda period, *terms: build(constant_of(period, "text"), *terms)


def _strftime(first: Term, second: Term) -> Term:
    time, pattern = (first, second) if first.kind in values.TIMES else (second, first)
    return clock.formatted(time, constant_of(pattern, "text"))


def _part(name: str) -> Callable[[Term], Term]:
    return lambda time: clock.part(name, time)


def _of_float(op: str) -> Callable[[Term], Term]:
    return lambda term: call(op, "float", _float(term))


def _nullif(term: Term, other: Term) -> Term:
    if term.kind in ("category", "key") or term.kind != other.kind:
        return values.case([(call("same", "boolean", compare("=", term, other), TRUE), NULL)], term)
    return call("nullif", term.kind, term, other)


_position = _on_text("instr", "integer", None)
# The fewest and most arguments of each function, and what builds it.
_FUNCTIONS: dict[str, tuple[int, int, Callable[..., Term]]] = {
    "abs": (1, 1, _abs),
    "sign": (1, 1, _sign),
    "floor": (1, 1, _floor),
    **dict.fromkeys(("ceil", "ceiling"), (1, 1, lambda x: _minus(_floor(_minus(x))))),
    "trunc": (1, 1, lambda x: arithmetic("*", _sign(x), _floor(_abs(x)))),
    "round": (1, 2, _round),
    **{name: (1, 1, _of_float(name)) for name in ("sqrt", "ln", "log10")},
    "log": (1, 2, _logarithm),
    "log2": (1, 1, lambda x: arithmetic("/", _of_float("ln")(x), real(Fraction(math.log(2))))),
    "exp": (1, 1, lambda x: finite(_of_float("exp")(x))),
    **dict.fromkeys(("pow", "power"), (2, 2, _power)),
    "mod": (2, 2, lambda a, b: arithmetic("%", a, b)),
    "width_bucket": (4, 4, _width_bucket),
    **{name: (1, 100, _alike(name)) for name in ("coalesce", "least", "greatest")},
    "ifnull": (2, 2, _alike("coalesce")),
    "nullif": (2, 2, _nullif),
    "if": (3, 3, lambda test, then, otherwise: values.case([(test, then)], otherwise)),
    "concat": (1, 30, _concat),
    **{name: (1, 1, _on_text(name)) for name in ("lower", "upper", "trim", "ltrim", "rtrim")},
    "length": (1, 1, _on_text("length", "integer")),
    **{name: (2, 2, _on_text(name, "text", (0, _FARTHEST))) for name in ("left", "right")},
    **dict.fromkeys(("substr", "substring"), (2, 3, _substring)),
    "split_part": (3, 3, _on_text("split_part", "text", None, (1, _FARTHEST))),
    "replace": (3, 3, _replace),
    **dict.fromkeys(("instr", "strpos"), (2, 2, _position)),
    "contains": (2, 2, lambda a, b: compare(">", _position(a, b), whole(0))),
    "starts_with": (2, 2, _affix("left")),
    "ends_with": (2, 2, _affix("right")),
    "date": (1, 1, lambda x: _cast(x, exp.DataType.build("date"))),
    **{name: (1, 1, _part(name)) for name in TIME_PARTS},
    "dayname": (1, 1, lambda time: clock.name_of("day", time)),
    "monthname": (1, 1, lambda time: clock.name_of("month", time)),
    "date_part": (2, 2, _by_period(clock.part)),
    "date_trunc": (2, 2, _by_period(clock.truncated)),
    **dict.fromkeys(("date_diff", "datediff"), (3, 3, _by_period(clock.difference))),
    "strftime": (2, 2, _strftime),
}
