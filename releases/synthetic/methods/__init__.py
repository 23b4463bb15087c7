"""The table of methods. Each takes the survey and the hints, and returns a model to draw from."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from dprelease.family import Guarantee, Method
from dprelease.releases.synthetic.fitting import Model
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.methods import (
    aim,
    auto,
    copula,
    dualquery,
    independent,
    microaggregation,
    mst,
    pca,
    privbayes,
    ranking,
)
from dprelease.releases.synthetic.survey import Outline, Survey

Fit = Callable[[Survey, Hints], Model | copula.Copula]


@dataclass(frozen=True)
class Traits:
    survey_share: Callable[[Outline], Fraction] = lambda outline: Fraction(1, 3)
    guided: bool = False  # whether it can use `marginals` and `target`
    centres: bool = False  # whether values are the centres of their bins


def _method(fit: Fit, summary: str, **traits: Any) -> Method[Fit, Traits]:
    return Method(fit, Traits(**traits), summary, Guarantee.EITHER)


METHODS = {
    "auto": _method(
        auto.fit,
        "Marginals chosen privately, each at the resolution that the data repays.",
        survey_share=auto.survey_share,
        guided=True,
    ),
    "independent": _method(
        independent.fit, "Each column on its own.", survey_share=lambda outline: Fraction(1)
    ),
    "privbayes": _method(privbayes.fit, "A Bayesian network with at most two parents a column."),
    "copula": _method(
        copula.fit,
        "Columns joined by a Gaussian copula.",
        survey_share=lambda outline: Fraction(1, 2),
    ),
    "mst": _method(mst.fit, "The pairs of a spanning tree over the columns.", guided=True),
    "aim": _method(
        aim.fit,
        "Measures what the model gets most wrong, in turn.",
        survey_share=auto.survey_share,
        guided=True,
    ),
    "dualquery": _method(
        dualquery.fit,
        "Rows that best answer three-way queries, drawn by their error.",
        survey_share=lambda outline: Fraction(1, 5),
        guided=True,
    ),
    "microaggregation": _method(
        microaggregation.fit, "The noisy centroids of a private k-d tree.", centres=True
    ),
    "ranking": _method(
        ranking.fit,
        "The medians of quantile bins, joined by a spanning tree.",
        guided=True,
        centres=True,
    ),
    "pca": _method(
        pca.fit, "Centroids of clusters along noisy principal components.", centres=True
    ),
}
