"""Catching a linked table whose own `id` would be taken for its parent's.

Most tables number their rows in a column called `id`. Read as a reference, it gives visit 7 to
patient 7, so one person's rows count as many people's. Only column names are looked at.
"""

import re
import warnings
from contextlib import suppress
from typing import Any

from dprelease.errors import InputError, PrivacyWarning, SchemaError
from dprelease.reading.formats import explaining_failures
from dprelease.reading.linked import open_linked, table_sources
from dprelease.schema import Schema, fold


def review(data: Any, schema: Schema) -> None:
    """Refuse such a table if another column is named after a parent, and otherwise warn."""
    for name, link in schema.links.items() if len(schema.links) > 1 else ():
        stated = schema.tables[name].parent
        is_root = link.parent is None and link.one_per_unit
        if fold(link.by.column) != "id" or is_root or (stated and stated.by):
            continue
        parents = [link.parent] if link.parent else [n for n in schema.links if n != name]
        for column in _header(data, schema, name):
            for parent in (parent for parent in parents if _is_named_after(column, parent)):
                raise SchemaError(
                    f"{name!r} has both 'id' and {column!r}. If 'id' numbers its own rows, one "
                    f"person's rows would count as many people's. Give {parent!r} `key: id`, and "
                    f"say which column refers to it: `parent: {{table: {parent}, by: {column}}}`."
                )
        warnings.warn(
            f"The column 'id' of {name!r} is taken to say whose each row is. If it only numbers "
            "the rows, one person counts as many and is not protected. Say which column refers to "
            f"the parent: `parent: {{table: {parents[0]}, by: COLUMN}}`.",
            PrivacyWarning,
            stacklevel=5,
        )


def _header(data: Any, schema: Schema, name: str) -> list[str]:
    source = table_sources(data, schema)[name]
    with suppress(InputError), explaining_failures(source):
        return open_linked(source, schema, name).names
    return list(map(str, getattr(source, "columns", ())))  # on Spark


def _is_named_after(column: str, table: str) -> bool:
    """As patient, patient_id and PatientID are after patients."""
    bare, plural = (re.sub(r"[\s_-]", "", fold(text)) for text in (column, table))
    singular = re.sub("ies$", "y", plural).removesuffix("s")
    return bare.removesuffix("id") in (plural, singular)
