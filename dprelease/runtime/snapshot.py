"""One version of a registered data set. Its rows are read only when they are first needed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dprelease import engines, resources, stopping
from dprelease.accounting import Budget
from dprelease.engines.base import Engine
from dprelease.errors import DataChanged, InputError, VerificationFailed
from dprelease.files import matches
from dprelease.ledger import chain
from dprelease.ledger.accounts import PROFILE_KINDS, AccountState, read_account
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import is_journalled, unfinished_charges
from dprelease.ledger.store import Store
from dprelease.ledger.tables import entries, sources
from dprelease.reading.databases import is_url
from dprelease.schema import Schema


@dataclass
class Snapshot:
    store: Store
    profile: Entry
    schema: Schema
    path: Path | None
    _file_digest: str | None
    _row_digest: str
    _engine: Engine | None = None
    had_file: bool = False  # unlike `path`, this follows from the commands alone
    url: str | None = None  # of a database server, in place of `path`
    derived: dict[str, Engine] = field(default_factory=dict)  # linked tables and views, by name
    reviewed_up_to: int = 0  # the last entry against which its public tables were checked again

    @classmethod
    def open(cls, store: Store, name: str) -> "Snapshot":
        with store.reading() as connection:
            profile = read_account(connection, name).profile
            source = connection.execute(sources.select().filter_by(dataset=name)).one()
        url = source.path if is_url(source.path) else None
        path = Path(source.path) if source.path and not url else None
        digests, had_file = (source.file_digest, source.row_digest), source.path is not None
        return cls(
            store, profile, stored_schema(profile), path, *digests, had_file=had_file, url=url
        )

    @property
    def name(self) -> str:
        return str(self.profile["dataset"])

    @cached_property
    def budget(self) -> Budget:
        return Budget.from_json(self.profile["budget"])

    @property
    def source(self) -> Path | str | None:
        """Where the rows can be read again."""
        return self.path or self.url

    @property
    def row_digest(self) -> str:
        """PRIVATE."""
        return self._row_digest

    def engine(self) -> Engine:
        """The rows of this version, or an error if they are gone."""
        if self._engine is None:
            with stopping.orderly():
                self._engine = self._load()
        return self._engine

    def has_source(self, data: Any) -> bool:
        """PRIVATE: whether `data`, by default the registered source, is known to be unchanged."""
        data = self.source if data is None else data
        if data is None:
            return True
        if self._file_digest and engines.source_digest(data, self.schema) != self._file_digest:
            return False
        return self.has_rows(engines.load(data, self.schema).fingerprint())

    def has_rows(self, digest: str | None) -> bool:
        """PRIVATE: whether these are the rows of that fingerprint."""
        return digest == self._row_digest

    def is_extended_by(self, engine: Engine) -> bool:
        """PRIVATE: whether `engine` has these rows, and others only at a later `append_only`."""
        return engine.extends(self._row_digest)

    def account(self, connection: sa.Connection) -> AccountState:
        """The account as it stands now, which must still be about this version and these rows."""
        state = read_account(connection, self.name)
        rows = connection.scalar(sa.select(sources.c.row_digest).filter_by(dataset=self.name))
        if (state.profile["version"], rows) != (self.profile["version"], self._row_digest):
            raise DataChanged(
                f"{self.name!r} was updated after it was opened here. Nothing was spent. "
                "Open it again."
            )
        return state

    def _load(self) -> Engine:
        if self.source is None:
            raise InputError(
                f"{self.name!r} was registered from memory, and the ledger keeps no rows. Call "
                f"`register` with them again, or name a file: dprelease update {self.name} FILE"
            )
        if self.path and not (os.path.exists(self.path) or matches(self.path)):
            raise DataChanged(
                f"The data of {self.name!r} is no longer at {self.path}. Nothing was spent. "
                "If it has only moved, run `init` again with its new path. For newer rows: "
                f"dprelease update {self.name} FILE"
            )
        resources.threads(), resources.memory()  # a bad setting is no change in the data
        with read_steadily(self.path if self._file_digest else None):
            digests = self._file_digest, self._row_digest
            if engine := engines.load_registered(self.source, self.schema, *digests):
                return engine
        raise DataChanged(
            f"{self.source} has changed since it was registered, or cannot be read as it was. "
            f"Nothing was spent. To go on with it as it is now: dprelease update {self.name}"
            + self._first_finish()
        )

    def _first_finish(self) -> str:
        with self.store.reading() as connection:
            if not any(map(is_journalled, unfinished_charges(connection, self.name))):
                return ""
        return (
            "\nSome releases are paid for and unfinished. If you can, first restore the file and "
            "run `dprelease resume`. Otherwise `update` says whether it would forfeit any."
        )


@contextmanager
def read_steadily(path: Path | None) -> Iterator[None]:
    """Fail if the file is written to during the block, so that digest and rows belong together."""

    def stamp() -> object:
        found = [] if path is None else [path] if os.path.exists(path) else matches(path)
        files = [file for one in found for file in (sorted(one.rglob("*")) or [one])]
        return [(s.st_ino, s.st_size, s.st_mtime_ns) for s in map(os.stat, files)]

    before = stamp()
    yield
    if stamp() != before:
        raise DataChanged(f"{path} changed while it was being read. Nothing was spent.")


def stored_schema(profile: Entry) -> Schema:
    return Schema.from_stored(profile)


def schema_at(connection: sa.Connection, entry: Entry) -> Schema:
    """The schema that was in force when `entry` was written."""
    return stored_schema(profile_at(connection, entry))


def profile_at(connection: sa.Connection, entry: Entry) -> Entry:
    profile = chain.latest(
        connection,
        entries.c.dataset == entry["dataset"],
        entries.c.kind.in_(PROFILE_KINDS),
        entries.c.number < entry["number"],
    )
    if profile is None:
        raise VerificationFailed(f"The ledger has lost the schema of entry {entry['number']}.")
    return profile
