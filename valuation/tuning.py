"""Choosing the built-in models' penalty and learning rate by the one-standard-error rule.

The model that scores best follows chance details of its rows, and so do its values. The steadiest
model that the validation rows cannot tell from the best gives values that repeat between samples.
"""

from __future__ import annotations

import numpy as np

from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.utilities import LinearUtility

_PENALTIES = 2.0 ** np.arange(11)
_MOST_ROWS = 1000
_MOST_GAIN_FORGONE = 0.1  # a handful of validation rows can tell nothing apart


def acceptable_loss(losses: Array, untrained: float) -> float:
    """A standard error above the least mean loss. `losses` has a line of rows for each model."""
    best = losses[losses.mean(axis=1).argmin()]
    gain = max(untrained - best.mean(), 0)
    return float(best.mean() + min(best.std() / np.sqrt(len(best)), _MOST_GAIN_FORGONE * gain))


def steady_penalty(validation: Examples, classes: int) -> float:
    """The strongest acceptable penalty, by leaving out each validation row in turn."""
    rows = validation[:_MOST_ROWS]
    losses, chosen, fit = [], _PENALTIES[0], None
    for penalty in _PENALTIES:
        utility = LinearUtility(Task(rows, rows, classes), Settings(penalty=penalty))
        fit = utility.fit(rows.weights[None], fit)[0]
        predicted = utility.regression.predict(left_out_outputs(utility, fit))
        losses.append(((utility.targets - predicted) ** 2).sum(axis=0))
        untrained = utility.squared_errors(utility.blank[None]).mean()
        if losses[-1].mean() > acceptable_loss(np.array(losses), untrained):
            break
        chosen = penalty
    return float(chosen)


def left_out_outputs(utility: LinearUtility, fit: Array) -> Array:
    """Each row's raw outputs after one Newton step towards the fit without it."""
    design, regression = utility.design, utility.regression
    ones, outputs = np.ones(len(design)), fit @ design.T
    for line, targets, raw in zip(fit, utility.targets, outputs, strict=True):
        leverage = (design @ regression.inverse_hessian(design, ones, line) * design).sum(axis=1)
        predicted = regression.predict(raw)
        others = np.maximum(1 - leverage * regression.curvature(predicted, ones), 1e-9)
        raw -= leverage * (targets - predicted) / others
    return np.asarray(outputs)
