"""What the workbook of a set of tables holds, cell by cell, apart from how it is styled."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dprelease.errors import InputError
from dprelease.formats import EXCEL_ROWS
from dprelease.releases.common.labels import cell_texts
from dprelease.releases.tables.hierarchy import Array
from dprelease.releases.tables.layout import Layout
from dprelease.releases.tables.result import TableSet
from dprelease.releases.tables.statement import statement, universe

MOST_ACROSS = 40  # values of a table's last column that are set side by side
_SHEET_NAME = 31  # characters, in Excel
_LINES_AROUND = 10

Line = list[tuple[Sequence[Any], str]]  # runs of values, each with its style
_GAP = [None], "plain"


class Sheet(NamedTuple):
    name: str
    widths: list[int]
    lines: Iterable[Line]
    frozen: tuple[int, int] = (0, 0)  # how many lines and columns stay in view

    def values(self) -> Iterator[list[Any]]:
        return ([value for run, _ in line for value in run] for line in self.lines)


def check_fit(layouts: Iterable[Layout]) -> None:
    for layout in layouts:
        if layout.size // _across(layout) > EXCEL_ROWS - _LINES_AROUND:
            raise InputError(f"Table {layout.name} is too long for a sheet. Save it to a folder.")


def sheets(release: TableSet) -> Iterator[Sheet]:
    """The contents, each table, and the method."""
    names = list(_sheet_names(layout.name for layout in release.layouts))
    how = "How these tables were made"
    contents: list[Line] = [
        [([release.title], "title")],
        [],
        [(["Sheet", "Table", "Covers"], "left heading")],
    ]
    for name, layout in zip(names, release.layouts, strict=True):
        contents.append([([name], "link"), ([layout.title, universe(release, layout)], "prose")])
    contents.append([(["Method"], "link"), ([how], "prose")])
    yield Sheet("Contents", [max(map(len, names)) + 4, 60, 45], contents)
    yield from (_table(name, release, number) for number, name in enumerate(names))
    method: list[Line] = [[([how], "title")], []]
    method += [[([heading], "bold"), ([text], "prose")] for heading, text in statement(release)]
    yield Sheet("Method", [20, 105], method)


def _table(name: str, release: TableSet, number: int) -> Sheet:
    """Lines for all columns but the last, whose values run across: counts, then their margins."""
    layout, across = release.layouts[number], _across(release.layouts[number])
    down = layout.axes[:-1] if across > 1 else layout.axes
    counts, margins, possible = _figures(release, number, across)
    labels = [cell_texts(axis) for axis in down] or [[]]
    titles = [axis.column.title for axis in down] or [""]
    heads = [*cell_texts(layout.axes[-1]), "Total"] if across > 1 else ["Count"]

    def lines() -> Iterator[Line]:
        yield [([layout.title], "title")]
        yield [([f"{release.title}. Covers: {universe(release, layout)}."], "plain")]
        yield []
        over = f", by {layout.axes[-1].column.title}" if across > 1 else ""
        groups = [f"Count{over}", *[None] * len(heads), f"95% margin of error{over}"]
        yield [([None] * len(titles), "plain"), (groups if across > 1 else [], "bold")]
        yield [
            (titles, "left heading"),
            (heads, "right heading"),
            _GAP,
            (heads if across > 1 else ["95% margin of error"], "right heading"),
        ]
        for line, texts in enumerate(itertools.product(*labels)):
            if possible[line]:
                own = counts[line].tolist(), "count"
                yield [(texts, "plain"), own, _GAP, (margins[line].tolist(), "margin")]
        total = ["Total", *[None] * (len(titles) - 1), *counts[-1].tolist()]
        yield [(total, "total"), _GAP, (margins[-1].tolist(), "total margin")]
        yield []
        yield [(["Counts carry random noise, for privacy. See the sheet Method."], "plain")]

    widths = [
        min(50, 2 + max(6, len(t), *map(len, s))) for t, s in zip(titles, labels, strict=True)
    ]
    width = max(len(f"{counts.max():,}") + 3, 11, min(18, 2 + max(map(len, heads))))
    figures = [width] * len(heads)
    return Sheet(name, [*widths, *figures, 3, *figures], lines(), (5, len(titles)))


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
