"""Parallel composition inside one release: a sub-budget for every cell of a histogram."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.errors import MeterError
from dprelease.mechanisms import Gaussian, Laplace
from dprelease.metering.meter import Integers, Noisy, Share
from dprelease.metering.secret import Records, Sealed, Sensitivity, Statistic, reveal
from dprelease.metering.trusted import statistic

TICKS = 2**24  # sub-budgets are whole numbers of ticks, so that floats hold their shares exactly


@statistic(Sensitivity(l1=1, monotone=True))
def group_sums(counts: Integers, groups: NDArray[Any], size: int) -> Integers:
    """The total of each of `size` groups of cells (−1: no group). A record is in at most one."""
    sums = np.zeros(size + 1, dtype=np.int64)
    np.add.at(sums, groups.ravel(), counts.ravel())
    return sums[:size]


class Partition(Sealed):
    """Measures sums of disjoint groups of cells, repeatedly, until each cell's sub-budget is spent.

    A record's loss is the sum of the shares at which its own cell was measured, whichever groups
    and shares were chosen from earlier answers (the individual filter of Feldman and Zrnic, 2021).
    Noise is scaled to the m records of a unit, so each pays at most 1/m of one sub-budget.
    """

    __slots__ = ("_counts", "_draw", "_left", "_noise")

    def __init__(
        self,
        counts: Records[Integers],
        noise: Callable[[Sensitivity, Fraction], Laplace | Gaussian],
        draw: Callable[[str, Any, Statistic[Any]], Integers],
    ) -> None:
        self._counts = counts
        self._noise = noise
        self._draw = draw
        self._left = np.full(reveal(counts).shape, TICKS, dtype=np.int32)

    @property
    def left(self) -> NDArray[np.float64]:
        """The share of its sub-budget that each cell has left. These floats are exact."""
        return self._left / TICKS

    @property
    def least_left(self) -> Fraction:
        return Fraction(int(self._left.min(initial=TICKS)), TICKS)

    def noise(self, groups: NDArray[Any], share: Share) -> Noisy:
        """The noisy total of groups 0, 1, ... up to the largest in `groups`; −1 skips a cell.

        Each measured cell pays `share` of its sub-budget, rounded down to a multiple of 2^−24.
        """
        groups = np.asarray(groups)
        if groups.shape != self._left.shape or groups.dtype.kind != "i" or (groups < -1).any():
            raise MeterError("A partition needs one group number, or −1, for each of its cells.")
        ticks = int(Fraction(share) * TICKS)
        measured = groups >= 0
        if not 0 < ticks <= self._left.min(where=measured, initial=TICKS):
            raise MeterError("A method asked for more than a cell of its partition has left.")
        np.subtract(self._left, ticks, out=self._left, where=measured)
        sums = group_sums(self._counts, groups, int(groups.max(initial=-1)) + 1)
        mechanism = self._noise(sums.sensitivity, Fraction(ticks, TICKS))
        return Noisy(self._draw("partition", mechanism, sums), mechanism)
