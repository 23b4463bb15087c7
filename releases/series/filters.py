"""A bank of Kalman filters on noisy values, each weighted by how well it has lately forecast.

Each filter takes the series for a random walk, alone, with jitter that lasts one step, or with a
season that drifts too. Nobody need know how fast: the bank holds a filter for every pace. It looks
only backwards, so it gives the same in one run as fed step by step. Variances here are in units of
the noise's.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dprelease.mechanisms.compiling import compiled
from dprelease.releases.series.task import Floats

DRIFTS = (1e-6, 1e-4, 1e-3, 0.01, 0.04, 0.15, 0.5, 2, 8, 40, 300, 1e4, 1e7, 1e12, 1e20)
JITTERY_DRIFTS = ((1e-4, 0.4), (0.01, 0.4), (1e-3, 2), (0.1, 2), (0.1, 12))  # level, jitter
SEASONAL_DRIFTS = ((1e-4, 0.003), (0.005, 0.02), (0.1, 0.1), (1, 0.3), (10, 3))  # level, season
MOST_SEASONAL_STATE = 2**15  # numbers, which a stream stores at each feed
UNKNOWN_LEVEL, UNKNOWN_SEASON = 1e40, 3.0
MEMORY = 0.99  # what is left of a filter's score after one step
FURTHEST_BEHIND = 15.0  # in log-likelihood, so that a filter can come back when the series changes


class FilterBank:
    def __init__(
        self,
        groups: int,
        variance: float,
        state: Mapping[str, Any],
        *,
        drift: float | None = None,
        seasons: Sequence[int] = (),
    ) -> None:
        """`drift`, the deviation of one step's change, stands in for the whole bank."""
        kinds = [(level, 0.0, 0.0, 0) for level in DRIFTS]
        kinds += [(level, 0.0, jitter, 0) for level, jitter in JITTERY_DRIFTS]
        if drift is not None:
            kinds = [(drift**2 / variance, 0.0, 0.0, 0)]
        for length in seasons:
            if length * groups * len(SEASONAL_DRIFTS) <= MOST_SEASONAL_STATE:
                kinds += [(level, season, 0.0, length) for level, season in SEASONAL_DRIFTS]
        self._deviation = variance**0.5
        self._drifts = np.array([kind[:3] for kind in kinds], dtype=float)
        self._slots = np.cumsum([0, *(length for *_, length in kinds)])
        self.state = {key: np.array(value) for key, value in state.items()} or {
            "levels": np.zeros((groups, len(kinds))),
            "scores": np.zeros((groups, len(kinds))),
            "seasons": np.zeros((groups, self._slots[-1])),
            "level_doubts": np.full(len(kinds), UNKNOWN_LEVEL),
            "season_doubts": np.full(self._slots[-1], UNKNOWN_SEASON),
        }

    def advance(self, noisy: Floats, first: int) -> tuple[Floats, Floats]:
        """Estimates and standard errors from step `first` on. A row of NaN was not measured."""
        scaled = np.ascontiguousarray(noisy, dtype=float) / self._deviation
        means, variances = _filter(scaled, first, self._drifts, self._slots, **self.state)
        return means * self._deviation, np.sqrt(variances) * self._deviation


@compiled
def _filter(
    noisy: Floats,
    first: int,
    drifts: Floats,
    slots: Any,
    levels: Floats,
    scores: Floats,
    seasons: Floats,
    level_doubts: Floats,
    season_doubts: Floats,
) -> tuple[Floats, Floats]:
    """Updates the state in place. Errors in level and season are taken to be independent."""
    count = len(drifts)
    means, variances = np.empty_like(noisy), np.empty_like(noisy)
    level_gain, season_gain, totals = np.zeros(count), np.zeros(count), np.zeros(count)
    guesses, doubts, logs = np.zeros(count), np.zeros(count), np.zeros(count)
    slot = np.zeros(count, np.int64)
    for step in range(len(noisy)):
        measured = not np.isnan(noisy[step, 0])
        for k in range(count):
            length = slots[k + 1] - slots[k]
            slot[k] = slots[k] + (first + step) % length if length else -1
            level = level_doubts[k] + drifts[k, 0]
            season = season_doubts[slot[k]] + drifts[k, 1] if length else 0.0
            rest = 1 + drifts[k, 2]
            doubts[k] = level + season + drifts[k, 2]
            if measured:
                totals[k] = level + season + rest
                logs[k] = np.log(totals[k])
                level_gain[k], season_gain[k] = level / totals[k], season / totals[k]
                doubts[k] /= totals[k]
                level, season = level_gain[k] * (season + rest), season_gain[k] * (level + rest)
            level_doubts[k] = level
            if length:
                season_doubts[slot[k]] = season
        for group in range(noisy.shape[1]):
            best = -np.inf
            for k in range(count):
                guesses[k] = levels[group, k] + (seasons[group, slot[k]] if slot[k] >= 0 else 0.0)
                if measured:
                    miss = noisy[step, group] - guesses[k]
                    fit = -(miss * miss / totals[k] + logs[k]) / 2
                    scores[group, k] = MEMORY * scores[group, k] + fit
                    levels[group, k] += level_gain[k] * miss
                    if slot[k] >= 0:
                        seasons[group, slot[k]] += season_gain[k] * miss
                    guesses[k] += doubts[k] * miss  # in these units, the gain
                best = max(best, scores[group, k])
            weights = mean = spread = 0.0
            for k in range(count):
                scores[group, k] = max(scores[group, k] - best, -FURTHEST_BEHIND)
                if scores[group, k] > -FURTHEST_BEHIND / 2:
                    weight, gap = np.exp(scores[group, k]), guesses[k] - mean
                    mean += gap * (weight / (weights + weight))
                    spread += weight * (doubts[k] + gap * gap * (weights / (weights + weight)))
                    weights += weight
            means[step, group], variances[step, group] = mean, spread / weights
    return means, variances
