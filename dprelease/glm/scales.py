"""The centre and spread of each term, found by paid measurements that close in from its range."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dprelease.engines.scanning import Blocks
from dprelease.glm import trusted
from dprelease.glm.design import INTERCEPT, Design, Floats, Shape
from dprelease.metering import Meter, Records

_MOST_ROUNDS = 6


@dataclass(frozen=True)
class Scales:
    """`mean` and `spread` are of each term, then of the response, then of exp(offset)."""

    records: float
    error: float  # the noise in `records`
    rows_each: float
    mean: Floats
    spread: Floats  # about a standard deviation, and more where noise hides it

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
    for done in range(1, _MOST_ROUNDS + 1):
        moments = trusted.term_moments(blocks, norm, design, shape, mean, radius)
        noisy = meter.noise(moments, share)
        values, error = noisy.values.astype(float) * step, noisy.variance**0.5 * step
        counts += (values[: len(counts)] - counts) / done
        size = max(counts[0], 2 * error, 1)
        shift, distance = (values[len(counts) :] / size).clip(-1, 1).reshape(2, -1)
        blur, distance = error / size + 1e-8, np.maximum(distance, np.abs(shift))
        mean = mean.copy()
        mean[numbers] += radius[numbers] * shift
        mean = mean.clip(shape.low, shape.high)
        spread[numbers] = radius[numbers] * np.minimum(1.25 * distance + blur, 1)
        centred = (np.abs(shift) < 0.5 * distance + blur) & (distance > 2 * blur)
        if (centred & (distance < 0.6))[np.isin(np.arange(len(shift)), _sought(shape))].all():
            break
        if blur > 0.08 and done > 1:  # too few records for another round to gain much
            break
        radius = radius.copy()
        radius[numbers] *= np.minimum(8 * (distance + blur), 1)
    mean = mean.copy()
    mean[:-2] = np.where(shape.kinds >= 0, levels, mean[:-2])
    mean[:-2][shape.kinds == INTERCEPT] = 1
    rows_each = max(1, min(1, (counts[1] + error) / size) * (shape.unit_rows or 1))
    return Scales(counts[0], error / done**0.5, rows_each, mean, spread)


def _sought(shape: Shape) -> range:
    """The numbers whose spread matters: of another response, or an offset, the mean will do."""
    return range(trusted.moving(shape)[:-2].sum() + (shape.family == "linear"))
