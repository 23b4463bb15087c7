"""Registering a data set, and moving it to newer rows, a newer schema or another limit.

The history is published, so each entry follows from the command and from earlier entries alone:

- `update` with rows or a schema is always a new `version`, even if no row differs.
- Spends of different `epoch`s add up. A version starts one, unless the schema is `append_only` and
  the curator has not said `corrected`.
- `register` on a known name writes nothing, even if rows differ.

Rows are compared only where something paid for would otherwise be unsound, and the comparison can
refuse the command. A refusal goes to the curator, is not recorded, and names an `update` that needs
no comparison. Where more than one unit has come or gone, `register` makes that `update` itself: see
`comparison`.
"""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from dprelease.accounting import Budget
from dprelease.errors import DataChanged, InputError, PrivacyWarning
from dprelease.ledger import chain
from dprelease.ledger.accounts import AccountState, find_profile, read_account
from dprelease.ledger.chain import Entry
from dprelease.ledger.store import Store
from dprelease.predicate import impossible_rules
from dprelease.reading.completion import completed
from dprelease.reading.formats import settled
from dprelease.release.terms import warn_if_large
from dprelease.runtime import comparison, feeds, gate, origins
from dprelease.runtime.claims import Reading, source_of
from dprelease.runtime.schema_changes import (
    check_same_unit,
    only_extends,
    period_column,
    same_schema,
)
from dprelease.runtime.selections import has_selections
from dprelease.runtime.snapshot import Snapshot, stored_schema
from dprelease.runtime.views import view_schema
from dprelease.schema import Schema
from dprelease.schema.times import wall_clock


def register(
    store: Store, name: str, data: Any, schema: Schema, budget: Budget, public: bool
) -> Snapshot:
    _check_terms(schema, budget)
    data = settled(data)
    schema = _completed(schema, data, name)
    reading = Reading(store, name, data, schema, reopens=True)
    gate.review_registration(store, name, data, schema, public=public)
    with store.writing() as connection:
        profile = find_profile(connection, name)
        if profile is None:
            facts = _profile(schema, budget, public=public, version=1, epoch=0)
            profile = chain.append(connection, name, "register", facts | reading.public_facts)
            reading.claim(connection, profile)
            return reading.snapshot(store, profile)
        _check_same_terms(profile, schema, budget, public)
        try:
            _reopen(connection, profile, reading)
        except DataChanged:
            old_rows = source_of(connection, name).row_digest
            if comparison.may_be_one_unit(connection, name, old_rows, reading.engine):
                raise
            profile = _add_version(connection, profile, reading, budget, corrected=False)
            warnings.warn(
                f"These rows are not those that {name!r} had, so they were recorded as a new "
                "version, and the history shows that they changed. A job that may bring newer rows "
                "should call `update` every time, which tells nothing of them.",
                PrivacyWarning,
                stacklevel=3,
            )
    return reading.snapshot(store, profile)


def update(
    store: Store,
    name: str,
    data: Any,
    schema: Schema | None,
    budget: Budget | None,
    *,
    corrected: bool = False,
) -> Snapshot:
    """A new version, unless a limit is all that is given."""
    before = Snapshot.open(store, name)
    new_version = corrected or budget is None or data is not None or schema is not None
    schema = schema or before.schema
    budget = budget or Budget.from_json(before.profile["budget"])
    _check_terms(schema, budget)
    data = before.source if data is None else settled(data)
    schema = schema if data is None else _completed(schema, data, name)
    if data is None and not same_schema(schema, before.schema):
        raise InputError(
            f"{name!r} was registered from memory, so a new schema needs the data too."
        )
    reading = None if data is None else Reading(store, name, data, schema)
    if new_version and data is not None:
        public = before.profile["public"]
        gate.review_registration(store, name, data, schema, public=public, before=before.schema)
    if new_version:
        return add_version(before, reading, budget, corrected=corrected)
    with store.writing() as connection:
        profile = _current(connection, before)
        if budget.to_json() != profile["budget"]:
            profile = _record(connection, profile, schema, budget, rows=False, appended=False)
        if reading is not None:
            with suppress(DataChanged):  # the limit changes anyway; a release will ask for `update`
                _reopen(connection, profile, reading)
                return reading.snapshot(store, profile)
    return Snapshot.open(store, name)


def add_version(
    before: Snapshot,
    reading: Reading | None,
    budget: Budget,
    *,
    corrected: bool,
) -> Snapshot:
    """Record the version after `before`. Without a `reading`, the rows stay as they are."""
    store = before.store
    with store.writing() as connection:
        profile = _current(connection, before)
        profile = _add_version(connection, profile, reading, budget, corrected=corrected)
    return reading.snapshot(store, profile) if reading else Snapshot.open(store, before.name)


def _add_version(
    connection: sa.Connection,
    profile: Entry,
    reading: Reading | None,
    budget: Budget,
    *,
    corrected: bool,
) -> Entry:
    name, old = profile["dataset"], stored_schema(profile)
    schema, source = reading.schema if reading else old, source_of(connection, name)
    appended = not corrected and only_extends(old, schema)
    for charge in () if corrected else origins.begun_on(connection, profile):
        origins.note_rows(connection, charge, source.row_digest)
    if reading is not None:
        state = read_account(connection, name)
        same_file = reading.file_digest and reading.file_digest == source.file_digest
        same_file = same_file or schema.tables  # where no digest can tell
        same_file = same_file or ((reading.url or reading.path) and not reading.file_digest)
        check_same_unit(old, schema, reinterpreted=bool(same_file and state.sums))
        if appended:
            _check_epoch_can_continue(connection, state, reading, source.row_digest)
        reading.claim(connection, profile)
    known = profile | (reading.public_facts if reading else {})
    return _record(connection, known, schema, budget, rows=True, appended=appended)


