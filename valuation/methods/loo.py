"""Leave-one-out: the score of everybody, less the score of everybody else."""

from __future__ import annotations

from functools import partial

import numpy as np

from dprelease.valuation.games import Game, ModelGame
from dprelease.valuation.sampling import gathered
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.utilities import LinearUtility, utility_of

_MOST_REFITTED = 256


def of_players(task: Task, settings: Settings) -> Values:
    """A linear model refits only the rows that sway it most, so its time is linear in the rows.

    Each other row is taken out by one Newton step. That is exact for regression, and for logistic
    regression its relative error is of the order of the row's sway, which falls as 1 / rows.
    """
    many_rows = task.groups is None and task.players > _MOST_REFITTED
    game = ModelGame(task, settings, utility_of(task, settings, all_rows=many_rows))
    without, refitted = np.empty(game.players), np.arange(game.players)
    if many_rows and isinstance(game.utility, LinearUtility):
        without, sway = game.utility.scores_without_each(task.train.weights)
        refitted = np.argsort(-sway, kind="stable")[:_MOST_REFITTED]
    blocks = np.split(refitted, range(game.block, len(refitted), game.block))
    without[refitted] = gathered(partial(_without, game), blocks, settings)
    return Values(game.ends()[1] - without)


def out_of_sample(surrogate: Task, rows: Examples, settings: Settings) -> Values:
    utility = utility_of(surrogate, settings, all_rows=True)
    return Values(utility.gains(surrogate.train.weights, rows))


def _without(game: Game, players: Array) -> Array:
    return game.scores(np.arange(game.players) != players[:, None])
