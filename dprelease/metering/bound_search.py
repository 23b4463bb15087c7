"""Paying for a bound on what one unit contributes, where the schema gives none.

The bound is one private selection from a geometric grid. Each unit above a candidate counts against
it, and so does its size: its weight falls as a power of it. That public prior is why an unlucky
draw cannot run far up the grid, where no unit is left to count, as a sparse vector's can.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dprelease.metering.meter import Meter
from dprelease.metering.secret import Keyed, Records, Sensitivity
from dprelease.metering.trusted import statistic

Integers = NDArray[Any]

SEARCH_SHARE = Fraction(3, 10)  # of the epsilon for a bound and the sums that it serves
_STEPS_PER_DOUBLING = 16
_DOUBLINGS = 84
_PRIOR_POWER = 5  # above 2, so that the bound's square has a finite mean
_MOST_SUMS = 200  # more sums than this are mostly empty ones, which should not lower the bound
_WINDOW = 8  # sizes within this factor are of one magnitude
_GENEROUS = 64  # times the usual size: a declared bound above that is worth narrowing
_UNIT_SCORE = 2**40  # scores are whole numbers, and a prior needs fractions of a unit


class FoundBound(NamedTuple):
    bound: int
    units_over: float  # about how many units the search lets exceed it; public


def find_bound(
    meter: Meter, sizes: Records[Keyed], share: Fraction, *, sums: int = 1, least: int = 1
) -> FoundBound:
    """A whole bound from `least` up that few units exceed. `sizes` counts the units of each size.

    The more noisy `sums` the bound serves, the more units it is worth cutting to lower their noise.
    """
    powers = np.arange(_DOUBLINGS * _STEPS_PER_DOUBLING) / _STEPS_PER_DOUBLING
    grid = np.unique(np.floor(least * 2.0**powers))
    rate = _rate(meter, sizes, share)
    noise_rate = rate * float((1 - SEARCH_SHARE) / SEARCH_SHARE)
    tolerated = int((min(sums, _MOST_SUMS) - 1) / (2 * noise_rate))
    prior = _penalties(_PRIOR_POWER * np.log(grid / least), rate)
    chosen = meter.select(few_above(sizes, grid, tolerated, prior), share)
    return FoundBound(int(grid[chosen]), tolerated + _PRIOR_POWER / rate)


def find_magnitude(
    meter: Meter, sizes: Records[Keyed], share: Fraction, *, one: float, declared: float = math.inf
) -> int | None:
    """A size just below many of the units', from which `find_bound` can start.

    `one` is the size of an amount of 1. With a `declared` largest size, None says that this is not
    far too large, or that there are too few units to tell.
    """
    tops = np.asarray(2.0 ** np.arange(_DOUBLINGS), np.float64)
    if math.isfinite(declared):
        tops = np.append(tops[tops <= declared / _GENEROUS], declared / 2.0 ** np.arange(6))
        prior = np.where(tops > declared / _GENEROUS, 0.0, math.log(len(tops) * 20))
    else:  # where there is little to go by, everyday magnitudes
        prior = np.abs(np.log(tops / np.clip(tops, one, one * 1e5)))
    scores = many_near(sizes, tops, _penalties(prior, _rate(meter, sizes, share)))
    top = tops[meter.select(scores, share)]
    return None if top > declared / _GENEROUS else max(1, int(top / _WINDOW))


def _rate(meter: Meter, sizes: Records[Keyed], share: Fraction) -> float:
    """By how much one record lowers the logarithm of a candidate's weight."""
    return float(meter.allowance.selector(Fraction(1), True, share).epsilon) / sizes.reach


def _penalties(logarithms: NDArray[np.float64], rate: float) -> Integers:
    return np.array([int(part / rate * _UNIT_SCORE) for part in logarithms.tolist()], dtype=object)


def _above(sizes: Keyed, limits: NDArray[np.float64]) -> Integers:
    """How many records exceed each limit."""
    values = np.asarray(sizes.keys[0], dtype=np.float64)
    order = np.argsort(values)
    through = np.append(0, np.cumsum(sizes.counts[order].astype(object)))
    return np.asarray(through[-1] - through[np.searchsorted(values[order], limits, "right")])


@statistic(Sensitivity(linf=_UNIT_SCORE, monotone=True))
def few_above(sizes: Keyed, grid: NDArray[np.float64], tolerated: int, prior: Integers) -> Integers:
    """Minus the records above each bound, past those tolerated. One more lowers each by 0 or 1."""
    return np.asarray(-np.maximum(_above(sizes, grid) - tolerated, 0) * _UNIT_SCORE - prior)


@statistic(Sensitivity(linf=_UNIT_SCORE, monotone=True))
def many_near(sizes: Keyed, tops: NDArray[np.float64], prior: Integers) -> Integers:
    """The records in the window below each top. One more raises each by 0 or 1."""
    return np.asarray((_above(sizes, tops / _WINDOW) - _above(sizes, tops)) * _UNIT_SCORE - prior)
