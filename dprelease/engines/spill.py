"""Rows kept in memory up to a limit, and beyond it in a temporary file.

That file has no name, so no other process can open it, and it is gone however this one ends.
"""

import mmap
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import IO

import pyarrow as pa

from dprelease import resources
from dprelease.scratch import needing_room

MEMORY_BYTES = 400 * 2**20
_SHARE_OF_MEMORY = 10  # an engine fills several buffers at once


class SpillBuffer:
    """Numbered piles of batches, each read back in the order in which it was filled."""

    def __init__(self, most_bytes: int | None = None) -> None:
        self._held: dict[int, list[pa.RecordBatch]] = defaultdict(list)
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)  # offsets and lengths
        self._bytes = self._end = 0
        self._most = min(most_bytes or MEMORY_BYTES, resources.memory() // _SHARE_OF_MEMORY)
        self._file: IO[bytes] | None = None

    @property
    def spilled(self) -> bool:
        return self._file is not None

    def add(self, batch: pa.RecordBatch, sizes: Sequence[int] | None = None) -> None:
        """Put `batch` on pile 0, or its next `sizes[i]` rows on pile i."""
        start = 0
        for pile, size in enumerate([len(batch)] if sizes is None else sizes):
            self._held[pile].append(batch.slice(start, size))
            start += size
        self._bytes += batch.get_total_buffer_size()
        if self._bytes > self._most:
            self.spill()

    def spill(self) -> None:
        with needing_room(), open(self._descriptor(), "wb", closefd=False) as file:
            for pile, batches in self._held.items():
                for shape, alike in groupby(batches, key=lambda batch: batch.schema):
                    start = file.seek(self._end + -self._end % mmap.ALLOCATIONGRANULARITY)
                    with pa.ipc.new_stream(file, shape) as out:
                        for batch in alike:
                            out.write_batch(batch)
                    self._end = file.tell()
                    self._pieces[pile].append((start, self._end - start))
        self._held.clear()
        self._bytes = 0

    def read(self, pile: int = 0) -> Iterator[pa.RecordBatch]:
        for start, length in self._pieces.get(pile, ()):
            piece = mmap.mmap(self._descriptor(), length, access=mmap.ACCESS_READ, offset=start)
            yield from pa.ipc.open_stream(pa.py_buffer(piece))
        yield from self._held.get(pile, ())

    def _descriptor(self) -> int:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return self._file.fileno()
