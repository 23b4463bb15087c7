"""Better estimates of one column's counts from its noisy ones, and coarser levels over them."""

import numpy as np
from scipy.ndimage import convolve1d

from dprelease.releases.synthetic.trusted.domain import Floats, Ints

_BANDWIDTHS = (0.7, 1.5, 3, 6, 12, 24)
_NEIGHBOURHOOD = 3.0
_LEVEL_SIZES = (256, 128, 64, 32, 16, 8, 4, 2)
_MOST_RANKED = 1024


def smoothed(counts: Floats, variances: Floats, widths: Floats) -> Floats:
    """Noisy counts of neighbouring bins, smoothed wherever that is likely to bring them closer.

    Around each bin, Stein's unbiased estimate of risk compares the raw counts, zero, and kernel
    estimates of several widths; these are then averaged with exponential weights. Smooth stretches
    are smoothed and empty ones emptied, while spikes, and integers that are only codes, stay raw.
    """
    estimates, own_weights = [counts, np.zeros_like(counts)], [np.ones_like(counts), 0 * counts]
    for bandwidth in _BANDWIDTHS:
        own_weights.append(widths / _blurred(widths, bandwidth))
        estimates.append(own_weights[-1] * _blurred(counts, bandwidth))
    risks = (np.array(estimates) - counts) ** 2 / variances + 2 * np.array(own_weights)
    nearby = _blurred(risks, _NEIGHBOURHOOD)
    weights = np.exp((nearby.min(axis=0) - nearby) / 2)
    return np.asarray(np.average(estimates, axis=0, weights=weights))


def _blurred(values: Floats, bandwidth: float) -> Floats:
    reach = int(3 * bandwidth)
    kernel = np.exp(-((np.arange(-reach, reach + 1) / bandwidth) ** 2) / 2)
    return np.asarray(convolve1d(values, kernel, mode="constant"))


def levels(counts: Floats, *, ordered: bool, last_apart: bool) -> list[Ints]:
    """Nested groupings of a column's codes into about 2, 4, 8 ... groups, and last the codes.

    The two neighbours whose counts have the least product merge first: rare values go, groups even
    out, and a spike stays alone. Codes without an order are neighbours by their counts. With
    `last_apart` the last code, that of nulls, joins no other.
    """
    size = len(counts)
    order = np.arange(size) if ordered else np.argsort(-counts, kind="stable")
    ranks = np.argsort(order)
    starts = np.arange(size if ordered else min(size, _MOST_RANKED))
    masses = np.add.reduceat(counts[order] + counts.sum() / 1000 / size, starts)
    found = [np.arange(size)]
    for wanted in _LEVEL_SIZES:
        if len(starts) < 1.3 * wanted:
            continue
        while len(starts) > wanted:
            products = masses[:-1] * masses[1:]
            left = int(np.argmin(products[:-1] if last_apart else products))
            masses[left] += masses[left + 1]
            masses, starts = np.delete(masses, left + 1), np.delete(starts, left + 1)
        found.append(np.searchsorted(starts, ranks, side="right") - 1)
    return found[::-1]
