"""The predicate that a query's conditions imply of its one private table, for the accountant.

The engine applies that predicate too, so the price is right even if it were drawn too narrow.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from dprelease.accounting.values import Ranges, Texts, Values
from dprelease.predicate import Predicate
from dprelease.predicate.literals import domain, only_null
from dprelease.predicate.tree import FALSE, TRUE, Node, condition, junction
from dprelease.schema import times
from dprelease.sql import clock, values
from dprelease.sql.listing import Lister
from dprelease.sql.tables import Scan
from dprelease.sql.terms import Term, call, leaves

MOST_RANGES = 1_000


def selection(scan: Scan) -> Predicate:
    nodes = [implied(fact, scan) for fact in scan.facts]
    nodes += [_listed(leaf, scan.facts) for leaf in computed(scan)]
    return Predicate(junction("AND", nodes))


def computed(scan: Scan) -> list[Term]:
    """The table's columns that its conditions use in any way but a plain one."""
    used = (leaf for fact in scan.facts for leaf in _computed_on(fact) if _is_own(leaf, scan))
    return list(dict.fromkeys(used))


def facts_of(where: Predicate, scan: Scan) -> list[Term]:
    """What a predicate says of each column on its own, as inlined terms."""
    boxes, facts = where.region().boxes, []
    for field in scan.table.fields:
        if boxes and field.kind != "text" and all(field.name in box for box in boxes):
            allowed: Any = Ranges.of(s for box in boxes for s in getattr(box[field.name], "spans"))  # noqa: B009
            test = values.within(scan.leaf(field), allowed)
            nulls = any(box[field.name].null for box in boxes)
            facts.append(
                call("OR", "boolean", test, call("is null", "boolean", scan.leaf(field)))
                if nulls
                else test
            )
    return facts


def implied(test: Term, scan: Scan, truth: bool = True) -> Node:
    """A condition that holds wherever `test` has this truth. With a null it has neither.

    What is no plain test of a column holds everywhere.
    """
    if test.op == "not":
        return implied(test.args[0], scan, not truth)
    if test.op in ("AND", "OR"):
        parts = [implied(part, scan, truth) for part in _chain(test, test.op)]
        return junction("AND" if (test.op == "AND") == truth else "OR", parts)
    if test.op == "constant":
        return TRUE if test.value is truth else FALSE
    if test.op not in ("within", "is null") or not _is_own(leaf := test.args[-1], scan):
        return TRUE
    column = leaf.column
    passing = test.value if test.op == "within" else only_null(column)
    return condition(column, passing if truth else domain(column) - passing - only_null(column))


def _chain(test: Term, word: str) -> list[Term]:
    return [p for part in test.args for p in _chain(part, word)] if test.op == word else [test]


def _is_own(term: Term, scan: Scan) -> bool:
    return term.op == "leaf" and term.value.scan is scan and term.kind != "key"


def _computed_on(test: Term) -> Iterator[Term]:
    """The columns that a test uses in any way but a plain one."""
    if test.op in ("not", "AND", "OR"):
        for part in test.args:
            yield from _computed_on(part)
    elif test.op not in ("within", "is null") or test.args[-1].op != "leaf":
        yield from leaves(test)


def _listed(leaf: Term, facts: Sequence[Term]) -> Node:
    """The values of a column that can pass tests such as MONTH(day) = 1, or meet a public table."""
    column, timed = leaf.column, leaf.kind in values.TIMES
    if leaf.kind == "float" or (timed and not column.bounded):
        return TRUE
    found = Lister(facts).combinations([clock.periods(Scan.value(leaf), "day") if timed else leaf])
    if not found:
        return TRUE
    cells = found[0].rows[0]
    known, null = cells.drop_null().to_pylist(), bool(cells.null_count)
    passing: Values = (
        Texts(frozenset(known), null=null)
        if leaf.kind == "text"
        else Ranges.of(((v, v) for v in known), null=null)
    )
    if len(passing) > MOST_RANGES or (
        leaf.kind == "text" and not all(v and v == v.strip() and v.isprintable() for v in known)
    ):
        return TRUE
    if timed and isinstance(passing, Ranges):

        def instant(day: float, end: int) -> int:
            return times.span(date.fromordinal(int(day) + 1).isoformat(), column.timezone)[end]

        passing = Ranges.of(((instant(a, 0), instant(b, 1)) for a, b in passing.spans), null=null)
    return condition(column, passing)
