"""scikit-learn's plain linear models, by our own solver: the same loss, many subsets at once."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from dprelease.valuation.estimators import EstimatorUtility, prepared
from dprelease.valuation.linear import Regression
from dprelease.valuation.scoring import default_scoring
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.utilities import LinearUtility

_UNPENALISED = 1e-7
_PROBED_ROWS = 40, 500
_MOST_DISAGREEMENT = 0.005  # in mean prediction, as a share of the labels' standard deviation
_ROWS_FOR_ONE_STEP = 30  # of each class; with fewer, one Newton step is not near a whole fit
_ADDED_AT_ONCE = 48


class SolvedUtility(LinearUtility):
    """Subsets that the estimator would never be shown score as they do with it."""

    def __init__(self, task: Task, settings: Settings, penalty: float) -> None:
        scoring = settings.scoring or default_scoring(task, settings.model)
        super().__init__(task, settings.model_copy(update={"scoring": scoring}))
        penalties = np.append(np.full(self.design.shape[1] - 1, penalty), _UNPENALISED)
        self.regression = Regression(logistic=task.classes > 0, penalty=penalties)
        self._task, self._min_rows = task, settings.min_rows
        self._estimator = EstimatorUtility(task, settings)

    def scores(self, weights: Array, start: Array | None = None) -> tuple[Array, Array]:
        return self._scores(self._task.train, self.design, self.targets, weights, start)

    def gains(self, weights: Array, added: Examples) -> Array:
        held = replace(self._task.train, weights=weights)[weights > 0]
        if self.is_steady(weights):
            return super().gains(weights, added)
        before, start = self.scores(weights[None])
        after = [np.empty(0)]
        for first in range(0, len(added), _ADDED_AT_ONCE):
            rows = held + (new := added[first : first + _ADDED_AT_ONCE])
            lines = np.hstack([np.tile(held.weights, (len(new), 1)), np.diag(new.weights)])
            after.append(self._scores(rows, *self.encode(rows), lines, start)[0])
        return np.asarray(np.concatenate(after) - before)

    def is_steady(self, weights: Array) -> bool:
        labels = self._task.train.labels
        counts = np.bincount(labels, weights, 2) if self._task.classes else weights.sum()
        return bool(np.min(counts) >= max(_ROWS_FOR_ONE_STEP, self._min_rows + 1))

    def _scores(
        self, rows: Examples, design: Array, targets: Array, weights: Array, start: Array | None
    ) -> tuple[Array, Array]:
        fittable = np.count_nonzero(weights, axis=1) >= self._min_rows
        if self._task.classes:
            fittable &= (weights @ targets[0] > 0) & (weights @ (1 - targets[0]) > 0)
        scores, start = np.empty(len(weights)), self.blank if start is None else start
        for line in np.flatnonzero(~fittable):
            scores[line] = self._estimator.score(replace(rows, weights=weights[line]))
        if fittable.any():
            fits = self.fit_to(design, targets, weights[fittable], start)
            scores[fittable], start = self.judge(fits), fits[-1]
        return scores, start


def solved(task: Task, settings: Settings, *, all_rows: bool) -> SolvedUtility | None:
    """Our solver in the estimator's place, if the two agree on the validation rows.

    They do not where the estimator stops short of its minimum, as on features of unlike scales.
    Least squares with no penalty is left to the estimator, unless nearly `all_rows` are fitted.
    """
    model = prepared(settings.model, task)
    penalty = _penalty(model, task.classes, all_rows)
    if not penalty or task.train.frame is not None:
        return None
    for size in _PROBED_ROWS[all_rows:]:
        rows = task.validation[:: -(-len(task.validation) // size)]
        if np.ptp(rows.labels) == 0:
            continue
        ours = SolvedUtility(replace(task, train=rows), settings, penalty)
        with warnings.catch_warnings(action="ignore"):
            theirs = model.fit(rows.features, rows.labels)
        predict = theirs.decision_function if task.classes else theirs.predict
        raw = predict(rows.features), ours.outputs(ours.fit(rows.weights[None])[0], rows)[0]
        gap = np.abs(np.subtract(*map(ours.regression.predict, raw))).mean()
        if not gap <= _MOST_DISAGREEMENT * rows.labels.std():
            return None
    return SolvedUtility(task, settings, penalty)


def _penalty(model: Any, classes: int, all_rows: bool) -> float:
    """The weight of ‖w‖²/2 in the model's loss, or 0 if that loss is not ours."""
    given = model.get_params()
    if not given.get("fit_intercept") or given.get("positive") or given.get("class_weight"):
        return 0.0
    if type(model) is LogisticRegression and classes == 2:
        plain = given.get("penalty") in ("l2", "deprecated") and not given.get("l1_ratio")
        exact = given["solver"] in ("lbfgs", "newton-cg", "newton-cholesky")
        return 1 / float(given["C"]) if plain and exact and given["C"] > 0 else 0.0
    if type(model) is Ridge and np.ndim(given["alpha"]) == 0:
        return max(float(given["alpha"]), 0.0)
    return _UNPENALISED if type(model) is LinearRegression and all_rows else 0.0
