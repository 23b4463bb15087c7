"""Individual ranking (Sánchez, Domingo-Ferrer, Martínez and Soria-Comas 2016), made sound.

The original replaces each value by its rank group's noisy mean and puts the rows back together,
which reveals their joint ranks. Here the groups are private quantile bins, and a private spanning
tree decides which bins go together.
"""

import numpy as np

from dprelease.releases.synthetic.fitting import Model
from dprelease.releases.synthetic.graphical.network import Conditional, draw_cells
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.methods.mst import spanning_tree
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted.domain import Scope

_GROUPS = 20


def fit(survey: Survey, hints: Hints) -> Model:
    """The measurements are those of `mst`. Each number is then its group's median, for free."""
    ordered = [c for c, bins in enumerate(survey.columns) if bins.scale.ordered]
    quantiles = {column: survey.level(column, _GROUPS) for column in ordered}

    def scope_of(columns: tuple[int, ...]) -> Scope:
        return tuple((c, quantiles.get(c, level)) for c, level in survey.common(columns))

    tree = spanning_tree(survey, hints, scope_of)
    medians = [_medians(survey, column, level) for column, level in quantiles.items()]
    return tree.then(medians)


def _medians(survey: Survey, column: int, level: int) -> Conditional:
    counts, group_of = survey.counts[column], survey.domain.levels[column][level]
    groups = np.arange(survey.domain.sizes[column][level])
    weights = np.zeros(len(counts))
    weights[draw_cells(counts, group_of, groups, np.full(len(groups), 0.5))] = 1
    return Conditional(survey.domain.finest([column]), ((column, level),), weights)
