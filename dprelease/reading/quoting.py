"""Splitting lines into cells, so that no row's quotes can take in another row.

A line is parsed either as the start of a row or as the rest of a quoted cell, and the lines above
it decide which. One more row that leaves a quote open flips that for the lines below, until the
file ends, which is an error, or until a line ends in the same state under both readings. By the
parity of its quotes, one of those two readings has a stray quote, as in `5ft 11"`. So it is enough
that every such line is allowed in only one of its roles, chosen from the line and the schema alone:

- a row that spans lines may have no stray quote, and no later line of it may look like a row;
- a line with a stray quote that could close a cell is a row only if it looks like one.
"""

import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

_INSIDE = r'(?:[^"]|"")*+'
_WAY_OUT = (
    'If " is an ordinary character in this file, put `file: {quotes: none}` in the schema. If a '
    "program wrote the file and quoted its cells, put `file: {quotes: strict}`."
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

    def problem(self, lines: list[str], is_row: Callable[[str], bool]) -> str | None:
        """Why the lines of one row cannot be trusted to be one row, and the way out."""
        text = "".join(lines)
        if self.quotes == "none" or '"' not in text:
            return None
        well_formed = self._well_formed.fullmatch(text)
        if self.quotes == "strict":
            stray = 'a " stands inside a cell. Put quotes around the cell, and write it as "".'
            return None if well_formed else stray
        if len(lines) > 1:
            if not well_formed or any(self._looks_like_row(line, is_row) for line in lines[1:]):
                return (
                    f'a cell opens with " and takes in the next {len(lines) - 1:,} lines, which '
                    f"may be rows of their own. Close the quote. {_WAY_OUT}"
                )
        elif not well_formed and self._could_close(text) and not self._looks_like_row(text, is_row):
            return (
                'a cell ends with " and does not open with one, so a quote in another row could '
                f'join the two. Put quotes around the cell, and write its " as "". {_WAY_OUT}'
            )
        return None

    def _looks_like_row(self, line: str, is_row: Callable[[str], bool]) -> bool:
        """A quote at the end of the first cell is how a first cell that spans lines ends."""
        return not self._could_close(line.partition(self.separator)[0]) and is_row(line)

    def _could_close(self, line: str) -> bool:
        return bool(self._well_formed.fullmatch(f'"{line}'))

    @cached_property
    def _well_formed(self) -> re.Pattern[str]:
        """A row as RFC 4180 has it, with spaces allowed before a quote."""
        separator = re.escape(self.separator)
        cell = rf'(?: *+"{_INSIDE}"|[^"{separator}\r\n]*+)'
        return re.compile(rf"{cell}(?:{separator}{cell})*+[\r\n]*+")
