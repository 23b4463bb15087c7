"""Posterior means over a halving tree, from noisy totals of any of its nodes.

Going up, each node gathers what was measured at and below it into one estimate with a variance.
Going down, each total is divided between its halves under the prior of `splits`, so the counts are
consistent and never negative. The second time up uses that prior too: a half that is evidently
empty no longer adds its noise to its parent.
"""

from collections.abc import Callable, Sequence

import numpy as np

from dprelease.releases.inference.adaptive import splits
from dprelease.releases.inference.adaptive.halving import Array, Halving
from dprelease.releases.inference.adaptive.splits import Contrast, Mixture, Prior

# Small shifts towards "empty" share a sign and add up along a line, so only part of each is kept.
TRUST_ON_A_LINE = 0.7
BATCH = 8192  # nodes whose habits are weighed at once, which bounds the memory that takes


class Evidence:
    """For every node, the precision of its measurements and their precision-weighted sum."""

    def __init__(self, tree: Halving) -> None:
        self.tree = tree
        shapes = [tree.shape_at(level) for level in range(tree.depth + 1)]
        self.precision = [np.zeros(shape) for shape in shapes]
        self.weighted = [np.zeros(shape) for shape in shapes]

    def add(self, level: int, where: Array, values: Array, variance: float) -> None:
        self.precision[level][where] += 1 / variance
        self.weighted[level][where] += values / variance


def infer(evidence: Evidence) -> Array:
    """The estimate of every cell."""
    priors: list[Prior] = []
    _descend(evidence.tree, *_ascend(evidence), learned=priors.append)
    gathered = _ascend(evidence, priors)
    priors.clear()  # as large as the tree, several times over
    return _descend(evidence.tree, *gathered)


def rough_totals(evidence: Evidence) -> list[Array]:
    """Every level by least squares, clipped: quick, and enough to choose the next measurement."""
    tree = evidence.tree
    total, contrasts = _ascend(evidence)
    levels = [np.full(tree.shape_at(0), max(total, 0))]
    for step, seen in zip(tree.steps, contrasts, strict=True):
        totals = levels[-1]
        # Only half of the slope, so that a node beside a far larger one is still looked into.
        first = totals * (step.even + splits.slope(totals, step, tree.ordered)) / 2
        first[seen.where] = seen.offset + seen.lean * totals[seen.where]
        first = np.where(step.halved, np.clip(first, 0, totals), totals)
        levels.append(step.join(first, totals - first))
    return levels


def _ascend(evidence: Evidence, priors: Sequence[Prior] = ()) -> tuple[float, list[Contrast]]:
    """The grand total, and each level's contrasts."""
    tree = evidence.tree
    precision, weighted = evidence.precision[-1], evidence.weighted[-1]
    contrasts = []
    for level in reversed(range(tree.depth)):
        step = tree.steps[level]
        precision, precision_last = step.halves(precision)
        weighted, weighted_last = step.halves(weighted)
        where = (precision > 0) & (precision_last > 0) & step.halved
        variance_first, variance_last = 1 / precision[where], 1 / precision_last[where]
        first = weighted[where] * variance_first
        total = first + weighted_last[where] * variance_last
        variance = variance_first + variance_last
        lean = variance_first / variance
        seen = Contrast(where, first - lean * total, lean, lean * variance_last)
        contrasts.append(seen)
        for part in _batches(len(total)) if priors else ():
            total[part], variance[part] = _sharpen(
                total[part], variance[part], seen.take(part), priors[level].mixture(part)
            )
        precision[where], weighted[where] = 1 / variance, total / variance
        precision += evidence.precision[level]
        weighted += evidence.weighted[level]
    return float((weighted / precision).item()), contrasts[::-1]


def _sharpen(
    total: Array, variance: Array, seen: Contrast, mixture: Mixture
) -> tuple[Array, Array]:
    """Under a habit, a contrast also measures the total: one Kalman step each, then their mean."""
    slopes = mixture.fractions - seen.lean
    spread = slopes**2 * variance + mixture.variances + seen.variance
    misses = seen.offset - slopes * total
    odds = mixture.odds(misses, spread)
    gains = slopes * variance / spread
    shifts = gains * misses
    shift = (odds * shifts).sum(0)
    sharper = (odds * (variance * (1 - gains * slopes) + (shifts - shift) ** 2)).sum(0)
    return total + (TRUST_ON_A_LINE if seen.where.ndim == 1 else 1) * shift, sharper


def _descend(
    tree: Halving,
    total: float,
    contrasts: list[Contrast],
    learned: Callable[[Prior], None] = lambda prior: None,
) -> Array:
    totals = np.full(tree.shape_at(0), max(total, 0))
    prior = None
    for step, seen in zip(tree.steps, contrasts, strict=True):
        guessed = splits.guesses(totals, step, seen, tree.ordered)
        prior = splits.fit(totals, guessed, seen, prior)
        first = splits.unseen_split(guessed, prior) * totals
        divided = np.empty(len(prior.totals))
        for part in _batches(len(prior.totals)):
            divided[part] = _divide(prior.totals[part], seen.take(part), prior.mixture(part))
        first[seen.where] = divided
        first = np.where(step.halved, first, totals)
        totals = step.join(first, np.maximum(totals - first, 0))
        learned(prior)
    return totals


def _batches(size: int) -> list[slice]:
    return [slice(start, start + BATCH) for start in range(0, size, BATCH)]


def _divide(total: Array, seen: Contrast, mixture: Mixture) -> Array:
    """The first half's posterior mean, given the total."""
    spread, gaps = mixture.variances + seen.variance, seen.lean - mixture.fractions
    odds = mixture.odds(seen.offset + gaps * total, spread)
    gains = mixture.variances / spread
    slopes = mixture.fractions + gains * gaps
    means = np.clip(slopes * total + gains * seen.offset, 0, total)
    return np.asarray((odds * means).sum(0))
