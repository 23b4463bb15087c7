"""Pages and spreadsheets in which users' text stays text."""

import re
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import jinja2
    import pandas as pd

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def render_page(template: str, *, title: str, **context: object) -> str:
    """Render a file of `templates/` that extends base.html into one self-contained page.

    Every value is escaped, and the page forbids the browser to fetch anything.
    """
    return _templates().get_template(template).render(title=title, **context)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("dprelease.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def spreadsheet_csv(table: "pd.DataFrame") -> str:
    """The table as CSV, with an apostrophe before any text that a spreadsheet would run."""
    safe = table.rename(columns=_inert)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            cells = safe.iloc[:, position].to_numpy(object)
            safe.isetitem(position, np.frompyfunc(_inert, 1, 1)(cells))
    # With this line ending a cell that holds either character is quoted, so it starts no row.
    return str(safe.to_csv(index=False, lineterminator="\r\n"))


def holds_formula(table: "pd.DataFrame") -> bool:
    """Whether a spreadsheet would run any of the table's labels."""
    texts = (cells for _, cells in table.items() if cells.dtype.kind == "O")
    return any(_is_formula(label) for cells in texts for label in cells.unique())


def _inert(cell: object) -> object:
    return f"'{cell}" if _is_formula(cell) else cell


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell) and not _NUMBER.fullmatch(cell))
