"""Handles on a unit's rows in several tables, each with its parents, children and siblings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.stored import to_numpy
from dprelease.engines.tree import Pick, TreeSql
from dprelease.errors import MeterError
from dprelease.metering.row_bound import WholeUnitRows
from dprelease.metering.rows import Rows
from dprelease.metering.secret import Keyed, Records, Sealed
from dprelease.predicate import Predicate
from dprelease.schema import Schema


class TreeRows(Sealed):
    """The rows of a release that pays for whole units. `engines.tree` numbers the nodes."""

    __slots__ = ("_limit", "_rows", "_sql")

    def __init__(self, rows: Rows, limit: int | None) -> None:
        if not isinstance(rows, WholeUnitRows) or not rows.schema.unit.column or rows.schema.weight:
            raise MeterError("Relatives need whole units, with a column and without a weight.")
        self._rows, self._limit = rows, limit
        self._sql = TreeSql(rows._engine, rows._where, limit)

    def units(self) -> Records[NDArray[np.int64]]:
        """How many there are. A record is a unit."""
        found = self._rows._engine.aggregate(self._sql.units())
        return self._rows._by_unit(to_numpy(found["units"]), 1, "tree units")

    def most_children(self, node: int) -> Records[Keyed]:
        """Units by the most rows of `node` that one of their parents has. A record is a unit."""
        found = self._rows._engine.aggregate(self._sql.most_children(node)).sort_by("size")
        sizes = Keyed([to_numpy(found["size"])], to_numpy(found["units"]))
        return self._rows._by_unit(sizes, 1, "most children", node, self._limit)

    def relatives(self, node: int, picks: Sequence[Pick], max_rows: int) -> Rows:
        """One table with at most `max_rows` rows of each unit, for the same meter.

        A row may show its ancestors, a sibling, and how many children any of them has. All of these
        are its own unit's, so however many children, grandchildren or sibling pairs a unit has, it
        adds at most `max_rows` rows here, and changes no row of another unit. A sibling that the
        sample left out is still shown: that is why the charge must cover the whole unit.
        """
        unit = {"column": "_" * (1 + max(len(pick.column.name) for pick in picks))}
        columns = {pick.column.name: pick.column for pick in picks}
        schema = Schema(unit=unit | {"max_rows": max_rows}, columns=columns)
        if len(columns) < len(picks):
            raise MeterError("Each pick needs a name of its own.")
        sql = self._sql.relatives(node, picks, max_rows)
        engine = self._rows._engine.derive(lambda session: sql, schema)
        return Rows(engine, schema, Predicate.ALWAYS).bind(self._rows._meter)
