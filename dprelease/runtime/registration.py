"""Registering a data set, and moving it to newer rows, a newer schema or another limit.

The history is published, so each entry follows from the command and from earlier entries alone:

- `update` with rows or a schema is always a new `version`, even if no row differs.
- Spends of different `epoch`s add up. A version starts one, unless the schema is `append_only` and
  the curator has not said `corrected`.
- `register` on a known name writes nothing, even if rows differ.

Rows are compared only where something paid for would otherwise be unsound, and the comparison can
only refuse the command. A refusal goes to the curator, is not recorded, and names an `update` that
needs no comparison.
"""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dprelease import engines
from dprelease.accounting import Budget, Periods, Region
from dprelease.accounting.spend import read_group
from dprelease.engines.base import Engine
from dprelease.errors import DataChanged, InputError, PrivacyWarning, SchemaError
from dprelease.ledger import chain
from dprelease.ledger.accounts import AccountState, find_profile, read_account
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import STREAM, open_charges
from dprelease.ledger.store import Store
from dprelease.ledger.tables import claimed, sources
from dprelease.predicate import impossible_rules
from dprelease.reading.completion import completed
from dprelease.reading.databases import file_of, is_url, without_password
from dprelease.reading.formats import as_path, is_path
from dprelease.reading.linked import table_sources
from dprelease.release.terms import warn_if_large
from dprelease.runtime import feeds, gate, public_tables
from dprelease.runtime.recognition import claimants, fingerprints
from dprelease.runtime.snapshot import Snapshot, read_steadily, stored_schema
from dprelease.runtime.views import view_schema
from dprelease.schema import DatetimeColumn, Schema, fold
from dprelease.schema.times import wall_clock


def register(
    store: Store, name: str, data: Any, schema: Schema, budget: Budget, public: bool
) -> Snapshot:
    _check_terms(schema, budget)
    data = file_of(data)
    schema = completed(schema, data, name)
    reading = Reading(store, name, data, schema)
    gate.review_registration(store, name, data, schema, public=public)
    with store.writing() as connection:
        profile = find_profile(connection, name)
        if profile is None:
            facts = _profile(schema, budget, public=public, version=1, epoch=0)
            profile = chain.append(connection, name, "register", facts | reading.public_facts)
            reading.claim(connection, profile)
        else:
            _check_same_terms(profile, schema, budget, public)
            _reopen(connection, profile, reading)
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
    data = before.source if data is None else file_of(data)
    schema = schema if data is None else completed(schema, data, name)
    if data is None and not _same(schema, before.schema):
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
    reading: "Reading | None",
    budget: Budget,
    *,
    corrected: bool,
) -> Snapshot:
    """Record the version after `before`. Without a `reading`, the rows stay as they are."""
    store, schema = before.store, reading.schema if reading else before.schema
    appended = not corrected and _extends(before.schema, schema)
    with store.writing() as connection:
        profile = _current(connection, before)
        if reading is not None:
            source, state = _source(connection, before.name), read_account(connection, before.name)
            same_file = reading.file_digest and reading.file_digest == source.file_digest
            same_file = same_file or schema.tables  # where no digest can tell
            _check_same_unit(before.schema, schema, reinterpreted=bool(same_file and state.sums))
            if appended:
                _check_epoch_can_continue(connection, state, reading, source.row_digest)
            reading.claim(connection, profile)
        known = profile | (reading.public_facts if reading else {})
        profile = _record(connection, known, schema, budget, rows=True, appended=appended)
    return reading.snapshot(store, profile) if reading else Snapshot.open(store, before.name)


