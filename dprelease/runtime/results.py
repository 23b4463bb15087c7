"""Storing a release beside its charge, and fetching it again."""

import hashlib
import zlib
from collections import Counter
from typing import Any, NamedTuple

import sqlalchemy as sa

from dprelease import formats
from dprelease.errors import InputError, ReleaseLost
from dprelease.ledger import chain
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import STREAM, is_journalled, outcome_of, outcomes_of, record_of
from dprelease.ledger.store import Store
from dprelease.ledger.tables import outputs
from dprelease.ledger.verify import stored_output
from dprelease.packing import pack, unpack
from dprelease.release import Output, Release
from dprelease.release.result import class_of
from dprelease.runtime import feeds
from dprelease.runtime.order import plain
from dprelease.runtime.scope import Scope
from dprelease.runtime.snapshot import schema_at
from dprelease.schema import Schema

MOST_MECHANISMS_LISTED = 25


def keep(store: Store, charge: Entry, output: Output, used: list[dict[str, str]]) -> None:
    packed = pack_output(charge, output, used)
    if (kind := class_of(charge["family"])).digests is not Release.digests:
        record = record_of(charge, packed.facts | {"hash": None})
        with store.reading() as connection:
            schema = _scope(record).schema(schema_at(connection, charge))
        digests = kind(output.table, record, schema, output.state).digests()
        packed.facts["details"].setdefault("files", {}).update(digests)
    with store.writing() as connection:
        if outcome_of(connection, charge) is None:
            append(connection, charge["dataset"], "result", packed)


def _scope(record: dict[str, Any]) -> Scope:
    return Scope(record.get("table"), record.get("max_rows"))


class Packed(NamedTuple):
    """An output in its stored form, which takes too long to make while the ledger is locked."""

    facts: dict[str, Any]
    content: bytes
    state: bytes


def pack_output(charge: Entry, output: Output, used: list[dict[str, str]], **more: Any) -> Packed:
    content, state = formats.to_parquet(output.table), pack(output.state)
    facts = {
        "charge": charge["number"],
        "details": plain(output.details),
        "noise": _tally(used),
        "output": {
            "rows": len(output.table),
            "parquet_sha256": chain.sha256(content),
            "csv_sha256": _csv_digest(output),
            "state_sha256": chain.sha256(state),
        },
    }
    return Packed(facts | more, content, state)


def append(connection: sa.Connection, dataset: str, kind: str, packed: Packed) -> Entry:
    entry = chain.append(connection, dataset, kind, packed.facts)
    stored = {"entry": entry["number"], "content": packed.content, "state": packed.state}
    connection.execute(outputs.insert().values(**stored))
    return entry


def append_feed(
    connection: sa.Connection, dataset: str, packed: Packed, last: Entry | None
) -> Entry:
    """A feed has few rows, which Parquet's own description of them far outweighs."""
    if last:
        connection.execute(outputs.update().filter_by(entry=last["number"]).values(state=b""))
    smaller = packed._replace(content=zlib.compress(packed.content))
    return append(connection, dataset, "feed", smaller)


def fetch(connection: sa.Connection, charge: Entry, *, replayed: bool) -> Release:
    if charge.get("status") == STREAM:
        return feeds.fetch_all(connection, charge, replayed=replayed)
    (found,) = fetch_each(connection, [charge], replayed=replayed)
    if isinstance(found, ReleaseLost):
        raise found
    return found


def fetch_each(
    connection: sa.Connection, charges: list[Entry], *, replayed: bool
) -> list[Release | ReleaseLost]:
    """Each charge's release, or why it has none."""
    outcomes = outcomes_of(connection, charges)
    schemas: dict[tuple[Any, ...], Schema] = {}
    fetched: list[Release | ReleaseLost] = []
    for charge in charges:
        outcome = outcomes.get(charge["number"])
        label = repr(charge["name"]) if charge.get("name") else f"Entry {charge['number']}"
        if outcome is None:
            raise InputError(
                f"{label} was charged, but the ledger holds no result for it.{_retry(charge)}"
            )
        if outcome["kind"] == "lost":
            fetched.append(
                ReleaseLost(
                    f"{label} cannot be finished: {outcome['reason']}. Its charge stands. "
                    "A new attempt needs a new name, and pays again."
                )
            )
            continue
        content, state = stored_output(connection, outcome)
        record = record_of(charge, outcome)
        scope = _scope(record)
        if (key := (charge["dataset"], charge["version"], scope)) not in schemas:
            schemas[key] = scope.schema(schema_at(connection, charge))
        kind, table = class_of(charge["family"]), formats.from_parquet(content)
        fetched.append(kind(table, record, schemas[key], unpack(state), replayed))
    return fetched


def _retry(charge: Entry) -> str:
    if "status" in charge or not is_journalled(charge):
        return ""
    again = "Run the same request again, or" if charge.get("name") else "Run"
    return f" {again} `dprelease resume {charge['number']}`, to finish it at no cost."


def _csv_digest(output: Output) -> str:
    hasher = hashlib.sha256()
    for piece in formats.csv_pieces(output.table):
        hasher.update(piece)
    return hasher.hexdigest()


def _tally(used: list[dict[str, str]]) -> list[dict[str, Any]]:
    counts = list(Counter(tuple(mechanism.items()) for mechanism in used).items())
    listed = [dict(items) | {"times": times} for items, times in counts[:MOST_MECHANISMS_LISTED]]
    rest = sum(times for _, times in counts[MOST_MECHANISMS_LISTED:])
    return [*listed, {"name": "others", "times": rest}] if rest else listed
