"""Select, measure and refit, as AIM does, but choosing each marginal's resolution as well.

Most of the relation between age and income shows in 8 x 2 cells, at a tenth of the noise that
85 x 2 would add. Offering every set of columns at several resolutions lets the private choice find
how much detail the data repays. It also keeps cliques small, so the model can hold more relations.
"""

import math
from fractions import Fraction

from dprelease.releases.synthetic.fitting import MOST_MODEL_CELLS, Fitting
from dprelease.releases.synthetic.graphical.network import Network
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.selection import MOST_REFITS, measure_worst, pairs_and_wider
from dprelease.releases.synthetic.survey import Outline, Survey
from dprelease.releases.synthetic.trusted.domain import Scope

_RESOLUTIONS = 4  # each with a quarter of the cells of the one before
_TYPICAL_CELLS = 24
_MOST_SURVEY = 0.85
# Signal is the row count over the deviation of a round's noise.
_LEAST_SIGNAL = 10
_SIGNAL_A_CELL = 30
_GAUSSIAN_SIGNAL, _LAPLACE_SIGNAL = 20, 35  # more, for each round a column
_SELECTION_SIGNAL = 30


def fit(survey: Survey, hints: Hints) -> Network:
    """Each round pays for one selection, by scores that a record moves by at most their weight,
    and one histogram. The number of rounds follows from the noisy row count.
    """
    fitting = Fitting(survey, hints)
    meter = fitting.meter
    outline = Outline(survey.spender, survey.total, [bins.size for bins in survey.columns])
    planned = _rounds(outline, meter.left)
    share = meter.left / planned
    selecting = _selecting(survey, share)
    cells = min(survey.total / survey.spender.deviation(share) / 2, MOST_MODEL_CELLS / planned)
    for _ in range(2 * MOST_REFITS):
        if meter.left < share:
            break
        rounds = min(math.ceil(planned / MOST_REFITS), meter.left // share)
        network, candidates = fitting.model.update(), _candidates(fitting, cells)
        measure_worst(fitting, network, candidates, rounds=rounds, share=share, selecting=selecting)
    return fitting.finish()


def survey_share(outline: Outline) -> Fraction:
    """The columns' own histograms weigh against the marginals that the rest would pay for.

    Each depends on the other, so a few passes settle them. With few rows most goes on histograms.
    """
    spender, share = outline.spender, Fraction(1, 3)
    first = sum(map(spender.need, outline.cells))
    for _ in range(4):
        rounds = _rounds(outline, 1 - share)
        signal = outline.total / spender.deviation((1 - share) / rounds)
        cells = min(signal / _SIGNAL_A_CELL, math.prod(sorted(outline.cells)[-2:]))
        later = rounds * spender.need(max(cells, _TYPICAL_CELLS))
        share = Fraction(round(100 * min(max(first / (first + later), 0.1), _MOST_SURVEY)), 100)
    return share


def _rounds(outline: Outline, share: Fraction) -> int:
    """More rounds a column are worth having only while each stands further above its noise.

    Wide columns ask more of a round, since their marginals need more cells to say anything.
    """
    columns = len(outline.cells)
    most = min(5 * columns, 100 + columns, columns * (columns - 1))
    width = sum(math.sqrt(min(cells, 100)) for cells in outline.cells) / columns
    asked = _GAUSSIAN_SIGNAL if outline.spender.meter.allowance.gaussian else _LAPLACE_SIGNAL
    for rounds in range(1, most):
        signal = outline.total / outline.spender.deviation(share / (rounds + 1))
        if signal < width * max(_LEAST_SIGNAL, asked * rounds / columns):
            return rounds
    return max(most, 1)


def _selecting(survey: Survey, share: Fraction) -> Fraction:
    """The part of a round for choosing: more when rows are few, or the choice would be blind."""
    gaussian = survey.spender.meter.allowance.gaussian
    enough = _SELECTION_SIGNAL * survey.spender.deviation(share) / survey.total
    part = (enough / math.sqrt(2)) ** 2 if gaussian else enough
    return Fraction(round(100 * min(max(part, 0.12 if gaussian else 0.18), 0.5)), 100)


def _candidates(fitting: Fitting, cells: float) -> list[Scope]:
    scopes = []
    for columns in pairs_and_wider(fitting):
        scope, most = fitting.domain.finest(columns), cells
        for _ in range(_RESOLUTIONS):
            scopes.append(scope := fitting.domain.within(scope, most))
            most = min(most, fitting.domain.cells(scope)) / 4
    return list(dict.fromkeys(scopes))
