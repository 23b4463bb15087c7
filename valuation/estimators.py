"""Any scikit-learn estimator and scorer as the utility of a set of rows.

Too few rows, or rows of one class, have a score by definition and are never shown to the
estimator. Whatever else the estimator or scorer raises is left to reach the caller.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import all_estimators
from sklearn.utils.validation import has_fit_parameter

from dprelease.errors import Error, InputError
from dprelease.valuation.scoring import default_scoring, probabilities
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array, Examples

_MOST_COPIES = 1_000_000


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Shows a scorer predictions that are already made."""

    def __init__(self, chances: Array, labels: Array) -> None:
        self.chances, self.labels = chances, labels
        self.classes_ = np.arange(chances.shape[1])

    def predict(self, features: Array) -> Array:
        return self.labels

    def predict_proba(self, features: Array) -> Array:
        return self.chances


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, numbers: Array) -> None:
        self.numbers = numbers

    def predict(self, features: Array) -> Array:
        return self.numbers


class Judge:
    """Applies a scikit-learn scorer to the validation rows."""

    def __init__(self, scoring: Any, validation: Examples, classes: int) -> None:
        if not callable(scoring) and scoring not in get_scorer_names():
            raise InputError(
                f"{scoring!r} is not a scikit-learn scorer. Try accuracy, roc_auc, f1, "
                "neg_log_loss, r2 or neg_mean_absolute_error."
            )
        self._scorer: Callable[..., float] = get_scorer(scoring)
        self._validation, self._classes = validation, classes

    def __call__(self, fitted: Any) -> float:
        score = float(self._scorer(fitted, self._validation.features, self._validation.labels))
        if not math.isfinite(score):
            raise Error(f"The scorer gave {score}, from which no value can be computed.")
        return score

    def raw(self, raw: Array, labels: Array) -> Array:
        """The scores of a built-in model's raw outputs."""
        if not self._classes:
            return np.array([self(_Regressor(outputs[0])) for outputs in raw])
        chances = probabilities(raw)
        return np.array([self(_Classifier(each.T, each.argmax(axis=0))) for each in chances])

    def constant(self, label: int, weight: float) -> float:
        """The score of always saying `label`, as sure as Laplace's rule is after `weight` rows."""
        chances = np.ones((len(self._validation), self._classes))
        chances[:, label] += weight
        return self(_Classifier(chances / (self._classes + weight), np.full(len(chances), label)))

    def ignorant(self) -> float:
        """The score with no rows: of a class picked at random, or of the validation mean."""
        if self._classes:
            return float(np.mean([self.constant(label, 0) for label in range(self._classes)]))
        labels = self._validation.labels
        return self(_Regressor(np.full(len(labels), labels.mean())))

    def partial(self, fitted: Any) -> float:
        """The score of a classifier that has met only some of the classes."""
        labels = fitted.predict(self._validation.features)
        chances = np.eye(self._classes)[labels]
        if hasattr(fitted, "predict_proba"):
            chances[:, fitted.classes_] = fitted.predict_proba(self._validation.features)
        return self(_Classifier(chances, labels))


def named(name: str, parameters: Mapping[str, Any]) -> Any:
    """One of scikit-learn's own estimators, by its class name in any letter case."""
    classes = {title.lower(): kind for title, kind in all_estimators(["classifier", "regressor"])}
    kind = classes.get(name.strip().lower())
    if kind is None:
        raise InputError(
            f"scikit-learn has no estimator {name!r}. Name a class such as RandomForestClassifier, "
            "or give no model to use the built-in logistic or linear regression."
        )
    try:
        return kind(**parameters)
    except TypeError as error:
        raise InputError(f"{name} cannot be built with these parameters: {error}") from None


class EstimatorUtility:
    """Fits a fresh copy of an estimator to each subset."""

    def __init__(self, task: Task, settings: Settings) -> None:
        model = named(settings.model, {}) if isinstance(settings.model, str) else settings.model
        if not isinstance(model, BaseEstimator):
            raise InputError(f"model must be a scikit-learn estimator, not {model!r}.")
        if is_classifier(model) != bool(task.classes):
            wanted = "classifier" if task.classes else "regressor"
            raise InputError(f"This target needs a {wanted}, which {type(model).__name__} is not.")
        # A subset must have one score, however often it is fitted.
        unseeded = {
            name: 0
            for name, value in model.get_params().items()
            if name.endswith("random_state") and value is None
        }
        self._model = clone(model).set_params(**unseeded)
        self._weighs = has_fit_parameter(model, "sample_weight")
        self._train, self._classes, self._min_rows = task.train, task.classes, settings.min_rows
        scoring = settings.scoring or default_scoring(task, model)
        self._judge = Judge(scoring, task.validation, task.classes)
        self._empty = self._judge.ignorant()

    def scores(self, weights: Array, start: Array | None = None) -> tuple[Array, None]:
        features, labels = self._train.features, self._train.labels
        return np.array([self._score(Examples(features, labels, line)) for line in weights]), None

    def gains(self, weights: Array, added: Examples) -> Array:
        base = Examples(self._train.features, self._train.labels, weights)[weights > 0]
        joined = [self._score(base + added[row : row + 1]) for row in range(len(added))]
        return np.asarray(np.array(joined) - self._score(base))

    def _score(self, rows: Examples) -> float:
        rows = rows[rows.weights > 0] if self._weighs else _repeated(rows)
        if len(rows) < self._min_rows:
            return self._empty
        present = len(np.unique(rows.labels)) if self._classes else 0
        if present == 1:
            return self._judge.constant(int(rows.labels[0]), float(rows.weights.sum()))
        weighting = {} if (rows.weights == 1).all() else {"sample_weight": rows.weights}
        fitted = clone(self._model).fit(rows.features, rows.labels, **weighting)
        return self._judge(fitted) if present == self._classes else self._judge.partial(fitted)


def _repeated(rows: Examples) -> Examples:
    """Copies in place of weights. A fraction of a copy is carried over to the next row."""
    total = max(float(rows.weights.sum()), 1.0)
    shrink = min(1.0, max(_MOST_COPIES, len(rows)) / total)
    copies = np.diff(np.round(np.cumsum(rows.weights * shrink)), prepend=0).astype(int)
    chosen = rows[np.repeat(np.arange(len(rows)), copies)]
    return Examples(chosen.features, chosen.labels, np.ones(len(chosen)))
