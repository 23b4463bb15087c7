"""Bins that hold about the same number of rows, with edges chosen privately."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.metering import Meter, Rows
from dprelease.releases.histogram.trusted import balance_scores
from dprelease.schema import Column
from dprelease.schema.axes import Axis, EdgeAxis, make_axis
from dprelease.schema.times import DAY, HOUR, MINUTE

FINE_BINS = 50_000  # a round number, so that edges print short
_PERIODS = {"minute": MINUTE, "hour": HOUR, "day": DAY}

Array = NDArray[Any]
Stretch = tuple[int, int, int]  # of the fine grid: its start, its stop, and the bins it is to hold


def fine_axis(column: Column) -> Axis:
    """The public grid of possible edges."""
    if column.listed or not column.bounded:
        raise InputError(
            f"Equal-depth bins need {column.name!r} to be a number or a time, with `min` and `max`."
        )
    if column.type == "datetime":
        for period, length in _PERIODS.items():
            if column.high - column.low < 2 * FINE_BINS * length:
                return make_axis(column, period)
    return make_axis(column, FINE_BINS)


def equal_depth_axis(fine: Axis, bins: int, meter: Meter, rows: Rows, share: Fraction) -> EdgeAxis:
    """Halve the rows again and again. The stretches of a level are disjoint, so they share a cost.

    A value that many rows have cannot be split, so there may be fewer bins than were asked for.
    """
    counts = rows.counts([fine])
    stretches = [(0, fine.bins, min(bins, fine.bins))]
    levels = (stretches[0][2] - 1).bit_length()
    for _ in range(levels):
        starts, _, parts = zip(*stretches, strict=True)
        if max(parts) == 1:
            break
        scores = balance_scores(counts, np.array([*starts, fine.bins]), parts)
        choices = iter(meter.select_each(scores, share / levels).tolist())
        stretches = [
            half
            for stretch in stretches
            for half in (_halves(stretch, next(choices) + 1) if stretch[2] > 1 else [stretch])
        ]
    edges = np.array([*(start for start, _, _ in stretches), fine.bins])
    return EdgeAxis(fine.column, fine.starts(edges))


def _halves(stretch: Stretch, length: int) -> list[Stretch]:
    start, stop, bins = stretch
    cut = start + length
    return [(start, cut, min(bins // 2, length)), (cut, stop, min(bins - bins // 2, stop - cut))]
