"""DPCopula (Li, Xiong and Jiang 2014), with a rank correlation that needs no public row count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.domain import Codes, Floats

_ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 203)[1:-1]
_PRIOR_DEVIATION = 0.3  # of a correlation: what the estimate falls back on when noise drowns it


@dataclass(frozen=True)
class Copula:
    """Correlated normal variables, each cut into codes at the quantiles of its column's counts."""

    factor: Floats  # the correlation matrix is factor @ factor.T
    counts: Sequence[Floats]

    def sample(self, count: int, random: np.random.Generator) -> Codes:
        uniform = ndtr(self.factor @ random.standard_normal((len(self.factor), count)))
        cuts = (np.cumsum(counts)[:-1] / counts.sum() for counts in self.counts)
        return np.array([np.searchsorted(*pair) for pair in zip(cuts, uniform, strict=True)])


def fit(survey: Survey, hints: Hints) -> Copula:
    """For every pair of columns, sum the products of the signs about their noisy medians.

    A record adds ±1 to each of the d(d − 1)/2 sums, which are measured together.
    """
    meter = survey.spender.meter
    shares = [np.cumsum(counts) / counts.sum() for counts in survey.counts]
    medians = [int(np.abs(share - 0.5).argmin()) for share in shares]
    signs = [np.where(np.arange(len(s)) > m, 1, -1) for s, m in zip(shares, medians, strict=True)]
    noisy = meter.noise(statistics.products(survey.rows, signs, False), meter.left)
    below = np.clip([s[m] for s, m in zip(shares, medians, strict=True)], 1e-6, 1 - 1e-6)
    agreement = noisy.values.astype(float) / survey.total
    # Errors in the two columns' own shares disturb the sum about as much as sampling does.
    variance = (noisy.variance + 4 * np.mean(survey.variances) + survey.total) / survey.total**2
    correlation = np.eye(len(below))
    one, other = np.triu_indices(len(below), 1)
    found = _correlations(below[one], below[other], agreement, float(variance))
    correlation[one, other] = correlation[other, one] = found
    values, vectors = np.linalg.eigh(correlation)
    factor = vectors * np.sqrt(np.maximum(values, 1e-6))
    return Copula(factor / np.linalg.norm(factor, axis=1, keepdims=True), survey.counts)


def _correlations(p: Floats, q: Floats, agreement: Floats, variance: float) -> Floats:
    """The posterior mean correlation of normal pairs cut at shares p and q, given their agreement.

    The usual sin(π/2 × agreement) is right only for even cuts, and ties make cuts uneven. The
    chance that both are below is pq plus an integral of their density over the correlation.
    """
    h, k = ndtri(p)[:, None], ndtri(q)[:, None]
    sines = np.sin(_ANGLES)
    density = np.exp(-(h**2 + k**2 - 2 * h * k * sines) / (2 * (1 - sines**2))) / (2 * np.pi)
    integral = (np.cumsum(density, axis=1) - density / 2) * (_ANGLES[1] - _ANGLES[0])
    excess = integral - integral[:, len(_ANGLES) // 2, None]
    expected = ((1 - 2 * p) * (1 - 2 * q))[:, None] + 4 * excess
    cost = (expected - agreement[:, None]) ** 2 / variance + (sines / _PRIOR_DEVIATION) ** 2
    weights = np.exp((cost.min(axis=1, keepdims=True) - cost) / 2)
    return np.asarray(weights @ sines / weights.sum(axis=1))
