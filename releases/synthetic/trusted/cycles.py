"""Classes of ticks that recur, such as the months or the round amounts, and the rows in each."""

from functools import cache

import numpy as np

from dprelease.engines.base import Table
from dprelease.engines.row_scan import RowScan
from dprelease.metering import statistic
from dprelease.releases.synthetic.trusted.bins import Bins
from dprelease.releases.synthetic.trusted.coded import tally
from dprelease.releases.synthetic.trusted.domain import Ints
from dprelease.releases.synthetic.trusted.statistics import ONE_CELL

_CALENDAR_DAYS = 146_097  # 400 years, after which dates and weekdays repeat together
# A tick's class is the last (modulus, remainder) that it fits.
_ENDINGS = {
    "amount": [
        *[(1, 0), (10, 9), (5, 0), (100, 99), (100, 95), (10, 0)],
        *((modulus, 0) for modulus in (25, 50, 100, 500, 1000, 5000, 10_000, 50_000, 100_000)),
    ],
    "minute": [(modulus, 0) for modulus in (1, 5, 10, 15, 30, 60)],
    "second": [(modulus, 0) for modulus in (1, 60, 300, 600, 900, 1800, 3600)],
}


@cache
def classes(cycle: str) -> Ints:
    """The class of each tick of one period, which starts at tick 0."""
    if cycle in _ENDINGS:
        ticks = np.arange(_ENDINGS[cycle][-1][0])
        found = np.zeros_like(ticks)
        for index, (modulus, remainder) in enumerate(_ENDINGS[cycle]):
            found[ticks % modulus == remainder] = index
        return found
    days = np.arange(_CALENDAR_DAYS).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    last = (days + 1).astype("datetime64[M]") > months
    calendar = {
        "weekday": days.astype(np.int64) % 7,
        "month": months.astype(np.int64) % 12,
        "day": np.where(last, 30, (days - months).astype(np.int64)),  # last days are alike
    }
    return np.asarray(calendar[cycle], dtype=np.int64)


@statistic(ONE_CELL)
def cycle_counts(rows: RowScan, bins: Bins, cycle: str) -> Ints:
    """The rows of bins with several ticks, by class. A record is in at most one class."""
    of_tick, wide = classes(cycle), np.append(bins.lasts > bins.starts, False)

    def count(table: Table) -> Ints:
        counted, ticks = wide[bins.codes(table)], bins.scale.read(table)[0]
        found = of_tick[ticks[counted] % len(of_tick)]
        return tally(found, int(of_tick.max()) + 1, table.weight[counted])

    return rows.total(bins.scale.sources, count)
