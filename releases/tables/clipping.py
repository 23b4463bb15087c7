"""Non-negative marginals near the estimates, fitted from the total down.

Clipping each cell at zero would add to every sum of small cells. Here each marginal is the nearest
non-negative one that has the margins already fitted, so what its small cells gain, they give back.
"""

import numpy as np

from dprelease.releases.tables.hierarchy import Array, Counts, Lattice, Step

_MOST_ROUNDS = 25
_TOLERANCE = 0.05  # of one count, in any margin


def non_negative(lattice: Lattice, estimates: Counts, allowed: Counts) -> Counts:
    fitted: Counts = {}
    for marginal in sorted(estimates):
        margins = [(step, fitted[step.parent]) for step in lattice.steps(marginal)]
        fitted[marginal] = _projected(estimates[marginal], allowed[marginal], margins)
    return fitted


def _projected(estimates: Array, allowed: Array, margins: list[tuple[Step, Array]]) -> Array:
    """The answer is max(0, estimate + a shift for each margin). Newton steps find the shifts.

    Sparse margins may fit no table at all. Then the rounds end near a compromise.
    """
    for step, sums in margins:
        allowed = allowed & step.repeat(sums > 0)
    shifted = np.where(allowed, estimates, -np.inf)
    for _ in range(_MOST_ROUNDS):
        worst = 0.0
        for step, sums in margins:
            gaps = sums - step.sum(np.maximum(shifted, 0))
            positive = step.sum((shifted > 0).astype(float))
            shifts = gaps / np.maximum(positive, 1)
            if (stalled := (positive == 0) & (gaps > 0)).any():
                highest = step.reduce(np.maximum, shifted)
                shifts -= np.where(stalled & np.isfinite(highest), highest, 0)
            shifted = shifted + step.repeat(shifts)
            worst = max(worst, np.abs(gaps).max())
        if worst < _TOLERANCE:
            break
    return np.asarray(np.maximum(shifted, 0))
