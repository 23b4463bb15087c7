"""Non-negative marginals near the estimates, fitted from the total down.

Clipping each cell at zero would add to every sum of small cells. Here each marginal is the nearest
non-negative one that has the margins already fitted, so what its small cells gain, they give back.
"""

from collections.abc import Collection, Sequence

import numpy as np

from dprelease.releases.tables.hierarchy import Array, Counts, Lattice, Marginal, covers, finest
from dprelease.releases.tables.tabulation import Totals

_MOST_ROUNDS = 25
_TOLERANCE = 0.05  # of one count, in any margin


def non_negative(
    lattice: Lattice,
    estimates: Counts,
    allowed: Counts,
    wanted: Collection[Marginal],
    known: Sequence[Totals],
) -> Counts:
    """The `wanted` marginals are fitted, after the margins that they share. Others are sums."""
    held = {min(estimates), *wanted}
    for marginal in set(wanted):
        held |= {tuple(map(min, marginal, other)) for other in held}
    tops = [totals.tabulation.marginal(lattice) for totals in known]
    fitted: Counts = {}
    for marginal in sorted(held):
        margins = [
            (_places(lattice, marginal, margin), fitted[margin])
            for margin in finest(other for other in fitted if covers(marginal, other))
        ]
        for totals in (t for t, top in zip(known, tops, strict=True) if covers(marginal, top)):
            cells = totals.tabulation.matrix(lattice.examples(marginal))[totals.cells]
            places = (cells.T @ np.arange(1, len(totals.cells) + 1)).astype(np.int64)
            margins.append((places, np.append(np.nan, totals.counts)))  # the rest are free
        fitted[marginal] = _projected(estimates[marginal], allowed[marginal], margins)
    for marginal in sorted(estimates, reverse=True):
        for step in lattice.steps(marginal):
            if step.parent not in fitted:
                fitted[step.parent] = step.sum(fitted[marginal])
    return fitted


def _places(lattice: Lattice, marginal: Marginal, margin: Marginal) -> Array:
    """The cell of `margin` in which each cell of `marginal` lies."""
    places = np.arange(lattice.size(margin))
    for _, step in reversed(lattice.route(marginal, [margin])):
        places = step.repeat(places)
    return places


def _projected(estimates: Array, allowed: Array, margins: list[tuple[Array, Array]]) -> Array:
    """The answer is max(0, estimate + a shift for each margin). Newton steps find the shifts.

    Sparse margins may fit no table at all. Then the rounds end near a compromise.
    """
    for places, sums in margins:
        allowed = allowed & (sums != 0)[places]
    shifted = np.where(allowed, estimates, -np.inf)
    for _ in range(_MOST_ROUNDS):
        worst = 0.0
        for places, sums in margins:
            gaps = np.nan_to_num(sums - np.bincount(places, np.maximum(shifted, 0), len(sums)))
            positive = np.bincount(places, shifted > 0, len(sums))
            shifts = gaps / np.maximum(positive, 1)
            if (stalled := (positive == 0) & (gaps > 0)).any():
                highest = np.full(len(sums), -np.inf)
                np.maximum.at(highest, places, shifted)
                shifts -= np.where(stalled & np.isfinite(highest), highest, 0)
            shifted = shifted + shifts[places]
            worst = max(worst, np.abs(gaps).max())
        if worst < _TOLERANCE:
            break
    return np.asarray(np.maximum(shifted, 0))
