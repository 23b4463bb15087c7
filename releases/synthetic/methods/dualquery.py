"""DualQuery (Gaboardi, Gallego Arias, Hsu, Roth and Wu 2014), without a public row count.

A game: draw queries that the rows made so far answer badly, then make the rows that best mend them.
A query is one cell of a three-way marginal, or its negation.
"""

import math
from fractions import Fraction

import numpy as np

from dprelease.releases.synthetic.clusters import mixture
from dprelease.releases.synthetic.graphical.network import Network
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.coded import CodedRows
from dprelease.releases.synthetic.trusted.domain import Codes, Domain, Ints, Scope

_MARGINALS = 60
_GROUPS = 8
_MOST_CELLS = 64
_MOST_ROUNDS = 80
_MOST_DRAWS = 8
_POOL = 256
_KEPT = 24
_SHARPNESS = 200  # a draw's epsilon times the row count


def fit(survey: Survey, hints: Hints) -> Network:
    """Multiplicative weights on the queries are the exponential mechanism on their errors so far,
    at an epsilon that grows with the round. A record moves each error by at most one.
    """
    meter, domain = survey.spender.meter, survey.domain
    levels = [survey.level(column, _GROUPS) for column in range(len(domain))]
    scopes = _workload(survey, hints, levels)
    rounds, draws = _length(survey)
    growth = 2 if meter.allowance.gaussian else 1
    shares = survey.spender.divide(meter.left, [(t + 1) ** growth for t in range(rounds)])
    pool = survey.independent().sample(_KEPT + _POOL * rounds, meter.random)
    made = pool[:, -_KEPT:]
    for index, share in enumerate(shares):
        counted = CodedRows(domain, made)
        counts = [counted.count(scope) * (survey.total / made.shape[1]) for scope in scopes]
        errors = statistics.cell_errors(survey.rows, statistics.Guesses.of(scopes, counts))
        queries = np.array([meter.select(errors, share / draws) for _ in range(draws)])
        rows = pool[:, index * _POOL : (index + 1) * _POOL]
        made = np.hstack([made, _best_rows(domain, scopes, queries, rows)])
        survey.spender.report()
    parts = [
        (level, np.eye(domain.sizes[c][level])[domain.levels[c][level][made[c]]])
        for c, level in enumerate(levels)
    ]
    return mixture(survey, np.ones(made.shape[1]), parts)


def _workload(survey: Survey, hints: Hints, levels: list[int]) -> list[Scope]:
    """The named marginals, and random triples, each with the target if there is one."""
    sets = [set(map(survey.position, names)) for names in hints.marginals]
    fixed = [] if hints.target is None else [survey.position(hints.target)]
    for _ in range(_MARGINALS - len(sets)):
        others = survey.spender.meter.random.permutation(len(levels)).tolist()
        sets.append(set(list(dict.fromkeys([*fixed, *others]))[:3]))
    scopes = (tuple((column, levels[column]) for column in sorted(each)) for each in sets)
    return list(dict.fromkeys(survey.domain.within(scope, _MOST_CELLS) for scope in scopes))


def _length(survey: Survey) -> tuple[int, int]:
    """Rounds, and queries in each, such that a draw still tells a large error from a small one."""
    meter = survey.spender.meter
    epsilon = meter.allowance.selector(Fraction(1), False, meter.left).epsilon
    signal = survey.total * float(epsilon) / survey.spender.max_rows / _SHARPNESS
    queries = signal**2 if meter.allowance.gaussian else signal
    rounds = int(np.clip(2 * math.sqrt(queries), 1, _MOST_ROUNDS))
    return rounds, int(np.clip(queries / rounds, 1, _MOST_DRAWS))


def _best_rows(domain: Domain, scopes: list[Scope], queries: Ints, rows: Codes) -> Codes:
    """Those of `rows` that meet most queries.

    An exact solver would also chase the queries that were drawn by chance, into cells where no real
    row lies. Choosing among rows with the right histograms leaves those unmet.
    """
    starts = np.cumsum([0, *map(domain.cells, scopes)])
    negated, cells = np.divmod(queries, starts[-1])
    met = np.zeros(rows.shape[1], dtype=np.int64)
    for cell, outside in zip(cells, negated, strict=True):
        home = np.searchsorted(starts, cell, side="right") - 1
        met += (domain.locate(rows, scopes[home]) == cell - starts[home]) != outside
    return rows[:, np.argsort(-met, kind="stable")[:_KEPT]]