class Reading:
    """A source, read and fingerprinted before the ledger is locked."""

    def __init__(
        self, store: Store, name: str, data: Any, schema: Schema, *, feed: bool = False
    ) -> None:
        self.schema = schema
        self.url = _lasting_url(data) if is_url(data) else None
        self.path = _lasting_path(data) if is_path(data) and not self.url else None
        self._feed = feed
        with read_steadily(None if schema.tables else self.path):
            self.engine: Engine = engines.load(data, schema)
            self.file_digest = engines.source_digest(data, schema)
            self.row_digest = self.engine.fingerprint()
            # An empty table is nobody's, and one of bare keys could be anybody's.
            own = {self.file_digest, self.row_digest} if self.engine.findings().rows else set()
            for table, (rows, digest) in self.engine.table_digests().items():
                if rows and table in schema.links and schema.tables[table].columns:
                    own.add(digest)
            self._digests = set(filter(None, own))
            with store.reading() as connection:
                seen = feed or bool(claimants(connection, [self.row_digest]))
            self._aliases: set[str] = set()
            for source, known in () if seen else _private_sources(data, schema):
                self._aliases |= fingerprints(store, source, besides=name, known=known)
        if schema.tables:
            public_tables.review(store, name, data, schema)
        described = public_tables.describe(self.engine)
        self.public_facts = {"public_inputs": described} if schema.tables else {}

    def claim(self, connection: sa.Connection, profile: Entry) -> None:
        """Note where the data is, and refuse it if it already has a budget under another name."""
        name = profile["dataset"]
        source = connection.execute(sources.select().filter_by(dataset=name)).first()
        same_rows = source is not None and source.row_digest == self.row_digest
        for owner in () if same_rows else sorted(self._owners(connection) - {name}):
            raise InputError(
                f"This data is already registered as {owner!r}. A second name would give the "
                f"same people a second budget. Use {owner!r}, or `update` its schema."
            )
        for digest in () if profile["public"] else self._digests:
            if not claimants(connection, [digest]):
                _warn_if_public(connection, digest)
                connection.execute(claimed.insert().values(digest=digest, dataset=name))
        place = self.path or self.url
        if place or not same_rows:  # the same rows, given in memory, are still in their file
            # An empty path stands for a file that rows from memory have replaced.
            path = str(place) if place else source and source.path and ""
            digests = {"file_digest": self.file_digest, "row_digest": self.row_digest}
            connection.execute(sources.delete().filter_by(dataset=name))
            connection.execute(sources.insert().values(dataset=name, path=path, **digests))

    def snapshot(self, store: Store, profile: Entry) -> Snapshot:
        digests = self.file_digest, self.row_digest
        return Snapshot(store, profile, self.schema, self.path, *digests, self.engine, url=self.url)

    def _owners(self, connection: sa.Connection) -> set[str]:
        """The private data sets whose rows these are.

        One period of two streams can read alike by chance, as when both hold only a date. So a
        feed must be the other's very source: the same bytes or cells and, if that other is
        streamed too, the same path.
        """
        if not self._feed:
            return claimants(connection, self._digests | self._aliases)
        return {
            owner
            for owner in claimants(connection, [self.file_digest or self.row_digest])
            if (self.path and _source(connection, owner).path == str(self.path))
            or not any(c.get("status") == STREAM for c in open_charges(connection, owner))
        }


def _private_sources(data: Any, schema: Schema) -> list[tuple[Any, Schema]]:
    if not schema.tables:
        return [(data, schema)]
    sources = table_sources(data, schema)
    return [(sources[name], schema.alone(name)) for name in schema.links]


def _lasting_url(url: str) -> str:
    if (stored := without_password(url)) != url:
        warnings.warn(
            "The ledger keeps this database's address without its password. Later commands need "
            "it from elsewhere, such as PGPASSWORD or ~/.pgpass.",
            stacklevel=5,
        )
    return stored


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


def _source(connection: sa.Connection, name: str) -> sa.Row[Any]:
    return connection.execute(sources.select().filter_by(dataset=name)).one()


def _current(connection: sa.Connection, snapshot: Snapshot) -> Entry:
    if snapshot.account(connection).profile != snapshot.profile:
        raise DataChanged(f"{snapshot.name!r} was updated by someone else meanwhile. Try again.")
    return snapshot.profile


