"""What is measured of a row beside its relatives.

A record is one row of `TreeRows.relatives`, which holds its ancestors' columns and those of one
sibling. So a pair of siblings counts only through the row that shows it, and a unit's `max_rows`
rows bound all that it adds, however many pairs it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.engines.row_scan import RowScan
from dprelease.metering import Sensitivity, statistic
from dprelease.releases.synthetic.trusted.coded import Countable, tally
from dprelease.releases.synthetic.trusted.domain import Ints

Values = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Feature:
    """A column in a few cells: those of `marks`, one for other values, and one for nulls.

    Where the column `family` is below 2, the row has no sibling, and takes one last cell.
    """

    name: str
    marks: Values  # of an ordered column, each cell's last value; of another, its only one
    ordered: bool
    family: str | None = None

    @property
    def size(self) -> int:
        return len(self.marks) + 3

    def codes(self, table: Table) -> Ints:
        values, other = table.columns[self.name], len(self.marks)
        if self.ordered:
            codes = np.searchsorted(self.marks, values)
        else:
            codes = pd.Index(self.marks, dtype=self.marks.dtype).get_indexer(values) % (other + 1)
        codes = np.where(table.nulls.get(self.name, False), other + 1, codes)
        return np.where(table.columns[self.family] < 2, other + 2, codes) if self.family else codes


@dataclass(frozen=True, eq=False)
class Terms:
    """Public linear summaries of two features' joint counts C.

    A view is an integer matrix with a row for each cell of its feature. The term of two views A and
    B is AᵀCB, or if it is `diagonal`, the trace of that.
    """

    views: Sequence[Ints]
    features: Ints  # of each view
    terms: Ints  # rows of first view, second view, diagonal; the first has the earlier feature

    def reach(self) -> Ints:
        """For each term, the most L1 norm that one record adds.

        A record in cells i and j adds the outer product of row i of A and row j of B, whose norm is
        the product of theirs. Its trace is no larger.
        """
        norms = np.array([max(1, abs(view).sum(axis=1).max()) for view in self.views])
        return np.asarray(norms[self.terms[:, 0]] * norms[self.terms[:, 1]])

    def of(self, rows: Countable) -> list[Ints]:
        """Rows have no weights here, so these are far from 64 bits."""
        pairs = self.features[self.terms[:, :2]].tolist()
        tables = rows.counts([((first, 0), (second, 0)) for first, second in pairs])
        found = []
        for (first, second, diagonal), counts in zip(self.terms.tolist(), tables, strict=True):
            left, right = self.views[first], self.views[second]
            term = left.T @ counts.reshape(len(left), len(right)) @ right
            found.append(np.array([term.trace()]) if diagonal else term.ravel())
        return found


def _all_terms(terms: Terms) -> Sensitivity:
    return Sensitivity(l1=int(terms.reach().sum()), l2_squared=int((terms.reach() ** 2).sum()))


@statistic(_all_terms)
def term_values(rows: Countable, terms: Terms) -> Ints:
    """The terms, end to end. A record adds at most its reach to each, in either norm."""
    return np.concatenate(terms.of(rows))


@statistic(lambda terms, guesses, penalties: Sensitivity(linf=int(terms.reach().max())))
def term_misfits(rows: Countable, terms: Terms, guesses: Ints, penalties: Ints) -> Ints:
    """Each term's L1 distance from a public guess, less a penalty. It moves as the term does."""
    values = terms.of(rows)
    sizes = np.array([len(each) for each in values])
    gaps = abs(np.concatenate(values) - guesses)
    return np.asarray(np.add.reduceat(gaps, np.cumsum(sizes) - sizes) - penalties)


def gaps(table: Table, start: str, end: str) -> Ints:
    """From one time to another, in the rows that have both."""
    missing = table.nulls.get(start, np.False_) | table.nulls.get(end, np.False_)
    gap = table.columns[end] - table.columns[start]
    return np.asarray(gap[np.broadcast_to(~missing, gap.shape)])


def closeness(table: Table, start: str, end: str, window: int) -> int:
    """Two for each row whose times are within a quarter of `window`, and one if within it."""
    apart = abs(gaps(table, start, end))
    return int((apart <= window).sum() + (apart <= window // 4).sum())


@statistic(Sensitivity(linf=2, monotone=True))
def close_times(rows: RowScan, pairs: Sequence[tuple[str, str, int]], bars: Ints) -> Ints:
    """Each pair's `closeness` less its bar, and then 0. A record adds 0, 1 or 2 to each."""
    names = sorted({name for pair in pairs for name in pair[:2]})
    close = rows.total(names, lambda table: np.array([closeness(table, *each) for each in pairs]))
    return np.append(close - bars, 0)


@statistic(Sensitivity(l1=1, monotone=True))
def ancestor_gap_counts(rows: RowScan, start: str, end: str, edges: Ints) -> Ints:
    """Gaps below, between and above the edges. A record is in at most one bin."""

    def count(table: Table) -> Ints:
        bins = np.searchsorted(edges, gaps(table, start, end), side="right")
        return tally(bins, len(edges) + 1, None)

    return rows.total([start, end], count)
