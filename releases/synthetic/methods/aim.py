"""AIM (McKenna, Mullins, Sheldon and Miklau 2022): measure what the model gets most wrong."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from dprelease.releases.synthetic.fitting import MOST_MODEL_CELLS, Fitting, Model
from dprelease.releases.synthetic.graphical.growth import Growth
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.selection import (
    MarginalSelection,
    pairs_and_wider,
    sample_of,
)
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted.domain import Scope, columns_of

_SELECTING = Fraction(1, 10)
MOST_REFITS = 24


def fit(survey: Survey, hints: Hints) -> Model:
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
        measured = measure_worst(fitting, network, candidates, rounds, share)
        before, network = network, fitting.model.update()
        deviation = survey.spender.deviation(share * (1 - _SELECTING))
        if _moved_little(survey, before, network, measured, deviation):
            share *= 4 if meter.allowance.gaussian else 2
    return fitting.finish()


def measure_worst(
    fitting: Fitting,
    network: Model,
    candidates: Iterable[Scope],
    rounds: int,
    share: Fraction,
    selecting: Fraction = _SELECTING,
) -> list[Scope]:
    """Up to `rounds` times, spend `share` on choosing a candidate and measuring it.

    The model is not refitted in between, so candidates that overlap a chosen one drop out. The
    model may grow only in step with the budget spent, which leaves room for the later rounds.
    """
    meter, domain = fitting.meter, fitting.domain
    part = float(1 - meter.left + rounds * share)
    growth = Growth(domain, fitting.model.scopes)
    # The estimates leave out what a new triangulation saves, which is often half.
    room = 2 * max(0, part * MOST_MODEL_CELLS + fitting.base_cells - growth.cells)
    costs = {scope: growth.estimate(scope) for scope in candidates}
    least = min(costs.values())
    scopes = [scope for scope, cost in costs.items() if cost <= max(room, least)]
    deviation = fitting.survey.spender.deviation(share * (1 - selecting))
    selection = MarginalSelection(fitting, network, scopes, deviation)
    measured: list[Scope] = []
    while selection and len(measured) < rounds and meter.left >= share:
        chosen = selection.pick(share * selecting)
        if scope := fitting.fitted(chosen, part):
            fitting.measure(scope, share * (1 - selecting))
            measured.append(scope)
        # A choice that did not fit was paid for in vain, so ask for much less next time.
        room = room - costs[chosen] if scope else costs[chosen] / 4
        taken = set(columns_of(chosen))
        selection.keep(s for s in scopes if costs[s] <= room and taken.isdisjoint(columns_of(s)))
    return measured


def _moved_little(
    survey: Survey, before: Model, after: Model, scopes: list[Scope], deviation: float
) -> bool:
    """Whether the measured marginals changed by less than their noise."""
    old, new = sample_of(before, survey), sample_of(after, survey)
    moved = sum(np.abs(old.count(scope) - new.count(scope)).sum() for scope in scopes)
    noise = math.sqrt(2 / math.pi) * deviation * sum(map(survey.domain.cells, scopes))
    return bool(moved * survey.total / new.codes.shape[1] <= noise / 2)
