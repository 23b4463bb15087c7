"""Data-OOB (Kwon and Zou 2023): how well the models that never saw a row predict its label."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from dprelease.valuation.sampling import gathered
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array

_MODELS = 200


def of_players(task: Task, settings: Settings) -> Values:
    """A row scores 1 or 0 for a class, and minus its squared error for a number.

    A group's value is the mean of its rows'. A row that every model saw has no value, and gets 0.
    """
    tree = f"DecisionTree{'Classifier' if task.classes else 'Regressor'}"
    model = tree if settings.model is None else settings.model
    settings = settings.model_copy(update={"model": model})
    models = settings.permutations or _MODELS
    scores = gathered(partial(_out_of_bag, task, settings), range(models), settings)
    scores = np.ma.masked_invalid(scores.reshape(models, -1))
    holdings = task.holdings()
    holdings.eliminate_zeros()
    rows = np.maximum(holdings.sum(axis=1), 1e-300)
    values = holdings @ scores.mean(axis=0).filled(0) / rows
    errors = (scores.std(axis=0, ddof=1) / np.sqrt(scores.count(axis=0))).filled(np.nan)
    # The rows share their models, so their errors are added as if they all leant one way.
    return Values(values, holdings @ errors / rows, models)


def _out_of_bag(task: Task, settings: Settings, number: int) -> Array:
    from dprelease.valuation.estimators import EstimatorUtility

    rows, random = task.train, np.random.default_rng([int(settings.sampling_seed), number])
    present = rows.weights > 0
    drawn = random.multinomial(present.sum(), rows.weights / rows.weights.sum())
    unseen, scores = present & (drawn == 0), np.full(len(rows), np.nan)
    if unseen.any():
        bag, labels = replace(rows, weights=drawn * 1.0), rows.labels[unseen]
        predicted = EstimatorUtility(task, settings).predictions(bag, rows[unseen])
        scores[unseen] = predicted == labels if task.classes else -((predicted - labels) ** 2)
    return np.where(present, scores, np.nan)
