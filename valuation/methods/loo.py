"""Leave-one-out: the score of everybody, less the score of everybody else."""

from __future__ import annotations

from functools import partial

import numpy as np

from dprelease.valuation.games import Game, ModelGame
from dprelease.valuation.sampling import gathered
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.utilities import utility_of


def of_players(task: Task, settings: Settings) -> Values:
    game = ModelGame(task, settings)
    without = gathered(partial(_without, game), range(0, game.players, game.block), settings)
    return Values(game.ends()[1] - without)


def out_of_sample(surrogate: Task, rows: Examples, settings: Settings) -> Values:
    return Values(utility_of(surrogate, settings).gains(surrogate.train.weights, rows))


def _without(game: Game, first: int) -> Array:
    everybody = np.arange(game.players)
    return game.scores(everybody != everybody[first : first + game.block, None])
