"""A set of tables as one workbook that an office can publish."""

import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter, quote_sheetname
from openpyxl.worksheet.hyperlink import Hyperlink

from dprelease.errors import InputError
from dprelease.formats import EXCEL_ROWS, text_cell
from dprelease.printing import printable
from dprelease.releases.common.labels import cell_texts
from dprelease.releases.tables.hierarchy import Array
from dprelease.releases.tables.layout import Layout
from dprelease.releases.tables.result import TableSet
from dprelease.releases.tables.statement import statement, universe

MOST_ACROSS = 40  # values of a table's last column that are set side by side
_SHEET_NAME = 31  # characters, in Excel
_LINES_AROUND = 10
_RULE = Side(style="thin", color="808080")
_WHOLE = "#,##0"
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "title": {"font": Font(bold=True, size=14)},
    "bold": {"font": Font(bold=True), "alignment": Alignment(vertical="top")},
    "prose": {"alignment": Alignment(wrap_text=True, vertical="top")},
    "link": {"font": Font(color="1F5FA8", underline="single")},
    "count": {"number_format": _WHOLE},
    "margin": {"number_format": f'"±"{_WHOLE}', "font": Font(color="595959")},
    "total": {"number_format": _WHOLE, "font": Font(bold=True), "border": Border(top=_RULE)},
    "total margin": {"number_format": f'"±"{_WHOLE}', "border": Border(top=_RULE)},
    **{
        f"{side} heading": {
            "font": Font(bold=True),
            "fill": PatternFill("solid", fgColor="E8EDF3"),
            "border": Border(bottom=_RULE),
            "alignment": Alignment(horizontal=side, wrap_text=True),
        }
        for side in ("left", "right")
    },
}


def check_fit(layouts: Iterable[Layout]) -> None:
    for layout in layouts:
        if layout.size // _across(layout) > EXCEL_ROWS - _LINES_AROUND:
            raise InputError(f"Table {layout.name} is too long for a sheet. Save it to a folder.")


def workbook(release: TableSet) -> bytes:
    check_fit(release.layouts)
    book = Workbook(write_only=True)
    book.properties.title, book.properties.creator = printable(release.title), None
    names = list(_sheet_names(layout.name for layout in release.layouts))
    _write_contents(_Sheet(book, "Contents", [max(map(len, names)) + 4, 60, 45]), release, names)
    for number, name in enumerate(names):
        _write_table(book, name, release, number)
    method = _Sheet(book, "Method", [20, 105])
    method.add(method.cells(["How these tables were made"], "title"))
    method.add()
    for heading, text in statement(release):
        method.add(method.cells([heading], "bold"), method.cells([text], "prose"))
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


class _Sheet:
    def __init__(self, book: Any, name: str, widths: Sequence[int], frozen: str = "A1") -> None:
        self._sheet = sheet = book.create_sheet(name)
        for number, width in enumerate(widths, start=1):
            sheet.column_dimensions[get_column_letter(number)].width = width
        sheet.freeze_panes = frozen
        sheet.sheet_view.showGridLines = False
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        self._styles = {}
        for style, settings in _STYLES.items():
            self._styles[style] = cell = text_cell(sheet, None)
            for key, setting in settings.items():
                setattr(cell, key, setting)

    def cells(self, values: Iterable[Any], style: str = "plain") -> list[Any]:
        cells = [text_cell(self._sheet, value) for value in values]
        for cell in cells:
            cell._style = self._styles[style]._style  # ten times as fast as setting each part
        return cells

    def add(self, *runs: list[Any]) -> None:
        self._sheet.append(list(itertools.chain(*runs)))


def _write_contents(sheet: _Sheet, release: TableSet, names: list[str]) -> None:
    def add_link(name: str, *texts: str) -> None:
        (link,) = sheet.cells([name], "link")
        link.hyperlink = Hyperlink(ref="", location=f"{quote_sheetname(name)}!A1")
        sheet.add([link], sheet.cells(texts, "prose"))

    sheet.add(sheet.cells([release.title], "title"))
    sheet.add()
    sheet.add(sheet.cells(["Sheet", "Table", "Covers"], "left heading"))
    for name, layout in zip(names, release.layouts, strict=True):
        add_link(name, layout.title, universe(release, layout))
    add_link("Method", "How these tables were made")


