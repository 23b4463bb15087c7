"""Several files as one table. Each has its own header, and is read as if it were alone."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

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
    names = _extended(first.names, parts[0].fixed)
    for part in parts[1:] if first.by_key else ():  # a key may be absent from all of one part
        if wanted and set(map(fold, wanted)) <= set(map(fold, names)):
            break
        names = _extended(names, opened(part, wanted).names)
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


def _extended(names: list[str], more: Iterable[str]) -> list[str]:
    held = set(map(fold, names))
    return [*names, *(name for name in more if fold(name) not in held)]


def _batches(table: Source, part: Part, names: list[str]) -> Iterator[Batch]:
    if table.by_key is None:
        return _under_header(table, part, names)
    # The folder fills each row's own gaps, so one row that has the key decides nothing for others.
    keys, fixed = list(map(fold, names)), {fold(name): cell for name, cell in part.fixed.items()}

    def filled(key: str, cells: pa.Array) -> pa.Array:
        return pc.if_else(pc.equal(cells, ""), fixed[key], cells) if key in fixed else cells

    return (replace(b, cells=list(map(filled, keys, b.cells))) for b in table.by_key(keys))


def _under_header(table: Source, part: Part, names: list[str]) -> Iterator[Batch]:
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
