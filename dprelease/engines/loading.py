"""From a source to the engine that suits it."""

import hashlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dprelease.engines.base import Engine
from dprelease.engines.hashing import hash_text
from dprelease.errors import InputError, PrivacyWarning, SourceUnavailable
from dprelease.reading.cells import as_text
from dprelease.reading.databases import is_database, one_snapshot
from dprelease.reading.formats import as_frame, as_path, explaining_failures, is_path
from dprelease.reading.frames import is_spark as is_spark
from dprelease.reading.frames import to_arrow
from dprelease.reading.paths import parts_of
from dprelease.reading.uncorrected import uncorrected
from dprelease.schema import Schema

_MISREAD = (
    "For the curator only: an earlier version misread some cells or rows of {}. It is read as when "
    "it was registered. Run `update` to have it read rightly, before you publish."
)
_QUOTED = (
    "For the curator only: a quoted cell of {} takes in lines that may be rows of their own. It is "
    "read as when it was registered. Run `update` to see where, before you publish."
)


def load(source: Any, schema: Schema) -> Engine:
    """Read, type, clamp and bound `source`. Later changes to it do not reach the engine."""
    if schema.tables:
        with one_snapshot():
            return _load_linked(source, schema)
    if is_spark(source):
        from dprelease.engines.spark import SparkEngine

        return SparkEngine(source, schema)
    from dprelease.engines.embedded import DuckDBEngine

    return DuckDBEngine(source, schema)


def _load_linked(source: Any, schema: Schema) -> Engine:
    from dprelease.engines import linked_embedded
    from dprelease.reading.linked import table_sources

    sources = table_sources(source, schema)
    if any(map(is_spark, sources.values())):
        from dprelease.engines.linked_spark import LinkedSpark

        return LinkedSpark(sources, schema)
    return linked_embedded.LinkedDuckDB(sources, schema)


def load_registered(
    source: Any, schema: Schema, file_digest: str | None, row_digest: str
) -> Engine | None:
    """The rows of `row_digest`, if `source` still has them. No error quotes a cell.

    The same bytes can give other rows, under newer time zone rules or a corrected reader.
    """

    def has_them(engine: Engine) -> bool:
        return engine.fingerprint() == row_digest

    engine = _attempt(source, schema, file_digest)
    if engine and has_them(engine):
        return engine
    return load_uncorrected(source, schema, has_them, file_digest)


def load_uncorrected(
    source: Any, schema: Schema, fits: Callable[[Engine], bool], file_digest: str | None = None
) -> Engine | None:
    """`source` as version 0.1.0 read it, with a warning, if that `fits` what was registered."""
    with explaining_failures(source):
        if schema.tables or is_database(source):  # it read neither
            return None
    strict = schema.model_copy(update={"file": schema.file.model_copy(update={"quotes": "strict"})})
    with uncorrected():
        engine, remark = _attempt(source, schema, file_digest), _MISREAD
        if engine is None and schema.file.quotes is None:
            engine, remark = _attempt(source, strict, file_digest), _QUOTED
    if engine is None or not fits(engine):
        return None
    shown = source if is_path(source) else "this data"
    warnings.warn(remark.format(shown), PrivacyWarning, stacklevel=3)
    return engine


def _attempt(source: Any, schema: Schema, file_digest: str | None) -> Engine | None:
    try:
        if file_digest is None or source_digest(source, schema) == file_digest:
            return load(source, schema)
    except SourceUnavailable:
        raise
    except InputError:
        pass
    return None


def source_digest(source: Any, schema: Schema | None = None) -> str | None:
    """A digest of a file's bytes or a DataFrame's cells. Private.

    It is None for what only an engine's fingerprint identifies: a Spark DataFrame, a database,
    which holds other tables too, and the source of a `schema` with linked tables.
    """
    if is_spark(source) or (schema and schema.tables):
        return None
    with explaining_failures(source):
        if is_database(source):
            return None
        if not is_path(source) and (frame := as_frame(source)) is not None:
            return _frame_digest(frame)
        path = as_path(source)
        digests = []
        for part in (part.path for part in parts_of(path)[0]):
            with part.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
            if part != path:
                base = next(folder for folder in (path, *path.parents) if folder.is_dir())
                digests.append(part.parent.relative_to(base).as_posix())
    return digests[0] if path.is_file() else hashlib.sha256(repr(digests).encode()).hexdigest()


def _frame_digest(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    levels = [frame.index.get_level_values(name) for name in frame.index.names if name is not None]
    for series in (*(series for _, series in frame.items()), *levels):
        digest.update(repr((str(series.name), str(series.dtype), len(series))).encode())
        if isinstance(series.dtype, np.dtype) and series.dtype != object:
            digest.update(np.ascontiguousarray(series.to_numpy()).view(np.uint8).data)
        else:
            digest.update(hash_text(as_text(to_arrow(series))).data)
    return digest.hexdigest()
