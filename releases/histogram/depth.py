"""Bins that hold about the same number of rows, with edges chosen privately."""

import math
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
DIGITS = 4  # significant ones, of the further edges that crowd towards zero
DECADES = 9  # that those edges span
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


def _refined(even: Axis) -> Axis:
    column = even.column
    if even.bins != FINE_BINS or column.zone:
        return even
    edges = even.starts(np.arange(even.bins + 1))
    return EdgeAxis(column, np.union1d(edges, _round_edges(column, edges[0], edges[-1])))


def _round_edges(column: Column, low: Any, high: Any) -> Array:
    """Round distances from zero, or else from the nearer bound. Under bounds that are far too
    wide, these are still close together where the values are.
    """
    grain, origin = DAY if column.type == "date" else 1, min(max(0, low), high)
    top = math.ceil(math.log10(max(float(high) - origin, origin - float(low)) / grain)) - DIGITS
    digits, powers = (
        np.arange(10 ** (DIGITS - 1), 10**DIGITS),
        range(max(top - DECADES + 1, -300), top + 1),
    )
    # Dividing gives the double that "0.3" is read as, which multiplying by 0.1 does not.
    steps = np.ravel([digits * 10.0**p if p >= 0 else digits / 10.0**-p for p in powers])
    offsets = np.concatenate([-steps, [0], steps])
    offsets = offsets[(low < origin + offsets * grain) & (origin + offsets * grain < high)]
    if column.continuous:
        return np.asarray(origin + offsets)
    return np.asarray(origin + offsets.astype(np.int64) * grain)


def equal_depth_axis(fine: Axis, bins: int, meter: Meter, rows: Rows, share: Fraction) -> EdgeAxis:
    """Halve the rows again and again. The stretches of a level are disjoint, so they share a cost.

    A value that many rows have cannot be split, so there may be fewer bins than were asked for.
    """
    fine = fine if meter.resumes_format_one else _refined(fine)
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
