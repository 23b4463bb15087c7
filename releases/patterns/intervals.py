"""Intervals that hold on any data, from one paid figure: the largest error in the finished table.

Whatever made the estimates (selection, clipping, shrinkage or truncation), they are public by now.
So their largest error has the sensitivity of one count, and a bound on it covers them all at once.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from dprelease.metering import Meter, Statistic
from dprelease.releases.patterns.trusted.codes import Array
from dprelease.releases.patterns.trusted.errors import SURROUNDINGS, WEIGHT_STEPS

SHARE = Fraction(1, 16)
PLACES_SHARE = Fraction(1, 6)  # their errors are small beside the noise that a sixteenth brings
_MOST_WEIGHT = 2**10


def reserve(meter: Meter, share: Fraction) -> Fraction:
    return Fraction(0) if meter.resumes_format_one else meter.left * share


def with_neighbours(boxes: Array, supports: Array) -> Array:
    """Each place's support with those of the places around it, which noise may have split off."""
    gaps = np.maximum(boxes[:, None, :2] - boxes[:, 2:], boxes[:, :2] - boxes[:, None, 2:])
    return np.asarray((gaps.max(axis=2) <= SURROUNDINGS) @ supports)


def paid_margins(
    meter: Meter, largest_error: Callable[[Array], Statistic[Array]], doubts: Array, sure: float
) -> Array:
    """Spend what is left. Estimates with more than the median of `doubts` get wider margins, so
    that a rough one does not widen all the others.
    """
    weights = np.clip(doubts / max(float(np.median(doubts)), 1), 1, _MOST_WEIGHT)
    steps = np.round(weights * WEIGHT_STEPS).astype(np.int64)
    noisy = meter.noise(largest_error(steps), meter.left)
    one_sided = noisy.noise.error_bound(2 * sure - 1) if sure > 0.5 else 0
    return np.asarray(np.floor(max(float(noisy.values[0]) + one_sided, 0) * steps / WEIGHT_STEPS))
