"""A set of tables as one workbook that an office can publish."""

import io
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter, quote_sheetname
from openpyxl.worksheet.hyperlink import Hyperlink

from dprelease.formats import text_cell
from dprelease.printing import printable
from dprelease.releases.tables.result import TableSet
from dprelease.releases.tables.sheets import Sheet, check_fit, sheets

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


def workbook(release: TableSet) -> bytes:
    check_fit(release.layouts)
    book = Workbook(write_only=True)
    book.properties.title, book.properties.creator = printable(release.title), None
    for content in sheets(release):
        _write(book.create_sheet(content.name), content)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def _write(sheet: Any, content: Sheet) -> None:
    for number, width in enumerate(content.widths, start=1):
        sheet.column_dimensions[get_column_letter(number)].width = width
    lines, columns = content.frozen
    sheet.freeze_panes = f"{get_column_letter(columns + 1)}{lines + 1}"
    sheet.sheet_view.showGridLines = False
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    samples = {style: text_cell(sheet, None) for style in _STYLES}
    for style, settings in _STYLES.items():
        for key, setting in settings.items():
            setattr(samples[style], key, setting)

    def cell(value: Any, style: str) -> Any:
        styled = text_cell(sheet, value)
        styled._style = samples[style]._style  # ten times as fast as setting each part
        if style == "link":
            styled.hyperlink = Hyperlink(ref="", location=f"{quote_sheetname(value)}!A1")
        return styled

    for line in content.lines:
        sheet.append([cell(value, style) for run, style in line for value in run])
