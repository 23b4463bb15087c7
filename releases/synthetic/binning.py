"""Private binning of one column: narrow where its rows are, with a bin for each spike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dprelease.engines.row_scan import RowScan
from dprelease.metering import Records
from dprelease.releases.inference.tidying import non_negative
from dprelease.releases.synthetic.smoothing import levels, smoothed, with_thin_tails
from dprelease.releases.synthetic.spender import Spender
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.bins import (
    Bins,
    every_tick,
    first_grid,
    round_ticks,
    split,
)
from dprelease.releases.synthetic.trusted.domain import Floats, Ints
from dprelease.releases.synthetic.trusted.scales import Scale, with_clock

STANDS_OUT = 3  # deviations of noise
_ALWAYS_EVERY_TICK = 128
_EVER_EVERY_TICK = 1024
_FINEST_PART = 512
_MOST_SPIKES = 64
_PRECISION_SHARE = Fraction(1, 6)
_SPIKES_SHARE = Fraction(1, 6)


@dataclass(frozen=True, eq=False)
class Counted:
    bins: Bins
    counts: Floats
    variances: Floats

    def estimate(self, total: float) -> Floats:
        """Counts that sum to `total`. None is quite zero, so later evidence can still raise it."""
        counts, values = self.counts.copy(), slice(len(self.bins.starts))
        if self.bins.scale.ordered:
            widths = self.bins.lasts - self.bins.starts + 1.0
            noisy, variances = self.counts[values], self.variances[values]
            edges = np.append(0, np.cumsum(widths))
            counts[values] = with_thin_tails(
                smoothed(noisy, variances, widths), noisy, variances, edges
            )
        if np.maximum(counts, 0).sum() > total or not self.bins.scale.ordered:
            counts = non_negative(counts, total)
        counts = np.maximum(counts, 0) + math.sqrt(self.variances.mean()) / 20 / len(counts)
        return np.asarray(counts * total / counts.sum())

    def levels(self, estimate: Floats) -> list[Ints]:
        scale = self.bins.scale
        many_nulls = scale.column.nullable and estimate[-1] ** 2 > self.variances[-1]
        return levels(estimate, ordered=scale.ordered, last_apart=scale.ordered and many_nulls)

    def refined(self, finer: "Counted") -> "Counted":
        """The least-squares counts of `finer`, whose bins each lie in one of these."""
        parents = np.searchsorted(self.bins.starts, finer.bins.starts, side="right") - 1
        if self.bins.scale.column.nullable:
            parents = np.append(parents, len(self.counts) - 1)
        gaps = self.counts - np.bincount(parents, finer.counts)
        gains = finer.variances / (self.variances + np.bincount(parents, finer.variances))[parents]
        return Counted(
            finer.bins, finer.counts + gains * gaps[parents], finer.variances * (1 - gains)
        )


@dataclass(frozen=True)
class Counter:
    spender: Spender
    table: Records[RowScan]
    total: float

    def column(self, scales: Sequence[Scale], share: Fraction) -> list[Counted]:
        scale = scales[0]
        if len(scales) > 1:
            scale = self._precision(scales, share * _PRECISION_SHARE)
            share *= 1 - _PRECISION_SHARE
        parts = with_clock(scale)
        return [self._zoom(part, share / len(parts)) for part in parts]

    def _precision(self, scales: Sequence[Scale], share: Fraction) -> Scale:
        """The finest scale that clearly many values need: cents, say, or whole days."""
        noisy = self.spender.meter.noise(statistics.precision_counts(self.table, scales), share)
        clear = 4 * math.sqrt(noisy.variance) + self.total / 200
        if (needed := np.flatnonzero(noisy.values > clear)).size:
            return scales[int(needed[-1])]
        return next((scale for scale in scales if scale.size >= 100), scales[-1])

    def _zoom(self, scale: Scale, share: Fraction) -> Counted:
        """Count a narrow column once. Count a wide one on a grid, and again in its fuller bins."""
        signal = self.total / self.spender.deviation(share)
        if not scale.ordered or scale.size <= np.clip(
            signal / 4, _ALWAYS_EVERY_TICK, _EVER_EVERY_TICK
        ):
            return self._count(every_tick(scale), share)
        passes = 2 + (signal > 30 and scale.size > 2000) + (signal > 300 and scale.size > 10**6)
        each = share * (1 - _SPIKES_SHARE) / passes
        deviation = self.spender.deviation(each)
        counted = self._count(
            first_grid(scale, int(np.clip(self.total / deviation / 6, 4, 32))), each
        )
        # A bin is worth having if its count stands out. The second term keeps their number down.
        enough = max(STANDS_OUT * deviation, self.total / _FINEST_PART, 1)
        for left in reversed(range(passes - 1)):
            fill = counted.counts[: len(counted.bins.starts)] / enough
            spikes = [] if left else self._spikes(counted.bins, fill, share * _SPIKES_SHARE)
            if not (left or spikes):
                each += share * _SPIKES_SHARE
            finer = split(counted.bins, np.clip(fill + 0.5, 1, 32).astype(np.int64), spikes)
            counted = counted.refined(self._count(finer, each))
        return counted

    def _spikes(self, bins: Bins, fill: Floats, share: Fraction) -> list[int]:
        """The commonest tick of each of the fullest bins. Bins are disjoint, so one share pays."""
        fill = np.where(bins.lasts > bins.starts, fill, 0)
        full = sorted(code for code in np.argsort(-fill)[:_MOST_SPIKES] if fill[code] > 2)
        if not full:
            return []
        choices = [round_ticks(int(bins.starts[code]), int(bins.lasts[code])) for code in full]
        scores = statistics.tick_counts(self.table, bins.scale, choices)
        chosen = self.spender.meter.select_each(scores, share)
        return [int(ticks[index]) for ticks, index in zip(choices, chosen, strict=True)]

    def _count(self, bins: Bins, share: Fraction) -> Counted:
        noisy = self.spender.meter.noise(statistics.bin_counts(self.table, bins), share)
        return Counted(bins, noisy.values.astype(float), np.full(bins.size, noisy.variance))
