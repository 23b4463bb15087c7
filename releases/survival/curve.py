"""One group's curve and band, from the noisy events and censorings in its bins."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import betaincinv, ndtri

Floats = NDArray[np.float64]
_LARGEST_DROP = 0.001  # between two rows of the table, within one bin


class Bins(NamedTuple):
    ends: NDArray[np.int64]  # the last step of each
    events: Floats
    censored: Floats
    variance: float  # of each count's noise

    @property
    def widths(self) -> NDArray[np.int64]:
        return np.diff(self.ends, prepend=-1)


class Curve(NamedTuple):
    steps: NDArray[Any]
    survival: Floats
    low: Floats
    high: Floats


def product_limit(bins: Bins) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Survival at each bin's end, those at risk in it, and whether noise leaves enough to tell.

    Negative counts are kept, so that noise cancels. In a bin of several steps, the censored are at
    risk for half of it. In one step they outlast its events, as in Kaplan and Meier's estimate.
    """
    entering = (bins.events + bins.censored)[::-1].cumsum()[::-1]
    blur = np.sqrt(2 * bins.variance * np.arange(len(entering), 0, -1))
    at_risk = entering - bins.censored * (1 - 1 / bins.widths) / 2
    seen = np.logical_and.accumulate(np.minimum(entering, at_risk) > 2 * blur + 0.4)
    at_risk = np.where(seen, at_risk, np.inf)
    return np.cumprod(1 - (bins.events / at_risk).clip(-1, 1)), at_risk, seen


def estimate(bins: Bins, confidence: float, unit_rows: int) -> Curve:
    """The band holds at each time. Inside a bin it runs from the bin's start to its end, so it
    rests on no assumption about where in the bin the events fall.
    """
    raw, at_risk, seen = product_limit(bins)
    survival = isotonic_regression(raw, increasing=False).x.clip(0, 1)
    below, above = _reach(bins, survival, at_risk, confidence, unit_rows)
    low = np.minimum.accumulate(np.where(seen, survival - below, 0).clip(0))
    high = np.maximum.accumulate(np.where(seen, survival + above, 0).clip(max=1)[::-1])[::-1]
    high = np.where(seen, high, high[seen][-1] if seen.any() else 1)
    high = np.maximum(high, survival)
    before, high_before = np.append(1, survival[:-1]), np.append(1, high[:-1])
    # Rows inside a bin: its first step, and enough more for the curve to fall smoothly.
    parts = np.minimum(np.ceil((before - survival) / _LARGEST_DROP).astype(int) + 1, bins.widths)
    inside = [
        np.rint(np.linspace(end - width + 1, end, count + 1))
        for end, width, count in zip(bins.ends, bins.widths, parts, strict=True)
        if width > 1
    ]
    steps = np.unique(np.concatenate([bins.ends, *inside]).astype(np.int64))
    at = np.searchsorted(bins.ends, steps)
    along = 1 - (bins.ends[at] - steps) / bins.widths[at]
    ratio = np.divide(survival, before, out=np.ones(len(before)), where=before > 0).clip(max=1)
    # A constant hazard, unless the bin takes most of those left.
    between = np.where(ratio[at] > 0.5, ratio[at] ** along, 1 - along * (1 - ratio[at]))
    values = before[at] * between, low[at], np.where(along == 1, high[at], high_before[at])
    rounded = np.round(values, 6)
    changed = np.asarray(np.diff(rounded, prepend=-1).any(axis=0))
    changed[-1] = True
    return Curve(steps[changed], *rounded[:, changed])


def _reach(
    bins: Bins, survival: Floats, at_risk: Floats, confidence: float, unit_rows: int
) -> tuple[Floats, Floats]:
    """How far the truth may lie below and above the curve, at each bin's end."""
    tail, count = (1 - confidence) / 2, len(survival)
    events = np.diff(-np.log(np.append(1, survival).clip(1e-12)))
    hazard = -np.expm1(-events)
    left = np.maximum(at_risk * (1 - hazard), 1)
    greenwood = np.cumsum(hazard / left)
    # Sampling: an exact binomial interval, for as many people as would give Greenwood's variance.
    fewest = np.minimum.accumulate(at_risk.clip(max=1e18) / np.append(1, survival[:-1]).clip(1e-9))
    people = np.where(
        greenwood * survival > 0, (1 - survival) / (greenwood * survival + 1e-300), fewest
    )
    people = np.maximum(people, 1) / unit_rows
    fewest = np.maximum(np.minimum(fewest / unit_rows, people), 1e-3)
    alive = survival * people
    below = survival - np.where(alive > 0, betaincinv(alive + 1e-12, people - alive + 1, tail), 0)
    above = (
        np.where(survival < 1, betaincinv(alive + 1, people - alive + 1e-12, 1 - tail), 1)
        - survival
    )
    below = np.maximum(below, survival * (1 - tail ** (1 / fewest)))  # a late event may be missing
    # Noise: the derivatives of log survival by each count.
    squares = np.cumsum(greenwood**2 + (greenwood - 1 / left) ** 2)
    squares += 2 * greenwood**2 * np.arange(count - 1, -1, -1)
    size = np.maximum(survival, np.append(1, survival[:-1]) / left)
    noise = -1.08 * ndtri(tail) * size * np.sqrt(bins.variance * squares)
    # The order of events and censorings within a bin is unknown. Errors from it mostly cancel.
    leaving = (bins.censored.clip(0) * (1 - 1 / bins.widths) / at_risk).clip(max=1)
    order = survival * np.sqrt(np.cumsum((hazard * leaving / (2 - leaving)) ** 2))
    return np.hypot(below, noise) + order, np.hypot(above, noise) + order
