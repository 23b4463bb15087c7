"""The interval of an expression over noisy figures, as SQL. It holds whenever all of theirs do.

An interval is a list of two doubles. Where the noisy values choose a branch of CASE, the interval
is that branch's.
"""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from dprelease.syntax.parsing import bare, called
from dprelease.syntax.vocabulary import AGGREGATES, NEIGHBOURS, OTHER_AGGREGATES

_ANYTHING = "['-inf'::DOUBLE, 'inf'::DOUBLE]"
_CORNERS = ", ".join(f"p.a[{i}] {{0}} p.b[{j}]" for i in (1, 2) for j in (1, 2))
_HULL = f"[least({_CORNERS}), greatest({_CORNERS})]"
_BINARY: dict[Any, str] = {
    exp.Add: "[p.a[1] + p.b[1], p.a[2] + p.b[2]]",
    exp.Sub: "[p.a[1] - p.b[2], p.a[2] - p.b[1]]",
    exp.Mul: _HULL.format("*"),
    exp.Div: f"CASE WHEN p.b[1] <= 0 AND p.b[2] >= 0 THEN {_ANYTHING} ELSE {_HULL.format('/')} END",
    "least": "[least(p.a[1], p.b[1]), least(p.a[2], p.b[2])]",
    "greatest": "[greatest(p.a[1], p.b[1]), greatest(p.a[2], p.b[2])]",
}
_BINARY[exp.IntDiv] = f"list_transform({_BINARY[exp.Div]}, lambda x: trunc(x))"
_RISING = {
    **{name: f"{name}(x)" for name in ("floor", "ceil", "ceiling", "trunc", "exp", "sign")},
    "sqrt": "sqrt(greatest(x, 0))",
    **{
        name: f"CASE WHEN x > 0 THEN {name}(greatest(x, 1e-300)) ELSE '-inf'::DOUBLE END"
        for name in ("ln", "log", "log10", "log2")
    },
}
_ORDERLY = (
    "sum",
    "avg",
    "mean",
    "min",
    "max",
    "median",
    "quantile",
    "quantile_cont",
    "quantile_disc",
    "any_value",
    "first",
    "last",
    "nth_value",
    *NEIGHBOURS,
)
_NUMERIC = (
    "pow",
    "power",
    "mod",
    "log",
    "product",
    *AGGREGATES,
    *(n for n in OTHER_AGGREGATES if n.startswith("regr")),
)


def sql_of(node: Any) -> str:
    """Text for DuckDB, with every name quoted."""
    return str(node.sql("duckdb", identify=True, comments=False))


