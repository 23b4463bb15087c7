"""Times that closely follow an ancestor's, as a shipment follows its order.

Tables of two times are too coarse to keep a gap of days in a span of years. So the gap itself is
measured. Rows are matched to slots by a table's first anchor, and all their times are then moved
the rest of the way. A further anchor moves one time that is still far from where it belongs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import binary_propagation

from dprelease.engines.base import Table
from dprelease.engines.row_scan import RowScan
from dprelease.metering import Meter, Records
from dprelease.releases.synthetic.hints import rows_at
from dprelease.releases.synthetic.linked.arrays import beside
from dprelease.releases.synthetic.trusted import links
from dprelease.releases.synthetic.trusted.domain import Floats, Ints
from dprelease.releases.synthetic.trusted.scales import engine_values
from dprelease.schema import Column
from dprelease.schema.times import DAY
from dprelease.schema.values import decode

_STRATA = 200
_WORTH_HAVING = 0.7  # closeness a row, beyond what the made-up rows have; 2 is the most
_MOST_BINS = 40


@dataclass(frozen=True, eq=False)
class Anchor:
    """The gap from `start` to `end`, in bins of whole `step`s."""

    start: str
    end: str
    step: int
    edges: Ints
    shares: Floats

    def aims(self, slots: Table, rows: Table, random: np.random.Generator) -> Ints:
        """For each slot a time for its row. Without a start, it is that of any row."""
        bins = random.choice(len(self.shares), len(slots), p=self.shares)
        gaps = random.integers(self.edges[bins], self.edges[bins + 1]) * self.step
        anywhere = random.permutation(rows.columns[self.end])
        return np.where(slots.nulls[self.start], anywhere, slots.columns[self.start] + gaps)

    def match(self, aims: Ints, rows: Table, random: np.random.Generator) -> tuple[Ints, Ints]:
        """The row for each slot, by rank, and the slot's stratum."""
        times = np.where(rows.nulls[self.end], random.permutation(aims), rows.columns[self.end])
        ranks = np.argsort(np.lexsort((random.random(len(aims)), aims)))
        strata = max(1, min(_STRATA, len(aims) // 50))
        return np.argsort(times, kind="stable")[ranks], ranks * strata // len(aims)

    def moves(self, aims: Ints, made: Table) -> Ints:
        """How far each row is from its aim. Under a long gap it keeps its weekday and its hour."""
        long = abs(aims - made.columns[self.start]) > 14 * DAY
        unit = np.where(long, 7 * DAY, self.step)
        moves = (aims - made.columns[self.end] + unit // 2) // unit * unit
        return np.where(made.nulls[self.start] | made.nulls[self.end], 0, moves)


def retimed(
    anchors: Sequence[Anchor],
    aims: Ints,
    made: Table,
    times: Sequence[Column],
    random: np.random.Generator,
) -> Table:
    """`made`, which has the ancestors' columns too, with its own `times` moved by the anchors."""
    made = replace(made, columns=dict(made.columns))
    for anchor in anchors:
        first = anchor is anchors[0]
        moves = anchor.moves(aims if first else anchor.aims(made, made, random), made)
        days = (moves + DAY // 2) // DAY * DAY
        for column in (column for column in times if first or column.name == anchor.end):
            step = np.where(made.nulls[column.name], 0, days if column.type == "date" else moves)
            made.columns[column.name] = _within(column, made.columns[column.name] + step)
    return made


def _within(column: Any, times: Ints) -> Ints:
    """Back inside the bounds by whole days, so that the time of day stays."""
    if column.type == "date" and column.timezone:  # a change of the clocks is not a whole day
        noons = decode(column, times.clip(column.low, column.high) + DAY // 2)
        times = engine_values(column, pd.DatetimeIndex(noons).tz_localize(None).normalize().asi8)
    early, late = (column.low - times).clip(0), (times - column.high).clip(0)
    moved = times + (-(-early // DAY) + -late // DAY) * DAY
    return np.asarray(moved.clip(column.low, column.high))


def find_anchors(
    meter: Meter,
    real: Records[RowScan],
    made: tuple[Table, Table],
    times: tuple[Sequence[Column], Sequence[Column]],
    total: float,
) -> list[Anchor]:
    """`made` and `times` are the ancestors' and the rows'. Each round may anchor one more time."""
    (context, rows), (starts, ends), random = made, times, meter.random
    anchors: list[Anchor] = []
    now, share = beside(context, rows), meter.left / max(7, 3 * len(ends))
    while len(anchors) < len(ends):
        placed = [column for column in ends if any(a.end == column.name for a in anchors)]
        pairs = [(start, end) for start in (*starts, *placed) for end in ends if end not in placed]
        if (anchor := _find(meter, real, now, pairs, total, share)) is None:
            break
        anchors.append(anchor)
        aims = anchors[0].aims(context, rows, random)
        matched = rows_at(rows, anchors[0].match(aims, rows, random)[0])
        now = retimed(anchors, aims, beside(context, matched), ends, random)
    return anchors


def _find(
    meter: Meter,
    real: Records[RowScan],
    made: Table,
    pairs: Sequence[tuple[Column, Column]],
    total: float,
    share: Fraction,
) -> Anchor | None:
    """Select the two times that are much closer than in `made`, or none; then count their gaps."""
    windows = [(start.name, end.name, _spread(made, end.name) // 4) for start, end in pairs]
    already = np.array([links.closeness(made, *window) / len(made) for window in windows])
    bars = np.rint((already + _WORTH_HAVING) * total).astype(np.int64)
    chosen = meter.select(links.close_times(real, windows, bars), share / 5)
    if chosen == len(pairs):
        return None
    start, end = pairs[chosen]
    step = math.gcd(DAY, *(int(np.gcd.reduce(made.columns[c.name])) for c in (start, end)))
    step = DAY if end.type == "date" else step
    edges = _edges(max(2, 4 * windows[chosen][2] // step))
    # A gap of n steps is one within half a step of n.
    counts = links.ancestor_gap_counts(real, start.name, end.name, edges * step - step // 2)
    noisy = meter.noise(counts, share * Fraction(4, 5))
    found = noisy.values[1:-1].astype(float)
    deviation = math.sqrt(noisy.variance)
    # A stray bin would put rows years from their parents, so a faint one needs a clear neighbour.
    sure, faint = found > 4.5 * deviation, found > 1.5 * deviation
    clear = np.where(binary_propagation(sure, mask=faint), found, 0)
    if clear.sum() < total / 4:
        return None
    return Anchor(start.name, end.name, step, edges, clear / clear.sum())


def _spread(rows: Table, name: str) -> int:
    known = rows.columns[name][~rows.nulls[name]]
    return int(np.ptp(np.quantile(known, [0.25, 0.75]))) if len(known) else 0


def _edges(longest: int) -> Ints:
    """Bins that widen away from zero, which has one to itself."""
    ratio = max(math.sqrt(2), longest ** (2 / _MOST_BINS))
    later = np.unique(np.rint(ratio ** np.arange(math.log(longest, ratio) + 1))).astype(np.int64)
    return np.concatenate([1 - later[::-1], later])
