"""Finding privately the rules that the rows keep, such as "under 15 means no marital status".

Noise hides the difference between few rows and none, so marginals alone leave a little weight on
every impossible cell. A rule takes one choice and one count, and empties all its cells at once.
"""

import math
from fractions import Fraction

import numpy as np

from dprelease.releases.synthetic.candidates import excluded, pair_rules, plausibility, tests_of
from dprelease.releases.synthetic.fitting import Fitting
from dprelease.releases.synthetic.graphical.network import Conditional
from dprelease.releases.synthetic.selection import pairs, sample_of
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.domain import Scope, columns_of
from dprelease.releases.synthetic.trusted.rules import (
    PairRules,
    all_breaches,
    breaches_of,
    rule_breaches,
    rule_scores,
)

_MOST_SPENT = Fraction(1, 4)
_MOST_FAILURES = 3
_MOST_CANDIDATES = 1_000_000
_MOST_CELLS = 2**16
_ENOUGH_SIGNAL = 1500  # rows over a deviation of noise
_MOST_CHOSEN_NOISE = 20  # rows: the budget is not spared at the cost of a larger group
_LEAST_SIGNAL = 80  # with less, a "rule" could hide more than one row in forty
_WORTH_FINDING = 10  # deviations of noise, in breaches that the model makes
_LEAST_BREACHES, _LEAST_SHARE = 30, 0.005
_NONE = 2  # deviations of noise, within which a count is taken to be 0


def find_rules(fitting: Fitting) -> None:
    """Choose a rule that the model breaks and the rows do not, and check it by a noisy count.

    The candidates, their merits and the end of the search follow from noisy values alone. A round
    pays for one selection and one count, each of sensitivity 1, and for a decider one histogram.
    """
    survey, meter = fitting.survey, fitting.meter
    share = _share(survey)
    deviation = survey.spender.deviation(share)
    least = max(_WORTH_FINDING * deviation, _LEAST_BREACHES, _LEAST_SHARE * survey.total)
    if survey.total < _LEAST_SIGNAL * deviation:
        return
    if not (candidates := _candidates(fitting, least / survey.total)):
        return
    real = rule_breaches(survey.rows, candidates)
    owners = np.repeat(np.arange(len(candidates)), [len(pair) for pair in candidates])
    weights = np.concatenate([plausibility(pair) for pair in candidates])
    untried = np.ones(len(owners), dtype=bool)
    floor, failures = meter.left * (1 - _MOST_SPENT), 0
    while failures < _MOST_FAILURES and meter.left - 4 * share >= floor:
        if not failures:
            sample = sample_of(fitting.model.update(), survey)
            made = all_breaches(sample, candidates) * (survey.total / sample.codes.shape[1])
            untried &= np.array([fitting.free(pair.scope) for pair in candidates])[owners]
        if not len(among := np.flatnonzero(untried & (made >= least))):
            return
        # By the root, so that a wide rule with exceptions loses to a narrow one without.
        merits = (weights[among] * np.sqrt(made[among] * deviation)).astype(np.int64)
        rule = int(among[meter.select(rule_scores(real, among, merits), share)])
        seen = meter.noise(breaches_of(real, rule), share).values[0]
        pair, index = candidates[owners[rule]], rule - int(np.searchsorted(owners, owners[rule]))
        cells = excluded(pair, index, survey.domain.shape(pair.scope))
        if cells is not None and seen <= _NONE * deviation:
            fitting.rule_out(pair.scope, cells.ravel())
            untried[rule], failures = False, 0
        elif cells is None and seen <= max(_NONE * deviation, made[rule] / 20):
            _measure_decided(fitting, pair.scope, 2 * share)
            untried[owners == owners[rule]], failures = False, 0
        else:
            # One check in forty fails by chance, so a near miss leaves its pair in the running.
            untried[rule if seen < 3 * deviation else owners == owners[rule]] = False
            failures += 1
            continue
        survey.ruled.append(columns_of(pair.scope))


def _share(survey: Survey) -> Fraction:
    """For each choice and each count: about half as much as a marginal gets, or less if ample."""
    share = Fraction(1, min(max(10 * len(survey.domain), 64), 320))
    enough = min(max(survey.total / _ENOUGH_SIGNAL, 1), _MOST_CHOSEN_NOISE)
    while share > Fraction(1, 10_000) and survey.spender.deviation(share / 2) < enough:
        share /= 2
    return share


def _candidates(fitting: Fitting, least: float) -> list[PairRules]:
    tests = [tests_of(fitting.survey, column, least / 2) for column in range(len(fitting.domain))]
    columns, found, room = pairs(fitting), [], _MOST_CANDIDATES
    for position in fitting.meter.random.permutation(len(columns)):
        one, other = columns[position]
        pair = pair_rules(tests[one], tests[other], least)
        size = len(pair) + fitting.domain.cells(pair.scope) // 8  # its table must be held too
        if len(pair) and size <= room:
            found.append(pair)
            room -= size
    return found


def _measure_decided(fitting: Fitting, pair: Scope, share: Fraction) -> None:
    """Measure the two columns in full detail, and clear the noise from each line of one cell.

    If the column with fewer codes decides the other, that one has nothing of its own to model.
    """
    survey, domain = fitting.survey, fitting.domain
    scope = domain.within(domain.finest(columns_of(pair)), _MOST_CELLS)
    noisy = fitting.meter.noise(statistics.marginal(survey.rows, scope), share)
    table = noisy.values.reshape(domain.shape(scope)).astype(float)
    clear = table > survey.spender.surely * math.sqrt(noisy.variance)
    empty = np.zeros(table.shape, dtype=bool)
    for axis in np.argsort(table.shape, kind="stable"):
        lines, (column, level) = np.moveaxis(table, axis, 0), scope[axis]
        totals, seen = survey.grouped(column, level), np.moveaxis(clear, axis, 0)
        merged = np.bincount(domain.levels[column][level])
        slack = (_NONE + 1) * np.sqrt(noisy.variance + merged * survey.variances[column])
        single = (seen.sum(axis=1) == 1) & (lines.max(axis=1) >= totals - slack)
        follower = scope[1 - axis][0]
        narrower = len(lines) <= lines.shape[1]
        if narrower and totals[single].sum() > 0.9 * survey.total and fitting.may_follow(follower):
            unknown = ~seen.any(axis=1, keepdims=True)
            weights = np.where(unknown, survey.grouped(*scope[1 - axis]), lines * seen)
            weights = np.moveaxis(weights, 0, axis).ravel()
            fitting.follow(Conditional(scope, (scope[axis],), weights), follower)
            return
        np.moveaxis(empty, axis, 0)[...] |= single[:, None] & ~seen
    fitting.rule_out(scope, empty.ravel())
    fitting.observe(scope, noisy)