class Intervals:
    """`of_name` gives the interval of a column or subquery that is a noisy figure, or None."""

    def __init__(self, of_name: Callable[[Any], str | None]) -> None:
        self._of_name = of_name

    def __call__(self, node: Any) -> str | None:
        """None for what is no noisy number: a key, a label, a truth or a rank."""
        node = bare(node)
        if isinstance(node, exp.Column | exp.Subquery):
            return self._of_name(node)
        if not any(self._of_name(part) for part in node.find_all(exp.Column, exp.Subquery)):
            return None
        name = called(node)
        if rule := _BINARY.get(name or type(node)):
            first, *rest = node.expressions if name else (node.this, node.expression)
            found = [self(part) for part in (first, *rest)]
            if not any(found):
                return None
            interval = found[0] or _point(first)
            for part, own in zip(rest, found[1:], strict=True):
                interval = (
                    f"list_transform([{{'a': {interval}, 'b': {own or _point(part)}}}], "
                    f"lambda p: {rule})[1]"
                )
            return interval
        if isinstance(node, exp.Case) or name in ("if", "coalesce", "ifnull"):
            return self._chosen(node)
        if isinstance(node, exp.Window | exp.Filter) or name in _ORDERLY:
            return self._over_rows(node)
        inner = node.expressions[0] if name and node.expressions else node.this
        if not isinstance(inner, exp.Expression) or (within := self(inner)) is None:
            return (
                _ANYTHING
                if isinstance(node, exp.Pow | exp.Mod) or name in ("pow", "power", "mod")
                else None
            )
        return _of_one(node, within)

    def _chosen(self, node: Any) -> str | None:
        given = node.expressions
        if isinstance(node, exp.Case):
            tests = [
                sql_of(node.this.eq(exp.paren(p.this)) if node.this else p.this)
                for p in node.args["ifs"]
            ]
            outcomes = [
                *(p.args["true"] for p in node.args["ifs"]),
                node.args.get("default") or exp.null(),
            ]
        elif called(node) == "if":
            tests, outcomes = [sql_of(given[0])], given[1:]
        else:
            tests, outcomes = [f"({sql_of(part)}) IS NOT NULL" for part in given[:-1]], given
        if any(
            bare(part).is_string or isinstance(part, exp.Boolean | exp.Predicate)
            for part in outcomes
        ):
            return None
        found = [self(part) for part in outcomes]
        if not any(found) and any(part.find(exp.Column) for part in outcomes):
            return None
        branches = zip([*tests, "TRUE"], outcomes, found, strict=False)
        whens = (f"WHEN {test} THEN {own or _point(part)}" for test, part, own in branches)
        return f"CASE {' '.join(whens)} END"

    def _over_rows(self, node: Any) -> str | None:
        """An aggregate or window that rises with each value is taken of each end."""
        function = node = node.copy()
        while isinstance(function, exp.Window | exp.Filter):
            function = function.this
        name = called(function)
        if not function.expressions or (interval := self(function.expressions[0])) is None:
            return None
        if name not in _ORDERLY:
            return _ANYTHING if name in _NUMERIC and AGGREGATES.get(name) != "count" else None
        ends = []
        for end in (1, 2):
            function.expressions[0].replace(exp.var(f"({interval})[{end}]"))
            ends.append(sql_of(node))
        return f"[{', '.join(ends)}]"


def _of_one(node: Any, interval: str) -> str | None:
    name = called(node)
    if name == "nullif":
        return interval
    if isinstance(node, exp.Neg):
        return f"list_reverse({_each(interval, '0 - x')})"
    if name == "abs":
        return (
            f"list_transform([{interval}], lambda p: [greatest(p[1], -p[2], "
            "0), greatest(-p[1], p[2])])[1]"
        )
    if name in _RISING and len(node.expressions) == 1:
        return _each(interval, _RISING[name])
    if name == "round":
        return _each(interval, f"round({', '.join(['x', *map(sql_of, node.expressions[1:])])})")
    if isinstance(node, exp.Cast):
        numeric = node.to.is_type(*exp.DataType.NUMERIC_TYPES)
        return (
            _each(interval, f"coalesce(TRY_CAST(x AS {sql_of(node.to)})::DOUBLE, x)")
            if numeric
            else None
        )
    if isinstance(node, exp.Pow) or name in ("pow", "power"):
        power = node.expressions[-1] if name else node.expression
        if isinstance(power, exp.Literal) and power.is_number:
            ends = f"pow(p[1], {power.name}), pow(p[2], {power.name})"
            return (
                f"list_transform([{interval}], lambda p: [least({ends}, CASE WHEN p[1] < 0 AND "
                f"p[2] > 0 THEN 0 END), greatest({ends})])[1]"
            )
    return (
        _ANYTHING
        if isinstance(node, exp.Pow | exp.Mod)
        or (name in _NUMERIC and AGGREGATES.get(name) != "count")
        else None
    )


def _each(interval: str, rule: str) -> str:
    return f"list_transform({interval}, lambda x: {rule})"


def _point(node: Any) -> str:
    return f"list_resize([]::DOUBLE[], 2, TRY_CAST({sql_of(node)} AS DOUBLE))"
