"""Private binning of one column: narrow where its rows are, with a bin for each spike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from dprelease.engines.row_scan import RowScan
from dprelease.metering import Records
from dprelease.predicate import Predicate
from dprelease.releases.synthetic.counted import Counted
from dprelease.releases.synthetic.gaps import MOST_ANCHORS, Anchor, find_gap, quantiles
from dprelease.releases.synthetic.heaps import Cycle
from dprelease.releases.synthetic.spender import Spender
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.bins import (
    Bins,
    every_tick,
    first_grid,
    round_ticks,
    split,
)
from dprelease.releases.synthetic.trusted.cycles import cycle_counts
from dprelease.releases.synthetic.trusted.domain import Floats
from dprelease.releases.synthetic.trusted.scales import (
    GapScale,
    Scale,
    TimeScale,
    WeekdayScale,
    with_clock,
)
from dprelease.schema.times import DAY

STANDS_OUT = 3  # deviations of noise
_ALWAYS_EVERY_TICK = 128
_EVER_EVERY_TICK = 1024
_FINEST_PART = 512
_MOST_SPIKES = 64
_PRECISION_SHARE = Fraction(1, 6)
_SPIKES_SHARE = Fraction(1, 6)
_CYCLE_SHARE = Fraction(1, 12)
_WEEKDAY_SHARE = Fraction(1, 6)
_GAP_SHARE = Fraction(1, 4)
_LEAST_DAYS = 21  # over fewer, the dates themselves hold the weekdays


@dataclass(frozen=True)
class Counter:
    spender: Spender
    table: Records[RowScan]
    total: float
    anchors: list[Anchor] = field(default_factory=list)  # the times counted so far
    orders: list[Predicate] = field(default_factory=list)  # of two times, found never to occur

    def column(self, scales: Sequence[Scale], share: Fraction) -> list[Counted]:
        """The counts of each part that the column is modelled in. Most columns have one."""
        scale = scales[0]
        if len(scales) > 1:
            scale = self._precision(scales, share * _PRECISION_SHARE)
            share *= 1 - _PRECISION_SHARE
        if isinstance(scale, TimeScale) and not self.spender.former:
            return self._time(scale, share)
        parts = with_clock(scale) if isinstance(scale, TimeScale) else [scale]
        return [self._zoom(part, share / len(parts)) for part in parts]

    def _time(self, scale: TimeScale, share: Fraction) -> list[Counted]:
        """A time is a date, its weekday and a time of day, or else a gap since another time."""
        column, gap = scale.column, None
        if anchors := self.anchors[-MOST_ANCHORS:]:
            meter = self.spender.meter
            gap, orders = find_gap(meter, self.table, column, anchors, share * _GAP_SHARE)
            self.orders.extend(orders)
            share *= 1 - _GAP_SHARE
        first, *clock = with_clock(scale)
        if gap is not None:
            self.anchors.append(Anchor(column, gap.anchor.spread))
            first, clock = (scale, []) if gap.short else (first, clock)
            parts = [GapScale(column, first.step, gap.anchor.column), *clock]
            return [self._zoom(part, share / len(parts)) for part in parts]

        weekdays = []
        if first.step == DAY and first.size >= _LEAST_DAYS:
            weekdays = [self._count(every_tick(WeekdayScale(column, DAY)), share * _WEEKDAY_SHARE)]
            share *= 1 - _WEEKDAY_SHARE
        dates, *times = (self._zoom(part, share / (1 + len(clock))) for part in [first, *clock])
        for days in weekdays:
            week = Cycle(days.counts[:7].copy(), days.variances[0], whole=True)
            days.counts[week.empty(week.counts.mean())] = 0
            dates = replace(dates, cycles={"weekday": week, **dates.cycles})
        counts = dates.estimate(self.total)[: len(dates.bins.starts)]
        start, _, end = quantiles(counts, np.append(dates.bins.starts, first.span[1] + 1.0))
        self.anchors.append(Anchor(column, (end - start) * first.step))
        return [dates, *weekdays, *times]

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
        former, for_cycles = self.spender.former, share * _CYCLE_SHARE
        names = () if former else scale.cycles
        share -= for_cycles * len(names)
        each = share * (1 - _SPIKES_SHARE) / passes
        deviation = self.spender.deviation(each)
        counted = self._count(
            first_grid(scale, int(np.clip(self.total / deviation / 6, 4, 32)), former), each
        )
        # A bin is worth having if its count stands out. The second term keeps their number down.
        enough = max(STANDS_OUT * deviation, self.total / _FINEST_PART, 1)
        for left in reversed(range(passes - 1)):
            fill = counted.counts[: len(counted.bins.starts)] / enough
            spikes = [] if left else self._spikes(counted.bins, fill, share * _SPIKES_SHARE)
            if not (left or spikes):
                each += share * _SPIKES_SHARE
            parts = np.clip(fill + 0.5, 1, 32).astype(np.int64)
            finer = split(counted.bins, parts, spikes, former)
            counted = counted.refined(self._count(finer, each))
        cycles = {}
        for name in names:
            classed = cycle_counts(self.table, counted.bins, name)
            noisy = self.spender.meter.noise(classed, for_cycles)
            cycles[name] = Cycle(noisy.values.astype(float), noisy.variance)
        return replace(counted, cycles=cycles)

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
        variances = np.full(bins.size, noisy.variance)
        return Counted(bins, noisy.values.astype(float), variances, self.spender.surely)
