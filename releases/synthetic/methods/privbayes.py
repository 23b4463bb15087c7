"""PrivBayes (Zhang, Cormode, Procopiuc, Srivastava and Xiao 2014), without a public row count."""

from fractions import Fraction

import numpy as np

from dprelease.releases.inference.tidying import non_negative
from dprelease.releases.synthetic.fitting import MOST_MODEL_CELLS
from dprelease.releases.synthetic.graphical.network import Conditional, Network
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.domain import Scope, columns_of

Family = tuple[Scope, int]  # a child with its parents, and the child's position among them

_SELECTING = Fraction(3, 10)
_USEFUL = 4  # the least mean count of a cell, in deviations of noise
_NEW_PARENT_PAIRS = 60


def fit(survey: Survey, hints: Hints) -> Network:
    """Add one column at a time, with the one or two earlier columns that it depends on most.

    Each step is one selection by `dependences`, of sensitivity 2, and one histogram.
    """
    meter, width = survey.spender.meter, len(survey.domain)
    share = meter.left / (width - 1)
    signal = survey.total / survey.spender.deviation(share * (1 - _SELECTING))
    cells = min(signal / _USEFUL, MOST_MODEL_CELLS / width)
    placed = [int(meter.random.integers(width))]
    steps = [survey.refinement(placed[0])]
    families: list[Family] = []
    while len(placed) < width:
        families = [(scope, at) for scope, at in families if scope[at][0] not in placed]
        families += _new_families(survey, placed, cells)
        scores = statistics.dependences(survey.rows, families)
        scope, at = families[meter.select(scores, share * _SELECTING)]
        noisy = meter.noise(statistics.marginal(survey.rows, scope), share * (1 - _SELECTING))
        # Parents whose cells all came out empty fall back on the child's own histogram.
        alone = survey.grouped(*scope[at])[survey.domain.projection(scope, (scope[at],))]
        weights = non_negative(noisy.values.astype(float), survey.total) + alone / survey.total
        steps.append(Conditional(scope, scope[:at] + scope[at + 1 :], weights))
        steps.append(survey.refinement(*scope[at]))
        placed.append(scope[at][0])
        survey.spender.report()
    return Network(survey.domain, steps)


def _new_families(survey: Survey, placed: list[int], cells: float) -> list[Family]:
    """Those in which the column placed last is a parent."""
    *earlier, last = placed
    children = np.setdiff1d(np.arange(len(survey.domain)), placed).tolist()
    triples = [(child, last, other) for child in children for other in earlier]
    some = survey.spender.meter.random.permutation(len(triples))[:_NEW_PARENT_PAIRS]
    families = []
    for columns in [*((child, last) for child in children), *(triples[i] for i in some)]:
        scope = survey.domain.within(survey.common(columns), cells)
        families.append((scope, columns_of(scope).index(columns[0])))
    return families
