"""Finding privately which of a row's other times a time lies close to, and on which side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dprelease.engines.row_scan import RowScan
from dprelease.metering import Meter, Records
from dprelease.predicate import Predicate
from dprelease.predicate.tree import comparison
from dprelease.releases.synthetic.trusted.domain import Floats
from dprelease.releases.synthetic.trusted.gaps import gap_counts
from dprelease.schema.columns import Column, DatetimeColumn
from dprelease.schema.times import DAY, MINUTE

MOST_ANCHORS = 4
_BULK = (0.15, 0.5, 0.85)
_NONE, _CLEAR = 2.5, 20  # deviations of noise
_CLOSE = 0.5  # a gap's spread, as a part of its anchor's


@dataclass(frozen=True)
class Anchor:
    """A time that is already modelled, and the microseconds that the bulk of its values span."""

    column: DatetimeColumn
    spread: float


@dataclass(frozen=True)
class Gap:
    anchor: Anchor
    spread: float
    median: float

    @property
    def short(self) -> bool:
        return abs(self.median) < DAY


def counted_late(column: Column) -> bool:
    """A time's anchor is counted before it, and one that may be null makes a poor anchor."""
    return column.temporal and column.nullable


def quantiles(counts: Floats, edges: Floats) -> Floats:
    """The start, the median and the end of the bulk of some counts."""
    running = np.append(0, np.cumsum(np.maximum(counts, 0) + 1e-9))
    return np.asarray(np.interp(np.array(_BULK) * running[-1], running, edges))


def find_gap(
    meter: Meter,
    rows: Records[RowScan],
    column: DatetimeColumn,
    anchors: Sequence[Anchor],
    share: Fraction,
) -> tuple[Gap | None, list[Predicate]]:
    """The gap that says more of `column` than its own value does, and the orders that never occur.

    Each anchor takes two histograms of sensitivity 1: of the gap's sign, and of its size.
    """
    each, gaps, rules = share / len(anchors) / 2, [], []
    for anchor in anchors:
        other = anchor.column
        names = other.name, column.name
        signs = meter.noise(gap_counts(rows, *names, np.array([0, 1])), each)
        deviation = math.sqrt(signs.variance)
        for side, sign in ((0, "<"), (2, ">")):
            none = signs.values[side] < _NONE * deviation
            if none and signs.values[2 - side] > max(_CLEAR * deviation, _CLEAR):
                rules.append(Predicate(comparison(column, sign, other)))

        least, most = column.low - other.high, column.high - other.low + 1
        sizes = MINUTE * 2 ** np.arange(33)
        cuts = np.concatenate([-sizes[::-1], [0], sizes])
        cuts = cuts[(least < cuts) & (cuts < most)]
        noisy = meter.noise(gap_counts(rows, *names, cuts), each)
        counts = np.where(noisy.values > _NONE * math.sqrt(noisy.variance), noisy.values, 0.0)
        start, median, end = quantiles(counts, np.array([least, *cuts, most], dtype=float))
        if counts.sum() > signs.values.sum() / 2 > 0 and end - start < _CLOSE * anchor.spread:
            gaps.append(Gap(anchor, end - start, median))
    return min(gaps, key=lambda gap: gap.spread, default=None), rules
