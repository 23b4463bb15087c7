"""What the noisy readings so far say of every pattern that could be among the most frequent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dprelease.releases.patterns.shrinkage import near_guesses
from dprelease.releases.patterns.task import REACH, Task, cutoff
from dprelease.releases.patterns.trusted.codes import Array, Pattern, best

JOINS_PER_TOP = 40  # the pattern of rank r is joined with the best JOINS_PER_TOP × top / r seeds
MOST_JOINS = 10_000
LEAST_JOINS = 4


@dataclass(frozen=True, eq=False)
class Outlook:
    """Candidates, shortest first. `bar` is the support that it seems to take to be in the top."""

    patterns: list[Pattern]
    means: Array
    variances: Array
    measured: Array
    bar: float


class Beliefs:
    def __init__(self, task: Task) -> None:
        self._task = task
        # For each length and pattern: the sum of 1/variance, and of value/variance.
        self._readings: defaultdict[int, dict[Pattern, tuple[float, float]]] = defaultdict(dict)

    def add(self, patterns: Sequence[Pattern], values: Array, variances: Array) -> None:
        """Every parent must have been added, or have been extended by an outlook."""
        weights = 1 / np.maximum(variances, 1e-12)
        for pattern, value, weight in zip(patterns, values.tolist(), weights.tolist(), strict=True):
            level = self._readings[self._task.space.length(pattern)]
            weights_before, sum_before = level.get(pattern, (0, 0))
            level[pattern] = weights_before + weight, sum_before + weight * value

    def outlook(self) -> Outlook:
        """Estimate one length after another, and guess the next from the contenders so far."""
        task = self._task
        known: dict[Pattern, float] = {}
        means, variances, measured = np.zeros(0), np.zeros(0), np.zeros(0, bool)
        unseen: list[Pattern] = []
        for length in range(1, task.space.longest + 1):
            readings = self._readings[length]
            level = list(dict.fromkeys([*readings, *unseen]))
            if not level:
                break
            weights, sums = np.array([readings.get(pattern, (0.0, 0.0)) for pattern in level]).T
            with np.errstate(divide="ignore"):
                mean, variance = sums / np.where(weights, weights, 1), 1 / weights
            if length > 1:
                guesses, ceilings = np.array([self._guess(pattern, known) for pattern in level]).T
                mean, variance = near_guesses(mean, variance, guesses, ceilings)
            known.update(zip(level, mean.tolist(), strict=True))
            means, variances = np.append(means, mean), np.append(variances, variance)
            measured = np.append(measured, weights > 0)
            bar = cutoff(means, task.top)
            if length == 1:
                seeds, seed_means, seed_variances = level, mean, variance
            contenders = self._contenders(level, mean, variance, bar)
            for pattern in contenders:
                readings.setdefault(pattern, (0, 0))
            if length < task.space.longest:
                unseen = self._joins(
                    contenders, self._contenders(seeds, seed_means, seed_variances, bar)
                )
        return Outlook(list(known), means, variances, measured, cutoff(means, task.top))

    def doubts(self, outlook: Outlook) -> Array:
        """Variances for intervals, which take no credit for the guesses.

        Guesses help to rank, but err together. A pattern is at worst between 0 and its parents.
        """
        space, doubts = self._task.space, []
        highs: dict[Pattern, float] = {}
        for pattern, mean, variance in zip(
            outlook.patterns, outlook.means.tolist(), outlook.variances.tolist(), strict=True
        ):
            weight, _ = self._readings[space.length(pattern)].get(pattern, (0, 0))
            most = min(map(highs.__getitem__, space.parents(pattern)), default=self._task.ceiling)
            widest = (max(mean, most - mean) / REACH) ** 2
            doubts.append(max(variance, min(1 / weight if weight else widest, widest)))
            highs[pattern] = min(most, mean + REACH * doubts[-1] ** 0.5)
        return np.array(doubts)

    def _contenders(
        self, patterns: list[Pattern], means: Array, variances: Array, bar: float
    ) -> list[Pattern]:
        hopes = means + np.minimum(np.sqrt(variances), means) / 2
        return [patterns[at] for at in best(means, 5 + self._task.top) if hopes[at] >= bar]

    def _joins(self, contenders: list[Pattern], seeds: list[Pattern]) -> list[Pattern]:
        space, allowed = self._task.space, set(contenders)
        joins = min(JOINS_PER_TOP * self._task.top, MOST_JOINS)
        longer = dict.fromkeys(
            extension
            for rank, pattern in enumerate(contenders, start=1)
            for extension in space.extensions(pattern, seeds[: LEAST_JOINS + joins // rank])
        )
        return [pattern for pattern in longer if allowed.issuperset(space.parents(pattern))]

    def _guess(self, pattern: Pattern, known: dict[Pattern, float]) -> tuple[float, float]:
        """Its support if its two rarest parents were independent but for what they share, and the
        most that it can be.
        """
        parents = self._task.space.parents
        rarest, other, *_ = sorted(parents(pattern), key=known.__getitem__) * 2
        shared = set(parents(rarest)).intersection(parents(other))
        base = min((known[part] for part in shared), default=self._task.total)
        ceiling = max(known[rarest], 0)
        return ceiling * min(max(known[other], 0) / max(base, 1), 1), ceiling
