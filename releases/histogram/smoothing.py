"""Plausible cells from unbiased ones that were measured for their sums, and are mostly noise."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.releases.histogram.task import Array
from dprelease.releases.inference.groups import Axes, marginal
from dprelease.releases.inference.tidying import non_negative

_SWEEPS = 10
_CHANCE = 4  # squared detail counts as real once it passes its noise by this many √cells
_OUTLIER = 9  # the same for one cell, in variances


def fit_marginals(table: Array, wanted: Sequence[Axes], start: Array) -> Array:
    """`start`, scaled to nearly the marginals of `table`, by iterative proportional fitting."""
    # The floor lets rows return to cells that another marginal emptied.
    targets = [non_negative(marginal(table, axes)) + 1e-9 for axes in wanted]
    fitted = start.copy()
    for _ in range(_SWEEPS if len(wanted) > 1 else 1):
        for axes, target in zip(wanted, targets, strict=True):
            fitted *= target / np.maximum(marginal(fitted, axes), 1e-200)
    return fitted


def with_marginals(table: Array, variance: float, wanted: Mapping[Axes, float]) -> Array:
    """A non-negative table with these marginals, and the detail that stands out from the noise.

    `variance` is that of a cell, and `wanted` holds that of each marginal's counts. The fit can be
    slow to settle, so one that misses them by more than clipping would explain is not used.
    """

    def settled(fitted: Array) -> bool:
        misses = [(marginal(fitted - table, axes) ** 2).ravel() for axes in wanted]
        negative = [np.minimum(marginal(table, axes), 0).ravel() ** 2 for axes in wanted]
        noise = sum(len(part) * each for part, each in zip(misses, wanted.values(), strict=True))
        return bool(sum(map(np.sum, misses)) <= 0.1 * noise + 6 * sum(map(np.sum, negative)) + 1e-4)

    plain = fit_marginals(table, list(wanted), np.ones(table.shape))
    detail = table - plain
    real = (detail**2).sum() - variance * (table.size + _CHANCE * math.sqrt(table.size))
    if real > 0:
        # Real detail is taken to grow with the count that the marginals alone suggest.
        signal = np.maximum(real * plain / plain.sum(), detail**2 - _OUTLIER * variance)
        floor = np.minimum(plain, math.sqrt(variance)) / 20
        start = np.maximum(plain + signal / (signal + variance) * detail, floor)
        if settled(sharper := fit_marginals(table, list(wanted), start)):
            return sharper
    return plain if settled(plain) else table


def evened(values: Array, variances: Array | float, blocks: Array) -> Array:
    """Each value drawn towards its block's mean, unless the block's detail exceeds the noise.

    Blocks keep their sums. All arrays are flat, and `blocks` numbers them from 0.
    """
    sizes = np.bincount(blocks)
    detail = values - (np.bincount(blocks, values) / sizes)[blocks]
    noise: NDArray[Any] = np.bincount(blocks, np.broadcast_to(variances, values.shape))
    noise = noise * (1 + _CHANCE / np.sqrt(sizes))
    dropped = noise / np.maximum(np.bincount(blocks, detail**2), noise + 1e-200)
    return np.asarray(values - dropped[blocks] * detail)
