"""Where values lie inside their bins: on weekdays, in a season, or at round amounts.

*Heaps* give a weight to each class of each of a scale's cycles. A tick's weight is their product.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dprelease.releases.synthetic.trusted.bins import Bins
from dprelease.releases.synthetic.trusted.cycles import classes
from dprelease.releases.synthetic.trusted.domain import Floats, Ints

Heaps = Mapping[str, Floats]

NEVER = 1e-9
_NONE, _CLEAR, _MISSED = 2, 3, 6  # deviations of noise
_PASSES = 12


@dataclass(frozen=True, eq=False)
class Cycle:
    """Noisy counts by class: of all rows if `whole`, or else of those in bins of several ticks."""

    counts: Floats
    variance: float
    whole: bool = False

    def empty(self, expected: Floats | float) -> Ints:
        deviation = math.sqrt(self.variance) + 0.25
        return np.flatnonzero((self.counts < _NONE * deviation) & (expected > _MISSED * deviation))

    def believed(self, expected: Floats) -> Floats:
        """The counts that clearly differ from `expected`, and the rest shrunk towards it."""
        variance = self.variance + 0.25 + (0 if self.variance < 1 else expected / 4)
        clear = (self.counts - expected) ** 2 > _CLEAR**2 * variance
        found = np.where(clear, np.maximum(self.counts, 0), expected)
        if (rest := expected[~clear].sum()) > 0:
            scaled = expected * max(expected.sum() - found[clear].sum(), 0) / rest
            scaled = np.minimum(scaled, expected + _CLEAR * np.sqrt(variance))
            misfit = np.sum(((self.counts - scaled) ** 2 / variance)[~clear])
            cells = int(np.sum(~clear))
            trust = max(0, 1 - (cells + 2 * math.sqrt(2 * cells)) / max(misfit, 1e-9))
            found[~clear] = np.maximum(scaled + trust * (self.counts - scaled), 0)[~clear]
        found[self.empty(expected)] = 0
        return np.asarray(found)


def fit_heaps(bins: Bins, counts: Floats, cycles: Mapping[str, Cycle]) -> Heaps:
    """The weights with which bins of these `counts` give each cycle's counts."""
    heaps = {name: np.ones(len(cycle.counts)) for name, cycle in cycles.items()}
    wide = bins.lasts > bins.starts

    def expected(name: str) -> Floats:
        weights = tick_weights(heaps)
        counted = counts * (wide | cycles[name].whole)
        rows = weights * _spread(bins, counted / masses(bins, weights), len(weights))
        return np.asarray(np.bincount(classes(name), rows))

    targets = {}
    for name in [*cycles] * _PASSES:
        found = expected(name)
        if name not in targets:
            targets[name] = cycles[name].believed(found)
        moved = heaps[name] * np.clip((targets[name] + NEVER) / (found + NEVER), NEVER, 1e3)
        heaps[name] = np.maximum(moved / moved.max(), NEVER)
    return {name: weights for name, weights in heaps.items() if weights.min() < 0.98}


def tick_weights(heaps: Heaps) -> Floats:
    """For each tick of one period. The cycles of one scale have the same period."""
    weights = math.prod(table[classes(name)] for name, table in heaps.items())
    return np.asarray(np.maximum(weights, NEVER))


def masses(bins: Bins, weights: Floats) -> Floats:
    """The sum of the weights of each bin's ticks."""
    ends, period = np.append(0, np.cumsum(weights)), len(weights)
    first, end = np.divmod(bins.starts, period), np.divmod(bins.lasts + 1, period)
    summed = (end[0] - first[0]) * ends[-1] + (ends[end[1]] - ends[first[1]])
    return np.asarray(np.maximum(summed, NEVER))


def draw_ticks(bins: Bins, codes: Ints, weights: Floats, random: np.random.Generator) -> Ints:
    """A tick in each code's bin, with a chance in proportion to its weight."""
    ends, period = np.append(0, np.cumsum(weights)), len(weights)
    first, last = bins.starts[codes], bins.lasts[codes]
    reached = ends[first % period] + random.random(len(codes)) * masses(bins, weights)[codes]
    turns, rest = np.divmod(reached, ends[-1])
    within = np.searchsorted(ends[1:-1], rest, side="right")
    ticks = (first // period + turns.astype(np.int64)) * period + within
    return np.asarray(ticks.clip(first, last))


def _spread(bins: Bins, heights: Floats, period: int) -> Floats:
    """For each tick of a period, the sum of the heights of all the ticks that share its place."""
    first, end = np.divmod(bins.starts, period), np.divmod(bins.lasts + 1, period)
    steps = np.bincount(first[1], heights, period) - np.bincount(end[1], heights, period)
    return np.asarray(np.maximum(np.cumsum(steps) + np.sum(heights * (end[0] - first[0])), 0))
