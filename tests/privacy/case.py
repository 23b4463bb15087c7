"""What a family tells the privacy tests. Every file in `cases/` lists its own as `CASES`."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from random import Random
from typing import Any

from dprelease.schema import Schema

USER = {"column": "user", "max_rows": 3}


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """One call of a public function, on small tables that are made up from the schema.

    `release(data, epsilon=...)` makes the call, with `delta=` too if the case has one.
    `covers` is the table of methods and the entry of it that the call runs.
    `row(random)` may give some columns of a row, where values drawn from the schema would not do.
    `background` rows are in every table, for methods that do little on a handful of rows.
    Among linked tables, they are the rows of the public ones.
    """

    name: str
    schema: Mapping[str, Any]
    release: Callable[..., Any]
    covers: tuple[Mapping[str, Any], str] | None = None
    where: str | None = None
    delta: float = 0
    row: Callable[[Random], Mapping[str, Any]] | None = None
    background: Sequence[Mapping[str, Any]] = ()

    @cached_property
    def parsed(self) -> Schema:
        return Schema.from_dict(self.schema)

    @property
    def public_rows(self):
        return list(self.background) if self.parsed.tables else []

    def __repr__(self):
        return self.name


def table_cases(name, columns, release, *, where, **options):
    """Two cases: plain rows, and users with many weighted rows seen through a predicate."""
    users = {"unit": USER, "weight": "weight", "columns": columns}
    rows = {"unit": "row", "columns": columns}
    return [
        Case(name=f"{name}/rows", schema=rows, release=release, **options),
        Case(name=f"{name}/users", schema=users, release=release, where=where, **options),
    ]


def families():
    return sorted(path.stem for path in Path(__file__).with_name("cases").glob("*.py"))


@cache
def cases_of(family):
    return list(importlib.import_module(f"tests.privacy.cases.{family}").CASES)


def all_cases():
    return [case for family in families() for case in cases_of(family)]
