"""One column's noisy counts, and the best estimate that they allow."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from dprelease.releases.inference.tidying import non_negative
from dprelease.releases.synthetic.heaps import NEVER, Cycle, Heaps, fit_heaps, masses, tick_weights
from dprelease.releases.synthetic.smoothing import levels, smoothed
from dprelease.releases.synthetic.tails import with_thin_tails
from dprelease.releases.synthetic.trusted.bins import Bins
from dprelease.releases.synthetic.trusted.domain import Floats, Ints


@dataclass(frozen=True, eq=False)
class Counted:
    bins: Bins
    counts: Floats
    variances: Floats
    surely: float  # deviations that noise next to never reaches
    cycles: Mapping[str, Cycle] = field(default_factory=dict)

    def estimate(self, total: float, former: bool = False) -> Floats:
        """Counts that sum to `total`. None is quite zero, so later evidence can still raise it.

        In an empty tail, or on a weekday without rows, that would take a great deal.
        """
        counts, values = self.counts.copy(), slice(len(self.bins.starts))
        floor = np.full(len(counts), math.sqrt(self.variances.mean()) / 20 / len(counts))
        if self.bins.scale.ordered:
            noisy, variances = self.counts[values], self.variances[values]
            widths, open_widths = self.bins.lasts - self.bins.starts + 1.0, self._open_widths()
            closed = (open_widths < 0.5) & (noisy < self.surely * np.sqrt(variances))
            smooth = smoothed(noisy, variances, np.maximum(open_widths, 1e-3))
            edges = np.append(0, np.cumsum(widths))
            surely = None if former else self.surely
            counts[values], tails = with_thin_tails(smooth, noisy, variances, edges, surely)
            counts[values][closed] = 0
            floor[values][tails | closed] = NEVER
        if np.maximum(counts, 0).sum() > total or not self.bins.scale.ordered:
            counts = non_negative(counts, total)
        counts = np.maximum(counts, 0) + floor
        return np.asarray(counts * total / counts.sum())

    def heaps(self, estimate: Floats) -> Heaps:
        return fit_heaps(self.bins, estimate[: len(self.bins.starts)], self.cycles)

    def _open_widths(self) -> Floats:
        """The ticks of each bin, less those of weekdays that have no rows."""
        week = self.cycles.get("weekday")
        if week is None or not week.whole:
            return self.bins.lasts - self.bins.starts + 1.0
        weights = np.ones(7)
        weights[week.empty(week.counts.mean())] = 0
        return masses(self.bins, tick_weights({"weekday": weights}))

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
        counts = finer.counts + gains * gaps[parents]
        return replace(finer, counts=counts, variances=finer.variances * (1 - gains))
