"""The far ends of a column, where noise in an empty bin would make rows that ruin a mean."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from dprelease.releases.synthetic.trusted.domain import Floats

Mask = NDArray[np.bool_]

_CLEAR, _CLEAR_TOGETHER = 4, 2.5  # deviations of noise
_FAR = 6  # times as far from the median as nine rows in ten are
_POWERS = np.array([1.5, 2, 2.5, 3, 4, 6, 9])
_LIGHT = _POWERS**2  # where the counts cannot tell, a light tail does the less harm
_LAST_ROWS = 1.0


def with_thin_tails(
    estimate: Floats, counts: Floats, variances: Floats, edges: Floats, surely: float | None
) -> tuple[Floats, Mask]:
    """`estimate`, with each tail that is lost in noise replaced by a power law; and those bins.

    Rows far from the rest weigh on a mean, so they are believed only from `surely` deviations.
    Without that, the tails are those on which the questions in a journal of format 1 depend.
    """
    thin = _as_in_format_one if surely is None else partial(_thin_upper_tail, surely=surely)
    upper, above = thin(np.maximum(estimate, 0), counts, variances, edges)
    both, below = thin(upper[::-1], counts[::-1], variances[::-1], -edges[::-1])
    return both[::-1], above | below[::-1]


def _thin_upper_tail(
    estimate: Floats, counts: Floats, variances: Floats, edges: Floats, surely: float
) -> tuple[Floats, Mask]:
    signal, places = counts / np.sqrt(variances + 0.01), np.arange(len(counts))
    # The bulk is that of the clear bins, if there are any, as noise alone may outweigh few rows.
    bulk = np.cumsum(estimate * (signal > _CLEAR if signal.max() > surely else 1))
    middle, most = np.searchsorted(bulk, np.array([0.5, 0.9]) * bulk[-1])
    distances = np.maximum(edges - (edges[middle] + edges[middle + 1]) / 2, 0.5)
    far = distances[1:] > _FAR * distances[most + 1]
    clear = signal > np.where(far, surely, _CLEAR)
    start = 1 + np.flatnonzero(clear[:-1]).max(initial=most)
    end = len(counts) - int(clear[-1])  # values that are clamped pile up in the last bin
    if start >= end:
        return estimate, places < 0
    # If they fit the law too, the last clear bins tell how fast the tail falls.
    shoulder = int(np.searchsorted(distances, distances[start] / 2, side="right")) - 1
    for first in (min(max(shoulder, most + 1), start), start):
        seen, variance = counts[first:end], (variances + estimate * (places < start))[first:end]
        fitted, misfit = _power_law(seen, variance, distances[first : end + 1], _POWERS, _LIGHT)
        if not (rough := misfit > len(seen) + _CLEAR * np.sqrt(2 * len(seen))):
            break
    fitted = fitted[start - first :]
    missed = ((counts[start:end] - fitted).sum() - 1) / np.sqrt(variances[start:end].sum())
    if missed > min(surely, 5) or (not far[-1] and (rough or missed > _CLEAR_TOGETHER)):
        return estimate, places < 0
    fitted[np.cumsum(fitted[::-1])[::-1] < _LAST_ROWS] = 0
    thinned = np.concatenate([estimate[:start], fitted, estimate[end:]])
    return thinned, (start <= places) & (places < end)


def _as_in_format_one(
    estimate: Floats, counts: Floats, variances: Floats, edges: Floats
) -> tuple[Floats, Mask]:
    clear, none = counts > _CLEAR * np.sqrt(variances), np.zeros(len(counts), dtype=bool)
    middle, most = np.searchsorted(np.cumsum(estimate), np.array([0.5, 0.9]) * estimate.sum())
    start, end = 1 + np.flatnonzero(clear[:-1]).max(initial=most), len(counts) - int(clear[-1])
    if start >= end:
        return estimate, none
    distances = np.maximum(edges[start : end + 1] - (edges[middle] + edges[middle + 1]) / 2, 0.5)
    seen, variance, powers = counts[start:end], variances[start:end], [1.0, 1.5, 2, 3, 5, 8]
    fitted, misfit = _power_law(seen, variance, distances, np.array(powers), np.ones(len(powers)))
    rough = misfit > len(seen) + _CLEAR * np.sqrt(2 * len(seen))
    if rough or (seen - fitted).sum() > _CLEAR_TOGETHER * np.sqrt(variance.sum()):
        return estimate, none
    return np.concatenate([estimate[:start], fitted, estimate[end:]]), none


def _power_law(
    seen: Floats, variances: Floats, distances: Floats, powers: Floats, priors: Floats
) -> tuple[Floats, float]:
    """Several laws averaged by how well they fit, and the least of their misfits."""
    shapes = 1e-12 - np.diff((distances / distances[0]) ** -powers[:, None])
    heights = (shapes * seen / variances).sum(axis=1) / (shapes**2 / variances).sum(axis=1)
    fits = shapes * np.maximum(heights, 0)[:, None]
    misfits = ((seen - fits) ** 2 / variances).sum(axis=1)
    fitted = np.average(fits, axis=0, weights=priors * np.exp((misfits.min() - misfits) / 2))
    return np.asarray(fitted), float(misfits.min())
