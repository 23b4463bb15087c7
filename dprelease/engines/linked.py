"""Linked tables in any engine: typing each, checking its keys, and giving every row its unit."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from dprelease.engines.base import Findings
from dprelease.engines.hashing import hash_column, hash_identifiers, mix
from dprelease.engines.selection import bounding_sql
from dprelease.engines.shared import Relational
from dprelease.engines.stored import IDENTIFIER, POSITION, RANK, UNIT, Layout, Place, Tally
from dprelease.errors import InputError
from dprelease.reading.linked import LinkedRowReader
from dprelease.reading.source import Batch, shorten
from dprelease.schema import Schema, fold
from dprelease.schema.relations import UNIT_DOMAIN, Relation, relations


def typer(
    schema: Schema, name: str, place: Place, separator: str | None = None
) -> Callable[[Batch, Tally], pa.RecordBatch]:
    """Turns cells of one table into stored rows, with identifiers k0, k1 ... but no unit yet."""
    reader, layout = LinkedRowReader(schema, name, place, separator), Layout(schema.alone(name))

    def type_batch(batch: Batch, tally: Tally) -> pa.RecordBatch:
        typed, identifiers = reader.read(batch)
        rows = layout.ranked(layout.store(typed, tally), tally)
        if not identifiers:
            return rows
        rank = rows[RANK].to_numpy().view(np.uint64)
        rows = rows.drop_columns([IDENTIFIER, RANK])
        for number, cells in enumerate(identifiers):
            rank = mix(rank + hash_identifiers(cells))
            rows = rows.append_column(f"k{number}", cells)
        tally["linked", ""] += int(rank.sum())
        return rows.append_column(RANK, pa.array(rank.view(np.int64)))

    return type_batch


class LinkedEngine(Relational):
    """A subclass types each table into a relation `staged`, parents first, and calls `_link`."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._tables = relations(schema)
        self._tallies = {name: Tally() for name in schema.tables}

    @abstractmethod
    def _create(self, name: str, sql: str) -> None:
        """Hold a SELECT's rows for good, under `name`."""

    def _order(self) -> list[str]:
        return [*self.schema.links, *(n for n in self.schema.tables if n not in self.schema.links)]

    def _link(self, name: str, place: Place) -> None:
        """Give each staged row its unit, and refuse rows that would have none, or two."""
        table, link = self._tables[name], self.schema.links.get(name)
        if link is None:
            return self._create(table.sql, "SELECT * FROM staged")
        parent = self._tables[link.parent] if link.parent else None
        rows = f"SELECT *, k0 AS {UNIT} FROM staged"
        if parent and link.by.domain != UNIT_DOMAIN:
            joined = f"staged LEFT JOIN {parent.sql} AS p ON staged.k0 = p.{_key(parent)}"
            rows = f"SELECT staged.*, p.{UNIT} FROM {joined}"
        self._create(table.sql, rows)
        self._check_links(table, parent, place)
        if table.cut != table.sql:
            first_by = table.field(self.schema.unit.first_by or "")
            names = [n for f in table.fields.values() for n in (f.stored, f.link) if n]
            order = first_by.stored if first_by else None
            sql = bounding_sql(table.sql, names, self.dialect, self.schema.max_rows, first_by=order)
            self._create(table.cut, sql)
        return None

    def _check_links(self, table: Relation, parent: Relation | None, place: Place) -> None:
        def refuse(rows: str, link: str, problem: str) -> None:
            first = f"MIN({POSITION}) AS position, MIN_BY({link}, {POSITION}) AS id"
            sql = f"SELECT COUNT(*) AS n, {first} FROM ({rows}) AS faulty"
            found = self.aggregate(sql).to_pylist()[0]
            if found["n"]:
                column = next(f.name for f in table.fields.values() if f.link == link)
                others = f" ({found['n']:,} such in all)" if found["n"] > 1 else ""
                cell = f"column {column!r}: {shorten(str(found['id']))!r}{others}"
                raise InputError(f"{place(found['position'])}, {cell} {problem}")

        if table.key:
            key = _key(table)
            refuse(
                f"SELECT {key}, MAX({POSITION}) AS {POSITION} FROM {table.sql} "
                f"GROUP BY {key} HAVING COUNT(*) > 1",
                key,
                f"is repeated, but a `key` names one row of {table.name}. Remove the repeats, "
                "choose another `key`, or leave `key` out if no table has this one as its parent.",
            )
        if parent:
            refuse(
                f"SELECT k0, {POSITION} FROM {table.sql} AS c WHERE NOT EXISTS "
                f"(SELECT 1 FROM {parent.sql} AS p WHERE p.{_key(parent)} = c.k0)",
                "k0",
                f"is not in {parent.name}.{parent.key}, so the row of {table.name} is an orphan. "
                f"Add the missing parent to {parent.name}, or remove the row.",
            )
        for field in table.fields.values():
            if field.domain == UNIT_DOMAIN and field.link and field.link != "k0":
                refuse(
                    f"SELECT * FROM {table.sql} WHERE {field.link} <> {UNIT}",
                    field.link,
                    "is not the unit of the row's parent. Correct it, or leave the column out "
                    f"of {table.name} in the schema.",
                )

    def sums(self, *arguments: Any) -> NoReturn:
        self.schema.require_one_table()
        raise AssertionError

    records = sums

    def table_digests(self) -> dict[str, tuple[int, str]]:
        return {
            name: (tally["rows", ""], f"{tally['checksum', ''] % 2**64:016x}")
            for name, tally in self._tallies.items()
        }

    def fingerprint(self) -> str:
        total = 0
        for name, tally in self._tallies.items():
            checksum = tally["linked" if name in self.schema.links else "checksum", ""] % 2**64
            total += int(hash_column(fold(name), np.array([checksum], dtype=np.uint64))[0])
        return f"{total % 2**64:016x}"

    def extends(self, fingerprint: str) -> bool:
        return fingerprint == self.fingerprint()

    def findings(self) -> Findings:
        private = [self._tables[name] for name in self.schema.links]
        found = Findings(sum(self._tallies[table.name]["rows", ""] for table in private))
        for name, tally in self._tallies.items():
            own = Layout(self.schema.alone(name)).findings(tally)
            found.remarks.append(f"{name}: {own.rows:,} rows, {self._describe(name)}.")
            found.remarks.extend(f"{name}: {remark}" for remark in own.remarks)
            for kind in ("clamped", "unlisted", "empty") if name in self.schema.links else ():
                getattr(found, kind).update(
                    {f"{name}.{c}": n for c, n in getattr(own, kind).items()}
                )
        return replace(found, **self._count_units(private))

    def _describe(self, name: str) -> str:
        if (link := self.schema.links.get(name)) is None:
            return "public"
        if link.parent:
            return f"each tied to one row of {link.parent} by {link.by.column}"
        return f"each tied to its unit by {link.by.column}"

    def _count_units(self, private: Sequence[Relation]) -> dict[str, Any]:
        limit = self.schema.unit.max_rows or 2**62
        excess = " UNION ALL ".join(
            f"SELECT {UNIT}, GREATEST(COUNT(*) - {limit}, 0) AS n FROM {table.sql} GROUP BY {UNIT}"
            for table in private
        )
        counts = self.aggregate(
            "SELECT COUNT(*) AS units, SUM(n) AS rows_cut, COUNT(NULLIF(n, 0)) AS units_cut "
            f"FROM (SELECT SUM(n) AS n FROM ({excess}) AS each_table GROUP BY {UNIT}) AS each_unit"
        )
        return {name: int(count or 0) for name, count in counts.to_pylist()[0].items()}


def _key(table: Relation) -> str:
    return table.fields[table.key or ""].link or ""
