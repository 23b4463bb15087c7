"""Registering a data set, and moving it to newer rows, a newer schema or another limit."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dprelease import engines
from dprelease.accounting import Budget
from dprelease.engines.base import Engine
from dprelease.errors import DataChanged, InputError, PrivacyWarning, SchemaError
from dprelease.ledger import chain
from dprelease.ledger.accounts import find_profile, read_account
from dprelease.ledger.chain import Entry
from dprelease.ledger.store import Store
from dprelease.ledger.tables import claimed, sources
from dprelease.reading.formats import as_path, is_path
from dprelease.release.terms import warn_if_large
from dprelease.runtime.recognition import claimants, fingerprints
from dprelease.runtime.snapshot import Snapshot, read_steadily, stored_schema
from dprelease.schema import DatetimeColumn, Schema, fold
from dprelease.schema.times import wall_clock


def register(
    store: Store, name: str, data: Any, schema: Schema, budget: Budget, public: bool
) -> Snapshot:
    _check_terms(schema, budget)
    reading = _Reading(store, name, data, schema)
    with store.writing() as connection:
        profile = find_profile(connection, name)
        if profile is None:
            facts = _profile(schema, budget, public=public, version=1, epoch=0)
            profile = chain.append(connection, name, "register", facts)
            reading.claim(connection, profile)
        else:
            _check_same_terms(profile, schema, budget, public)
            profile = _revise(connection, profile, schema, budget, reading)
    return reading.snapshot(store, profile)


def update(
    store: Store,
    name: str,
    data: Any,
    schema: Schema | None,
    budget: Budget | None,
    admit: Callable[[Entry], None] = lambda profile: None,
) -> Snapshot:
    """`admit` sees the new profile before it is committed, and may refuse it by raising."""
    before = Snapshot.open(store, name)
    schema = schema or before.schema
    budget = budget or Budget.from_json(before.profile["budget"])
    _check_terms(schema, budget)
    data = before.path if data is None else data
    if data is None and not _same(schema, before.schema):
        raise InputError(
            f"{name!r} was registered from memory, so a new schema needs the data too."
        )
    reading = None if data is None else _Reading(store, name, data, schema)
    with store.writing() as connection:
        if find_profile(connection, name) != before.profile:
            raise DataChanged(f"{name!r} was updated by someone else meanwhile. Try again.")
        profile = _revise(connection, before.profile, schema, budget, reading)
        admit(profile)
    return reading.snapshot(store, profile) if reading else Snapshot.open(store, name)


class _Reading:
    """A source, read and fingerprinted before the ledger is locked."""

    def __init__(self, store: Store, name: str, data: Any, schema: Schema) -> None:
        self.schema = schema
        self.path = _lasting_path(data) if is_path(data) else None
        with read_steadily(self.path):
            self.engine: Engine = engines.load(data, schema)
            self.file_digest = engines.source_digest(data)
            self.row_digest = self.engine.fingerprint()
            # An empty table is nobody's.
            own = {self.file_digest, self.row_digest} if self.engine.findings().rows else set()
            self._digests = set(filter(None, own))
            with store.reading() as connection:
                seen = bool(claimants(connection, [self.row_digest]))
            self._aliases = set() if seen else fingerprints(store, data, besides=name, known=schema)

    def claim(self, connection: sa.Connection, profile: Entry, *, moved: bool = True) -> None:
        """Note where the data is, and refuse it if it already has a budget under another name."""
        name = profile["dataset"]
        for owner in sorted(claimants(connection, self._digests | self._aliases) - {name}):
            raise InputError(
                f"This data is already registered as {owner!r}. A second name would give the "
                f"same people a second budget. Use {owner!r}, or `update` its schema."
            )
        for digest in () if profile["public"] else self._digests:
            if not claimants(connection, [digest]):
                _warn_if_public(connection, digest)
                connection.execute(claimed.insert().values(digest=digest, dataset=name))
        if moved or self.path:  # the same rows, given in memory, are still in their file
            place = {"path": self.path and str(self.path), "file_digest": self.file_digest}
            connection.execute(sources.delete().filter_by(dataset=name))
            connection.execute(
                sources.insert().values(dataset=name, row_digest=self.row_digest, **place)
            )

    def snapshot(self, store: Store, profile: Entry) -> Snapshot:
        digests = self.file_digest, self.row_digest
        return Snapshot(store, profile, self.schema, self.path, *digests, self.engine)


def _lasting_path(data: Any) -> Path:
    """The same from any folder. A link is followed unless its own name gives the file's format."""
    path = as_path(data)
    return path.resolve() if path.resolve().suffixes == path.suffixes else path.absolute()


def _warn_if_public(connection: sa.Connection, digest: str) -> None:
    """Called for a digest that no private data set has had."""
    matches = (sources.c.file_digest == digest) | (sources.c.row_digest == digest)
    for name in connection.scalars(sa.select(sources.c.dataset).where(matches)):
        warnings.warn(
            f"These rows are also registered as public, as {name!r}. What is released there is "
            "outside this budget, and may be exact.",
            PrivacyWarning,
            stacklevel=5,
        )


