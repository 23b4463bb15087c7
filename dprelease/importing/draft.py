"""A table as another tool describes it, and the schema that is drafted from that."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from dprelease.errors import InputError, SchemaError
from dprelease.importing.fields import Field
from dprelease.schema import Schema, fold

_PREAMBLE = (
    "Imported from {origin}. Everything in a schema is treated as public, but such files are often "
    "generated from the private data. Make sure that each bound and value is known without it, "
    "then change each `from_data` to `confirmed`."
)
_CHOOSE_UNIT = (
    "Say what is protected: `unit: row` if each person has one row, or else "
    "`unit: {column: NAME, max_rows: N}`. The options are --unit and --max-rows."
)


@dataclass(frozen=True)
class Imported:
    """A draft: every column is marked `from_data: unconfirmed`, and the unit may be left open."""

    origin: str
    fields: dict[str, Any]
    notes: list[str]  # what was left out or changed, and what is still to be decided

    @property
    def schema(self) -> Schema:
        """Once its bounds and values are known to be public, register `schema.confirmed()`."""
        return Schema.from_dict(self.fields)

    def to_yaml(self) -> str:
        paragraphs = [_PREAMBLE.format(origin=self.origin), *(f"- {note}" for note in self.notes)]
        comments = (
            textwrap.fill(text, 98, initial_indent="# ", subsequent_indent="#   ") + "\n"
            for text in paragraphs
        )
        return "".join(comments) + yaml.safe_dump(
            self.fields, sort_keys=False, default_flow_style=None, allow_unicode=True, width=96
        )


@dataclass
class Draft:
    """A schema being imported. Notes become YAML comments, so quote foreign text with `!r`."""

    origin: str
    fields: list[Field] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)  # the columns that name a person
    max_rows: int | None = None  # with no identifier, this is the curator's word
    separator: str | None = None
    header: list[str] = field(default_factory=list)  # for a data file that has none
    file: dict[str, str] = field(default_factory=dict)  # further keys under `file`
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def leave_out(self, name: str, why: str) -> None:
        self.note(f"{name!r} is left out: {why}.")

    def note_unread(self, keys: Iterable[str], column: str | None = None) -> None:
        if listed := ", ".join(map(repr, dict.fromkeys(keys))):
            self.note(f"{f'{column!r}: these' if column else 'These'} are not imported: {listed}.")

    def note_keys(self, primary: Sequence[str], *, foreign: bool) -> None:
        if primary:
            self.note(
                f"The primary key {', '.join(map(repr, primary))} is not taken as the unit: it "
                "names a row, and a person may have many."
            )
        if foreign:
            self.note("Foreign keys are not followed. One that names a person may be the unit.")

    def note_group_limits(self, name: str) -> None:
        self.note(f"{name!r}: limits for each group are not imported. A query can set its own.")

    def note_size(self) -> None:
        self.note("The number of rows is not imported: here it is private, and not needed.")

    def finish(self, unit: str | None, max_rows: int | None) -> Imported:
        protected = self._unit(unit, max_rows)
        # Their bounds or values would be a list of the people.
        hidden = set(
            map(fold, [*self.identifiers, *([unit] if unit and fold(unit) != "row" else [])])
        )
        kept = [
            each
            for each in self.fields
            if not hidden & {fold(each.name), fold(each.header or each.name)}
        ]
        columns = {each.name: each.entry(self.note) | {"from_data": "unconfirmed"} for each in kept}
        if len(columns) < len(kept) or not columns:
            raise SchemaError("A schema needs at least one usable column, and distinct names.")
        options = {"separator": self.separator, "header": self.header, "decimal": self._decimal()}
        given = {"unit": protected, "file": {k: v for k, v in options.items() if v} | self.file}
        fields = {key: part for key, part in given.items() if part} | {"columns": columns}
        incomplete = protected != "row" and "max_rows" not in protected
        Schema.from_dict(fields | {"unit": "row"} if incomplete else fields)
        return Imported(self.origin, fields, self.notes)

    def _unit(self, unit: str | None, max_rows: int | None) -> Any:
        if max_rows is not None and max_rows < 1:
            raise InputError("The row limit must be 1 or more.")
        if unit is None and len(self.identifiers) > 1:
            self.note(
                f"Several columns name a person: {', '.join(map(repr, self.identifiers))}. A unit "
                f"has one, so join them in the data, or choose the widest. {_CHOOSE_UNIT}"
            )
            return {}
        declared = list(map(self._in_file, self.identifiers))
        if unit is None or list(map(fold, declared)) == [fold(self._in_file(unit))]:
            column, limit = next(iter(declared), None), max_rows or self.max_rows
        elif fold(unit) == "row":
            column, limit = None, max_rows or 1
        else:
            column, limit = self._in_file(unit), max_rows
        if unit and declared and column not in declared:
            self.note(f"The source protects {declared[0]!r}, and another unit was chosen.")
        if limit is None:
            self.note(
                "Add the unit's `max_rows`: the most rows that it keeps."
                if column
                else _CHOOSE_UNIT
            )
            return {"column": column} if column else {}
        if column is None and limit > 1:
            self.note(f"No column names a person, so nothing enforces the limit of {limit} rows.")
        if column is None:
            return "row" if limit == 1 else {"max_rows": limit}
        return {"column": column, "max_rows": limit}

    def _in_file(self, name: str) -> str:
        found = (each.header or each.name for each in self.fields if fold(each.name) == fold(name))
        return next(found, name)

    def _decimal(self) -> str | None:
        marks = {each.decimal for each in self.fields if each.decimal}
        if len(marks) > 1:
            self.note("Columns differ in their decimal mark, so unclear numbers will be refused.")
        return marks.pop() if len(marks) == 1 else None
