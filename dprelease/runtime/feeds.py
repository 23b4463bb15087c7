"""Reading what a stream has published. `streams` writes it."""

from bisect import bisect_right
from typing import Any

import pandas as pd
import sqlalchemy as sa

from dprelease import formats
from dprelease.ledger import chain
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import open_charges, record_of
from dprelease.ledger.tables import entries
from dprelease.ledger.verify import stored_output
from dprelease.release import Release
from dprelease.release.result import class_of
from dprelease.release.wording import unweighted_note
from dprelease.runtime.snapshot import schema_at

VOUCHED = "A unit's limit rests on the curator's word that no row was removed or altered."


def latest(connection: sa.Connection, charge: Entry) -> Entry | None:
    return chain.latest(connection, entries.c.charge == charge["number"])


def rely_on_history(connection: sa.Connection, profile: Entry) -> bool:
    """Whether a stream that is under way needs this epoch's rows to stay as they are."""
    return any(
        last["epoch"] == profile["epoch"] and last["stop"] < charge["horizon"]
        for charge in open_charges(connection, profile["dataset"])
        if charge.get("history") and (last := latest(connection, charge))
    )


def covering(connection: sa.Connection, charge: Entry, step: int) -> Entry:
    """The feed that published `step`."""

    def entry(number: int) -> Entry:
        return chain.select(connection, entries.c.number == number)[0]

    listed = sa.select(entries.c.number).filter_by(charge=charge["number"])
    numbers = list(connection.scalars(listed.order_by(entries.c.number)))
    return entry(numbers[bisect_right(numbers, step, key=lambda number: entry(number)["stop"])])


def fetch_one(connection: sa.Connection, charge: Entry, feed: Entry, *, replayed: bool) -> Release:
    record = record_of(charge, feed) | {"fed": feed["stop"], "version": feed["version"]}
    return _release(connection, charge, [feed], _table(connection, feed), record, replayed)


def fetch_all(connection: sa.Connection, charge: Entry, *, replayed: bool) -> Release:
    """Every step so far, as it was first published."""
    every = chain.select(connection, entries.c.charge == charge["number"])
    if not every:
        table, record = pd.DataFrame(columns=charge["columns"]), record_of(charge) | {"fed": 0}
    else:
        table = pd.concat([_table(connection, feed) for feed in every], ignore_index=True)
        record = record_of(charge, every[-1]) | {"fed": every[-1]["stop"]}
        del record["periods"]
        record["output"] = {"rows": len(table), "feeds": len(every)}
    return _release(connection, charge, every, table, record, replayed)


def _table(connection: sa.Connection, feed: Entry) -> pd.DataFrame:
    return formats.from_parquet(stored_output(connection, feed)[0])


def _release(
    connection: sa.Connection,
    charge: Entry,
    fed: list[Entry],
    table: pd.DataFrame,
    record: dict[str, Any],
    replayed: bool,
) -> Release:
    if any(feed["late_rows"] for feed in fed):
        record["notes"].append(VOUCHED)
    kind, schema = class_of(charge["family"]), schema_at(connection, charge)
    if schema.survey_weight:
        record["notes"].append(unweighted_note(schema.survey_weight))
    return kind(table, record | {"horizon": charge["horizon"]}, schema, replayed=replayed)
