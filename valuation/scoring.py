"""Scores of predictions on the validation rows. Higher is better."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.errors import InputError
from dprelease.valuation.linear import sigmoid
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array

# Takes raw outputs, shaped (models, outputs, validation rows), and gives one score per model.
BatchScore = Callable[[Array, Array], Array]


def probabilities(raw: Array) -> Array:
    """Class probabilities from one logit, or from one logit per class against the rest."""
    chances = sigmoid(raw)
    if raw.shape[1] == 1:
        return np.concatenate([1 - chances, chances], axis=1)
    chances += 1e-15
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _accuracy(raw: Array, labels: Array) -> Array:
    """Tied classes share the credit, so a model that knows nothing scores 1 / classes."""
    if raw.shape[1] == 1:
        return np.asarray(0.5 + np.sign(raw[:, 0]) @ (labels - 0.5) / len(labels))
    best = raw == raw.max(axis=1, keepdims=True)
    return np.asarray((best[:, labels, np.arange(len(labels))] / best.sum(axis=1)).mean(axis=1))


def _neg_brier_score(raw: Array, labels: Array) -> Array:
    if raw.shape[1] == 1:
        return _neg_mean_squared_error(np.tanh(0.5 * raw), 2.0 * labels - 1) / 4
    misses = probabilities(raw) - (labels == np.arange(raw.shape[1])[:, None])
    return np.asarray(-np.einsum("mcv,mcv->m", misses, misses) / len(labels))


def _neg_log_loss(raw: Array, labels: Array) -> Array:
    right = probabilities(raw)[:, labels, np.arange(len(labels))]
    return np.asarray(np.log(np.maximum(right, np.finfo(float).eps)).mean(axis=1))


def _neg_mean_squared_error(raw: Array, labels: Array) -> Array:
    misses = raw[:, 0] - labels
    return np.asarray(-np.einsum("mv,mv->m", misses, misses) / len(labels))


def _r2(raw: Array, labels: Array) -> Array:
    return 1 + _neg_mean_squared_error(raw, labels) / (float(labels.var()) or 1.0)


# scikit-learn's scorers of these names, computed for many models at once. The first is the default.
_OF_CLASSES: dict[str, BatchScore] = {
    "neg_brier_score": _neg_brier_score,
    "accuracy": _accuracy,
    "neg_log_loss": _neg_log_loss,
}
_OF_NUMBERS: dict[str, BatchScore] = {"r2": _r2, "neg_mean_squared_error": _neg_mean_squared_error}


@dataclass(frozen=True)
class ClassScore:
    """Class-wise Shapley's scorer. Without `outside`, only the share that is right in the class."""

    label: int
    outside: bool

    def __call__(self, fitted: Any, features: Any, labels: Array) -> float:
        return float(self.of_hits(np.ravel(fitted.predict(features))[None] == labels, labels)[0])

    def of_outputs(self, raw: Array, labels: Array) -> Array:
        predicted = raw[:, 0] > 0 if raw.shape[1] == 1 else raw.argmax(axis=1)
        return self.of_hits(predicted == labels, labels)

    def of_hits(self, hits: Array, labels: Array) -> Array:
        within = (hits & (labels == self.label)).mean(axis=1)
        return np.asarray(within * np.exp(self.outside * (hits.mean(axis=1) - within)))


def default_scoring(task: Task, model: Any) -> str:
    if not task.classes:
        return "r2"
    return "neg_brier_score" if model is None else "accuracy"


def batch_score(task: Task, scoring: Any) -> BatchScore | None:
    """The fast form of a scorer, if it has one."""
    if not isinstance(scoring, str):
        return scoring.of_outputs if isinstance(scoring, ClassScore) else None
    own, other = (_OF_CLASSES, _OF_NUMBERS) if task.classes else (_OF_NUMBERS, _OF_CLASSES)
    if scoring in other:
        kind = "a class" if task.classes else "a number"
        raise InputError(f"The target is {kind}, so score it by {', '.join(own)} or the like.")
    return own.get(scoring)
