"""The allow-list: from a sqlglot tree to the normal form, refusing whatever it does not know.

NOT is pushed down to the comparisons. A comparison with a null is neither true nor false, so
neither it nor its negation matches: SQL's three-valued logic, with no third value left to carry.
"""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from dprelease.accounting.values import Values
from dprelease.mechanisms.cost import exact
from dprelease.mechanisms.errors import InputError
from dprelease.predicate.literals import ORDERINGS, Constant, domain, equal_to, only_null, ordered
from dprelease.predicate.tree import (
    FALSE,
    OPPOSITE,
    TESTS,
    TRUE,
    Node,
    comparison,
    condition,
    junction,
)
from dprelease.schema import Column, Schema, fold, times
from dprelease.syntax.parsing import MOST_DEPTH, QUOTING, TOO_DEEP, bare, operands

MOST_COMPARISONS = 1000
MOST_LISTED = 10_000

ALLOWED = (
    "It may compare a column with a constant (=, <>, <, <=, >, >=, BETWEEN, IN, IS NULL), "
    "and join such tests with AND, OR and NOT."
)

_SIGNS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TIME_TYPES = ("DATE", "DATETIME", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMPNTZ", "TIMESTAMPLTZ")


def translate(expression: exp.Expression, schema: Schema, *, rule: bool = False) -> Node:
    """The normal form of a condition. A `rule` may also compare two columns."""
    root = expression.this if isinstance(expression, exp.Where) else expression
    return _Translator(schema, rule).node(root, negated=False, depth=0)


class _Translator:
    def __init__(self, schema: Schema, rule: bool) -> None:
        self.schema = schema
        self.rule = rule
        self.names = {fold(name) for name in schema.columns}
        self.comparisons = 0
        self.listed = 0

    def node(self, tree: Any, negated: bool, depth: int) -> Node:
        """The rows for which `tree` is true or, if `negated`, false."""
        while isinstance(tree, exp.Paren | exp.Not):
            tree, negated = tree.this, negated != isinstance(tree, exp.Not)
        if isinstance(tree, exp.And | exp.Or):
            if depth > 2 * MOST_DEPTH + 1:  # an OR and an AND for each pair of brackets
                raise InputError(TOO_DEEP)
            parts = [self.node(part, negated, depth + 1) for part in operands(tree, type(tree))]
            return junction("AND" if isinstance(tree, exp.And) != negated else "OR", parts)
        self.comparisons += 1
        if self.comparisons > MOST_COMPARISONS:
            raise InputError(f"A predicate can have at most {MOST_COMPARISONS:,} tests. Use IN.")
        if (truth := _constant_truth(tree)) is not None:
            return TRUE if truth != negated else FALSE
        if self.rule and (sign := _SIGNS.get(type(tree))):
            names = [fold(_name(side) or "") for side in (tree.this, tree.expression)]
            if self.names.issuperset(names):
                left, right = map(self.schema.column, names)
                return _compared(left, OPPOSITE[sign] if negated else sign, right)
        column, values = self.test(tree)
        if negated != (bool(tree.args.get("negate")) or isinstance(tree, exp.NEQ)):
            values = domain(column) - values - only_null(column)
        return condition(column, values)

    def test(self, tree: Any) -> tuple[Column, Values]:
        """The column of one test and the values that pass it; `<>` is read as `=`."""
        given = {name for name, value in getattr(tree, "args", {}).items() if value} - {"negate"}
        if sign := _SIGNS.get(type(tree)):
            return self.comparison(tree.this, sign, tree.expression)
        if isinstance(tree, exp.Between) and given == {"this", "low", "high"}:
            column = self.column(tree.this)
            low, high = _constant(tree.args["low"]), _constant(tree.args["high"])
            return column, ordered(column, ">=", low) & ordered(column, "<=", high)
        if isinstance(tree, exp.In) and given == {"this", "expressions"}:
            self.listed += len(tree.expressions)
            if self.listed > MOST_LISTED:
                raise InputError(f"A predicate can list at most {MOST_LISTED:,} values.")
            column = self.column(tree.this)
            return column, equal_to(column, [_constant(item) for item in tree.expressions])
        if isinstance(tree, exp.Is) and isinstance(tree.expression, exp.Null):
            column = self.column(tree.this)
            return column, only_null(column)
        column = self.column(tree)
        try:
            return column, equal_to(column, [Constant("boolean", "true")])
        except InputError:
            raise InputError(f"{column.name!r} is not true or false. {ALLOWED}") from None

    def comparison(self, left: Any, sign: str, right: Any) -> tuple[Column, Values]:
        if _name(left) is None and _name(right) is not None:
            left, sign, right = right, _MIRRORED.get(sign, sign), left
        column, constant = self.column(left), _constant(right)
        if sign in ORDERINGS:
            return column, ordered(column, sign, constant)
        return column, equal_to(column, [constant])

    def column(self, tree: Any) -> Column:
        name = _name(tree)
        if name is None or (isinstance(bare(tree), exp.Sub) and fold(name) not in self.names):
            raise _refusal(tree)
        return self.schema.column(name)


def _compared(left: Column, sign: str, right: Column) -> Node:
    kinds = {left.type, right.type}
    same_list = kinds == {"category"} and getattr(left, "labels") == getattr(right, "labels")  # noqa: B009
    if not (
        kinds <= {"integer", "float"}
        or kinds <= {"date", "datetime"}
        or (same_list and sign not in ORDERINGS)
    ):
        raise InputError(
            f"{left.name!r} and {right.name!r} cannot be compared with {sign}. Compare two numbers "
            "or two times, or use = or <> on two categories with the same list of values."
        )
    return comparison(left, sign, right)


def _name(tree: Any) -> str | None:
    """The column named, if any. Nothing is ever subtracted, so `hours-per-week` is one name."""
    parts = operands(tree, exp.Sub)
    plain = all(type(part) is exp.Column and type(part.this) is exp.Identifier for part in parts)
    return "-".join(part.name for part in parts) if plain else None


def _constant_truth(tree: Any) -> bool | None:
    """The value of TRUE, FALSE or a comparison of numbers such as `1 = 1`."""
    if isinstance(tree, exp.Boolean):
        return bool(tree.this)
    if type(tree) not in _SIGNS:
        return None
    sides = [tree.this, tree.expression]
    if not all(isinstance(side, exp.Literal) and not side.is_string for side in sides):
        return None
    return bool(TESTS[_SIGNS[type(tree)]](*(exact(side.name) for side in sides)))


def _constant(tree: Any) -> Constant:
    tree = bare(tree)
    if isinstance(tree, exp.Literal):
        return Constant("string" if tree.is_string else "number", tree.name)
    if isinstance(tree, exp.Boolean):
        return Constant("boolean", "true" if tree.this else "false")
    if isinstance(tree, exp.Neg | exp.Cast) and isinstance(inner := bare(tree.this), exp.Literal):
        if isinstance(tree, exp.Neg) and not inner.is_string:
            return Constant("number", f"-{inner.name}")
        if isinstance(tree, exp.Cast) and inner.is_string and not tree.args.get("format"):
            return _time(tree, inner.name.strip())
    if isinstance(tree, exp.Null):
        raise InputError("Nothing equals NULL. Write IS NULL or IS NOT NULL.")
    if (name := _name(tree)) is not None:
        raise InputError(f"{name!r:.60} is read as a column, where a value belongs. {QUOTING}")
    raise _refusal(tree)


def _time(cast: exp.Cast, text: str) -> Constant:
    kind = getattr(cast.to.this, "name", None)
    if kind not in _TIME_TYPES:
        raise _refusal(cast)
    if kind == "DATE" and not times.is_date(text):
        raise InputError(f"{text!r:.60} is not a date. Write it as DATE '2024-12-31'.")
    return Constant("time", f"{text} 00:00" if kind != "DATE" and times.is_date(text) else text)


def _refusal(tree: Any) -> InputError:
    tree = bare(tree)
    if not isinstance(tree, exp.Expression):
        return InputError(f"The predicate is incomplete. {ALLOWED}")
    if tree.find(exp.Select, exp.Subquery):
        return InputError(f"A predicate cannot hold a subquery. {ALLOWED}")
    if isinstance(tree, exp.Func):
        return InputError(f"A predicate cannot call a function ({tree.key.upper()}). {ALLOWED}")
    if isinstance(tree, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod | exp.Neg):
        reason = "A predicate cannot do arithmetic, which a row could make fail."
        return InputError(f"{reason} {QUOTING}")
    if isinstance(tree, exp.Literal | exp.Null | exp.Boolean):
        return InputError(f"Each test in a predicate needs a column. {QUOTING}")
    return InputError(f"A predicate cannot hold this form of {tree.key.upper()}. {ALLOWED}")
