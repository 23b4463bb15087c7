"""Reading a data set's source, and claiming its rows so that they get no second budget."""

import warnings
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dprelease import engines, stopping
from dprelease.engines.base import Engine
from dprelease.errors import InputError, PrivacyWarning
from dprelease.files import Role
from dprelease.ledger import known_files
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import STREAM, open_charges
from dprelease.ledger.store import Store
from dprelease.ledger.tables import claimed, sources
from dprelease.reading.databases import is_url, without_password
from dprelease.reading.formats import as_path, is_path
from dprelease.reading.linked import holds_tables, table_sources
from dprelease.reading.uncorrected import uncorrected
from dprelease.runtime import comparison, own_ids, public_tables
from dprelease.runtime.recognition import claimants, fingerprints
from dprelease.runtime.snapshot import Snapshot, read_steadily
from dprelease.schema import Schema


class Reading:
    """A source, read and fingerprinted before the ledger is locked."""

    def __init__(
        self,
        store: Store,
        name: str,
        data: Any,
        schema: Schema,
        *,
        feed: bool = False,
        reopens: bool = False,
    ) -> None:
        """If it `reopens` the data set, rows that were once misread are read so again."""
        self.schema = schema
        self.url = _lasting_url(data) if is_url(data) else None
        self.path = _lasting_path(data) if is_path(data) and not self.url else None
        self._store, self._feed = store, feed
        own_ids.review(data, schema)
        with stopping.orderly(), read_steadily(None if schema.tables else self.path):
            self.engine: Engine = engines.load(data, schema)
            self.file_digest = engines.source_digest(data, schema)
            if reopens or (feed and schema.append_only):
                self._keep_first_reading(name, data)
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
        self._files = _files(data, self.path, schema)
        self.public_facts = {"public_inputs": described} if schema.tables else {}

    def _keep_first_reading(self, name: str, data: Any) -> None:
        with self._store.reading() as connection:
            rows = connection.scalar(sa.select(sources.c.row_digest).filter_by(dataset=name))
        if rows is None or self.engine.extends(rows):
            return
        if first := engines.load_uncorrected(data, self.schema, lambda e: e.extends(rows)):
            with uncorrected():
                self.engine, self.file_digest = first, engines.source_digest(data, self.schema)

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
        comparison.note_size(connection, name, self.engine)
        place = self.path or self.url
        if place or not same_rows:  # the same rows, given in memory, are still in their file
            # An empty path stands for a file that rows from memory have replaced.
            path = str(place) if place else source and source.path and ""
            digests = {"file_digest": self.file_digest, "row_digest": self.row_digest}
            connection.execute(sources.delete().filter_by(dataset=name))
            connection.execute(sources.insert().values(dataset=name, path=path, **digests))
            known_files.forget_tables(connection, name)
        known_files.note(self._store, connection, name, self._files)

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
            if (self.path and source_of(connection, owner).path == str(self.path))
            or not any(c.get("status") == STREAM for c in open_charges(connection, owner))
        }


def _files(data: Any, path: Path | None, schema: Schema) -> list[tuple[Role, Path]]:
    """Each is also an input, so that it stays known when newer data has taken its place."""
    tables: list[tuple[Role, Path]] = []
    if schema.tables and not holds_tables(data):
        for name, source in table_sources(data, schema).items():
            if is_path(source) and not is_url(source):
                tables.append(
                    ("table" if name in schema.links else "public table", as_path(source))
                )
    inputs = [*schema.files, *(file for _, file in tables), *filter(None, [path])]
    return [*tables, *(("input", file) for file in inputs)]


def _private_sources(data: Any, schema: Schema) -> list[tuple[Any, Schema]]:
    if not schema.tables:
        return [(data, schema)]
    sources = table_sources(data, schema)
    return [(sources[name], schema.alone(name)) for name in schema.links]


def _lasting_url(url: str) -> str:
    if (stored := without_password(url)) != url:
        warnings.warn(
            "The ledger keeps this database's address without its password. Later commands need "
            "it from elsewhere, such as DPRELEASE_DATA_PASSWORD, PGPASSWORD or ~/.pgpass.",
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


def source_of(connection: sa.Connection, name: str) -> sa.Row[Any]:
    return connection.execute(sources.select().filter_by(dataset=name)).one()
