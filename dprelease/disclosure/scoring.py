"""Cross-validate one subset of attributes."""

import hashlib
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dprelease.disclosure.columns import Column, Flags, Floats, Ints
from dprelease.disclosure.learners import make_learner
from dprelease.disclosure.subsets import Subset
from dprelease.errors import InputError

CLASSIFICATION = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "roc_auc", "pr_auc")
REGRESSION = ("r2", "rmse", "mae")
LOWER_IS_BETTER = ("rmse", "mae")

Scores = dict[str, float]


@dataclass(frozen=True)
class Experiment:
    """Everything that a subset's scores depend on."""

    features: Floats
    categories: Sequence[int]  # of each attribute; 0 for a number
    target: Ints | Floats
    classes: Sequence[str]  # none in a regression
    learner: str
    options: Mapping[str, Any]
    folds: int
    seed: int

    def sample(self, count: int) -> "Experiment":
        rows = np.random.default_rng(self.seed).permutation(len(self.target))[:count]
        rows.sort()  # so that a sample of all rows is the experiment itself
        return replace(self, features=self.features[rows], target=self.target[rows])

    def without_learning(self) -> "Experiment":
        return replace(self, learner="baseline", options={})

    def fingerprint(self) -> str:
        terms = (self.categories, self.classes, self.learner, sorted(self.options.items()))
        digest = hashlib.sha256(repr((terms, self.folds, self.seed)).encode())
        digest.update(self.features.tobytes())
        digest.update(self.target.tobytes())
        return digest.hexdigest()

    def model(self, subset: Subset) -> Any:
        categories = [self.categories[index] for index in subset]
        return make_learner(self.learner, self.options, categories, not self.classes, self.seed)


def as_features(columns: Sequence[Column]) -> Floats:
    return np.column_stack([c.magnitudes[c.codes] if c.ordered else c.codes * 1.0 for c in columns])


def score(experiment: Experiment, subset: Subset) -> tuple[Subset, Scores]:
    """Predict each row from the folds that leave it out, and score all predictions together."""
    started = time.process_time()
    predicted, confidence = _cross_predict(experiment, subset)
    if experiment.classes:
        scores = _classification(experiment, predicted, confidence)
    else:
        error = predicted - experiment.target
        squared, variance = np.mean(error**2), np.var(experiment.target)
        r2 = 1 - squared / variance if variance else 0
        scores = {"r2": r2, "rmse": np.sqrt(squared), "mae": np.abs(error).mean()}
    scores["seconds"] = round(time.process_time() - started, 3)
    return subset, {name: float(value) for name, value in scores.items()}


def _cross_predict(experiment: Experiment, subset: Subset) -> tuple[Floats, Floats]:
    features, target = experiment.features[:, subset], experiment.target
    predicted = np.zeros(len(target))
    confidence = np.full((len(target), len(experiment.classes)), -np.inf)
    fold_of_row = _folds(experiment)
    for fold in range(fold_of_row.max() + 1):
        held = fold_of_row == fold
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # the score shows its effect
                model = experiment.model(subset).fit(features[~held], target[~held])
            predicted[held] = model.predict(features[held])
        except ValueError as error:
            raise InputError(
                f"The learner {experiment.learner} cannot be trained: {error} "
                "Check its options, or use more rows."
            ) from error
        if experiment.classes:
            confidence[np.ix_(held, model.classes_)] = _confidence(model, features[held])
    return predicted, confidence


def _folds(experiment: Experiment) -> Ints:
    """Stratified folds: each gets its share of every class of the target."""
    ties = np.random.default_rng(experiment.seed).random(len(experiment.target))
    return np.argsort(np.lexsort([ties, experiment.target])) % experiment.folds


def _confidence(model: Any, features: Floats) -> Floats:
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(features))
    margins = model.decision_function(features)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else np.asarray(margins)


def _classification(
    experiment: Experiment, predicted: Floats, confidence: Floats
) -> dict[str, Any]:
    by_class = {
        name: _one_against_rest(experiment.target == code, predicted == code, confidence[:, code])
        for code, name in enumerate(experiment.classes)
        if code in experiment.target
    }
    scores = {"accuracy": np.mean(predicted == experiment.target)}
    for metric in CLASSIFICATION[1:]:
        part = "recall" if metric == "balanced_accuracy" else metric
        scores[metric] = np.mean([found[part] for found in by_class.values()])
    for name, found in by_class.items():
        scores |= {f"{metric}:{name}": value for metric, value in found.items()}
    return scores


def _one_against_rest(actual: Flags, called: Flags, confidence: Floats) -> dict[str, Any]:
    hits, positives, negatives = (actual & called).sum(), actual.sum(), max((~actual).sum(), 1)
    # Both curves have a point for each distinct confidence, the highest first.
    _, step = np.unique(-confidence, return_inverse=True)
    gained, wrong = np.bincount(step, actual), np.bincount(step, ~actual)
    found = gained.cumsum()
    return {
        "precision": hits / max(called.sum(), 1),
        "recall": hits / positives,
        "false_positive_rate": (called.sum() - hits) / negatives,
        "false_negative_rate": 1 - hits / positives,
        "f1": 2 * hits / (positives + called.sum()),
        "roc_auc": wrong @ (found - gained / 2) / (positives * negatives),
        "pr_auc": gained @ (found / (found + wrong.cumsum())) / positives,
    }
