"""Moving averages. SciPy has them, but takes longer to load than a small release takes to run."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from dprelease.releases.inference.adaptive.halving import Array


def window_means(cells: Array, widths: Sequence[int], beyond: Literal["constant", "edge"]) -> Array:
    """The mean of a box of odd `widths` around each cell. Past the ends are zeros, or the edge."""
    for axis, width in enumerate(widths):
        if width > 1:
            margins = [(0, 0)] * cells.ndim
            margins[axis] = width // 2 + 1, width // 2
            sums = np.moveaxis(np.pad(cells, margins, beyond).cumsum(axis), axis, 0)
            cells = np.moveaxis((sums[width:] - sums[:-width]) / width, 0, axis)
    return cells
