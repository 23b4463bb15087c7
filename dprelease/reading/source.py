"""What every file format is turned into: named columns of untyped cells, a batch at a time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.schema import fold

BATCH_ROWS = 2**18
BATCH_CELLS = 2**21
HEADER_SEARCH_ROWS = 100

_FIGURE = re.compile(r"[-+]?\d[\d.,:/ -]*")
_YEAR = re.compile(r"(19|20)\d\d")

Record = tuple[int, list[str]]  # the line on which it starts, and its cells


@dataclass(frozen=True)
class Batch:
    cells: list[pa.Array]  # one array for each column asked for
    position: NDArray[np.int64]  # among the source's rows, from 0
    blank: NDArray[np.bool_] | None = None  # the rows that hold nothing, in any column
    skipped: int = 0  # how many such rows were left out

    @classmethod
    def empty(cls, width: int) -> "Batch":
        return cls([pa.array([], pa.string())] * width, np.arange(0))

    def without_blank(self) -> "Batch":
        if self.blank is None or not self.blank.any():
            return self
        cells = [column.filter(~self.blank) for column in self.cells]
        return Batch(cells, self.position[~self.blank], skipped=int(self.blank.sum()))


@dataclass(frozen=True)
class Variable:
    """What a file says of a column, apart from its cells."""

    label: str | None = None
    codes: Mapping[str, str] = field(default_factory=dict)  # its values, with any label for each
    missing: tuple[str, ...] = ()  # the codes that stand for no answer
    remark: str = ""


@dataclass(frozen=True)
class Source:
    label: str
    names: list[str]
    batches: Callable[[list[int]], Iterator[Batch]]  # given the numbers of the columns to read
    locate: Callable[[int], str] = lambda position: f"row {position + 1}"
    separator: str | None = None
    variables: Mapping[str, Variable] = field(default_factory=dict)  # by the names in `names`
    # Where there is no header and each row has its own keys: the cells of any keys, by folded name.
    by_key: Callable[[list[str]], Iterator[Batch]] | None = None

    def find(self, wanted: Sequence[str]) -> list[int]:
        return find_columns(self.label, self.names, wanted)


def find_columns(label: str, names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The number of each wanted column, whatever its case and outer spaces."""
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, name in enumerate(names):
        numbers[fold(name)].append(number)
    for name in wanted:
        if not numbers[fold(name)]:
            found = ", ".join(repr(shorten(name)) for name in names[:50]) or "none"
            raise InputError(
                f"{label} has no column {name!r}. Its columns are: {found}. Make the names in the "
                "schema and the header agree, or name a headerless file's columns in `file.header`."
            )
        if len(numbers[fold(name)]) > 1:
            raise InputError(f"{label} has two columns called {name!r}. Rename one.")
    return [numbers[fold(name)][0] for name in wanted]


def batch_rows(columns: Sequence[int]) -> int:
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(1, len(columns))))


def shorten(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def commonest(numbers: list[int]) -> int:
    return max(numbers, key=lambda number: (numbers.count(number), number), default=0)


def find_header(rows: Sequence[list[str]], wanted: Sequence[str]) -> tuple[int, int]:
    """How many wanted names the header holds, and which of `rows` it is.

    Without a wanted name to go by, it is the first row that is nearly as full as most are. But a
    header with gaps may stand above that, most of all if that row is like the rows below it.
    """
    names = set(map(fold, wanted))
    matches = [len(names.intersection(map(fold, row))) for row in rows]
    if any(matches):
        return max(matches), matches.index(max(matches))
    counts = [filled(row) for row in rows]
    usual = max(commonest(counts), min(2, commonest([len(row) for row in rows])))
    # One name may be absent: that of an index column.
    enough = (
        count >= usual or (count == usual - 1 and not row[0].strip())
        for row, count in zip(rows, counts, strict=True)
    )
    full = next((index for index, found in enumerate(enough) if found), 0)
    above = rows[full - 1] if full else []
    if filled(above) == usual - 1 > 1 and not is_like_data(above, rows[full:]):
        return 0, full - 1
    for index in range(full, -1, -1):  # the first rows may have gaps too
        if not is_like_data(rows[index], rows[index + 1 :]):
            return 0, index if counts[index] > 1 else full
    return 0, full


def is_like_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a cell recurs in its column, or is a number or date that hardly names one."""
    for number, cell in enumerate(map(str.strip, row)):
        if _FIGURE.fullmatch(cell) and not (_YEAR.fullmatch(cell) or cell == str(number)):
            return True
        if cell and any(other[number : number + 1] == [cell] for other in below):
            return True
    return False


def record_batches(
    rows: Iterable[Sequence[str]], columns: list[int], start: int = 0
) -> Iterator[Batch]:
    """Batches of rows that were read one at a time. Cells past a row's end are empty."""
    picked = (
        [not "".join(row).strip(), *(row[i] if i < len(row) else "" for i in columns)]
        for row in rows
    )
    while chunk := list(islice(picked, batch_rows(columns))):
        blank, *texts = zip(*chunk, strict=True)
        cells = [pa.array(column, pa.string()) for column in texts]
        yield Batch(cells, np.arange(start, start + len(chunk)), np.array(blank))
        start += len(chunk)


def numbered(blocks: Iterable[list[pa.Array]]) -> Iterator[Batch]:
    """Batches of columns that follow one another."""
    done = 0
    for cells in blocks:
        yield Batch(cells, np.arange(done, done + len(cells[0])))
        done += len(cells[0])
