"""From a source to the engine that suits it."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from dprelease.engines.base import Engine
from dprelease.engines.hashing import hash_text
from dprelease.reading.cells import as_text
from dprelease.reading.databases import is_database
from dprelease.reading.formats import as_frame, as_path, explaining_failures, is_path
from dprelease.reading.frames import parquet_files, to_arrow
from dprelease.schema import Schema


def load(source: Any, schema: Schema) -> Engine:
    """Read, type, clamp and bound `source`. Later changes to it do not reach the engine."""
    if schema.tables:
        from dprelease.engines import linked_embedded
        from dprelease.reading.linked import table_sources

        sources = table_sources(source, schema)
        if any(map(is_spark, sources.values())):
            from dprelease.engines.linked_spark import LinkedSpark

            return LinkedSpark(sources, schema)
        return linked_embedded.LinkedDuckDB(sources, schema)
    if is_spark(source):
        from dprelease.engines.spark import SparkEngine

        return SparkEngine(source, schema)
    from dprelease.engines.embedded import DuckDBEngine

    return DuckDBEngine(source, schema)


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
        for part in parquet_files(path):
            with part.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
            if part != path:
                digests.append(part.parent.relative_to(path).as_posix())
    return hashlib.sha256(repr(digests).encode()).hexdigest() if path.is_dir() else digests[0]


def is_spark(source: Any) -> bool:
    return hasattr(source, "sparkSession") and not isinstance(source, pd.DataFrame)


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
