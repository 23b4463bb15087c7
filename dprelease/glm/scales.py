"""The centre and spread of each term, found by paid measurements that close in from its range."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.scanning import Blocks
from dprelease.glm import trusted
from dprelease.glm.design import INTERCEPT, Design, Floats, Shape
from dprelease.metering import Meter, Records

_MOST_ROUNDS = 6
_MOST_SEARCHES = 3
_RADII: Floats = np.exp2(np.arange(-10, 1))


@dataclass(frozen=True)
class Scales:
    """`mean` and `spread` are of each term, then of the response, then of exp(offset)."""

    records: float
    error: float  # the noise in `records`
    rows_each: float
    mean: Floats
    spread: Floats  # about a standard deviation, and more where noise hides it
    hidden: NDArray[np.bool_]  # the spread may be far less
    radius: float  # within which the response was last measured

    @property
    def size(self) -> float:
        """The number of records, kept safe to divide by."""
        return max(self.records, 2 * self.error, 1)


def find_scales(
    meter: Meter,
    blocks: Records[Blocks],
    design: Design,
    shape: Shape,
    levels: Floats,
    whole: Fraction,
) -> Scales:
    """`levels` gives the mean of each dummy."""
    norm = 2 if meter.allowance.gaussian else 1
    share = whole * Fraction(1, 100 if norm == 2 else 40)
    numbers = trusted.moving(shape)
    mean = np.clip(0, shape.low, shape.high)
    radius = np.maximum(shape.high - mean, mean - shape.low)
    radius[radius == 0] = 1
    spread, step = np.ones(len(mean)), trusted.moments_clip(norm, shape) / trusted.VECTOR_STEPS
    counts = np.zeros(2)
    # Of another response than a linear one, or of an offset, the mean will do.
    sought = np.arange(numbers.sum()) < numbers[:-2].sum() + (shape.family == "linear")
    # An outcome that is mostly 0 must not be taken for a small one, so its radius stays 1 or more.
    least = np.zeros(len(mean))
    least[-2] = 0 if shape.family == "linear" else min(1, radius[-2])
    located = (radius <= least)[numbers]
    for done in range(1, _MOST_ROUNDS + 1):
        moments = trusted.term_moments(blocks, norm, design, shape, mean, radius)
        noisy = meter.noise(moments, share)
        values, error = noisy.values.astype(float) * step, noisy.variance**0.5 * step
        counts += (values[:2] - counts) / done
        size = max(counts[0], 2 * error, 1)
        shift, distance = (values[2:] / size).clip(-1, 1).reshape(2, -1)
        blur, distance = error / size + 1e-8, np.maximum(distance, np.abs(shift))
        # Where the range is too loose for the spread to show through the noise.
        hidden = (distance < 2.5 * blur) & ~located
        mean = mean.copy()
        mean[numbers] += radius[numbers] * np.where(hidden, 0, shift)
        mean = mean.clip(shape.low, shape.high)
        spread[numbers] = radius[numbers] * np.minimum(1.25 * distance + blur, 1)
        centred = (np.abs(shift) < 0.5 * distance + blur) & (distance < 0.6 + blur)
        if not hidden.any() and centred[sought].all():
            break
        if done == _MOST_ROUNDS or (blur > 0.1 and done > 3):
            break
        shrink = np.where(located, 1, np.minimum(8 * (distance + blur), 1))
        if hidden.any() and done <= _MOST_SEARCHES:
            found = trusted.distance_counts(blocks, design, shape, mean, radius, _RADII)
            shrink[hidden] = _select_radii(meter, found, np.flatnonzero(hidden), size, whole)
            located |= hidden & (shrink > _RADII[3])
        radius = radius.copy()  # the journal holds the old one
        radius[numbers] = np.maximum(radius[numbers] * shrink, least[numbers])
        located |= (radius <= least)[numbers]
    mean = mean.copy()
    mean[:-2] = np.where(shape.kinds >= 0, levels, mean[:-2])
    mean[:-2][shape.kinds == INTERCEPT] = 1
    rows_each = max(1, min(1, (counts[1] + error) / size) * (shape.unit_rows or 1))
    unknown = np.zeros(len(mean), dtype=bool)
    unknown[numbers] = hidden | (blur > 0.4)
    return Scales(counts[0], error / done**0.5, rows_each, mean, spread, unknown, radius[-2])


def _select_radii(
    meter: Meter, counts: Records[Any], places: NDArray[np.intp], size: float, whole: Fraction
) -> Floats:
    """For each of those numbers, a share of its radius beyond which few records lie."""

    def rate(share: Fraction) -> float:
        selector = meter.allowance.selector(Fraction(1), True, share)
        return float(selector.epsilon) / counts.max_contribution

    shares = [whole * Fraction(each, 200 * len(places)) for each in (1, 2, 4, 8)]
    share = next((each for each in shares if rate(each) * size > 500), shares[-1])
    if rate(share) * size < 12:  # the choice would be a blind one
        return np.ones(len(places))
    records = min(2 / rate(share), size / 16)  # that are worth a factor of e
    penalties = trusted.penalties(np.log(_RADII / _RADII[0]) * records)
    chosen = [meter.select(trusted.few_clipped(counts, int(at), penalties), share) for at in places]
    return np.asarray(_RADII[chosen])
