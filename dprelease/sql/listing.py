"""Every value that expressions can take, from the schema and public tables alone.

These are the groups that a query shows whether or not they hold a row. Privacy does not rest on
the list being complete: a row whose key is not in it is left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dprelease.sql import local
from dprelease.sql.extents import Extents
from dprelease.sql.tables import ARROW_TYPES, Scan
from dprelease.sql.terms import DAY, FORMS, Term, render

MOST_VALUES = 1_000_000
_SUMMARIES = ("count", "sum", "quantile", "typical")
_CHOICES = ("maybe", "either", "min", "max")  # each is one of the values of its arguments
_FRAGMENTS = ("when", "else", "list", "calendar", "within")


@dataclass(frozen=True, eq=False)
class Listed:
    """The combinations that some of the terms can take: a column `k<place>` for each."""

    places: list[int]
    rows: pa.Table


@dataclass(frozen=True, eq=False)
class _Variable:
    """A public table, or the values of a term that is not looked into."""

    name: str
    size: int
    rows: Any
    is_table: bool = False


class Lister:
    """For inlined terms, on rows of which `facts` hold."""

    def __init__(self, facts: Sequence[Term] = ()) -> None:
        self._facts = facts
        self._extents = Extents(facts)
        self._variables: dict[Any, _Variable] = {}
        self._owners: dict[str, _Variable] = {}
        self._equal = {
            one: other
            for fact in facts
            if fact.op == "="
            for one, other in (fact.args, fact.args[::-1])
            if other.op == "leaf" and other.value.scan.table.rows is not None
        }

    def combinations(self, terms: Sequence[Term]) -> list[Listed]:
        """Terms that depend on each other are listed together. Those in no part have no list."""
        known = {at: found for at, term in enumerate(terms) if (found := self._abstract(term))}
        parts = []
        for variables, facts in self._components([self._uses(term) for term in known.values()]):
            own = {
                at: t for at, t in known.items() if self._uses(t) and self._uses(t)[0] in variables
            }
            parts.append(self._run(own, variables, facts))
        constants = {at: term for at, term in known.items() if not self._uses(term)}
        return parts + ([self._run(constants, [], [])] if constants else [])

    def most_matches(self, terms: Sequence[Term]) -> int | None:
        """The most rows of one public table that agree on `terms`. Row-linear prices rest on it."""
        scans = {
            p.value.scan if p.op == "leaf" else None
            for t in terms
            for p in t.walk()
            if p.op != "constant" and (not p.args or p.op in (*_CHOICES, *_SUMMARIES))
        }
        if len(scans) != 1 or (scan := scans.pop()) is None or scan.table.rows is None:
            return None
        keys = [render(t.rewritten(_stored), "duckdb") for t in terms]
        known = " AND ".join(f"{key} IS NOT NULL" for key in keys)
        sql = (
            f"SELECT MAX(n) FROM (SELECT COUNT(*) AS n FROM t WHERE {known} "
            f"GROUP BY {', '.join(keys)})"
        )
        return int(local.run(sql, {"t": scan.table.rows()})[0][0].as_py() or 1)

    def _components(self, uses: list[list[_Variable]]) -> list[tuple[list[_Variable], list[Term]]]:
        """Variables that must be listed together, with the facts that narrow them."""
        parts: list[tuple[list[_Variable], list[Term]]] = []

        def merge(variables: list[_Variable], facts: list[Term]) -> None:
            touched = [part for part in parts if {*part[0]} & {*variables}]
            parts[:] = [part for part in parts if not {*part[0]} & {*variables}]
            every = dict.fromkeys([*(v for part in touched for v in part[0]), *variables])
            parts.append((list(every), [*(f for part in touched for f in part[1]), *facts]))

        for variables in filter(None, uses):
            merge(variables, [])
        pending = (
            [found for fact in self._facts if (found := self._abstract(fact))] if parts else []
        )
        while usable := next((fact for fact in pending if self._narrows(fact, parts)), None):
            pending.remove(usable)
            merge(self._uses(usable), [usable])
        return parts

    def _narrows(self, fact: Term, parts: list[tuple[list[_Variable], list[Term]]]) -> bool:
        uses = self._uses(fact)
        new = [v for v in uses if not any(v in part[0] for part in parts)]
        if len(new) == len(uses) or not all(v.is_table for v in new):
            return False
        is_join = fact.op == "=" and all(len(self._uses(side)) == 1 for side in fact.args)
        return is_join or (not new and math.prod(v.size for v in uses) <= MOST_VALUES)

    def _run(self, terms: dict[int, Term], variables: list[_Variable], facts: list[Term]) -> Listed:
        items = ", ".join(f"{render(term, 'duckdb')} AS k{at}" for at, term in terms.items())
        source = "FROM " + ", ".join(v.name for v in variables) if variables else ""
        where = " AND ".join(render(fact, "duckdb") for fact in facts) or "TRUE"
        sql = f"SELECT DISTINCT {items} {source} WHERE {where} LIMIT {MOST_VALUES + 1}"
        return Listed(list(terms), local.run(sql, {v.name: v.rows() for v in variables}))

    def _uses(self, term: Term) -> list[_Variable]:
        return list(dict.fromkeys(self._owners[p.value] for p in term.walk() if p.op == "column"))

    def _abstract(self, term: Term) -> Term | None:
        """`term` over variables whose values are known, or None."""
        if term.op == "constant":
            return term
        if term.op == "leaf" and term.value.scan.table.rows is not None:
            return self._of_table(term.value.scan, term)
        if term.op in FORMS and term.op not in (*_SUMMARIES, *_CHOICES):
            parts = [self._abstract(part) for part in term.args]
            if term.op == "within" and parts[0]:
                return parts[0]
            if all(parts):
                found = replace(term, args=tuple(filter(None, parts)))
                sizes = [v.size for v in self._uses(found)]
                if len(sizes) < 2 or math.prod(sizes) <= MOST_VALUES or term.op == "=":
                    return found
        if term.op in _FRAGMENTS[:-1] or term.kind in ("null", "key"):
            return None
        whole = self._of_choices(term) or self._of_range(term)
        return whole or (self._abstract(self._equal[term]) if term in self._equal else None)

    def _of_table(self, scan: Scan, leaf: Term) -> Term:
        given: Any = scan.table.rows

        def rows() -> pa.Table:
            table = given()
            if scan.optional:
                table = table.take(pa.array([*range(len(table)), None], pa.int64()))
            return table.rename_columns([f"{variable.name}_{n}" for n in table.column_names])

        fresh = _Variable(f"t{len(self._variables)}", len(given()) + 1, rows, is_table=True)
        variable = self._variables.setdefault(scan, fresh)
        self._owners[name := f"{variable.name}_{leaf.value.stored}"] = variable
        return Term("column", (), leaf.kind, name)

    def _of_choices(self, term: Term) -> Term | None:
        if term.op not in (*_CHOICES, "case", "coalesce"):
            return None
        options = [part.args[-1] if term.op == "case" else part for part in term.args]
        # A fact about the choice itself could not be used before its options are listed.
        lister = Lister([fact for fact in self._facts if term not in fact.walk()])
        found = [lister.combinations([option]) for option in options]
        if not all(found):
            return None
        kind = ARROW_TYPES.get(term.kind, pa.int64())
        cells = pa.concat_arrays([parts[0].rows[0].combine_chunks().cast(kind) for parts in found])
        return self._variable(term, cells.drop_null().unique())

    def _of_range(self, term: Term) -> Term | None:
        extent, step = self._extents(term), DAY if term.kind == "date" else 1
        if term.kind == "boolean":
            return self._variable(term, pa.array([False, True]))
        zoned = term.op == "leaf" and term.kind == "date" and term.column and term.column.timezone
        if (
            not extent.whole
            or not extent.bounded
            or zoned
            or term.kind == "time"
            or max(-extent.low, extent.high) >= 2**62
        ):
            return None
        first, last = -(-int(extent.low) // step), int(extent.high) // step
        if last - first >= MOST_VALUES:
            return None
        cells = pa.array(np.arange(first, last + 1) * step)
        return self._variable(term, cells.cast(ARROW_TYPES.get(term.kind, pa.int64()), safe=False))

    def _variable(self, term: Term, cells: pa.Array) -> Term:
        if self._extents(term).nullable:
            cells = pa.concat_arrays([cells, pa.nulls(1, cells.type)])
        name = f"t{len(self._variables)}"
        fresh = _Variable(name, len(cells), lambda: pa.table({f"{name}_value": cells}))
        variable = self._variables.setdefault(term, fresh)
        self._owners[f"{variable.name}_value"] = variable
        return Term("column", (), term.kind, f"{variable.name}_value")


def _stored(term: Term) -> Term | None:
    return Term("column", (), term.kind, term.value.stored) if term.op == "leaf" else None