def _current(connection: sa.Connection, snapshot: Snapshot) -> Entry:
    if snapshot.account(connection).profile != snapshot.profile:
        raise DataChanged(f"{snapshot.name!r} was updated by someone else meanwhile. Try again.")
    return snapshot.profile


def _reopen(connection: sa.Connection, profile: Entry, reading: Reading) -> None:
    """Take these rows as the current version's, with no entry, if all that was paid still holds."""
    name = profile["dataset"]
    old_rows = source_of(connection, name).row_digest
    if profile | reading.public_facts != profile:
        raise DataChanged(f"A public table of {name!r} has changed. Record that with `update`.")
    if reading.row_digest != old_rows:
        for charge in origins.begun_on(connection, profile):
            if charge.get("name"):
                raise DataChanged(
                    f"These rows are not those on which release {charge['name']!r} was begun. "
                    "Nothing was changed. Finish it on the earlier rows with `resume`, or go on "
                    "with `update`."
                )
            origins.note_rows(connection, charge, old_rows)
        _check_epoch_can_continue(connection, read_account(connection, name), reading, old_rows)
    reading.claim(connection, profile)


def _check_epoch_can_continue(
    connection: sa.Connection, state: AccountState, reading: Reading, old_rows: str
) -> None:
    """Parallel composition, and a stream's limit across steps, need old rows to stay in place."""
    relied_on = has_selections(state) or feeds.rely_on_history(connection, state.profile)
    if not relied_on or reading.engine.extends(old_rows):
        return
    if order := reading.schema.append_only:
        raise DataChanged(
            f"These rows are not those that {state.name!r} had, followed by rows with a later "
            f"{order!r}. Nothing was changed. If rows came late, or were corrected or removed, run "
            "`update` with --corrected (corrected=True). Later spends then add to earlier ones. "
            "The history shows that flag, so it tells of the rows unless you pass it as a rule."
        )
    raise DataChanged(
        f"These rows are not those that {state.name!r} had, and a row may have moved between the "
        "selections that were released. Nothing was changed. Bring newer rows with `update`, after "
        "which spends add to earlier ones."
    )


def _record(
    connection: sa.Connection,
    profile: Entry,
    schema: Schema,
    budget: Budget,
    *,
    rows: bool,
    appended: bool,
) -> Entry:
    """Append an `update`. It is given no row and no digest, so it can tell of none."""
    name = profile["dataset"]
    if budget.mode != profile["budget"]["mode"]:
        raise InputError(
            f"The mode of {name!r} was fixed at registration: {profile['budget']['mode']}."
        )
    facts = _profile(
        schema,
        budget,
        public=profile["public"],
        version=profile["version"] + rows,
        epoch=profile["epoch"] + (rows and not appended),
    )
    if schema.tables:
        facts["public_inputs"] = profile["public_inputs"]
    if replace(read_account(connection, name), profile=profile | facts).overspent():
        raise InputError(f"{name!r} has already spent more than that limit. Nothing was changed.")
    changes = {
        "rows": rows,
        "schema": not same_schema(schema, stored_schema(profile)),
        "budget": budget.to_json() != profile["budget"],
    }
    changed = [what for what, given in changes.items() if given]
    # `declared` sets this apart from older entries, which say what a comparison of rows found.
    facts |= {"changed": changed, "appended": appended, "declared": True}
    return chain.append(connection, name, "update", facts)


def _profile(schema: Schema, budget: Budget, **rest: Any) -> dict[str, Any]:
    unit: dict[str, Any] = {
        "text": schema.unit.describe(),
        "kind": schema.unit.kind,
        "max_rows": schema.max_rows if schema.unit.bounded else 1,  # then all spends are by unit
        "parallel": schema.unit.kind != "node",
        "periods": None,
    }
    if (time := period_column(schema)) and (edges := schema.period_edges):
        unit["periods"] = {"column": time.name, "edges": edges}
        unit["period_labels"] = [str(wall_clock(edge, time.timezone).date()) for edge in edges[:-1]]
    return {"budget": budget.to_json(), "unit": unit, **schema.to_stored(), **rest}


def _completed(schema: Schema, data: Any, name: str) -> Schema:
    """Views are checked last, since they may join a public table whose columns were not listed."""
    files, schema = list(schema.files), completed(schema, data, name)
    schema.files[:] = files
    for view in schema.views:
        view_schema(schema, view)
    return schema


def _check_terms(schema: Schema, budget: Budget) -> None:
    if not isinstance(schema, Schema) or not isinstance(budget, Budget):
        raise InputError("Give a Schema, such as Schema.load(path), and a Budget(epsilon=...).")
    schema.require_confirmed()
    for table in [n for n in schema.links if schema.tables[n].impossible] or [""]:
        impossible_rules(schema.table(table) if table else schema)
    warn_if_large(budget.epsilon)


def _check_same_terms(profile: Entry, schema: Schema, budget: Budget, public: bool) -> None:
    name = profile["dataset"]
    if public != profile["public"]:
        raise InputError(
            f"{name!r} is registered as {'private' if public else 'public'}, for good."
        )
    if budget.to_json() != profile["budget"] or not same_schema(schema, stored_schema(profile)):
        raise InputError(
            f"{name!r} is already registered with another schema or budget. "
            "To change them and keep what was spent, use `update`."
        )
