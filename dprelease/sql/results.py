"""Post-processing: any SQL over noisy measurements and public tables. It costs nothing.

It runs in `local`, where there is no private row, so a mistake here cannot cost privacy.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from sqlglot import exp

from dprelease.errors import InputError
from dprelease.schema import fold
from dprelease.sql import local
from dprelease.sql.aggregates import Aggregate
from dprelease.sql.intervals import Intervals, sql_of
from dprelease.sql.scope import Source
from dprelease.sql.tables import Table
from dprelease.sql.terms import Term
from dprelease.syntax.parsing import bare, called, shown

MOST_CHARACTERS = 5_000_000  # once every CTE and interval is written out
_FORBIDDEN = (
    exp.Lateral, exp.Pivot, exp.Placeholder, exp.Parameter, exp.Lambda, exp.Dot, exp.Bracket,
    exp.TableSample, exp.Into, exp.Lock, exp.Command, exp.Collate, exp.AtTimeZone,
)  # fmt: skip
_POSITIVE_ONLY = {"ln": ">", "log": ">", "log10": ">", "log2": ">", "sqrt": ">="}


@dataclass(frozen=True, eq=False)
class Measurement:
    """Aggregates across units. Its noisy table has `k0`... for the keys, `a0`... for the
    aggregates, their intervals, `g0`... for whether a key is rolled up, and `place`.
    """

    name: str
    rows: Source
    keys: list[Term]
    sets: list[tuple[int, ...]]  # the keys of each grouping set
    aggregates: list[Aggregate] = field(default_factory=list)
    selected: dict[str, Term] = field(default_factory=dict)  # by the names that SELECT gives keys


@dataclass(frozen=True, eq=False)
class Result:
    """`sql` gives a column for each of `names`, then an interval for each that is a figure."""

    sql: str
    names: Sequence[str]
    figures: Sequence[bool]
    inputs: Mapping[str, Table | Measurement]

    @property
    def is_noisy(self) -> bool:
        return any(isinstance(part, Measurement) for part in self.inputs.values())

    @property
    def figure_names(self) -> list[str]:
        return [name for name, figure in zip(self.names, self.figures, strict=True) if figure]

    def aliased(self, alias: str) -> str:
        """As an item of a FROM clause."""
        columns = [*self.names, *map(interval_name, self.figure_names)]
        return f"({self.sql}) AS {quoted(alias)}({', '.join(map(quoted, columns))})"

    def run(self, noisy: Callable[[Measurement], pa.Table]) -> pa.Table:
        tables = {
            name: part.visible() if isinstance(part, Table) else noisy(part)
            for name, part in self.inputs.items()
        }
        return local.run(self.sql, tables)


def interval_name(name: str) -> str:
    return f" interval of {name}"


def quoted(name: str) -> str:
    return sql_of(exp.to_identifier(name))


def output_name(item: Any) -> str:
    """An alias; or else `sex`, `count`, `avg_age` and so on."""
    if item.alias or isinstance(item, exp.Column):
        return str(item.alias_or_name)
    return re.sub(r"[^\w.]+", "_", shown(item).lower()).strip("_") or "column"


def finished(
    select: Any,
    names: Sequence[str],
    sources: Mapping[str, Result],
    bind: Callable[[Any], Result],
    inputs: Mapping[str, Table | Measurement],
) -> Result:
    """The result of a SELECT whose FROM is already written out. `bind` takes each subquery."""
    inputs = dict(inputs)
    inner: dict[str, Result] = {}

    def written(node: Any) -> Any:
        if isinstance(node, _FORBIDDEN):
            raise InputError(f"A query cannot hold {shown(node)}.")
        if node is select or not isinstance(node, exp.Query):
            return node
        result = bind(node)
        inputs.update(result.inputs)
        columns = ", ".join(map(quoted, result.names))
        text = f"SELECT {columns} FROM {result.aliased('t')}"
        inner[text] = result
        return exp.Subquery(this=exp.var(text)) if isinstance(node, exp.Subquery) else exp.var(text)

    def of_name(node: Any) -> str | None:
        if isinstance(node, exp.Subquery):
            result = inner.get(node.this.name)
            if result is None or not result.figures[0]:
                return None
            return f"(SELECT {quoted(interval_name(result.names[0]))} FROM {result.aliased('t')})"
        for alias, source in sources.items():
            for name, figure in zip(source.names, source.figures, strict=True):
                if fold(node.table) in ("", alias) and fold(name) == fold(node.name):
                    return f"{quoted(alias)}.{quoted(interval_name(name))}" if figure else None
        return earlier.get(fold(node.name))

    select = select.transform(written, copy=False)
    earlier: dict[str, str | None] = {}
    found = []
    for item, name in zip(select.expressions, names, strict=True):
        found.append(Intervals(of_name)(item.unalias()))
        earlier[fold(name)] = found[-1]
    group = select.args.get("group")
    if group and not group.args.get("all"):  # a figure that is grouped by brings its interval
        keys = [
            select.expressions[int(k.name) - 1].unalias()
            if k.is_int and 0 < int(k.name) <= len(names)
            else k
            for k in group.expressions
        ]
        columns = [c for key in keys for c in key.find_all(exp.Column)]
        group.set(
            "expressions", [*group.expressions, *(exp.var(i) for c in columns if (i := of_name(c)))]
        )
    select.set(
        "expressions",
        [
            exp.alias_(i.unalias(), n, quoted=True)
            for i, n in zip(select.expressions, names, strict=True)
        ],
    )
    for node in reversed(list(select.find_all(exp.Cast, exp.Anonymous))):
        _make_total(node)
    for interval in filter(None, found):
        select.append("expressions", exp.var(interval))
    return checked(Result(sql_of(select), names, [bool(i) for i in found], inputs))


def combined(node: Any, left: Result, right: Result) -> Result:
    """UNION, INTERSECT or EXCEPT, with its own ORDER BY and LIMIT."""
    if len(left.names) != len(right.names):
        raise InputError(f"The two sides of {node.key.upper()} differ in their number of columns.")
    figures = [a or b for a, b in zip(left.figures, right.figures, strict=True)]

    def side(part: Result) -> str:
        names = [quoted(name) for name in part.names]
        intervals = [
            quoted(interval_name(name))
            if own
            else f"[TRY_CAST({text} AS DOUBLE), TRY_CAST({text} AS DOUBLE)]"
            for name, text, own, figure in zip(
                part.names, names, part.figures, figures, strict=True
            )
            if figure
        ]
        return f"SELECT {', '.join(names + intervals)} FROM {part.aliased('t')}"

    word = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
    return checked(
        Result(
            f"{side(left)} {word} {side(right)}",
            left.names,
            figures,
            {**left.inputs, **right.inputs},
        )
    )


def checked(result: Result) -> Result:
    if len(result.sql) > MOST_CHARACTERS:
        raise InputError("The query is too large, once its CTEs and intervals are written out.")
    return result


def _make_total(node: Any) -> None:
    """Noise can make a count negative, and after the charge nothing should fail."""
    if type(node) is exp.Cast and not bare(node.this).is_string:
        node.replace(exp.TryCast(this=node.this, to=node.to))
    elif (sign := _POSITIVE_ONLY.get(called(node))) and node.expressions:
        last = node.expressions[-1]
        last.replace(exp.var(f"list_filter([{sql_of(last)}], lambda x: x {sign} 0)[1]"))
