"""What is measured of two times in one row. Each docstring proves the bound that it declares."""

import numpy as np

from dprelease.engines.base import Table
from dprelease.engines.row_scan import RowScan
from dprelease.metering import statistic
from dprelease.releases.synthetic.trusted.coded import tally
from dprelease.releases.synthetic.trusted.domain import Ints
from dprelease.releases.synthetic.trusted.statistics import ONE_CELL


@statistic(ONE_CELL)
def gap_counts(rows: RowScan, earlier: str, later: str, edges: Ints) -> Ints:
    """The rows that have both times, by the number of public `edges` that their gap reaches.

    A record has one gap or none, so is in at most one cell.
    """

    def count(table: Table) -> Ints:
        both = np.ones(len(table), dtype=bool)
        for name in (earlier, later):
            both &= ~table.nulls.get(name, np.False_)
        gaps = table.columns[later][both].astype(np.int64) - table.columns[earlier][both]
        return tally(np.searchsorted(edges, gaps, "right"), len(edges) + 1, table.weight[both])

    return rows.total([earlier, later], count)
