"""Bins over a column's ticks, and the public grids that they start from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dprelease.engines.base import Table
from dprelease.releases.synthetic.trusted.domain import Ints
from dprelease.releases.synthetic.trusted.scales import DECIMAL_STEPS, GapScale, Scale, TimeScale

_MOST_MAGNITUDES = 10
_MOST_ROUND_TICKS = 2000


@dataclass(frozen=True, eq=False)
class Bins:
    """Code i holds the ticks from `starts[i]` up to the next start. Nulls take one last code."""

    scale: Scale
    starts: Ints

    @property
    def size(self) -> int:
        return len(self.starts) + self.scale.column.nullable

    @property
    def lasts(self) -> Ints:
        return np.append(self.starts[1:] - 1, self.scale.span[1])

    def codes(self, table: Table) -> Ints:
        ticks, null = self.scale.read(table)
        ticks = ticks.clip(*self.scale.span)
        if len(self.starts) == self.scale.size:
            codes = ticks - self.starts[0]
        else:
            codes = np.searchsorted(self.starts, ticks, side="right") - 1
        return np.where(null, len(self.starts), codes)


def every_tick(scale: Scale) -> Bins:
    return Bins(scale, np.arange(scale.span[0], scale.span[1] + 1))


def first_grid(scale: Scale, parts: int, former: bool = False) -> Bins:
    """About `parts` even bins, then three for each power of ten that they hide, for long tails.

    The bounds and zero get bins of their own, since values pile up there.
    """
    low, high = scale.span
    step = _round_step(scale, scale.size / parts, former)
    origin = min(max(0, low), high)
    starts = {*_multiples(step, low, high), low, low + 1, high, origin, origin + 1}
    if isinstance(scale, GapScale) or not isinstance(scale, TimeScale):
        for power in range(1, math.ceil(math.log10(step)))[-_MOST_MAGNITUDES:]:
            edges = [d * 10**power for d in ((1,) if former else (1, 2, 5)) if d * 10**power < step]
            starts |= {*edges, *(-edge for edge in edges)}
    return Bins(scale, np.array(sorted(start for start in starts if low <= start <= high)))


def split(bins: Bins, parts: Ints, spikes: Sequence[int], former: bool = False) -> Bins:
    """Cut each bin into about its number of `parts`, at round numbers, and set `spikes` apart."""
    starts = {*bins.starts.tolist(), *spikes, *(spike + 1 for spike in spikes)}
    for low, high, count in zip(bins.starts.tolist(), bins.lasts.tolist(), parts, strict=True):
        if count > 1:
            step = _round_step(bins.scale, (high - low + 1) / count, former)
            starts.update(_multiples(step, low, high))
    return Bins(bins.scale, np.array(sorted(starts - {bins.scale.span[1] + 1})))


def round_ticks(low: int, high: int) -> Ints:
    """Where a spike may lie: at any tick of a narrow bin, or at a round one of a wide bin."""
    step = 10 ** max(0, math.ceil(math.log10((high - low + 1) / _MOST_ROUND_TICKS)))
    return np.array(_multiples(step, low, high))


def _round_step(scale: Scale, width: float, former: bool) -> int:
    steps = DECIMAL_STEPS if former else scale.round_steps
    return min(steps, key=lambda step: abs(math.log(step / max(width, 1))))


def _multiples(step: int, low: int, high: int) -> range:
    return range(-(-low // step) * step, high + 1, step)
