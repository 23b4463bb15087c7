"""Find rules, then select, measure and refit as AIM does, choosing each marginal's resolution too.

Most of the relation between age and income shows in 8 x 2 cells, at a tenth of the noise that
85 x 2 would add. Offering every set of columns at several resolutions lets the private choice find
how much detail the data repays. No marginal is passed over for the sake of the model's size.
"""

import math
from fractions import Fraction

import numpy as np

from dprelease.releases.synthetic.fitting import Fitting, Model
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.methods import aim
from dprelease.releases.synthetic.rules import find_rules
from dprelease.releases.synthetic.selection import MarginalSelection, pairs_and_wider
from dprelease.releases.synthetic.survey import Outline, Survey
from dprelease.releases.synthetic.trusted.domain import Scope, columns_of

_RESOLUTIONS = 4  # each with a quarter of the cells of the one before
_TYPICAL_CELLS = 24
_MOST_CELLS = 2**18  # in all the marginals, if each had the most that it may
_MOST_SURVEY = 0.85
_PRICE = 0.08  # of a share, in deviations for each cell of a typical marginal
_PLANNED_REFITS = 16  # rounds that come cheap may add as many again
# Signal is the row count over the deviation of a round's noise.
_LEAST_SIGNAL = 10
_SIGNAL_A_CELL = 30
_SIGNAL_A_TYPICAL_CELL = 7  # a marginal of so many cells gets one share
_GAUSSIAN_SIGNAL, _LAPLACE_SIGNAL = 20, 35  # more, for each round a column
_SELECTION_SIGNAL = 30


def fit(survey: Survey, hints: Hints) -> Model:
    """Each round pays for one selection, by scores that a record moves by at most their weight,
    and one histogram. The rounds' number and shares follow from noisy values alone.
    """
    fitting = Fitting(survey, hints, capped=survey.spender.former)
    if not fitting.capped:
        find_rules(fitting)
    meter = fitting.meter
    outline = Outline(survey.spender, survey.total, [bins.size for bins in survey.columns])
    planned = _rounds(outline, meter.left)
    share = meter.left / planned
    if fitting.capped:
        return _with_the_rounds_of_aim(fitting, planned, share)
    for _ in range(2 * _PLANNED_REFITS):
        if meter.left >= share:
            _measure_worst(fitting, planned, share)
    return fitting.finish()


def _with_the_rounds_of_aim(fitting: Fitting, planned: int, share: Fraction) -> Model:
    """The questions that a journal of format 1 holds."""
    survey, meter = fitting.survey, fitting.meter
    cells = min(survey.total / survey.spender.deviation(share) / 2, _MOST_CELLS / planned)
    for _ in range(2 * aim.MOST_REFITS):
        if rounds := min(math.ceil(planned / aim.MOST_REFITS), meter.left // share):
            network, scopes = fitting.model.update(), _candidates(fitting, cells)
            aim.measure_worst(fitting, network, scopes, rounds, share, _selecting(survey, share))
    return fitting.finish()


def _measure_worst(fitting: Fitting, planned: int, share: Fraction) -> None:
    """Some of the `planned` rounds with one fit, so candidates that overlap a chosen one go.

    A round takes about `share`: more for a marginal of many cells, and less for one of few.
    """
    survey, meter, spender = fitting.survey, fitting.meter, fitting.survey.spender
    choosing = share * _selecting(survey, share)
    deviation, signal = spender.deviation(share - choosing), survey.total / spender.deviation(share)
    most_cells, most_shares = _MOST_CELLS / planned, min(max(planned / 8, 1), 3)
    scopes = _candidates(fitting, min(signal * (1 + most_shares) / 4, most_cells))
    cells = np.array([survey.domain.cells(scope) for scope in scopes])
    typical = min(max(signal / _SIGNAL_A_TYPICAL_CELL, _TYPICAL_CELLS), most_cells / 8, cells.max())
    eighths = np.rint(8 * np.clip(np.sqrt(cells / typical), 1 / 2, most_shares)).astype(int)
    shares = {size: (share - choosing) * size / 8 for size in np.unique(eighths).tolist()}
    noise = {size: spender.deviation(part) for size, part in shares.items()}
    # Wider marginals are the more numerous, so the likelier to be chosen by chance.
    chance = 2 / float(meter.allowance.selector(Fraction(1), False, choosing).epsilon)
    prices = chance * spender.max_rows * np.array([len(scope) - 2 for scope in scopes])
    prices += _PRICE * deviation * typical * eighths / 8
    deviations = np.array([noise[size] for size in eighths.tolist()])
    selection = MarginalSelection(fitting, fitting.model.update(), scopes, deviations, prices)
    for _ in range(math.ceil(planned / _PLANNED_REFITS)):
        if not selection or meter.left < share:
            return
        chosen = selection.pick(choosing)
        fitting.measure(chosen, min(meter.left, shares[eighths[scopes.index(chosen)]]))
        taken = set(columns_of(chosen))
        selection.keep(scope for scope in scopes if taken.isdisjoint(columns_of(scope)))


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
    return list(filter(fitting.free, dict.fromkeys(scopes))) or scopes
