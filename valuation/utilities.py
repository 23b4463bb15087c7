"""The utility of a set of rows: the validation score of a model that is fitted to them."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from dprelease.valuation.linear import Regression, with_intercept
from dprelease.valuation.scoring import batch_score, default_scoring
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array, Examples, pieces


class Utility(Protocol):
    def scores(self, weights: Array, start: Array | None = None) -> tuple[Array, Array | None]:
        """The score for each line of row weights, and a warm start for subsets like the last."""

    def gains(self, weights: Array, added: Examples) -> Array:
        """What each new row alone adds to the score of the training rows so weighted."""


def utility_of(task: Task, settings: Settings, *, all_rows: bool = False) -> Utility:
    """`all_rows` promises that every subset will have nearly all the rows."""
    if settings.model is None:
        return LinearUtility(task, settings)
    from dprelease.valuation.estimators import EstimatorUtility
    from dprelease.valuation.solved import solved

    return solved(task, settings, all_rows=all_rows) or EstimatorUtility(task, settings)


def targets_of(labels: Array, classes: int) -> Array:
    """What a linear model predicts, a line per output: the number, or whether it is that class."""
    if not classes:
        return labels[None]
    outputs = np.arange(classes) if classes > 2 else np.array([1])
    return np.asarray(labels == outputs[:, None], dtype=float)


class LinearUtility:
    """Linear regression, or logistic regression of each class against the rest.

    A fit is shaped (outputs, features + 1). Real targets are centred on the validation mean,
    which is therefore what a model with no rows predicts.
    """

    def __init__(self, task: Task, settings: Settings) -> None:
        self.regression = Regression(logistic=task.classes > 0, penalty=settings.penalty)
        self._classes, self._labels = task.classes, task.validation.labels
        self._centre = 0.0 if task.classes else float(self._labels.mean())
        self._validation = np.ascontiguousarray(with_intercept(task.validation.features).T)
        self.design, self.targets = self.encode(task.train)
        self.blank = np.zeros((len(self.targets), self.design.shape[1]))
        self.scoring = settings.scoring or default_scoring(task, None)
        score = batch_score(task, self.scoring)
        if score is None:
            from dprelease.valuation.estimators import Judge

            score = Judge(self.scoring, task.validation, task.classes).raw
        self._score = score

    def encode(self, rows: Examples) -> tuple[Array, Array]:
        """The design matrix, and one line of targets per output."""
        return with_intercept(rows.features), targets_of(rows.labels, self._classes) - self._centre

    def fit(self, weights: Array, start: Array | None = None) -> Array:
        """One fit for each line of row weights."""
        return self.fit_to(
            self.design, self.targets, weights, self.blank if start is None else start
        )

    def fit_to(self, design: Array, targets: Array, weights: Array, start: Array) -> Array:
        used = np.flatnonzero(weights.any(axis=0))
        design, weights = design[used], weights.take(used, axis=1)
        fits = [
            self.regression.fit(design, line[used], weights, warm)
            for line, warm in zip(targets, start, strict=True)
        ]
        return np.stack(fits, axis=1)

    def outputs(self, fit: Array, rows: Examples) -> Array:
        return np.asarray(fit @ with_intercept(rows.features).T + self._centre)

    def judge(self, fits: Array) -> Array:
        """The validation score of each fit."""
        scores = np.empty(len(fits))
        outputs, width = self.blank.shape
        for piece in pieces(len(fits), outputs * len(self._labels)):
            raw = fits[piece].reshape(-1, width) @ self._validation
            if self._centre:
                raw += self._centre
            scores[piece] = self._score(raw.reshape(-1, outputs, len(self._labels)), self._labels)
        return scores

    def squared_errors(self, fits: Array) -> Array:
        """A line for each fit, of its squared error on each validation row."""
        wanted = targets_of(self._labels, self._classes) - self._centre
        misses = (self.regression.predict(fit @ self._validation) - wanted for fit in fits)
        return np.array([(miss**2).sum(axis=0) for miss in misses])

    def scores(self, weights: Array, start: Array | None = None) -> tuple[Array, Array]:
        fits = self.fit(weights, start)
        return self.judge(fits), fits[-1]

    def gains(self, weights: Array, added: Examples) -> Array:
        base = self.fit(weights[None])[0]
        used = weights > 0
        design, targets = self.encode(added)
        fits = np.tile(base, (len(added), 1, 1))
        for output, line in enumerate(base):
            inverse = self.regression.inverse_hessian(self.design[used], weights[used], line)
            paths = design @ inverse
            leverage = np.einsum("ij,ij->i", paths, design)
            pull = self.regression.pull(design @ line, leverage, targets[output], added.weights)
            fits[:, output] += pull[:, None] * paths
        return np.asarray(self.judge(fits) - self.judge(base[None]))

    def scores_without_each(self, weights: Array) -> tuple[Array, Array]:
        """By one Newton step from the fit to all; and how far that moves the row's own output."""
        base, regression = self.fit(weights[None])[0], self.regression
        inverses = [regression.inverse_hessian(self.design, weights, line) for line in base]
        scores, sway = np.zeros((2, len(weights)))
        for piece in pieces(len(weights), base.size, least=256):
            design, held = self.design[piece], weights[piece]
            fits = np.tile(base, (len(design), 1, 1))
            for output, (line, inverse) in enumerate(zip(base, inverses, strict=True)):
                paths, predicted = design @ inverse, regression.predict(design @ line)
                leverage = np.einsum("ij,ij->i", paths, design)
                others = np.maximum(1 - leverage * regression.curvature(predicted, held), 1e-12)
                pull = held * (predicted - self.targets[output, piece]) / others
                fits[:, output] += pull[:, None] * paths
                sway[piece] += np.abs(pull * leverage) + (others < 1e-6)
            scores[piece] = self.judge(fits)
        return scores, sway
