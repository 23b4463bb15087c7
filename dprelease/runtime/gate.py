"""The one check for every input that the guarantee takes to be public.

Nothing protects such an input: a release may repeat it cell for cell. A refusal or a warning here
can depend on private rows, so it is for the curator, and nothing here writes to the ledger.
"""

import csv
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from dprelease import engines
from dprelease.errors import InputError, PrivacyWarning
from dprelease.ledger import chain
from dprelease.ledger.store import Store
from dprelease.ledger.tables import entries
from dprelease.reading.copies import copied_parts
from dprelease.reading.formats import as_path, explaining_failures, is_path
from dprelease.reading.source import Source
from dprelease.release.public_input import PublicInput, lists_in
from dprelease.runtime import recognition
from dprelease.runtime.overlap import content_digest, row_hashes
from dprelease.runtime.snapshot import Snapshot
from dprelease.schema import Schema, fold

JOINED = "joined table"


def admit(snapshot: Snapshot, source: Any, role: str, name: str | None = None) -> PublicInput:
    """Describe a file or DataFrame for the ledger, or refuse it if it holds private rows."""
    file = as_path(source).name if is_path(source) else None
    schema = snapshot.schema if role == JOINED else None
    if owner := recognition.private_owner(snapshot.store, source, snapshot, looked_up_by=schema):
        raise refusal(f"{role} {name or file!r}" if name or file else role, owner)
    try:
        with explaining_failures(source):
            table = recognition.open_plainly(source)
            rows, digest = _size_and_digest(table)
    except InputError:
        if file is None:
            raise
        # A file of another kind, such as a map. Its own reader judges it.
        return PublicInput(role, name, file, None, (), engines.source_digest(source) or "", source)
    return PublicInput(role, name, file, rows, tuple(table.names), digest, source)


def matched_to_units(public: PublicInput) -> PublicInput:
    """`public`, marked as joined on the unit's column. The curator is warned."""
    _warn(
        f"The {public.role} {public.name!r} is joined on the unit's column, so it is a list of "
        "people. Nothing protects it: the result can show who is on it and all that it says of "
        "them. Unless it is already published, do not publish this result."
    )
    return replace(public, lists_units=True)


def review_registration(
    store: Store,
    name: str,
    data: Any,
    schema: Schema,
    *,
    public: bool,
    before: Schema | None = None,
) -> None:
    """Check what registering `data` takes to be public. `before` is the schema it replaces."""
    if schema != before:
        _check_lists(store, name, None if public else data, schema)
        if schema.weight and not schema.unit.column and not public:
            _warn(
                f"With `weight`, a line whose {schema.weight} is 50 stands for 50 different "
                f"people, and the guarantee protects {schema.unit.describe()} among them, not the "
                "line. That suits a table of counts. If a line is one survey respondent, releases "
                f"will expose them: write `survey_weight: {schema.weight}` instead."
            )
    with suppress(InputError), explaining_failures(data):  # what is not one table is not compared
        if not public:
            _warn_if_used_as_public(store, data)
            _warn_of_copied_parts(data, schema)
        elif owner := recognition.private_owner(store, data):
            _warn(
                f"These rows seem to be taken from the private data set {owner!r}. What is "
                "released from public rows is outside its budget, and may be exact."
            )


def _check_lists(store: Store, name: str, data: Any, schema: Schema) -> None:
    """A schema is published, with the contents of any `values_file` and `lookup_file`."""
    tables = (schema, *schema.tables.values())
    own = {fold(c.source or c.name) for table in tables for c in table.columns.values()}
    known = recognition.private_columns(store) | own
    for what, lines in _lists(schema):
        if len(lines) < 2 or known.isdisjoint(map(fold, lines[0])):
            continue
        header = lines[0]
        table = pd.DataFrame([line for line in lines[1:] if len(line) == len(header)], None, header)
        owner = recognition.private_owner(store, table, looked_up_by=schema)
        with suppress(InputError), explaining_failures(data):
            listed = recognition.open_plainly(table)
            held = () if data is None else recognition.private_tables(data, schema)
            if recognition.holds_part(listed, held, name, schema):
                owner = name
        if owner:
            raise refusal(what, owner)
    for public in lists_in(schema.to_dict()):
        if public.lists_units and data is not None:
            _warn(
                f"The {public.role} of {public.name!r} names the units, so it is a list of people, "
                "and the schema is published with the audit. Keep it only if it is already public."
            )


def _lists(schema: Schema) -> Iterator[tuple[str, list[list[str]]]]:
    """Each list as the lines of a file. Read from a table, its first entry is the header."""
    for table in (schema, *schema.tables.values()):
        for column in table.columns.values():
            if column.lookup:
                yield f"lookup of {column.name!r}", list(map(list, column.lookup.items()))
            if column.listed:
                separator = max(",;\t", key=column.labels[0].count)
                with suppress(csv.Error):
                    lines = list(csv.reader(column.labels, delimiter=separator))
                    yield f"list of values of {column.name!r}", lines


def _warn_of_copied_parts(data: Any, schema: Schema) -> None:
    """With a unit column, a copy's rows fall to the same units, and are bounded with the rest."""
    if schema.unit.column is None and (copies := copied_parts(data, schema.file)):
        _warn(
            f"{copies[0]} and {copies[1]} hold the same rows, and both are read. If one is a copy "
            "or a link, each of those people counts twice and has half the protection. Leave one "
            "out, and run `update`."
        )


def _warn_if_used_as_public(store: Store, data: Any) -> None:
    """The ledger has only the digest of an input: all its rows, under its own column names."""
    with store.reading() as connection:
        charges = chain.select(connection, entries.c.body.contains('"lists_units"'))
    inputs = [
        (charge["number"], frozenset(map(fold, public["columns"])), public["sha256"])
        for charge in charges
        for public in charge.get("public_inputs", ())
        if public["columns"]
    ]
    if not inputs:
        return
    table = recognition.open_plainly(data)
    held = {columns for _, columns, _ in inputs if columns <= set(map(fold, table.names))}
    digests = {columns: _size_and_digest(table, columns)[1] for columns in held}
    used = [str(number) for number, columns, digest in inputs if digests.get(columns) == digest]
    if used:
        _warn(
            f"These rows were given as a public input to entry {', '.join(used)}. Nothing "
            "protected them there, and the result may repeat them. If it was handed on, say so "
            "with `dprelease record --exact`."
        )


def _size_and_digest(table: Source, only: frozenset[str] | None = None) -> tuple[int, str]:
    """The same in any order of the columns."""
    ordered = sorted((fold(name), number) for number, name in enumerate(table.names))
    rows = row_hashes(table, [number for name, number in ordered if only is None or name in only])
    return len(rows), content_digest(rows)


def refusal(what: str, owner: str) -> InputError:
    return InputError(
        f"The {what} is not public: it holds rows of the private data set {owner!r}, and "
        "nothing would protect them. Nothing was spent or recorded. Use only what is already "
        "published, never a copy or a part of private data."
    )


def _warn(message: str) -> None:
    warnings.warn(message, PrivacyWarning, stacklevel=5)