def _revise(
    connection: sa.Connection,
    profile: Entry,
    schema: Schema,
    budget: Budget,
    reading: _Reading | None,
) -> Entry:
    """Record what differs from `profile`.

    A new version starts a new epoch, whose spends add to all earlier ones, unless it only appends.
    """
    name, old_schema = profile["dataset"], stored_schema(profile)
    source = connection.execute(sources.select().filter_by(dataset=name)).one()
    old_rows, state = source.row_digest, read_account(connection, name)
    same_file = reading and reading.file_digest and reading.file_digest == source.file_digest
    _check_same_unit(old_schema, schema, reinterpreted=bool(same_file and state.sums))
    changes = {
        "rows": reading is not None and reading.row_digest != old_rows,
        "schema": not _same(schema, old_schema),
        "budget": budget.to_json() != profile["budget"],
    }
    moved = changes["rows"] or changes["schema"]
    if reading is not None:
        reading.claim(connection, profile, moved=moved)
    if not any(changes.values()):
        return profile
    appended = (
        moved
        and reading is not None
        and _extends(old_schema, schema)
        and reading.engine.extends(old_rows)
    )
    facts = _profile(
        schema,
        budget,
        public=profile["public"],
        version=profile["version"] + moved,
        epoch=profile["epoch"] + (moved and not appended),
    )
    if budget.mode != profile["budget"]["mode"]:
        raise InputError(
            f"The mode of {name!r} was fixed at registration: {profile['budget']['mode']}."
        )
    if replace(state, profile=profile | facts).overspent():
        raise InputError(f"{name!r} has already spent more than that limit. Nothing was changed.")
    changed = [what for what, differs in changes.items() if differs]
    return chain.append(
        connection, name, "update", facts | {"changed": changed, "appended": appended}
    )


def _profile(schema: Schema, budget: Budget, **rest: Any) -> dict[str, Any]:
    unit: dict[str, Any] = {
        "text": schema.unit.describe(),
        "kind": schema.unit.kind,
        "max_rows": schema.max_rows,
        "parallel": schema.unit.kind != "node",
        "periods": None,
    }
    if (time := _period_column(schema)) and (edges := schema.period_edges):
        unit["periods"] = {"column": time.name, "edges": edges}
        unit["period_labels"] = [str(wall_clock(edge, time.timezone).date()) for edge in edges[:-1]]
    # Entries sort their keys, so the order of the columns is kept apart.
    stored = {"schema": schema.to_dict(), "column_order": list(schema.columns)}
    return {"budget": budget.to_json(), "unit": unit, **stored, **rest}


def _period_column(schema: Schema) -> DatetimeColumn | None:
    column = schema.column(schema.unit.time) if schema.unit.time else None
    return column if isinstance(column, DatetimeColumn) else None


def _same(one: Schema, other: Schema) -> bool:
    return one.to_dict() == other.to_dict() and list(one.columns) == list(other.columns)


def _extends(old: Schema, new: Schema) -> bool:
    """Whether both are append-only, and differ at most in the upper bound of that column."""

    def without_end(schema: Schema) -> dict[str, Any]:
        fields = schema.to_dict()
        fields["columns"][schema.column(schema.append_only or "").name].pop("max", None)
        return fields

    return bool(old.append_only and new.append_only) and without_end(old) == without_end(new)


def _check_terms(schema: Schema, budget: Budget) -> None:
    if not isinstance(schema, Schema) or not isinstance(budget, Budget):
        raise InputError("Give a Schema, such as Schema.load(path), and a Budget(epsilon=...).")
    if schema.unconfirmed:
        raise SchemaError(
            f"This schema is a draft. What it says of {', '.join(schema.unconfirmed)} was read "
            "from the data, and a schema is published. Put in bounds and values that are public "
            "knowledge, then change `from_data` to `confirmed` (or pass --confirm-public)."
        )
    warn_if_large(budget.epsilon)


def _check_same_terms(profile: Entry, schema: Schema, budget: Budget, public: bool) -> None:
    name = profile["dataset"]
    if public != profile["public"]:
        raise InputError(
            f"{name!r} is registered as {'private' if public else 'public'}, for good."
        )
    if budget.to_json() != profile["budget"] or not _same(schema, stored_schema(profile)):
        raise InputError(
            f"{name!r} is already registered with another schema or budget. "
            "To change them and keep what was spent, use `update`."
        )


def _unit_rule(schema: Schema) -> object:
    """What else decides, in one file, which rows are one unit."""
    if schema.unit.column is None:
        return fold(schema.weight or "")
    listed = schema.unit_column
    source = fold((listed and listed.source) or schema.unit.column)
    return source, listed and listed.prefix, listed and listed.lookup


def _check_same_unit(old: Schema, new: Schema, *, reinterpreted: bool) -> None:
    """A newer file may name its columns anew. One that was spent from cannot be `reinterpreted`."""
    if old.unit != new.unit or (reinterpreted and _unit_rule(old) != _unit_rule(new)):
        raise SchemaError(
            f"The unit cannot change: all that was spent protects {old.unit.describe()}."
        )
    before, after = _period_column(old), _period_column(new)
    if (
        before
        and after
        and (
            after.low > before.low or after.high < before.high or after.timezone != before.timezone
        )
    ):
        raise SchemaError(f"The periods of {before.name!r} can be extended, but not moved or cut.")
