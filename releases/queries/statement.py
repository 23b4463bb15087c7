"""A query, bound to a data set and its public tables."""

from collections.abc import Mapping
from typing import Any

from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.predicate import Predicate, parse_predicate
from dprelease.releases.queries.output import made_up
from dprelease.releases.queries.public_tables import read_public_table
from dprelease.runtime.gate import matched_to_units
from dprelease.schema import fold
from dprelease.sql import regions
from dprelease.sql.binder import Binder
from dprelease.sql.results import Measurement, Result
from dprelease.sql.running import most_joined_rows
from dprelease.sql.steps import inlined
from dprelease.sql.tables import tables_of
from dprelease.sql.terms import Term, leaves

MOST_MEASUREMENTS = 16


class Statement:
    """`where` is what the accountant prices, and what the engine keeps of the private table."""

    def __init__(
        self, text: str, data: Dataset, given: Mapping[str, Any], *, every_row: bool = False
    ) -> None:
        if not isinstance(given, Mapping):
            raise InputError("`tables` maps each public table's name to a file or DataFrame.")
        self.schema = data.schema
        tables = tables_of(self.schema, data.table_name or data.name, data.public_rows)
        if data.table_name:
            tables.setdefault(fold(data.name), tables[fold(data.table_name)])
        self.public_inputs, self.digests = {}, {}
        for label, source in given.items():
            if (name := fold(str(label))) in tables:
                raise InputError(f"The data set has a table called {name!r}. Use another name.")
            self.public_inputs[name] = data.public_input(source, "joined table", str(label))
            tables[name], self.digests[name] = read_public_table(
                name, self.public_inputs[name].source
            )
        binder = Binder(tables, self.schema.views, made_up)
        result: Any = binder.bind(text, final=True, every_row=every_row)
        self.text, self.tree = text.strip(), binder.tree
        self.result: Result = result
        self.tests = binder.tests
        self.measurements, self.notes, self.degree = (
            binder.measurements,
            binder.notes,
            binder.degree,
        )
        if not self.measurements:
            raise InputError("The query reads no private table, so needs no private release.")
        if len(self.measurements) > MOST_MEASUREMENTS:
            raise InputError(f"At most {MOST_MEASUREMENTS} SELECTs can aggregate across units.")
        self.result.run(made_up)  # so that whatever could fail does so before the charge
        self._scans = [scan for scan in binder.scans if scan.table.private]
        self._given_where = self.where = data.predicate
        if len(self._scans) == 1 and not self.schema.tables:
            self.where &= regions.selection(self._scans[0])
        for name in {name for test in self.tests for name in self._matched_to_units(test)} & {
            *self.digests
        }:
            self.public_inputs[name] = matched_to_units(self.public_inputs[name])
        if most := most_joined_rows(self.degree):
            self.notes.append(
                f"Many rows of a unit meet many in a join, so a unit with more than {most:,} "
                "rows in a table is left out of it."
            )
        if self.schema.unit.per and (
            len(self._scans) > 1 or any(not m.rows.scan for m in self.measurements)
        ):
            self.notes.append(
                f"Joins, groups and windows treat each {self.schema.unit.column} in "
                f"each {self.schema.unit.per} apart."
            )

    @property
    def column_names(self) -> list[str]:
        ends = [f"{name}_{end}" for name in self.result.figure_names for end in ("low", "high")]
        return [*self.result.names, *ends]

    @property
    def labelled(self) -> dict[str, list[str]]:
        """The table and column of the schema behind each key that has words to be shown by."""
        keys = {n: inlined(key) for m in self.measurements for n, key in m.selected.items()}
        return {
            name: [key.value.scan.table.name, key.column.name]
            for name, key in keys.items()
            if name in self.result.names and key.op == "leaf" and key.column is not None
            if key.column.label or key.column.value_labels
        }

    def keep_predicate(self, text: str | None) -> None:
        """Take the predicate that format 1 stored for this query, if it only says more of columns
        that WHERE computes on. It wrote out tests such as HOUR(seen) = 3, which we do not.
        """
        computed = {leaf.column.name for scan in self._scans for leaf in regions.computed(scan)}
        stored = parse_predicate(text, self.schema)

        def others(where: Predicate) -> set[str]:
            return {test.text for test in where.conditions if test.column.name not in computed}

        if others(stored) == others(self.where) and not computed & self._given_where.columns:
            self.where = stored

    def facts(self, measurement: Measurement) -> list[Term]:
        given = (fact for scan in self._scans for fact in regions.facts_of(self._given_where, scan))
        return [*measurement.rows.facts, *given]

    def _matched_to_units(self, test: Term) -> set[str]:
        """The public tables that a test sets beside the identifier of a unit."""
        unit = fold(self.schema.unit.column or "")
        names = any(
            leaf.owner is not None
            or (unit and fold(getattr(leaf.column, "source", None) or "") == unit)
            for leaf in leaves(test)
        )
        return {leaf.value.scan.table.name for leaf in leaves(test) if names}