def _write_table(book: Any, name: str, release: TableSet, number: int) -> None:
    """Lines for all columns but the last, whose values run across: counts, then their margins."""
    layout, across = release.layouts[number], _across(release.layouts[number])
    down = layout.axes[:-1] if across > 1 else layout.axes
    counts, margins, possible = _figures(release, number, across)
    labels = [cell_texts(axis) for axis in down] or [[]]
    titles = [axis.column.title for axis in down] or [""]
    heads = [*cell_texts(layout.axes[-1]), "Total"] if across > 1 else ["Count"]
    widths = [
        min(50, 2 + max(6, len(t), *map(len, s))) for t, s in zip(titles, labels, strict=True)
    ]
    width = max(len(f"{counts.max():,}") + 3, 11, min(18, 2 + max(map(len, heads))))
    frozen = f"{get_column_letter(len(titles) + 1)}6"
    sheet = _Sheet(book, name, [*widths, *[width] * len(heads), 3, *[width] * len(heads)], frozen)
    sheet.add(sheet.cells([layout.title], "title"))
    sheet.add(sheet.cells([f"{release.title}. Covers: {universe(release, layout)}."]))
    sheet.add()
    over = f", by {layout.axes[-1].column.title}" if across > 1 else ""
    groups = [f"Count{over}", *[None] * len(heads), f"95% margin of error{over}"]
    sheet.add([None] * len(titles), sheet.cells(groups, "bold") if across > 1 else [])
    sheet.add(
        sheet.cells(titles, "left heading"),
        sheet.cells(heads, "right heading"),
        [None],
        sheet.cells(heads if across > 1 else ["95% margin of error"], "right heading"),
    )
    for line, texts in enumerate(itertools.product(*labels)):
        if possible[line]:
            own = sheet.cells(counts[line].tolist(), "count")
            sheet.add(
                sheet.cells(texts), own, [None], sheet.cells(margins[line].tolist(), "margin")
            )
    sheet.add(
        sheet.cells(["Total", *[None] * (len(titles) - 1), *counts[-1].tolist()], "total"),
        [None],
        sheet.cells(margins[-1].tolist(), "total margin"),
    )
    sheet.add()
    sheet.add(sheet.cells(["Counts carry random noise, for privacy. See the sheet Method."]))


def _figures(release: TableSet, number: int, across: int) -> tuple[Array, Array, Array]:
    """Counts and margins with their totals, and which lines can hold anybody.

    A margin is the distance from the count to the far end of the estimate's interval.
    """
    layout, state = release.layouts[number], release.state["tables"][number]
    table = release.tables[layout.name]
    count, estimate, _, high = table.iloc[:, len(layout.axes) :].iloc[:, :4].to_numpy(float).T
    cells = np.array([estimate, high - estimate]).reshape(2, -1, across)
    counts = count.reshape(-1, across)
    of_lines, of_columns, of_all = state["totals"]
    if across > 1:
        counts = np.column_stack([counts, counts.sum(axis=1)])
        cells, of_all = np.dstack([cells, of_lines]), np.hstack([of_columns, of_all])
    counts = np.vstack([counts, counts.sum(axis=0)])
    estimates, errors = np.concatenate([cells, of_all[:, None]], axis=1)
    margins = np.maximum(counts - np.maximum(estimates - errors, 0), estimates + errors - counts)
    possible = state["possible"].reshape(-1, across).any(axis=1)
    return counts.astype(np.int64), np.rint(margins).astype(np.int64), possible


def _across(layout: Layout) -> int:
    last = layout.axes[-1].size if len(layout.axes) > 1 else 1
    return last if last <= MOST_ACROSS else 1


def _sheet_names(names: Iterable[str]) -> Iterator[str]:
    taken = {"contents", "method", "history"}  # Excel keeps the last for itself
    for name in names:
        endings = itertools.chain([""], (f" ({n})" for n in itertools.count(2)))
        tried = (name[: _SHEET_NAME - len(ending)] + ending for ending in endings)
        free = next(each for each in tried if each.lower() not in taken)
        taken.add(free.lower())
        yield free
