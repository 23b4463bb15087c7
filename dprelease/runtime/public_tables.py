"""The `public: true` tables of a linked data set, and how they pass the gate."""

import hashlib
from contextlib import suppress
from typing import Any

import pandas as pd

from dprelease.engines.base import Engine
from dprelease.engines.stored import to_numpy
from dprelease.errors import InputError
from dprelease.ledger import chain
from dprelease.ledger.accounts import PROFILE_KINDS
from dprelease.ledger.store import Store
from dprelease.ledger.tables import entries
from dprelease.reading.cells import as_text
from dprelease.reading.formats import explaining_failures
from dprelease.reading.linked import holds_tables, open_linked, table_sources
from dprelease.reading.source import Source
from dprelease.release.public_input import PublicInput
from dprelease.runtime import gate, recognition
from dprelease.runtime.snapshot import Snapshot
from dprelease.schema import Schema, fold
from dprelease.schema.relations import relations
from dprelease.schema.values import decode

ROLE = "public table"


def review(store: Store, name: str, data: Any, schema: Schema) -> None:
    """Refuse a public table that holds rows of this or any other private data set."""
    sources = table_sources(data, schema)
    for table in (table for table in schema.tables if table not in schema.links):
        owner = None
        with suppress(InputError), explaining_failures(data):  # as on Spark, where rows stay put
            rows = open_linked(sources[table], schema, table)
            owner = recognition.private_owner(
                store, table_alone(data, schema, table), looked_up_by=schema
            )
            if recognition.holds_part(rows, recognition.private_tables(data, schema), name, schema):
                owner = name
        if owner:
            raise gate.refusal(f"table {table!r}", owner)


def review_again(snapshot: Snapshot) -> None:
    """Refuse to release from a public table whose rows have since been registered as private."""
    schema = snapshot.schema
    public = [table for table in schema.tables if table not in schema.links]
    if not public:
        return
    with snapshot.store.reading() as connection:
        later = chain.select(
            connection,
            entries.c.kind.in_(PROFILE_KINDS),
            entries.c.dataset != snapshot.name,
            entries.c.number > max(snapshot.reviewed_up_to, snapshot.profile["number"]),
        )
    for table in public if any(not profile["public"] for profile in later) else ():
        snapshot.engine()  # so that a source that has changed is reported as such
        rows = table_alone(snapshot.source, schema, table) if snapshot.source else None
        rows = _held_rows(snapshot, table) if rows is None else rows
        if owner := recognition.private_owner(snapshot.store, rows, snapshot, looked_up_by=schema):
            raise InputError(
                f"{gate.refusal(f'table {table!r}', owner)} Take it out of the schema of "
                f"{snapshot.name!r} with `update`."
            )
    snapshot.reviewed_up_to = later[-1]["number"] if later else snapshot.reviewed_up_to


def _held_rows(snapshot: Snapshot, name: str) -> pd.DataFrame:
    """A public table of a data set that was registered from memory."""
    table, columns = relations(snapshot.schema)[name], snapshot.schema.tables[name].columns
    stored = ", ".join(str(table.fields[column].stored) for column in columns)
    held = snapshot.engine().aggregate(f"SELECT {stored} FROM {table.sql}")
    return pd.DataFrame(
        {
            column.name: decode(column, to_numpy(cells), cells.is_null().to_numpy())
            for column, cells in zip(columns.values(), held.columns, strict=True)
        }
    )


def table_alone(data: Any, schema: Schema, name: str) -> Any:
    """One linked table as a file or DataFrame of its own, which is what the gate takes."""
    source = table_sources(data, schema)[name]
    with explaining_failures(source):
        return _as_frame(open_linked(source, schema, name)) if holds_tables(source) else source


def describe(engine: Engine) -> list[dict[str, Any]]:
    """Each public table as the ledger notes it. The curator is warned of a list of people."""
    schema, described = engine.schema, []
    unit = schema.unit.column or ""
    # Any table may have an `id`. It is the unit's only if no private table lists the units.
    telling = fold(unit) != "id" or not any(link.one_per_unit for link in schema.links.values())
    for name, (rows, fingerprint) in engine.table_digests().items():
        if (table := schema.tables[name]).public:
            digest = hashlib.sha256(fingerprint.encode()).hexdigest()
            public = PublicInput(ROLE, name, None, rows, tuple(table.columns), digest)
            public = gate.matched_to_units(public) if telling and table.find(unit) else public
            described.append(public.to_json())
    return described


def _as_frame(table: Source) -> pd.DataFrame:
    parts = [
        pd.DataFrame({number: as_text(cells).to_pandas() for number, cells in enumerate(b.cells)})
        for b in table.batches(list(range(len(table.names))))
    ]
    return pd.concat(parts).set_axis(table.names, axis=1) if parts else pd.DataFrame()
