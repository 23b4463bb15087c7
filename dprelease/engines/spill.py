"""Rows kept in memory up to a limit, and beyond it in a folder that only this user can read."""

import os
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import pyarrow as pa

MEMORY_BYTES = 400 * 2**20


class PrivateFolder:
    """A temporary folder that goes with this object, or at the latest with this process."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="dprelease-"))
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked child
        shutil.rmtree(path, ignore_errors=True)


class SpillBuffer:
    """Numbered piles of batches, each read back in the order in which it was filled."""

    def __init__(self) -> None:
        self._held: dict[int, list[pa.RecordBatch]] = defaultdict(list)
        self._files: dict[int, list[Path]] = defaultdict(list)
        self._bytes = 0
        self._folder: PrivateFolder | None = None

    @property
    def spilled(self) -> bool:
        return self._folder is not None

    def add(self, batch: pa.RecordBatch, sizes: Sequence[int] | None = None) -> None:
        """Put `batch` on pile 0, or its next `sizes[i]` rows on pile i."""
        start = 0
        for pile, size in enumerate([len(batch)] if sizes is None else sizes):
            self._held[pile].append(batch.slice(start, size))
            start += size
        self._bytes += batch.get_total_buffer_size()
        if self._bytes > MEMORY_BYTES:
            self.spill()

    def spill(self) -> None:
        self._folder = self._folder or PrivateFolder()
        for pile, batches in self._held.items():
            for shape, alike in groupby(batches, key=lambda batch: batch.schema):
                path = self._folder.path / f"{pile}-{len(self._files[pile])}.arrow"
                with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, shape) as out:
                    for batch in alike:
                        out.write_batch(batch)
                self._files[pile].append(path)
        self._held.clear()
        self._bytes = 0

    def read(self, pile: int = 0) -> Iterator[pa.RecordBatch]:
        for path in self._files.get(pile, ()):
            with pa.memory_map(str(path)) as file:
                yield from pa.ipc.open_file(file).read_all().to_batches()
        yield from self._held.get(pile, ())
