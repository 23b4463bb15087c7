"""Any scikit-learn estimator and scorer as the utility of a set of rows.

Too few rows, or rows of one class, have a score by definition and are never shown to the
estimator. Whatever else it or the scorer raises reaches the caller, unless the task is forgiving.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import all_estimators
from sklearn.utils.validation import has_fit_parameter

from dprelease.errors import Error, InputError
from dprelease.valuation.frames import tolerant_of_new_categories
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


def _accuracy(fitted: Any, features: Any, labels: Array) -> float:
    return float(np.mean(np.ravel(fitted.predict(features)) == labels))


def _r2(fitted: Any, features: Any, labels: Array) -> float:
    misses = np.ravel(fitted.predict(features)) - labels
    return float(1 - np.mean(misses**2) / (labels.var() or 1.0))


# The default scorers, without scikit-learn's checks, which take longer than a small fit.
_UNCHECKED: dict[Any, Callable[..., float]] = {"accuracy": _accuracy, "r2": _r2}


class Judge:
    """Applies a scikit-learn scorer to the validation rows."""

    def __init__(self, scoring: Any, validation: Examples, classes: int) -> None:
        if scoring == ("r2" if classes else "accuracy"):
            raise InputError(
                f"The target is a {'class' if classes else 'number'}: {scoring} cannot score it."
            )
        if not callable(scoring) and scoring not in get_scorer_names():
            raise InputError(
                f"{scoring!r} is not a scikit-learn scorer. Try accuracy, roc_auc, f1, "
                "neg_log_loss, r2 or neg_mean_absolute_error."
            )
        self._scorer: Callable[..., float] = _UNCHECKED.get(scoring) or get_scorer(scoring)
        self._validation, self._classes, self._inputs = validation, classes, inputs(validation)

    def __call__(self, fitted: Any) -> float:
        score = float(self._scorer(fitted, self._inputs, self._validation.labels))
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
        labels = fitted.predict(self._inputs)
        chances = np.eye(self._classes)[labels]
        if hasattr(fitted, "predict_proba"):
            chances[:, fitted.classes_] = fitted.predict_proba(self._inputs)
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
        self._model = model = prepared(settings.model, task)
        self._weighs = has_fit_parameter(model, "sample_weight")
        self._task, self._min_rows = task, settings.min_rows
        scoring = settings.scoring or default_scoring(task, model)
        self._judge = Judge(scoring, task.validation, task.classes)
        self._empty = self._judge.ignorant()
        self._checked = False

    def scores(self, weights: Array, start: Array | None = None) -> tuple[Array, None]:
        subsets = (replace(self._task.train, weights=line) for line in weights)
        return np.array([self.score(rows) for rows in subsets]), None

    def gains(self, weights: Array, added: Examples) -> Array:
        base = replace(self._task.train, weights=weights)[weights > 0]
        joined = [self.score(base + added[row : row + 1]) for row in range(len(added))]
        return np.asarray(np.array(joined) - self.score(base))

    def score(self, rows: Examples) -> float:
        rows = rows[rows.weights > 0] if self._weighs else _repeated(rows)
        if len(rows) < self._min_rows:
            return self._empty
        present = len(np.unique(rows.labels)) if self._task.classes else 0
        if present == 1:
            return self._judge.constant(int(rows.labels[0]), float(rows.weights.sum()))
        try:
            with config_context(skip_parameter_validation=self._checked):
                fitted = self._fitted(rows)
                self._checked, whole = True, present == self._task.classes
                return self._judge(fitted) if whole else self._judge.partial(fitted)
        except Exception:
            if not self._task.forgiving:
                raise
            return self._empty

    def predictions(self, rows: Examples, others: Examples) -> Array:
        rows = rows[rows.weights > 0] if self._weighs else _repeated(rows)
        if np.ptp(rows.labels) == 0:
            return np.full(len(others), rows.labels[0])
        return np.ravel(self._fitted(rows).predict(inputs(others)))

    def _fitted(self, rows: Examples) -> Any:
        weighting = {} if (rows.weights == 1).all() else {"sample_weight": rows.weights}
        return deepcopy(self._model).fit(inputs(rows), rows.labels, **weighting)


def prepared(model: Any, task: Task) -> Any:
    """An unfitted copy that gives any subset one score, however often it is fitted."""
    model = named(model, {}) if isinstance(model, str) else model
    if not isinstance(model, BaseEstimator) or isinstance(model, FrozenEstimator):
        raise InputError(
            f"model must be a scikit-learn estimator that can be fitted, not {model!r}."
        )
    if is_classifier(model) != bool(task.classes):
        wanted = "classifier" if task.classes else "regressor"
        raise InputError(f"This target needs a {wanted}, which {type(model).__name__} is not.")
    unseeded = {
        name: 0
        for name, value in model.get_params().items()
        if name.endswith("random_state") and value is None
    }
    return clone(model).set_params(**unseeded, **tolerant_of_new_categories(model))


def inputs(rows: Examples) -> Any:
    return rows.features if rows.frame is None else rows.frame


def _repeated(rows: Examples) -> Examples:
    """Copies in place of weights. A fraction of a copy is carried over to the next row."""
    total = max(float(rows.weights.sum()), 1.0)
    shrink = min(1.0, max(_MOST_COPIES, len(rows)) / total)
    copies = np.diff(np.round(np.cumsum(rows.weights * shrink)), prepend=0).astype(int)
    chosen = rows[np.repeat(np.arange(len(rows)), copies)]
    return replace(chosen, weights=np.ones(len(chosen)))
