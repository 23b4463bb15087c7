"""All that sees a map's exact counts. Each docstring proves the bound that it declares."""

import math
from fractions import Fraction

import numpy as np

from dprelease.mechanisms import Mechanism
from dprelease.mechanisms.arithmetic import widened
from dprelease.mechanisms.privtree import PrivTree
from dprelease.metering import (
    Sensitivity,
    calibration,
    statistic,
    transform,
)
from dprelease.releases.spatial.boxes import (
    Array,
    Shape,
)


@transform()
def located(counts: Array, shape: Shape) -> Array:
    """Drops the cells of rows that lack a coordinate. Every other record stays where it is."""
    return counts[: shape[0], : shape[1]]


@calibration
def splitting(epsilon: Fraction, bound: Sensitivity) -> Mechanism[Array, list[Array]]:
    """A unit that moves counts by `l1` is that many additions or removals of a record."""
    return PrivTree(epsilon=epsilon, sensitivity=math.ceil(bound.bound("l1")))


MAX_POSITION = (
    1024  # a position within its box is a whole number from −MAX_POSITION to MAX_POSITION
)


@statistic(Sensitivity(linf=1, spread=1))
def median_scores(counts: Array, slices: Array, starts: Array) -> list[Array]:
    """For each box, minus the imbalance of each cut between its slices.

    A record is in one slice, so it changes one box's scores, each by at most 1.
    """
    totals = np.zeros(starts[-1], np.int64)
    np.add.at(totals, slices.ravel(), counts.ravel())
    return balance(totals, starts)


@statistic(Sensitivity(l1=MAX_POSITION))
def position_sums(counts: Array, owner: Array, positions: Array, boxes: int) -> Array:
    """A record adds its cell's position, clipped to ±MAX_POSITION, to that cell's one box."""
    counts = widened(counts, MAX_POSITION * int(counts.sum()))
    sums = np.zeros(boxes, counts.dtype)
    np.add.at(
        sums, owner.ravel(), (counts * np.clip(positions, -MAX_POSITION, MAX_POSITION)).ravel()
    )
    return sums


def balance(totals: Array, starts: Array) -> list[Array]:
    """A box of one slice has no cut, and gets one idle candidate."""
    running = (np.cumsum(part) for part in np.split(totals, starts[1:-1]))
    return [-np.abs(2 * below[: max(len(below) - 1, 1)] - below[-1]) for below in running]