def _reopen(connection: sa.Connection, profile: Entry, reading: Reading) -> None:
    """Take these rows as the current version's, with no entry, if all that was paid still holds."""
    name = profile["dataset"]
    old_rows = _source(connection, name).row_digest
    if profile | reading.public_facts != profile:
        raise DataChanged(f"A public table of {name!r} has changed. Record that with `update`.")
    if reading.row_digest != old_rows:
        for charge in open_charges(connection, name):
            if "status" not in charge and charge["version"] == profile["version"]:
                raise DataChanged(
                    f"These rows are not those on which release {charge['name']!r} was begun. "
                    "Nothing was changed. Finish it on the earlier rows, or give up the rest of it "
                    "with `update`."
                )
        _check_epoch_can_continue(connection, read_account(connection, name), reading, old_rows)
    reading.claim(connection, profile)


def _check_epoch_can_continue(
    connection: sa.Connection, state: AccountState, reading: Reading, old_rows: str
) -> None:
    """Parallel composition, and a stream's limit across steps, need old rows to stay in place."""
    relied_on = _has_selections(state) or feeds.rely_on_history(connection, state.profile)
    if not relied_on or reading.engine.extends(old_rows):
        return
    if order := reading.schema.append_only:
        raise DataChanged(
            f"These rows are not those that {state.name!r} had, followed by rows with a later "
            f"{order!r}. Nothing was changed. If rows came late, or were corrected or removed, run "
            "`update` with --corrected (corrected=True). Later spends then add to earlier ones."
        )
    raise DataChanged(
        f"These rows are not those that {state.name!r} had, and a row may have moved between the "
        "selections that were released. Nothing was changed. Bring newer rows with `update`, after "
        "which spends add to earlier ones."
    )


def _has_selections(state: AccountState) -> bool:
    """Whether a spend of this epoch read only some of the rows that a unit could have.

    Any other spend adds to all that follow it, wherever rows move. So does one on whole periods of
    a per-period unit, since a row that leaves its period becomes part of another unit.
    """
    unit, epoch = state.profile["unit"], state.profile["epoch"]
    groups = (read_group(group) for _, group in state.sums)
    regions = {group.region for group in groups if group.version == epoch}
    if unit["periods"]:
        periods = Periods(**unit["periods"])
        regions = {
            periods.within(region, max(run.start, 0))
            for region in regions
            for run, _ in periods.split({}, region)
            if run.stop > 0 and run.start < len(periods)
        }
    return unit["parallel"] and any(region and region != Region.EVERYTHING for region in regions)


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
        "schema": not _same(schema, stored_schema(profile)),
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
    if (time := _period_column(schema)) and (edges := schema.period_edges):
        unit["periods"] = {"column": time.name, "edges": edges}
        unit["period_labels"] = [str(wall_clock(edge, time.timezone).date()) for edge in edges[:-1]]
    return {"budget": budget.to_json(), "unit": unit, **schema.to_stored(), **rest}


def _period_column(schema: Schema) -> DatetimeColumn | None:
    column = schema.column(schema.unit.time) if schema.unit.time else None
    return column if column and column.temporal else None


def _same(one: Schema, other: Schema) -> bool:
    return one.to_stored() == other.to_stored()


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
    for table in [n for n in schema.links if schema.tables[n].impossible] or [""]:
        impossible_rules(schema.table(table) if table else schema)
    for view in schema.views:
        view_schema(schema, view)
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


def _relinked(old: Schema, new: Schema) -> bool:
    """Whether a table of both reaches its unit in another way, or is no longer private."""

    def route(schema: Schema, name: str) -> object:
        link = schema.links.get(name)
        return link and (link.by, _unit_rule(schema.alone(name)))

    return any(route(old, name) != route(new, name) for name in old.links if name in new.tables)


def _check_same_unit(old: Schema, new: Schema, *, reinterpreted: bool) -> None:
    """A newer file may name its columns anew. One that was spent from cannot be `reinterpreted`."""
    other_rule = _unit_rule(old) != _unit_rule(new) or _relinked(old, new)
    if old.unit != new.unit or (reinterpreted and other_rule):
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
