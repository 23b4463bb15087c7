"""The family's functions that see private values. The sums are in `metering.unit_totals`."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms.arithmetic import integers, magnitude, widened
from dprelease.mechanisms.quantiles import quantile_sensitivity
from dprelease.metering import Keyed, Sensitivity, statistic, transform

Integers = NDArray[Any]


@transform()
def at_nearest_point(counts: Keyed, groups: int, points: NDArray[np.float64]) -> Integers:
    """A record stays in its group, and moves to the nearest of the sorted `points`."""
    group, value = counts.keys
    held = widened(counts.counts, magnitude(counts.counts) * len(counts.counts))
    moved = np.zeros((groups, len(points)), dtype=held.dtype)
    np.add.at(moved, (group, np.searchsorted(points[:-1] / 2 + points[1:] / 2, value)), held)
    return moved


def _one_group(level: Fraction, shift: int) -> Sensitivity:
    return Sensitivity(linf=quantile_sensitivity(level), spread=quantile_sensitivity(level))


@statistic(_one_group, name="rank_scores/2")
def rank_scores(counts: Integers, level: Fraction, shift: int) -> Integers:
    """Minus the distance from each point's ranks to the rank level × n + shift, times b.

    With level = a/b, a record moves each distance in its own group by a or b − a, and no other.
    Ranks below the first row belong to the first point, and those past the last row to the last.
    """
    at = widened(counts, 2 * (magnitude(counts) * counts.shape[1] + abs(shift)) * level.denominator)
    through = np.cumsum(at, axis=1)
    target = through[:, -1:] * level.numerator + shift * level.denominator
    above = (through - at) * level.denominator - target
    below = target - through * level.denominator
    above[:, 0] = below[:, -1] = 0
    return np.asarray(-np.maximum(np.maximum(above, below), 0))


@statistic(Sensitivity(l1=1))
def distance(count: Integers, guess: int) -> Integers:
    """A record moves the count by 1, and so its distance from a public guess by at most 1."""
    return integers(abs(int(count) - guess))
