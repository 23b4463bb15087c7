"""JSON Lines: one object to a line. Each is read by itself, so no row decides another's types."""

import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from dprelease.errors import InputError
from dprelease.reading.cells import cell_text
from dprelease.reading.delimited import lines
from dprelease.reading.source import Batch, Source, record_batches
from dprelease.schema import fold

_decode = json.JSONDecoder(parse_float=Decimal, parse_int=str).decode
_fold = lru_cache(4096)(fold)


def open_json_lines(path: Path, wanted: Sequence[str], decimal: str | None) -> Source:
    """The columns are the keys that any row has. A row that lacks one has a gap there."""
    names: dict[str, str] = {}
    needed = set(map(fold, wanted))
    for number, (_, row) in enumerate(_objects(path)):
        names |= {_fold(key): key.strip() for key in row if _fold(key) not in names}
        if needed and number and needed <= names.keys():
            break
    else:
        if not names:  # no row, so no key can be wrong
            names = {fold(name): name for name in wanted}
        elif not number and any(isinstance(value, list | dict) for value in row.values()):
            raise InputError(f"{path} is one JSON document. {_FORM}")

    def rows(keys: list[str]) -> Iterator[list[str]]:
        for line, row in _objects(path):
            cells = {_fold(key): value for key, value in row.items()}
            if len(cells) < len(row):
                raise InputError(f"{path}, line {line}: two keys differ only in case. Rename one.")
            yield [cell_text(cells.get(key), decimal) for key in keys]

    def by_key(keys: list[str]) -> Iterator[Batch]:
        found = record_batches(rows(keys), list(range(len(keys))))
        return (Batch(batch.cells, batch.position) for batch in found)  # other keys may be filled

    def batches(columns: list[int]) -> Iterator[Batch]:
        keys = list(names)
        return by_key([keys[column] for column in columns])

    def locate(position: int) -> str:
        return f"line {next(islice(_objects(path), position, None))[0]}"

    return Source(str(path), list(names.values()), batches, locate, by_key=by_key)


_FORM = 'JSON Lines has one row to a line, such as {"age": 30, "sex": "F"}.'


def _objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(lines(path), start=1):
        if text.strip():
            try:
                row = _decode(text)
            except (ValueError, ArithmeticError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise InputError(f"{path}, line {line}: this is not a whole JSON object. {_FORM}")
            yield line, row
