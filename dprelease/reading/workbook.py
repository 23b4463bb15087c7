"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from dprelease.errors import InputError
from dprelease.reading.cells import cell_text
from dprelease.reading.source import (
    HEADER_SEARCH_ROWS,
    Batch,
    Record,
    Source,
    filled,
    find_header,
    record_batches,
)
from dprelease.schema import fold
from dprelease.schema.schema import FileOptions

MAX_UNPACKED_BYTES = 2**30
_NAME_THE_SHEET = "Name the sheet in the schema, as in `file: {sheet: Visits}`."


def open_workbook(path: Path, wanted: Sequence[str], options: FileOptions, header: bool) -> Source:
    """The sheet named by `file.sheet`, or else the first with the most `wanted` names."""
    with _book(path) as book:
        titles = [sheet.title for sheet in book.worksheets]
        tops = {
            title: list(islice(_records(book[title], options.decimal), HEADER_SEARCH_ROWS))
            for title in titles
            if options.sheet is None or fold(title) == fold(options.sheet)
        }
    if not tops:
        raise InputError(f"{path} has no sheet {options.sheet!r}. It has: {', '.join(titles)}.")
    found = {
        title: find_header([cells for _, cells in top], wanted)
        for title, top in tops.items()
        if top
    }
    if not found:
        raise InputError(f"{path} is empty. It needs at least a header of column names.")
    if options.header:  # the rows hold no names to go by
        title = next(iter(tops))
        if title not in found:
            raise InputError(f"The sheet {title!r} of {path} is empty. {_NAME_THE_SHEET}")
    else:
        title = max(found, key=lambda title: found[title][0])
        rivals = [other for other in found if wanted and found[other][0] == len(wanted)]
        _check_header(path, [tops[other][: found[other][1] + 1] for other in rivals])
    header_row, names = tops[title][found[title][1]]
    if not header:
        header_row, names = 0, [""] * max(len(cells) for _, cells in tops[title])

    def rows() -> Iterator[Record]:
        with _book(path) as book:
            yield from (
                row for row in _records(book[title], options.decimal) if row[0] > header_row
            )

    def batches(columns: list[int]) -> Iterator[Batch]:
        return record_batches((cells for _, cells in rows()), columns)

    def locate(position: int) -> str:
        return f"sheet {title!r}, row {next(islice(rows(), position, None))[0]}"

    return Source(str(path), [name.strip() for name in names], batches, locate)


def _check_header(path: Path, tops: list[list[Record]]) -> None:
    """Refuse a first sheet whose names may be the cells of a row, when another has them too.

    Each of `tops` is a sheet's rows, down to the one that holds the names.
    """
    if all(top[-1] == tops[0][-1] for top in tops):
        return
    *above, (number, names) = tops[0]
    if any(filled(cells) > 1 or filled(names) == 1 for _, cells in above):
        raise InputError(
            f"Several sheets of {path} have the schema's columns, and row {number} of the first "
            f"may not be a header. {_NAME_THE_SHEET}"
        )


@contextmanager
def _book(path: Path) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of 1 GB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl lacks
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            yield book
    except (zipfile.BadZipFile, KeyError, SyntaxError):
        raise InputError(
            f"{path} is not an Excel workbook, or is damaged or has a password. "
            "Save it again as .xlsx or CSV."
        ) from None


def _records(sheet: Any, decimal: str | None) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs write them wrong, which would hide rows
    rows = enumerate(sheet.iter_rows(), start=1)
    while True:
        with warnings.catch_warnings(action="ignore"):  # openpyxl's warnings quote cells
            chunk = [
                (number, [_shown(cell, decimal) for cell in row])
                for number, row in islice(rows, HEADER_SEARCH_ROWS)
            ]
        if not chunk:
            return
        yield from (record for record in chunk if filled(record[1]))


def _shown(cell: Any, decimal: str | None) -> str:
    """A number formatted as 00000 is a code, and keeps its zeros."""
    text = cell_text(cell.value, decimal)
    if text.isdecimal() and cell.data_type == "n" and re.fullmatch("0+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text
