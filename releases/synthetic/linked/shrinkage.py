"""How much of a noisy misfit to believe."""

import numpy as np
from scipy.fft import dctn, idctn

from dprelease.releases.synthetic.trusted.domain import Floats

_THRESHOLD = 2.25  # variances
_LARGEST = 0.5  # misfit that is credible, in the L2 norm and as a share of the rows


def shrunk(misfit: Floats, variance: float, ordered: tuple[bool, bool]) -> Floats:
    """All cells by one factor (James–Stein), or each cosine term by its own (the garrote).

    A smooth or a sparse relation has few large terms. Stein's estimate of the risk says which.
    """
    noise = misfit.size * variance
    signal = float(np.clip(np.sum(misfit**2) - noise, 0, _LARGEST**2))
    factor = signal / (signal + noise)
    if misfit.size < 4 or variance > _LARGEST**2 / 25:
        return misfit * factor
    axes = np.flatnonzero(ordered).tolist()
    terms = dctn(misfit, axes=axes, norm="ortho") if axes else misfit
    squares, bar = np.maximum(terms**2, 1e-300), _THRESHOLD * variance
    risks = np.where(
        squares > bar, variance + bar * (bar + 2 * variance) / squares, squares - variance
    )
    if risks.sum() > noise * factor:
        return misfit * factor
    kept = terms * np.maximum(0, 1 - bar / squares)
    return np.asarray(idctn(kept, axes=axes, norm="ortho") if axes else kept)


def emptied(target: Floats, noisy: Floats, variance: float) -> Floats:
    """If many cells that chance would fill show only noise, the table is sparse, and they are 0."""
    filled = np.maximum(target, 0)
    by_chance = np.outer(filled.sum(axis=1), filled.sum(axis=0)) / max(filled.sum(), 1e-12)
    deviation = np.sqrt(variance)
    telling = by_chance > 2 * deviation
    if telling.sum() < target.size / 3 or np.mean(noisy[telling] < deviation) < 1 / 3:
        return target
    return np.where(noisy < np.minimum(2.5 * deviation, by_chance / 2 + deviation), 0, target)
