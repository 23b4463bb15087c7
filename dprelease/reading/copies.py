"""Noticing that a folder or a pattern takes in one file twice, as a copy or through a link."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any

from dprelease.reading.databases import is_database
from dprelease.reading.formats import open_table
from dprelease.reading.paths import as_path, is_path, parts_of
from dprelease.schema.schema import FileOptions

_LEAST_ROWS = 10  # smaller parts can be alike by chance, and empty ones always are


def copied_parts(source: Any, options: FileOptions) -> tuple[Path, Path] | None:
    """PRIVATE: two parts of `source` with the same bytes."""
    if not is_path(source) or is_database(source):
        return None
    sizes = {part.path: part.path.stat().st_size for part in parts_of(as_path(source))[0]}
    alike = Counter(sizes.values())
    seen: dict[bytes, Path] = {}
    for path in (path for path, size in sizes.items() if size and alike[size] > 1):
        with path.open("rb") as file:
            first = seen.setdefault(hashlib.file_digest(file, "sha256").digest(), path)
        if first != path and _rows_at_least(path, options) >= _LEAST_ROWS:
            return first, path
    return None


def _rows_at_least(path: Path, options: FileOptions) -> int:
    batch = next(open_table(path, (), options).batches([0]), None)
    return 0 if batch is None else len(batch.position)
