"""AIM (McKenna, Mullins, Sheldon and Miklau 2022): measure what the model gets most wrong."""

import math
from fractions import Fraction

import numpy as np

from dprelease.releases.synthetic.fitting import MOST_MODEL_CELLS, Fitting
from dprelease.releases.synthetic.graphical.network import Network
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.selection import (
    MOST_REFITS,
    measure_worst,
    pairs_and_wider,
    sample_of,
)
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted.domain import Scope

_SELECTING = Fraction(1, 10)


def fit(survey: Survey, hints: Hints) -> Network:
    """Rounds start cheap, and the noise is halved whenever one teaches the model little.

    A round is one selection, by scores that a record moves by at most their weight, and one
    histogram. Its share depends only on noisy values, and the meter caps the sum of the shares.
    """
    fitting = Fitting(survey, hints)
    meter, domain = fitting.meter, fitting.domain
    planned = min(16 * len(domain), 100 + len(domain))
    batch = math.ceil(planned / MOST_REFITS)
    share, network = meter.left / planned, fitting.model.update()
    for _ in range(2 * MOST_REFITS):
        if meter.left < 2 * share:
            share = meter.left
        if not share:
            break
        common = map(survey.common, pairs_and_wider(fitting))
        candidates = [domain.within(scope, MOST_MODEL_CELLS / 32) for scope in common]
        rounds = min(batch, meter.left // share)
        measured = measure_worst(
            fitting, network, candidates, rounds=rounds, share=share, selecting=_SELECTING
        )
        before, network = network, fitting.model.update()
        deviation = survey.spender.deviation(share * (1 - _SELECTING))
        if _moved_little(survey, before, network, measured, deviation):
            share *= 4 if meter.allowance.gaussian else 2
    return fitting.finish()


def _moved_little(
    survey: Survey, before: Network, after: Network, scopes: list[Scope], deviation: float
) -> bool:
    """Whether the measured marginals changed by less than their noise."""
    old, new = sample_of(before, survey), sample_of(after, survey)
    moved = sum(np.abs(old.count(scope) - new.count(scope)).sum() for scope in scopes)
    noise = math.sqrt(2 / math.pi) * deviation * sum(map(survey.domain.cells, scopes))
    return bool(moved * survey.total / new.codes.shape[1] <= noise / 2)
