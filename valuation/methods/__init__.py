"""The table of valuation methods."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dprelease.errors import InputError
from dprelease.family import Guarantee, Method
from dprelease.valuation.guide import LinearGuide
from dprelease.valuation.methods import classwise, gradient, knn, loo, oob, tknn, tmc, weighted
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Examples


@dataclass(frozen=True)
class Algorithm:
    """The traits of a valuation method."""

    name: str
    summary: str
    of_players: Callable[[Task, Settings], Values]
    """Values the players of a task. A closed form sees rows only."""
    out_of_sample: Callable[[Task, Examples, Settings], Values] | None
    """Values rows against a surrogate for the training data, each without regard to the others.
    A method that has none is exact only.
    """
    sampled: bool = False
    closed_form: bool = False
    """A closed form fits no model, and gives a group the sum of its rows' values."""
    penalised: bool = False
    """It fits the built-in model to the end, so uses its penalty."""

    def values(self, task: Task, settings: Settings) -> Values:
        if not task.train.weights.any():
            return Values(np.zeros(task.players))
        found = self.of_players(self._measured(task, task.train[:0], settings)[0], settings)
        if not self.closed_form or task.groups is None:
            return found
        return Values((task.groups > 0) @ found.values)

    def values_out_of_sample(self, surrogate: Task, rows: Examples, settings: Settings) -> Values:
        if self.out_of_sample is None:
            raise InputError(f"{self.name} has no private form.")
        return self.out_of_sample(*self._measured(surrogate, rows, settings), settings)

    def _measured(self, task: Task, rows: Examples, settings: Settings) -> tuple[Task, Examples]:
        """The same rows, in the space in which a closed form measures distances."""
        if not (self.closed_form and settings.stretch):
            return task, rows
        guide = LinearGuide(task.validation, task.classes)
        train, validation, rows = (
            guide.stretched(each, settings.stretch) for each in (task.train, task.validation, rows)
        )
        return replace(task, train=train, validation=validation), rows


_ALL = (
    Algorithm(
        "loo",
        "How far a model's score falls when one row or group is left out.",
        loo.of_players,
        loo.out_of_sample,
        penalised=True,
    ),
    Algorithm(
        "tmc",
        "The mean gain in a model's score as rows or groups join in random order.",
        tmc.of_players,
        tmc.out_of_sample,
        sampled=True,
        penalised=True,
    ),
    Algorithm(
        "banzhaf",
        "The mean gain in a model's score over all coalitions, each counting alike.",
        partial(weighted.of_players, "banzhaf"),
        partial(weighted.out_of_sample, "banzhaf"),
        sampled=True,
        penalised=True,
    ),
    Algorithm(
        "beta",
        "Like tmc, with more weight on small coalitions (Beta Shapley).",
        partial(weighted.of_players, "beta"),
        partial(weighted.out_of_sample, "beta"),
        sampled=True,
        penalised=True,
    ),
    Algorithm(
        "classwise",
        "Like tmc within each class, scored first by that class's accuracy (CS-Shapley).",
        classwise.of_players,
        classwise.out_of_sample,
        sampled=True,
        penalised=True,
    ),
    Algorithm(
        "gradient",
        "Like tmc, with one gradient step in place of each fit (G-Shapley).",
        gradient.of_players,
        gradient.out_of_sample,
        sampled=True,
    ),
    Algorithm(
        "knn",
        "Shapley values, in closed form, for a vote of the K nearest rows.",
        knn.of_rows,
        knn.out_of_sample,
        closed_form=True,
    ),
    Algorithm(
        "tknn",
        "Shapley values, in closed form, for a vote of the rows within a radius.",
        tknn.of_rows,
        tknn.out_of_sample,
        closed_form=True,
    ),
)
METHODS = {each.name: Method(each.values, each, each.summary, Guarantee.JOINT) for each in _ALL}
_OOB = Algorithm("oob", "Data-OOB, which is exact only.", oob.of_players, None, sampled=True)
_BY_NAME = {each.name: each for each in (*_ALL, _OOB)}


def choose(name: str, settings: Settings, classes: int) -> Algorithm:
    """The method of that name, if it can use these settings. `auto` is tknn, or tmc for a model."""
    modelled = settings.model is not None or settings.scoring is not None
    sampled = bool(settings.checkpoint or settings.merge or settings.permutations)
    name = str(name).strip().lower()
    if name == "auto":
        name = "tmc" if modelled or sampled else "tknn"
    if name not in _BY_NAME:
        raise InputError(f"There is no method {name!r}. Choose from auto, {', '.join(_BY_NAME)}.")
    if modelled and _BY_NAME[name].closed_form:
        raise InputError(f"{name} has its own model and score. Use tmc or loo with yours.")
    if sampled and not _BY_NAME[name].sampled:
        raise InputError(
            f"{name} samples nothing. Permutations and checkpoints are for tmc and the like."
        )
    if name == "gradient" and settings.model is not None:
        raise InputError("gradient steps through the built-in models only. Use tmc with yours.")
    if name in ("classwise", "oob") and settings.scoring is not None:
        raise InputError(f"{name} has its own score. Use tmc with yours.")
    if name == "classwise" and not classes:
        raise InputError("classwise needs a target that is a class. Use tmc for a number.")
    if name == "oob" and (settings.checkpoint or settings.merge):
        raise InputError("oob keeps no checkpoints.")
    if name != "beta" and (settings.is_changed("alpha") or settings.is_changed("beta")):
        raise InputError("alpha and beta are for the method beta.")
    return _BY_NAME[name]
