"""Keeps the cells whose own measurement stands out from a smooth estimate."""

import math
from collections.abc import Sequence

import numpy as np

from dprelease.releases.inference.adaptive.halving import Array, Halving
from dprelease.releases.inference.adaptive.windows import window_means

PEAK = 10  # in standard deviations of flat noise: the height that must survive smoothing
SHORTFALL = 1.55  # in its own deviations: a measurement falls this far short one time in 18
WINDOW = 5
LENDING_LEVELS = 3


def peak_height(flat_variance: float) -> float:
    return max(PEAK * math.sqrt(flat_variance), 1)


def standing_out(
    measured: Array, variance: float, cells: Array, ordered: Sequence[bool], height: float
) -> Array:
    """Where `measured` could be a peak of this `height` that `cells` has flattened."""
    window = [WINDOW if in_order else 1 for in_order in ordered]
    size = math.prod(window)
    around = (window_means(cells, window, "edge") * size - cells) / max(size - 1, 1)
    least = max(height - SHORTFALL * math.sqrt(variance), height / 2)
    return np.asarray((measured > cells) & (measured - np.minimum(cells, around) > least))


def raise_peaks(tree: Halving, level: int, cells: Array, peaks: Array, measured: Array) -> Array:
    """`peaks` rise to what was `measured`, on rows from their node of `level` or the next few up.

    Larger nodes keep their totals, so a peak that was only noise costs long ranges nothing.
    """
    owed, spare = np.where(peaks, measured - cells, 0), np.where(peaks, 0, cells)
    for lender in range(level, max(level - LENDING_LEVELS, -1), -1) if peaks.any() else ():
        debts, funds = tree.totals(owed)[lender], tree.totals(spare)[lender]
        paid = np.minimum(debts, funds)
        owed, spare = (
            part * (1 - tree.to_cells(lender, paid / np.maximum(whole, 1e-200)))
            for part, whole in ((owed, debts), (spare, funds))
        )
    return np.where(peaks, measured - owed, spare)
