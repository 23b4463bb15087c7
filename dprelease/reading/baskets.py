"""Files with one basket or sequence to a line, as a long table: unit, `item` and `position`."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dprelease.errors import InputError
from dprelease.reading.delimited import lines, records
from dprelease.reading.quoting import Dialect
from dprelease.reading.source import Batch, Source, record_batches
from dprelease.schema.schema import FileOptions

Items = list[tuple[str, int]]  # each with its position


def open_baskets(path: Path, unit: str, options: FileOptions) -> Source:
    def rows() -> Iterator[tuple[int, list[str]]]:
        # A unit is named by its contents. A line number would change when an earlier line was
        # removed, and with it the rows that the unit keeps.
        seen: Counter[bytes] = Counter()
        for line, items in _units(path, options):
            digest = hashlib.blake2b(repr(items).encode(), digest_size=16).digest()
            seen[digest] += 1
            name = f"{digest.hex()}-{seen[digest]}"
            for item, position in items:
                yield line, [name, item, str(position)]

    def batches(columns: list[int]) -> Iterator[Batch]:
        return record_batches((cells for _, cells in rows()), columns)

    def locate(position: int) -> str:
        return f"line {next(islice(rows(), position, None))[0]}"

    return Source(str(path), [unit, "item", "position"], batches, locate)


def _units(path: Path, options: FileOptions) -> Iterator[tuple[int, Items]]:
    if options.layout == "items":
        for line, cells, spanned in records(
            path, Dialect(options.separator or ",", options.quotes)
        ):
            if len(spanned) > 1:
                raise InputError(
                    f'{path}, line {line}: a cell opens with " and runs into the next line. '
                    "Close the quote, or put `quotes: none` under `file:` in the schema."
                )
            yield line, _numbered([cell.strip() for cell in cells if cell.strip()])
        return
    for line, text in enumerate(lines(path), start=1):
        if not text.lstrip().startswith(("#", "%", "@")):  # comments and metadata
            words = text.split()
            yield line, _itemsets(words) if options.layout == "spmf" else _numbered(words)


def _numbered(items: list[str]) -> Items:
    return [(item, position) for position, item in enumerate(items)]


def _itemsets(words: list[str]) -> Items:
    """In SPMF, -1 ends a set of items that share a position, -2 the sequence, and <t> is a time."""
    items, position = [], 0
    for word in words:
        if word == "-1":
            position += 1
        elif word != "-2" and not word.startswith("<"):
            items.append((word, position))
    return items
