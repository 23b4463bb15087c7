"""Rows with names, and what each name in a SELECT means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from dprelease.errors import InputError
from dprelease.schema import fold
from dprelease.sql.steps import Step
from dprelease.sql.tables import Scan
from dprelease.sql.terms import Term
from dprelease.syntax.parsing import QUOTING, shown


@dataclass(frozen=True)
class Growth:
    """How many rows a unit can have: `copies` × the rows of a table to the power `degree`, times
    the matches in a public table for each of `lookups`, which lists the terms that are looked up.
    """

    degree: int = 0
    copies: int = 1
    lookups: tuple[tuple[Term, ...], ...] = ()


@dataclass(frozen=True)
class Source:
    """Rows that are each within one unit, or public. `facts` are inlined, and hold of every row."""

    step: Step
    names: Sequence[str]
    terms: Sequence[Term]
    facts: tuple[Term, ...] = ()
    growth: Growth = Growth()
    unique: tuple[Term, ...] | None = None  # these tell a unit's rows apart
    scan: Scan | None = None  # if each row still comes from one row of this alone
    faults: dict[str, str] = field(default_factory=dict)

    @property
    def private(self) -> bool:
        return self.step.unit is not None


class Scope:
    """The tables of one FROM clause, by folded alias. `parent` is the scope of an outer query."""

    def __init__(self, parent: "Scope | None" = None) -> None:
        self.parent = parent
        self.sources: dict[str, Source] = {}
        self.merged: dict[str, Term] = {}  # by USING
        self.using: list[Term] = []  # the tests that USING stands for
        self.own_unit: Term | None = None

    @property
    def unit(self) -> Term | None:
        """The unit on whose behalf a subquery here is asked."""
        return self.own_unit or (self.parent.unit if self.parent else None)

    def add(self, alias: str, source: Source) -> None:
        if alias in self.sources:
            raise InputError(f"Two tables are both called {alias!r}. Give one an alias.")
        self.sources[alias] = source

    def find(self, node: Any) -> tuple[str, Term] | None:
        """The column that `node` names here or further out, as its table spells it."""
        return self.own(node) or (self.parent.find(node) if self.parent else None)

    def own(self, node: Any) -> tuple[str, Term] | None:
        table, name = fold(node.table), fold(node.name)
        labels = {fold(label) for source in self.sources.values() for label in source.names}
        if name not in labels:  # hours_per_week finds hours-per-week
            name = next((n for n in sorted(labels) if re.sub("[- ]", "_", n) == name), name)
        found = []
        for alias, source in self.sources.items():
            for label, term in zip(source.names, source.terms, strict=True):
                if table in ("", alias) and fold(label) == name and not node.args.get("db"):
                    if name in source.faults:
                        raise InputError(source.faults[name])
                    found.append((label, term))
        if found and not table and name in self.merged:
            return found[0][0], self.merged[name]
        if len(found) > 1:
            raise InputError(f"The column {shown(node)} is in several tables: say which.")
        return found[0] if found else None

    def missing(self, node: Any) -> InputError:
        if node.table and fold(node.table) not in self.sources:
            return InputError(f"{shown(node)} names a table that is not in the FROM clause.")
        known = ", ".join(dict.fromkeys(n for s in self.sources.values() for n in s.names))
        return InputError(f"There is no column {node.name!r:.60} in {known:.200}. {QUOTING}")

    def expanded(self, items: Sequence[Any]) -> list[Any]:
        """A SELECT list with each star written out."""
        return expanded(
            items, {alias: s.names for alias, s in self.sources.items()}, {*self.merged}
        )


def expanded(items: Sequence[Any], tables: dict[str, Sequence[str]], merged: set[str]) -> list[Any]:
    found = []
    for item in items:
        star = item.this if isinstance(item, exp.Column) else item
        if not isinstance(star, exp.Star):
            found.append(item)
            continue
        wanted = fold(item.table) if star is not item else ""
        if any(star.args.values()) or wanted not in ("", *tables):
            raise InputError(f"In place of {shown(item)}, name the columns.")
        seen: set[str] = set()
        for alias, names in tables.items():
            for name in names if wanted in ("", alias) else ():
                shared = not wanted and fold(name) in merged
                if not (shared and fold(name) in seen):
                    found.append(exp.column(name, None if shared else alias, quoted=True))
                seen.add(fold(name))
    return found
