"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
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
from dprelease.reading.uncorrected import corrected
from dprelease.schema import fold
from dprelease.schema.schema import FileOptions

MAX_UNPACKED_BYTES = 2**30
_STRICT = b"http://purl.oclc.org/ooxml/"
_TRANSITIONAL = {
    b"spreadsheetml/main": b"spreadsheetml/2006/main",
    b"officeDocument/relationships": b"officeDocument/2006/relationships",
}
_NAME_THE_SHEET = "Name the sheet in the schema, as in `file: {sheet: Visits}`."


def open_workbook(path: Path, wanted: Sequence[str], options: FileOptions, header: bool) -> Source:
    """The sheet named by `file.sheet`, or else the first with the most `wanted` names.

    A hidden sheet is read only if it is named.
    """
    with _book(path) as book:
        titles = [sheet.title for sheet in book.worksheets]
        offered = _titles(book, hidden=bool(options.sheet) or not corrected())
        tops = {
            title: list(islice(_filled(_records(book[title], options.decimal)), HEADER_SEARCH_ROWS))
            for title in offered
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
        # With no names to go by, a cover sheet of one column gives way to a table.
        wide = {t: not wanted and filled(tops[t][found[t][1]][1]) > 1 for t in found}
        title = max(found, key=lambda title: (found[title][0], wide[title]))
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

    unseen = ", ".join(repr(other) for other in titles if other not in offered)
    label = f"{path} (whose hidden {unseen} is read only if `file.sheet` names it)"
    label = label if unseen and found[title][0] < len(wanted) and header else str(path)
    return Source(label, [name.strip() for name in names], batches, locate)


def sheet_titles(path: Path, *, hidden: bool) -> list[str]:
    with _book(path) as book:
        return _titles(book, hidden=hidden)


def _titles(book: Any, *, hidden: bool) -> list[str]:
    return [sheet.title for sheet in book.worksheets if hidden or sheet.sheet_state == "visible"]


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
            strict = "_rels/.rels" in archive.namelist() and _STRICT in archive.read("_rels/.rels")
            file = _transitional(archive) if strict else path
        with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl lacks
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            yield book
    except (zipfile.BadZipFile, KeyError, SyntaxError):
        raise InputError(
            f"{path} is not an Excel workbook, or is damaged or has a password. "
            "Save it again as .xlsx or CSV."
        ) from None


def _transitional(archive: zipfile.ZipFile) -> io.BytesIO:
    """A Strict Open XML workbook under the usual namespaces, which are all that openpyxl knows."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for member in archive.namelist():
            content = archive.read(member)
            for strict, usual in _TRANSITIONAL.items():
                usual = b'="http://schemas.openxmlformats.org/' + usual
                content = content.replace(b'="' + _STRICT + strict, usual)
            copy.writestr(member, content)
    return file


def _filled(records: Iterator[Record]) -> Iterator[Record]:
    return (record for record in records if filled(record[1]))


def _records(sheet: Any, decimal: str | None) -> Iterator[Record]:
    """The rows with a value, or with empty text. Any other row may only have been formatted."""
    sheet.reset_dimensions()  # some programs write them wrong, which would hide rows
    rows = enumerate(sheet.iter_rows(), start=1)
    while True:
        with warnings.catch_warnings(action="ignore"):  # openpyxl's warnings quote cells
            chunk = [
                (number, [_shown(cell, decimal) for cell in row], row)
                for number, row in islice(rows, HEADER_SEARCH_ROWS)
            ]
        if not chunk:
            return
        for number, cells, row in chunk:
            if filled(cells) or any(cell.data_type in ("s", "inlineStr") for cell in row):
                yield number, cells


def _shown(cell: Any, decimal: str | None) -> str:
    """A number formatted as 00000 is a code, and keeps its zeros."""
    text = cell_text(cell.value, decimal)
    if text.isdecimal() and cell.data_type == "n":
        with suppress(IndexError):  # some programs name a style that they never wrote
            if re.fullmatch("0+", cell.number_format or ""):
                return text.zfill(len(cell.number_format))
    return text
