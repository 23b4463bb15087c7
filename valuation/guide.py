"""A linear model of the public validation rows, which says which way the label changes."""

from __future__ import annotations

import numpy as np

from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Examples
from dprelease.valuation.trusted.statistics import LinearScores
from dprelease.valuation.utilities import LinearUtility


class Guide(LinearScores):
    def __init__(self, validation: Examples, classes: int) -> None:
        self._validation = validation
        utility = LinearUtility(Task(validation, validation, classes), Settings())
        self.coefficients = utility.fit(np.ones((1, len(validation))))[0]

    def stretched(self, rows: Examples, stretch: float) -> Examples:
        """Rows with the outputs as more features, `stretch` times as widely spread as the rest."""
        features = self._validation.features
        spread = self.outputs(features).var(axis=0).sum()
        scale = stretch * np.sqrt(features.var(axis=0).sum() / spread) if spread > 1e-20 else 0.0
        added = scale * self.outputs(rows.features)
        return Examples(np.hstack([rows.features, added]), rows.labels, rows.weights)
