"""CSV and its kin, plain or compressed.

With a schema, no row has a say in how the others are read. The header settles the separator. Where
there is none, every row must agree on it. What is left unclear is refused, with the key under
`file:` that settles it. `quoting` has the rules for quotes.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.reading.cells import flags
from dprelease.reading.quoting import Dialect, Spans
from dprelease.reading.source import (
    HEADER_SEARCH_ROWS,
    Batch,
    Source,
    commonest,
    filled,
    find_header,
    record_batches,
)
from dprelease.schema import fold
from dprelease.schema.schema import FileOptions

SEPARATORS = (",", ";", "\t", "|")
MAX_LINE = 2**24
BLOCK_BYTES = 2**21

_BOM = "\ufeff"
# Arrow lets a stray quote swallow rows, misses a separator after NUL, and keeps a later BOM.
_IRREGULAR = (b'"', b"\n", b"\r", b"\0", _BOM.encode())
_NAME_THE_SEPARATOR = "Give it in the schema, as in `file: {separator: tab}`."

# Whether the schema can type a row, given the columns' names, its cells and the separator.
RowTest = Callable[[list[str], list[str], str], bool]
Lines = tuple[int, list[str], list[str]]  # a row: its first line's number, its cells, its lines

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def open_bytes(path: Path) -> pa.NativeFile:
    codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
    return pa.input_stream(pa.OSFile(str(path)), compression=codec)


def lines(path: Path) -> Iterator[str]:
    """Any line may start with a byte order mark, so that the first is read like the others."""
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8", newline="") as text:
        while line := text.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise InputError(f"{path} has a line past the limit of {MAX_LINE:,} characters.")
            yield line.lstrip(_BOM)


def records(
    path: Path, dialect: Dialect, *, after: int = 0, strict: bool = True, width: int | None = None
) -> Iterator[Lines]:
    """The rows below line `after` that hold anything, or that spell out `width` empty cells."""
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for text in islice(lines(path), after, None):
            taken.append(text)
            yield text

    line = after + 1
    try:
        for cells in dialect.reader(taking(), strict=strict):
            if "".join(cells).strip() or (width and _spells_out(width, cells, taken, dialect)):
                yield line, cells, taken
            line += len(taken)
            taken = []
    except csv.Error:
        raise InputError(
            f'{path}, line {line}: a cell opens with " and does not end with one. Close the '
            'quote, and write any " inside the cell as "". If " is an ordinary character in this '
            "file, put `file: {quotes: none}` in the schema."
        ) from None


def _spells_out(width: int, cells: list[str], text: list[str], dialect: Dialect) -> bool:
    """In a file of one column, an empty cell is a blank line."""
    if dialect.separator == " " and width > 1 and '"' not in text[0]:
        return False
    return max(len(cells), 1) >= width


def open_delimited(
    path: Path, wanted: Sequence[str], options: FileOptions, is_row: RowTest | None
) -> Source:
    """The header is the first row that holds all the `wanted` names.

    Failing that it is a guess, for a draft, a public table, or the message about a missing column.
    """
    tops = {each: top for each in _dialects(options, bool(wanted)) if (top := _top(path, each))}
    if not tops:
        raise InputError(f"{path} is empty. It needs at least a header of column names.")
    headed, guesses = [], []
    for dialect, top in tops.items():
        rows = [cells for _, cells, _ in top]
        matches, index = find_header(rows, wanted)
        line, names, text = top[index]
        table = _Table(path, dialect, names, line + len(text) - 1, is_row, tuple(text))
        if wanted and matches == len(set(map(fold, wanted))):
            headed.append(table)
        widths = [len(row) for row in rows if len(row) > 1]
        even = 0 if matches or len(names) == 1 else widths.count(commonest(widths))
        guesses.append(((matches, even, table.evidence), table))
    if not headed:
        return max(guesses, key=lambda guess: guess[0])[1].source()
    headed.sort(key=lambda table: (table.header_end, -table.evidence))
    return (headed[0] if options.separator or not is_row else _first_header(headed)).source()


def _first_header(tables: list["_Table"]) -> "_Table":
    """The highest of the lines that hold the names, each under its own separator.

    A lower one is a row, whatever it holds. But a title such as "Visits by age" holds a name too,
    and is told from a header by having no rows under it.
    """
    table = tables[0]
    lower = [other for other in tables if other.header_end > table.header_end]
    spaced = table.dialect.separator == " "
    if not (spaced or lower):
        return table
    rest = islice(lines(table.path), table.header_end, None)
    below = list(islice(filter(str.strip, rest), HEADER_SEARCH_ROWS * (10 if lower else 1)))
    has_rows = any(map(table.reads_as_row if lower else table.is_filled_by, below))
    if spaced and lower and not has_rows:
        return _first_header(lower)
    if (has_rows or not below) and not (spaced and lower):
        return table
    raise InputError(
        f"{table.path}, line {table.header_end}: this may be the header or a title, so the "
        f"separator is unclear. {_NAME_THE_SEPARATOR}"
    )


def open_headerless(path: Path, options: FileOptions, is_row: RowTest | None) -> Source:
    """A table with the columns of `file.header`, or else as many as it has."""
    names = list(options.header)
    if not names:
        widths = {
            dialect: [len(cells) for _, cells, _ in _top(path, dialect)] or [0]
            for dialect in _dialects(options, spaces=False)
        }
        chosen = max(widths, key=lambda d: (sum(w > 1 for w in widths[d]), max(widths[d])))
        return _Table(path, chosen, [""] * max(widths[chosen]), 0).source()
    dialects = _dialects(options, spaces=True)
    tables = tuple(_Table(path, dialect, names, 0, is_row) for dialect in dialects)
    top = takewhile(
        lambda text: not text.strip() or _is_comment(text, tables, _Table.reads_as_row), lines(path)
    )
    comments = max((number for number, text in enumerate(top, 1) if text.strip()), default=0)
    rows = filter(str.strip, islice(lines(path), comments, None))
    first = list(islice(rows, 1))
    if not first and any(text.startswith("#") for text in lines(path)):
        raise InputError(f"{path} has only comments. Put quotes around a cell that starts with #.")
    # Each row that some separator fills rules out those that do not fill it.
    possible = list(tables if first and len(names) > 1 else tables[:1])
    for text in chain(first, rows):
        if len(possible) == 1:
            break
        if filling := _filled_by(text, tables):
            possible = [table for table in possible if table in filling]
    if len(possible) != 1:
        raise InputError(
            f"The rows of {path} do not agree on one separator that gives the {len(names)} "
            f"columns of `file.header`. {_NAME_THE_SEPARATOR}"
        )
    return replace(possible[0], header_end=comments, candidates=tables).source()


def _filled_by(text: str, tables: Sequence["_Table"]) -> list["_Table"]:
    """Spaces, which come last, count only where no other separator fills the row."""
    filling = [table for table in tables if table.is_filled_by(text)]
    return [table for table in filling if table.dialect.separator != " "] or filling


def _is_comment(
    text: str, tables: Sequence["_Table"], is_row: Callable[["_Table", str], bool]
) -> bool:
    """`# a note` and `#from,to` are comments, but `#17,red` is a row if the schema can read it."""
    if not text.startswith("#"):
        return False
    if re.match(r"#[\s#]", text):
        return True
    names = list(map(fold, tables[0].names))
    if any(list(map(fold, table.dialect.split(text[1:]))) == names for table in tables):
        return True
    return not any(is_row(table, text) for table in tables)


def _dialects(options: FileOptions, spaces: bool) -> list[Dialect]:
    separators = [options.separator] if options.separator else [*SEPARATORS, *" " * spaces]
    return [Dialect(separator, options.quotes) for separator in separators]


def _top(path: Path, dialect: Dialect) -> list[Lines]:
    top: list[Lines] = []
    try:
        top.extend(islice(records(path, dialect, strict=False), HEADER_SEARCH_ROWS))
    except InputError:  # under a wrong separator, a quote may never close
        if not top:
            raise
    return [row for row in top if not re.fullmatch(r"sep=.?", dialect.separator.join(row[1]))]


@dataclass(frozen=True)
class _Table:
    path: Path
    dialect: Dialect
    names: list[str]
    header_end: int
    is_row: RowTest | None = None  # absent without a schema, when rows need not be independent
    header: tuple[str, ...] = ()  # its lines
    candidates: tuple["_Table", ...] = ()  # with `file.header`: the file under each separator

    @property
    def evidence(self) -> int:
        """How strongly the header speaks for this separator. Any line splits at spaces."""
        return 0 if self.dialect.separator == " " else len(self.names)

    def source(self) -> Source:
        if len(self.header) > 1:
            spans, first = (
                Spans(self.dialect, str(self.path)),
                self.header_end - len(self.header) + 1,
            )
            self._check(first, self.names, list(self.header), spans)
            spans.finish()
        names = [name.strip() for name in self.names]
        return Source(str(self.path), names, self._batches, self._locate, self.dialect.separator)

    def is_filled_by(self, text: str) -> bool:
        return self.dialect.fills(text, len(self.names))

    def reads_as_row(self, text: str) -> bool:
        """Whether a line, taken alone, is a full row that the schema can type."""
        return self.is_filled_by(text) and (
            not self.is_row
            or self.is_row(self.names, self.dialect.split(text), self.dialect.separator)
        )

    def _batches(self, columns: list[int]) -> Iterator[Batch]:
        """Arrow reads for as long as rows are regular. The rest are read one at a time."""
        done = 0
        with suppress(pa.ArrowInvalid):
            for block in self._regular_blocks():
                cells = [block.column(column) for column in columns]
                yield Batch(cells, np.arange(done, done + len(block)), _blank(block))
                done += len(block)
            return
        yield from record_batches(islice(self._rows(), done, None), columns, done)

    def _locate(self, position: int) -> str:
        found = self._records(strict=False)
        return f"line {next(islice(found, position, None))[0]}"

    def _records(self, *, strict: bool) -> Iterator[Lines]:
        width = len(self.names)
        return records(self.path, self.dialect, after=self.header_end, strict=strict, width=width)

    def _rows(self) -> Iterator[list[str]]:
        spans = Spans(self.dialect, str(self.path))
        for line, cells, text in self._records(strict=True):
            self._check(line, cells, text, spans)
            yield cells
        spans.finish()

    def _check(self, line: int, cells: list[str], text: list[str], spans: Spans) -> None:
        if problem := self._problem(cells, text):
            raise InputError(f"{self.path}, line {line}: {problem}")
        if self.is_row:
            is_row = self.reads_as_row if len(text) > 1 else self.is_filled_by
            spans.check(line, text, lambda one: len(self.names) > 1 and is_row(one))

    def _problem(self, cells: list[str], text: list[str]) -> str | None:
        width, separator = len(self.names), self.dialect.separator
        # Typing this row here would be slow, and if it cannot be typed it is refused anyway.
        if self.candidates and _is_comment(text[0], self.candidates, _Table.is_filled_by):
            return (
                "a comment stands among the rows. Move it to the top, or if it is a row, complete "
                "it and put quotes around its first cell."
            )
        if len(cells) > width and filled(cells[width:]):
            return (
                f"{len(cells)} cells under a header of {width}. "
                f"Put quotes around any cell that holds {separator!r}."
            )
        if len(self.candidates) > 1 and (len(cells) < width or separator == " "):
            filling = [table.dialect for table in _filled_by(text[0], self.candidates)]
            if filling and self.dialect not in filling:
                return (
                    f"this row is parted by {filling[0].separator!r} and others by {separator!r}, "
                    f"so the separator is unclear. {_NAME_THE_SEPARATOR}"
                )
        return None

    def _regular_blocks(self) -> Iterator[pa.RecordBatch]:
        if self.dialect.separator == " ":
            raise pa.ArrowInvalid("a run of spaces is one separator")
        names = [str(number) for number in range(len(self.names))]
        quoted = self.dialect.quotes != "none"
        options = (
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=self.header_end,
                block_size=BLOCK_BYTES,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=len(names) > 1,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        irregular = _IRREGULAR if quoted else _IRREGULAR[1:]
        with pyarrow.csv.open_csv(open_bytes(self.path), *options) as blocks:
            for block in blocks:
                texts = (bytes(column.buffers()[2] or b"") for column in block.columns)
                # One byte is found far faster than three.
                if any(mark[:1] in text and mark in text for text in texts for mark in irregular):
                    raise pa.ArrowInvalid("a cell needs the slower reader")
                if self.candidates and pc.starts_with(block.column(0), "#").true_count:
                    raise pa.ArrowInvalid("a row may be a comment")
                yield block


def _blank(block: pa.RecordBatch) -> NDArray[np.bool_] | None:
    empty = pa.scalar(True)
    for column in block.columns:
        empty = pc.and_(empty, pc.equal(pc.binary_length(pc.utf8_trim_whitespace(column)), 0))
        if not empty.true_count:
            return None
    return flags(empty)
