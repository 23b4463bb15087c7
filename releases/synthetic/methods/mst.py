"""MST (McKenna, Miklau and Sheldon 2021): the pairs of a spanning tree over the columns."""

from collections.abc import Callable
from fractions import Fraction

from scipy.cluster.hierarchy import DisjointSet

from dprelease.releases.synthetic.fitting import MOST_MODEL_CELLS, Fitting, Model
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.selection import Columns, MarginalSelection, pairs
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted.domain import Scope, columns_of

_SELECTING = Fraction(1, 4)


def fit(survey: Survey, hints: Hints) -> Model:
    return spanning_tree(survey, hints, survey.common)


def spanning_tree(survey: Survey, hints: Hints, scope_of: Callable[[Columns], Scope]) -> Model:
    """Kruskal's algorithm, with each edge chosen privately by how far it is from the model.

    A record moves each score by at most its weight, and one cell of each measured pair.
    """
    fitting = Fitting(survey, hints)
    edges = len(survey.domain) - 1
    share = fitting.meter.left / edges
    deviation = survey.spender.deviation(share * (1 - _SELECTING))
    cells = min(survey.total / deviation, MOST_MODEL_CELLS / 2 / edges)
    scopes = [survey.domain.within(scope_of(pair), cells) for pair in pairs(fitting)]
    selection = MarginalSelection(fitting, fitting.model.update(), scopes, deviation)
    parts = DisjointSet(range(len(survey.domain)))
    while selection:
        chosen = selection.pick(share * _SELECTING)
        if scope := fitting.fitted(chosen):
            fitting.measure(scope, share * (1 - _SELECTING))
        parts.merge(*columns_of(chosen))
        selection.keep(pair for pair in scopes if not parts.connected(*columns_of(pair)))
    return fitting.finish()
