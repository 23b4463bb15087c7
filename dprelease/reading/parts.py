"""Several files as one table. Each has its own header, and is read as if it were alone."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from dprelease.errors import InputError
from dprelease.reading.logs import Part
from dprelease.reading.source import Batch, Source
from dprelease.schema import fold


def open_parts(
    label: str,
    parts: list[Part],
    wanted: Sequence[str],
    open_file: Callable[[Path, Sequence[str]], Source],
) -> Source:
    parts = [p for p in parts if p.path.stat().st_size] or parts[:1]  # Spark leaves empty ones

    def opened(part: Part, names: Sequence[str]) -> Source:
        fixed = set(map(fold, part.fixed))
        return open_file(part.path, [name for name in names if fold(name) not in fixed])

    first = opened(parts[0], wanted)
    held = set(map(fold, first.names))
    names = [*first.names, *(name for name in parts[0].fixed if fold(name) not in held)]
    shared = os.path.commonpath([part.path.parent for part in parts])
    starts: list[int] = []  # the position of each part's first row

    def batches(columns: list[int]) -> Iterator[Batch]:
        chosen, done = [names[column] for column in columns], 0
        starts.clear()
        for part in parts:
            starts.append(done)
            table = opened(part, wanted and chosen)
            if table.separator != first.separator:  # it has a say in how numbers are read
                raise InputError(f"{part.path} differs from {first.label} in format or separator.")
            for batch in _batches(table, part, chosen):
                yield replace(batch, position=batch.position + starts[-1])
                done += len(batch.position)

    def locate(position: int) -> str:
        number = bisect_right(starts, position) - 1
        within = opened(parts[number], wanted).locate(position - starts[number])
        return f"{parts[number].path.relative_to(shared)}, {within}"

    return Source(label, names, batches, locate, first.separator, first.variables)


def _batches(table: Source, part: Part, names: list[str]) -> Iterator[Batch]:
    held = set(map(fold, table.names))
    fixed = {fold(name): cell for name, cell in part.fixed.items() if fold(name) not in held}
    stored = [name for name in names if fold(name) not in fixed]
    for batch in table.batches(table.find(stored) or [0]):
        cells, size = iter(batch.cells), len(batch.position)
        yield Batch(
            [pa.repeat(fixed[fold(n)], size) if fold(n) in fixed else next(cells) for n in names],
            batch.position,
            None if any(fixed.values()) else batch.blank,
        )
