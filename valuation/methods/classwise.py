"""Class-wise Shapley (Schoch, Xu and Ji 2022).

The rows of one class play among themselves, beside a random half of the others. A model scores
a·exp(b), where a and b are the shares of all validation rows that it gets right within that class
and outside it. A class's values are then scaled to add up to the full model's a. A group plays once
for each class, with its rows of that class.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dprelease.valuation.checkpoints import fingerprint
from dprelease.valuation.methods.tmc import MOST_PERMUTATIONS
from dprelease.valuation.out_of_sample import average_gains
from dprelease.valuation.sampling import average
from dprelease.valuation.scoring import ClassScore
from dprelease.valuation.settings import Settings
from dprelease.valuation.strata import sizes
from dprelease.valuation.task import Task, Values, holdings_of
from dprelease.valuation.trusted.examples import Array, Examples, pieces
from dprelease.valuation.utilities import Utility, utility_of

_HALVES_FOR_SCALE = 8


def of_players(task: Task, settings: Settings) -> Values:
    held = task.holdings().tocoo()
    parts, part = np.unique(
        held.row.astype(np.int64) * task.classes + task.train.labels[held.col], return_inverse=True
    )
    owners, labels = np.divmod(parts, task.classes)
    rows = replace(task.train[held.col], weights=held.data)
    task, players = replace(task, train=rows, groups=None), task.players
    holdings = holdings_of(part, len(parts), rows.weights)
    draw = partial(_gains_within_classes, _utilities(task, settings), holdings, labels)
    identity = fingerprint("classwise", task, settings, parts[part])
    found = average(draw, len(parts), settings, game=identity, most=MOST_PERMUTATIONS)
    scales = _scales(task, settings, np.bincount(labels, found.values, task.classes))[labels]
    variances = np.bincount(owners, (scales * found.std_errors) ** 2, players)
    values = np.bincount(owners, scales * found.values, players)
    return replace(found, values=values, std_errors=np.sqrt(variances))


def out_of_sample(surrogate: Task, rows: Examples, settings: Settings) -> Values:
    """The scale comes from the surrogate, so that no row's value depends on another row."""
    utilities, random = _utilities(surrogate, settings), np.random.default_rng(0)
    totals = np.zeros(surrogate.classes)
    for label, utility in enumerate(utilities):
        own = surrogate.train.weights * (surrogate.train.labels == label)
        for _ in range(_HALVES_FOR_SCALE):
            others = _half_of_the_others(surrogate.train, label, random)
            totals[label] += np.diff(utility.scores(np.array([others, others + own]))[0])[0]
    scales = _scales(surrogate, settings, totals / _HALVES_FOR_SCALE)
    gains = partial(_gains_on_subsets, utilities, surrogate.train, scales)
    return average_gains("classwise", gains, surrogate, rows, settings)


def _utilities(task: Task, settings: Settings, *, outside: bool = True) -> list[Utility]:
    scorers = (ClassScore(label, outside) for label in range(task.classes))
    return [utility_of(task, settings.model_copy(update={"scoring": each})) for each in scorers]


def _scales(task: Task, settings: Settings, totals: Array) -> Array:
    """A class that adds nothing in all is left unscaled."""
    within = _utilities(task, settings, outside=False)
    wanted = np.array([utility.scores(task.train.weights[None])[0][0] for utility in within])
    return np.asarray(np.divide(wanted, totals, out=np.ones(len(totals)), where=totals > 1e-12))


def _gains_within_classes(
    utilities: list[Utility], holdings: Any, labels: Array, random: np.random.Generator
) -> Array:
    gains = np.zeros(len(labels))
    for label, utility in enumerate(utilities):
        order = random.permutation(np.flatnonzero(labels == label))
        held = ((labels != label) & (random.random(len(labels)) < 0.5)) @ holdings
        scores, start = utility.scores(held[None])
        for piece in pieces(len(order), max(len(held), 2048)):
            weights = held + np.cumsum(holdings[order[piece]].toarray(), axis=0)
            last, (scores, start) = scores[-1], utility.scores(weights, start)
            gains[order[piece]], held = np.diff(scores, prepend=last), weights[-1]
    return gains


def _gains_on_subsets(
    utilities: list[Utility],
    train: Examples,
    scales: Array,
    rows: Examples,
    random: np.random.Generator,
) -> Array:
    gains = np.zeros(len(rows))
    for label, utility in enumerate(utilities):
        own, joining = train.weights * (train.labels == label), rows.labels == label
        for size, share in sizes(max(round(own.sum()), 1), random):
            held = _half_of_the_others(train, label, random) + _drawn(own, size, random)
            gains[joining] += share * scales[label] * utility.gains(held, rows[joining])
    return gains


def _half_of_the_others(train: Examples, label: int, random: np.random.Generator) -> Array:
    others = train.weights * (train.labels != label)
    return _drawn(others, round(others.sum() / 2), random)


def _drawn(weights: Array, size: int, random: np.random.Generator) -> Array:
    return random.multinomial(size, weights / weights.sum()) * 1.0 if size else 0 * weights
