"""Turning terms into the SQL of one engine session."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from dprelease.schema.relations import UNIT
from dprelease.sql.tables import Table
from dprelease.sql.terms import Term, render

MOST_PAIRS = 10**8  # of one unit's rows, in a join where many meet many


def most_joined_rows(degree: int) -> int | None:
    """The rows that a unit may have in each table, where `degree` tables of them are multiplied."""
    return int(MOST_PAIRS ** (1 / degree) + 1e-6) if degree > 1 else None


class Writer:
    """Private tables are read `cut` or whole, and only where `condition` holds.

    A unit whose joins could exhaust the engine is left out of that table, since the failure would
    tell of it. That depends on its own rows alone.
    """

    def __init__(
        self,
        session: Any,
        *,
        cut: bool,
        degree: int,
        condition: str | None = None,
        noisy_rows: Callable[[Table], pa.Table] | None = None,
    ) -> None:
        self._session, self._cut, self._condition = session, cut, condition
        self._most = most_joined_rows(degree)
        self._noisy_rows = noisy_rows
        self._names: dict[Table, str] = {}

    def __call__(self, term: Term) -> str:
        return render(term, self._session.dialect.name, self._table)

    def _table(self, table: Table) -> str:
        if table not in self._names:
            self._names[table] = self._source(table)
        return self._names[table]

    def _source(self, table: Table) -> str:
        if table.relation is None:
            rows: Any = self._noisy_rows
            return str(self._session.give(table.rows() if table.rows else rows(table)))
        name = table.relation.cut if self._cut else table.relation.sql
        if table.private and self._condition:
            name = f"(SELECT * FROM {name} WHERE {self._condition})"
        if table.private and self._most:
            large = f"SELECT {UNIT} FROM {name} GROUP BY {UNIT} HAVING COUNT(*) > {self._most}"
            name = f"(SELECT * FROM {name} ANTI JOIN ({large}) AS large USING ({UNIT}))"
        return name
