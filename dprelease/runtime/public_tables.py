"""The `public: true` tables of a linked data set, which pass the gate when they are registered."""

import hashlib
from contextlib import suppress
from typing import Any

import pandas as pd

from dprelease.engines.base import Engine
from dprelease.errors import InputError
from dprelease.ledger.store import Store
from dprelease.reading.cells import as_text
from dprelease.reading.formats import explaining_failures
from dprelease.reading.linked import holds_tables, open_linked, table_sources
from dprelease.reading.source import Source
from dprelease.release.public_input import PublicInput
from dprelease.runtime import gate, recognition
from dprelease.schema import Schema, fold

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
