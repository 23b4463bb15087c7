"""Relational steps that are unit-local by construction. Part of the trusted code.

Every private row carries its unit. Each step that brings rows together (a join, a subquery, a
group, a window) adds equality of the units to whatever the query asked for. So each output row
belongs to one unit, and depends only on that unit's rows and on public tables (Wilson et al. 2020).
The binder refuses a query whose meaning that would change, but privacy does not rest on it.

All columns of a query have names of their own, so nothing needs to be qualified.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from dprelease.sql.terms import TRUE, Term, call, form, listed

Names = Iterator[str]


@dataclass(frozen=True)
class Step:
    """Rows, as an item of a FROM clause. Public rows have no `unit`."""

    sql: Term
    columns: tuple[Term, ...]
    unit: Term | None = None
    lot: Term | None = None  # a hash of values of this unit alone
    weight: Term | None = None  # how many identical rows this stands for
    survey_weight: Term | None = None

    @property
    def carried(self) -> dict[str, Term]:
        """What goes with every row, whatever the query selects."""
        found = {key: getattr(self, key) for key in ("unit", "lot", "weight", "survey_weight")}
        return {key: term for key, term in found.items() if term is not None}


def named(term: Term, names: Names) -> Term:
    """A new column that holds `term`."""
    column = term.column if term.op == "column" or term.kind in ("category", "key") else None
    return Term("column", (), term.kind, next(names), column, term.owner, inlined(term))


def inlined(term: Term) -> Term:
    """`term` in terms of the tables' own columns. For analysis, not for running."""
    if term.op == "sql":
        return Term("unknown", (), term.kind, object())
    return term.rewritten(
        lambda part: (
            inlined(part) if part.op == "sql" else part.origin if part.op == "column" else None
        )
    )


def same_unit(one: Term | None, other: Term | None) -> Term:
    return TRUE if one is None or other is None else call("=", "boolean", one, other)


def filtered(step: Step, condition: Term) -> Step:
    return replace(step, sql=form("(SELECT * FROM {0} WHERE {1})", step.sql, condition))


def projected(step: Step, terms: Sequence[Term], names: Names) -> Step:
    return _selected(step, terms, step.carried, names, "(SELECT {0} FROM {1})")


def joined(left: Step, right: Step, kind: str, condition: Term, names: Names) -> Step:
    """`kind` is INNER, LEFT or FULL. A row that finds no match must itself be private, unless both
    sides are public: whether a public row is matched depends on every unit.
    """
    private = left.unit is not None, right.unit is not None
    if (kind == "LEFT" and private == (False, True)) or (kind == "FULL" and len({*private}) > 1):
        raise ValueError("an outer join cannot keep public rows")
    on = call("AND", "boolean", condition, same_unit(left.unit, right.unit))
    second = "{1}" if kind == "INNER" else "(SELECT * FROM {1})"  # which may itself be a join
    sql = form(f"{{0}} {kind} JOIN {second} ON {{2}}", left.sql, right.sql, on)
    carried = right.carried | left.carried
    if kind == "FULL" and carried:
        either = {
            key: call("coalesce", term.kind, term, right.carried.get(key, term))
            for key, term in carried.items()
        }
        carried = {key: named(term, names) for key, term in either.items()}
        sql = form("(SELECT *, {0} FROM {1})", _aliased(either.values(), carried.values()), sql)
    return Step(sql, left.columns + right.columns, **carried)


def extended(step: Step, terms: Sequence[Term], names: Names) -> Step:
    """The same rows, with `terms` as further columns."""
    if not terms:
        return step
    columns = tuple(named(term, names) for term in terms)
    sql = form("(SELECT *, {0} FROM {1})", _aliased(terms, columns), step.sql)
    return replace(step, sql=sql, columns=step.columns + columns)


def grouped(step: Step, keys: Sequence[Term], aggregates: Sequence[Term], names: Names) -> Step:
    """The keys and then the aggregates, for each group of each unit."""
    first = len(step.columns)
    step = extended(step, keys, names)  # in GROUP BY, a constant would be read as a position
    by = [*step.columns[first:], *([step.unit] if step.unit else [])]
    carried = {
        key: term if key == "unit" else call("min", term.kind, term)
        for key, term in step.carried.items()
    }
    text = "(SELECT {0} FROM {1} GROUP BY {2})" if by else "(SELECT {0} FROM {1})"
    return _selected(step, [*step.columns[first:], *aggregates], carried, names, text, listed(*by))


def windowed(step: Step, windows: Sequence[Term], names: Names) -> Step:
    """The same rows, with a further column for each of `windows`.

    A window's arguments are its function, its partition and its order; its value is its frame, and
    whether ties matter. An engine orders ties by where rows happen to lie, which other units
    affect. So rows are first numbered within their unit by their own values, and rows that this
    cannot tell apart are alike in all that a query can compute with.
    """
    unit, count = [step.unit] if step.unit else [], len(step.columns)
    values = [
        call("to text", "text", c) if c.kind == "key" else c
        for c in step.columns
        if c.kind != "key" or c.column
    ]
    own = [*values, *(term for key, term in step.carried.items() if key != "unit")]
    own = [form("{0} NULLS LAST", term) for term in own]  # the engines' defaults differ
    step = extended(step, [_over(form("ROW_NUMBER()"), unit, own, "")], names)
    terms = []
    for window in windows:
        function, partition, order = window.args
        frame, ties_matter = window.value
        tie = step.columns[count:] if ties_matter else ()
        over = _over(function, [*unit, *partition.args], [*order.args, *tie], frame)
        terms.append(replace(over, kind=window.kind))
    return extended(step, terms, names)


def stacked(parts: Sequence[Step], names: Names) -> Step:
    """UNION ALL of steps whose columns are alike."""
    first = projected(parts[0], parts[0].columns, names)
    selects = [form("SELECT * FROM {0}", first.sql)] + [
        form("SELECT {0} FROM {1}", listed(*part.columns, *part.carried.values()), part.sql)
        for part in parts[1:]
    ]
    text = " UNION ALL ".join(f"{{{at}}}" for at in range(len(parts)))
    return replace(first, sql=form(f"({text})", *selects))


def subquery(inner: Step, selected: Term, outer_unit: Term | None) -> Term:
    """A SELECT over those rows of `inner` that belong to the unit of the row that asks."""
    if inner.unit is not None and outer_unit is None:
        raise ValueError("private rows cannot be read on behalf of a public one")
    own = same_unit(inner.unit, outer_unit)
    return form("SELECT {0} FROM {1} WHERE {2}", selected, inner.sql, own)


def _over(function: Term, partition: Sequence[Term], order: Sequence[Term], frame: str) -> Term:
    text = "PARTITION BY {1} " * bool(partition) + "ORDER BY {2} " * bool(order)
    return form(f"{{0}} OVER ({text}{frame})", function, listed(*partition), listed(*order))


def _selected(
    step: Step,
    terms: Sequence[Term],
    carried: Mapping[str, Term],
    names: Names,
    text: str,
    *more: Term,
) -> Step:
    columns = tuple(named(term, names) for term in terms)
    kept = {key: named(term, names) for key, term in carried.items()}
    items = _aliased([*terms, *carried.values()], [*columns, *kept.values()])
    return Step(form(text, items, step.sql, *more), columns, **kept)


def _aliased(terms: Iterable[Term], columns: Iterable[Term]) -> Term:
    pairs = [form("{0} AS {1}", *pair) for pair in zip(terms, columns, strict=True)]
    return form("{all}", *pairs)
