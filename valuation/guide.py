"""Models of the public validation rows, which say where the label changes."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.trusted.statistics import ForestScores, LinearScores, Tree
from dprelease.valuation.tuning import left_out_outputs
from dprelease.valuation.utilities import LinearUtility, targets_of

_TREES = 32
_ROWS_FOR_FOREST = 50, 4000  # the fewest and the most
_FULL_SKILL = 0.2  # a linear guide that explains less of the labels' variance is trusted less


class LinearGuide(LinearScores):
    def __init__(self, validation: Examples, classes: int) -> None:
        self._validation = validation
        self._utility = LinearUtility(Task(validation, validation, classes), Settings())
        self.coefficients = self._utility.fit(np.ones((1, len(validation))))[0]

    @cached_property
    def held_out(self) -> Array:
        """The outputs for each validation row, had the model not seen it."""
        return left_out_outputs(self._utility, self.coefficients).T

    @cached_property
    def losses(self) -> Array:
        predicted = self._utility.regression.predict(self.held_out)
        return np.asarray(((predicted - self._utility.targets.T) ** 2).sum(axis=1))

    def stretched(self, rows: Examples, stretch: float) -> Examples:
        """Rows with the outputs as more features, `stretch` times as widely spread as the rest."""
        features = self._validation.features
        spread = self.outputs(features).var(axis=0).sum()
        scale = stretch * np.sqrt(features.var(axis=0).sum() / spread) if spread > 1e-20 else 0.0
        skill = 1 - self.losses.mean() / (self._utility.targets.var(axis=1).sum() or 1)
        added = scale * np.clip(skill / _FULL_SKILL, 0, 1) * self.outputs(rows.features)
        return Examples(np.hstack([rows.features, added]), rows.labels, rows.weights)


class ForestGuide(ForestScores):
    """Extremely randomised trees on some of the features. They find interactions."""

    def __init__(self, validation: Examples, classes: int, used: Array) -> None:
        from sklearn.ensemble import ExtraTreesRegressor

        rows = validation[: _ROWS_FOR_FOREST[1]]
        targets = targets_of(rows.labels, classes).T
        forest = ExtraTreesRegressor(
            _TREES, min_samples_leaf=2, bootstrap=True, oob_score=True, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):  # of a target with a single column
            forest.fit(np.clip(rows.features[:, used], -1e30, 1e30), targets)
        self.trees = [_plain(each.tree_, used) for each in forest.estimators_]
        self.held_out: Array = forest.oob_prediction_.reshape(targets.shape)
        self.losses: Array = ((self.held_out - targets) ** 2).sum(axis=1)
        self.importances = np.bincount(used, forest.feature_importances_, rows.features.shape[1])


Guide = LinearGuide | ForestGuide


def best_guide(validation: Examples, classes: int) -> tuple[Guide, Array]:
    """The linear model, unless a forest is clearly better; and how much each feature matters."""
    linear, width = LinearGuide(validation, classes), validation.features.shape[1]
    if len(validation) < _ROWS_FOR_FOREST[0] or not width:
        return linear, np.abs(linear.coefficients[:, :-1]).sum(axis=0)
    forest = ForestGuide(validation, classes, np.arange(width))
    # Features that do not matter hide an interaction, so try again without them.
    used = np.flatnonzero(forest.importances > forest.importances.mean())
    forests = [forest, ForestGuide(validation, classes, used)] if len(used) else [forest]
    best = min(forests, key=lambda each: each.losses.mean())
    gains = linear.losses[: len(best.losses)] - best.losses
    is_better = gains.mean() > 2 * gains.std() / np.sqrt(len(gains))
    return best if is_better else linear, forest.importances


def _plain(tree: Any, used: Array) -> Tree:
    features = used[np.maximum(tree.feature, 0)]
    parts = features, tree.threshold, tree.children_left, tree.children_right, tree.value[:, :, 0]
    return Tree(*map(np.array, parts))
