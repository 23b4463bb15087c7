"""Schemas for tables that dprelease wrote itself, whose cells are already derived and typed."""

from typing import Any

from dprelease.schema.schema import Schema

_ABOUT_THE_FILE = ("from", "prefix", "lookup", "format", "missing")


def as_published(schema: Schema, **changes: Any) -> Schema:
    """`schema` less all that describes the original file, with `changes` to its top-level keys."""
    fields: dict[str, Any] = schema.to_dict()
    for table in (fields, *fields.get("tables", {}).values()):
        table.pop("file", None)
        for column in table.get("columns", {}).values():
            for key in _ABOUT_THE_FILE:
                column.pop(key, None)
    return Schema.from_dict(fields | changes)
