"""Putting back what smoothing takes away: peaks and totals. Arrays are (steps, groups)."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import lfilter

from dprelease.releases.series.task import Floats

# In deviations of the noise. Noise alone stands out once in 10,000 steps, and a peak of ten
# deviations fails to once in 300.
STANDS_OUT = 6.5
LEEWAY = 0.5
NEIGHBOURS = 30  # steps on a side, whose median is the level from which a peak rises
REPAID = 0.03  # each step, of what a stream's published total is short of its measured one


def level_around(noisy: Floats) -> Floats:
    padded = np.pad(noisy, ((NEIGHBOURS, NEIGHBOURS), (0, 0)), "reflect")
    return _running_median(padded, 2 * NEIGHBOURS + 1)[NEIGHBOURS:-NEIGHBOURS]


def level_before(noisy: Floats, recent: Floats) -> Floats:
    """`recent` is the `NEIGHBOURS` steps before these."""
    medians = _running_median(np.concatenate([recent, noisy]), NEIGHBOURS + 1)
    return medians[NEIGHBOURS // 2 :][: len(noisy)]


def _running_median(values: Floats, window: int) -> Floats:
    """With the groups end to end, since the filter is far quicker in one dimension."""
    return np.asarray(median_filter(values.T.ravel(), window).reshape(values.T.shape).T)


def keep_peaks(smooth: Floats, noisy: Floats, level: Floats, deviation: float) -> Floats:
    """Hold a step near its measurement if that stands out from the level or the smooth value."""
    height = np.maximum(np.abs(noisy - level), np.abs(noisy - smooth))
    near = np.clip(smooth, noisy - LEEWAY * deviation, noisy + LEEWAY * deviation)
    return np.where(height > STANDS_OUT * deviation, near, smooth)


def keep_totals(smooth: Floats, noisy: Floats, *, non_negative: bool) -> Floats:
    """The nearest series in which each group has its measured total, which is unbiased.

    With `non_negative` no step is below 0, unless the total is: that is then spread evenly.
    """
    totals = noisy.sum(axis=0)
    if not non_negative:
        return np.asarray(smooth + (noisy - smooth).mean(axis=0))
    largest_first = -np.sort(-smooth, axis=0)
    cuts = (largest_first.cumsum(axis=0) - totals) / np.arange(1, len(smooth) + 1)[:, None]
    floored = np.maximum(smooth - cuts.max(axis=0), 0)
    return np.asarray(np.where(totals > 0, floored, totals / len(smooth)))


def repay(smooth: Floats, noisy: Floats, due: Floats) -> tuple[Floats, Floats]:
    """`keep_totals` for a stream, which can only mend later steps. `due` passes between feeds."""
    paid, due = lfilter([REPAID], [1, REPAID - 1], noisy - smooth, axis=0, zi=due)
    return smooth + paid, due
