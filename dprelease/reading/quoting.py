"""Splitting lines into cells, so that no row's quotes can take in another row.

A line is parsed either as the start of a row or as the rest of a quoted cell, and the lines above
it decide which. One more row that leaves a quote open flips that for the lines below, until the
file ends, which is an error, or until a line ends in the same state under both readings. By the
parity of its quotes, one of those two readings has a stray quote, as in `5ft 11"`. So it is enough
that every such line is allowed in only one of its roles, chosen from the line and the schema alone:

- a row that spans lines may have no stray quote, and no later line of it may look like a row;
- a line with a stray quote that could close a cell is a row only if it looks like one.

A line of a note can look like a row by chance, so `Spans` makes one exception. A file with such a
stray quote may have no row that spans lines. One more row then gives it at most one. So where two
or more rows span lines, none came about that way, and they may hold lines that look like rows.
"""

import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dprelease.errors import InputError

_INSIDE = r'(?:[^"]|"")*+'
_MOST_LIKE_ROWS = 3  # in one row; more are not there by chance
_WAY_OUT = (
    'If " is an ordinary character in this file, put `file: {quotes: none}` in the schema. If a '
    "program wrote the file and quoted its cells, put `file: {quotes: strict}`."
)
_STRAY = (
    'a cell ends with " and does not open with one, so a quote in another row could join the two. '
    f'Put quotes around the cell, and write its " as "". {_WAY_OUT}'
)


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: str | None = None  # the schema's `file.quotes`

    def reader(self, lines: Iterable[str], *, strict: bool) -> Any:
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=True,
            strict=strict,
            quoting=csv.QUOTE_NONE if self.quotes == "none" else csv.QUOTE_MINIMAL,
        )

    def split(self, line: str) -> list[str]:
        """The cells of one line, taken alone."""
        return next(self.reader([line], strict=False), [])

    def fills(self, line: str, width: int) -> bool:
        """Whether the line, taken alone, has `width` cells, apart from empty ones past them."""
        cells = self.split(line)
        return len(cells) >= width and not "".join(cells[width:]).strip()

    def looks_like_row(self, line: str, is_row: Callable[[str], bool]) -> bool:
        """A quote at the end of the first cell is how a first cell that spans lines ends."""
        return not self.could_close(line.partition(self.separator)[0]) and is_row(line)

    def could_close(self, line: str) -> bool:
        return bool(self.well_formed.fullmatch(f'"{line}'))

    @cached_property
    def well_formed(self) -> re.Pattern[str]:
        """A row as RFC 4180 has it, with spaces allowed before a quote."""
        separator = re.escape(self.separator)
        cell = rf'(?: *+"{_INSIDE}"|[^"{separator}\r\n]*+)'
        return re.compile(rf"{cell}(?:{separator}{cell})*+[\r\n]*+")


@dataclass
class Spans:
    """Checks the quotes of one file's rows, in order. Each method raises `InputError`."""

    dialect: Dialect
    label: str
    spanning: int = 0
    stray_line: int | None = None  # of a row whose stray quote could close a cell
    doubt: InputError | None = None  # about a row that spans lines, unless another does too

    def check(self, line: int, lines: list[str], is_row: Callable[[str], bool]) -> None:
        dialect, text = self.dialect, "".join(lines)
        if dialect.quotes == "none" or '"' not in text:
            return
        well_formed = dialect.well_formed.fullmatch(text)
        if dialect.quotes == "strict":
            if not well_formed:
                stray = 'a " stands inside a cell. Put quotes around the cell, and write it as "".'
                raise self._error(line, stray)
        elif len(lines) > 1:
            self.spanning += 1
            unsure = not (self.spanning > 1 and len(lines) <= _MOST_LIKE_ROWS + 1)
            like_rows = unsure and sum(dialect.looks_like_row(one, is_row) for one in lines[1:])
            if like_rows or not well_formed:
                self.doubt = self._error(
                    line,
                    f'a cell opens with " and takes in the next {len(lines) - 1:,} lines, which '
                    f"may be rows of their own. Close the quote. {_WAY_OUT}",
                )
                if like_rows > _MOST_LIKE_ROWS or not well_formed:
                    raise self.doubt
        elif not well_formed and dialect.could_close(text):
            self.stray_line = line
            if not dialect.looks_like_row(text, is_row):
                raise self._error(line, _STRAY)
        if self.stray_line and self.spanning:
            raise self._error(self.stray_line, _STRAY)

    def finish(self) -> None:
        if self.doubt and self.spanning == 1:
            raise self.doubt

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.label}, line {line}: {problem}")
