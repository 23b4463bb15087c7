"""Folders whose log says which files are live. Their other files hold old or deleted rows.

Reading every file would count a person once for each version of their row. So a Delta table is read
through its log, and the other kinds are refused, as is a folder above or inside any of them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.errors import InputError, SourceUnavailable

DELTA = "a Delta Lake table"
_MARKERS = {
    DELTA: "_delta_log",
    "an Iceberg table": "metadata/[v0-9]*.metadata.json*",
    "a Hudi table": ".hoodie",
    "a Paimon table": "snapshot/LATEST",
    "the output of a Spark stream": "_spark_metadata",
}
_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
_EXPORT = "Export its current rows to a new folder or file, and register that."


@dataclass(frozen=True)
class Part:
    """One file of a table."""

    path: Path
    fixed: dict[str, Any] = field(default_factory=dict)  # the cells that all its rows share
    kept: NDArray[np.bool_] | None = None  # False for a deleted row; rows past its end are live

    def live(self, start: int, count: int) -> NDArray[np.bool_]:
        live = np.ones(count, dtype=bool)
        if self.kept is not None:
            marked = self.kept[start : start + count]
            live[: len(marked)] = marked
        return live


def _holds(folder: Any, pattern: str) -> bool:
    return any(Path(folder).glob(pattern))


def log_of(folder: PurePath, holds: Callable[[Any, str], bool] = _holds) -> str | None:
    """What kind of table `folder` is, in words, if it has a log."""
    return next((kind for kind, marker in _MARKERS.items() if holds(folder, marker)), None)


def _logged(
    paths: Iterable[PurePath], holds: Callable[[Any, str], bool] = _holds
) -> dict[PurePath, str]:
    """The tables with a log that any of `paths` is or lies in."""
    folders = {folder for path in paths for folder in (path, *path.parents)}
    kinds = {folder: log_of(folder, holds) for folder in sorted(folders)}
    return {folder: kind for folder, kind in kinds.items() if kind}


def refuse_logged(folder: Path, files: Iterable[Path]) -> None:
    """Refuse a folder that is, holds or lies in a table with a log."""
    parents = {file.parent for file in files}
    for table, kind in _logged(each.resolve() for each in {folder, *parents}).items():
        way_out = "Name that folder itself, to use its log." if kind == DELTA else _EXPORT
        raise InputError(f"{_danger(table, kind)} {way_out}")


def _danger(table: object, kind: str) -> str:
    return (
        f"{table} is {kind}: only its log says which files are live, and the others may repeat "
        "people or hold deleted ones."
    )


def delta_parts(folder: Path) -> tuple[list[Part], dict[str, str]]:
    """The live files of a Delta table's newest version, and each column's name in them."""
    try:
        import deltalake
    except ImportError:
        raise SourceUnavailable(
            f"{folder} is {DELTA}. To read it through its log: pip install 'dprelease[delta]'"
        ) from None
    root = folder.resolve()
    try:
        table = deltalake.DeltaTable(root)
        features = set(table.protocol().reader_features or ())
        mapping = table.metadata().configuration.get("delta.columnMapping.mode", "none")
        if mapping == "id" or features - _READER_FEATURES:
            unread = ", ".join(sorted(features - _READER_FEATURES)) or "column mapping by id"
            raise InputError(f"{folder} is {DELTA} with {unread}, which is not read. {_EXPORT}")
        actions = pa.table(table.get_add_actions())
        files = [_file_in(root, uri) for uri in actions["path"].to_pylist()]
        vectors = pa.table(table.deletion_vectors()) if "deletionVectors" in features else None
        renamed = "delta.columnMapping.physicalName" if mapping == "name" else ""
        names = {c.name: c.metadata.get(renamed, c.name) for c in table.schema().fields}
    except deltalake.exceptions.DeltaError as error:
        raise InputError(f"Cannot read the Delta log of {folder}: {error}") from None
    kept = {}
    if vectors:
        for uri, mask in zip(vectors["filepath"], vectors["selection_vector"], strict=True):
            kept[_file_in(root, uri.as_py())] = mask.values.to_numpy(zero_copy_only=False)
    shared = actions["partition"].to_pylist() if "partition" in actions.column_names else None
    parts = [
        Part(folder / file, (shared and shared[number]) or {}, kept.get(file))
        for number, file in enumerate(files)
    ]
    return sorted(parts, key=lambda part: part.path), names


def _file_in(root: Path, uri: str) -> Path:
    """The place under `root` of a file that its log names."""
    from urllib.request import url2pathname

    address = urlsplit(uri)
    file = (root / url2pathname(address.path)).resolve()
    if address.scheme not in ("", "file") or not file.is_relative_to(root):
        raise InputError(f"The Delta log of {root} names files outside that folder. {_EXPORT}")
    return file.relative_to(root)


def refuse_unlogged_read(frame: Any) -> None:
    """Refuse a Spark DataFrame that lists the files of a table with a log, and ignores the log.

    Spark's own readers of these tables pass. So does a list of a local Delta table's live files.
    """
    if not hasattr(frame.sparkSession, "_jvm"):  # Spark Connect shows no plan or file system
        return
    from py4j.protocol import Py4JJavaError

    jvm, session = frame.sparkSession._jvm, frame.sparkSession._jsparkSession
    settings = session.sessionState().newHadoopConf()
    by_store: dict[str, set[PurePosixPath]] = {}
    for uri in _listed_files(frame):
        address = urlsplit(uri)
        store = f"{address.scheme}://{address.netloc}"
        by_store.setdefault(store, set()).add(PurePosixPath(unquote(address.path)))
    for store, files in by_store.items():

        def holds(folder: PurePath, pattern: str, store: str = store) -> bool:
            literal = "".join(f"\\{c}" if c in "*?[]{}\\" else c for c in str(folder))
            path = jvm.org.apache.hadoop.fs.Path(store + str(PurePosixPath(literal, pattern)))
            try:
                return bool(path.getFileSystem(settings).globStatus(path))
            except Py4JJavaError:  # a folder above the data that this user may not list
                return False

        for table, kind in _logged({file.parent for file in files}, holds).items():
            read = {Path(file) for file in files if file.is_relative_to(table)}
            if kind == DELTA and store == "file://":
                parts, _ = delta_parts(Path(table))
                if read <= {part.path for part in parts if part.kept is None}:
                    continue
            raise InputError(
                f"{_danger(table, kind)} This DataFrame reads the files without that log. Load "
                f"the table's own folder with Spark's reader for its format. Or: {_EXPORT}"
            )


def _listed_files(frame: Any) -> list[str]:
    """The files that `frame` found by listing folders. Its analysed plan has them if cached."""
    leaves, uris = frame._jdf.queryExecution().analyzed().collectLeaves(), []
    for leaf in map(leaves.apply, range(leaves.size())):
        if _is_a(leaf, "LogicalRelation") and _is_a(leaf.relation(), "HadoopFsRelation"):
            index = leaf.relation().location()
        elif _is_a(leaf, "DataSourceV2Relation") and _is_a(leaf.table(), "ParquetTable"):
            index = leaf.table().fileIndex()
        else:
            continue
        if _is_a(index, "InMemoryFileIndex"):
            uris.extend(index.inputFiles())
    return uris


def _is_a(java_object: Any, name: str) -> bool:
    return bool(java_object.getClass().getSimpleName() == name)
