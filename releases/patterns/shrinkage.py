"""Empirical Bayes for noisy counts. Among many candidates, the largest are often only lucky.

A true count is taken to be a rough guess times an unknown factor. The distribution of that factor
is learnt from all the counts together, as a mixture of narrow bumps.
"""

import math

import numpy as np

from dprelease.releases.patterns.trusted.codes import Array, best

STEP = 0.35  # between neighbouring bumps, in the logarithm of the factor
WIDTH = 0.2  # of a bump, as a part of its centre
PRIOR_COUNTS = 5  # the weight of the starting distribution, in measured counts
ITERATIONS = 25
SAMPLED = 1000

_LOGS = STEP * np.arange(-14, 18)
# Most guesses are nearly right, but items that always or never go together are common too.
_NEAR_ONE = (1 + (_LOGS / 0.5) ** 2) ** -1.25 + 0.1 * (_LOGS[0] == _LOGS)


def near_guesses(
    values: Array, variances: Array, guesses: Array, ceilings: Array
) -> tuple[Array, Array]:
    """Posterior means and variances of counts that are likely near `guesses`.

    A variance of infinity marks a count that was not measured.
    """
    centres = np.minimum(guesses[:, None] * np.exp(_LOGS), ceilings[:, None])
    return _posterior(values, variances, centres, _NEAR_ONE, np.isfinite(variances).astype(float))


def screen(
    values: Array, variances: Array, ceilings: Array, keep: int
) -> tuple[Array, Array, Array]:
    """Of very many counts, mostly far below their ceilings: the best, their means and variances."""
    top = best(values, keep + SAMPLED)
    stride = 1 + len(values) // SAMPLED
    rest = np.delete(np.arange(len(values)), top)
    rest = rest[np.argsort(values[rest])[stride // 2 :: stride]]  # each stands for `stride` counts
    chosen, stands_for = np.append(top, rest), np.repeat([1, stride], [len(top), len(rest)])
    ceilings = np.maximum(ceilings[chosen], 1)
    logs = -STEP * np.arange(math.log(ceilings.max()) / STEP + 6)
    centres = ceilings[:, None] * np.exp(logs)
    prior = np.exp(-logs / 4)
    means, spreads = _posterior(values[chosen], variances[chosen], centres, prior, stands_for)
    kept = best(means[: len(top)], keep)
    return top[kept], means[kept], spreads[kept]


def _posterior(
    values: Array, variances: Array, centres: Array, prior: Array, stands_for: Array
) -> tuple[Array, Array]:
    widths = (WIDTH * centres) ** 2 + 0.25
    spreads = widths + np.minimum(variances, 1e60)[:, None]
    gaps = values[:, None] - centres
    logs = -np.abs(gaps) * np.sqrt(2 / spreads) - np.log(spreads) / 2  # tails as heavy as the noise
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    measured, counts = likelihoods[stands_for > 0], stands_for[stands_for > 0]
    weights = prior = prior * PRIOR_COUNTS / prior.sum()
    for _ in range(ITERATIONS):
        weights = prior + weights * (counts / (measured @ weights) @ measured)
    chances = likelihoods * weights / (likelihoods @ weights)[:, None]
    gains = widths / spreads
    parts = centres + gains * gaps
    means = (chances * parts).sum(axis=1)
    scatter = (parts - means[:, None]) ** 2 + gains * np.minimum(variances, 1e60)[:, None]
    return np.maximum(means, 0), (chances * scatter).sum(axis=1)
