"""Microaggregation along principal components, made sound: the basis is itself measured."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from dprelease.releases.synthetic.clusters import centroids, ranks
from dprelease.releases.synthetic.graphical.network import Network
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.domain import Floats, Ints
from dprelease.releases.synthetic.trusted.statistics import Direction

_SLICES = 16
_FINENESS = 64  # loadings are rounded to this many parts, so positions are integers


def fit(survey: Survey, hints: Hints) -> Network:
    """Take the basis from a noisy sum of x xᵀ, where x holds a row's centred, bounded ranks.

    Ranks come from the survey, so the centre and the bound on x are public by then.
    """
    meter, width = survey.spender.meter, len(survey.domain)
    scores = [ranks(survey, column) for column in range(width)]
    noisy = meter.noise(statistics.products(survey.rows, scores, True), meter.left / 4)
    covariance = np.zeros((width, width))
    covariance[np.triu_indices(width)] = noisy.values.astype(float) / survey.total
    variances, basis = np.linalg.eigh(covariance, UPLO="U")
    return centroids(survey, _directions(scores, np.maximum(variances, 1), basis))


def _directions(scores: Sequence[Ints], variances: Floats, basis: Floats) -> Iterator[Direction]:
    """Always the component with most variance left. A cut leaves about a third of it."""
    left = variances.copy()
    quantiles = ndtri(np.arange(1, _SLICES) / _SLICES)
    while True:
        best = int(left.argmax())
        left[best] /= 3
        loadings = np.rint(basis[:, best] * _FINENESS).astype(np.int64)
        cuts = np.rint(quantiles * np.sqrt(variances[best]) * _FINENESS).astype(np.int64)
        yield Direction({c: score * loadings[c] for c, score in enumerate(scores)}, cuts)
