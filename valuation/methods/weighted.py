"""Banzhaf values (Wang and Jia 2023) and Beta Shapley: tmc's gains, weighted by their place."""

from __future__ import annotations

from functools import partial

import numpy as np

from dprelease.valuation.checkpoints import fingerprint
from dprelease.valuation.games import Game, ModelGame
from dprelease.valuation.methods import tmc
from dprelease.valuation.out_of_sample import average_gains
from dprelease.valuation.sampling import average
from dprelease.valuation.semivalues import Shape, drawn_sizes, size_weights
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.utilities import utility_of

_NEGLIGIBLE = 1e-4  # of the weight, at either end of an order


def of_players(kind: str, task: Task, settings: Settings) -> Values:
    return of_game(kind, ModelGame(task, settings), fingerprint(kind, task, settings), settings)


def of_game(kind: str, game: Game, identity: str, settings: Settings) -> Values:
    weights = size_weights(_shape(kind, settings), game.players)
    if tmc.is_small(game, settings):
        return tmc.enumerated(game, weights, settings)
    draw = partial(_weighted_gains, game, weights)
    return average(draw, game.players, settings, game=identity, most=tmc.MOST_PERMUTATIONS)


def out_of_sample(kind: str, surrogate: Task, rows: Examples, settings: Settings) -> Values:
    sizes = partial(drawn_sizes, _shape(kind, settings))
    gains = partial(tmc.gains_on_subsets, utility_of(surrogate, settings), surrogate, sizes)
    return average_gains(kind, gains, surrogate, rows, settings)


def _shape(kind: str, settings: Settings) -> Shape:
    return (settings.alpha, settings.beta) if kind == "beta" else None


def _weighted_gains(game: Game, weights: Array, random: np.random.Generator) -> Array:
    """Only the places that carry weight are fitted, and the fits so saved go on further orders."""
    first, last = np.searchsorted(np.cumsum(weights), [_NEGLIGIBLE, 1 - _NEGLIGIBLE])
    sizes, gains = np.arange(first, last + 2), np.zeros(game.players)
    orders = max(game.players // len(sizes), 1)
    for _ in range(orders):
        order = random.permutation(game.players)
        places, blocks = (
            np.argsort(order),
            np.split(sizes, range(game.block, len(sizes), game.block)),
        )
        scores = np.concatenate([game.scores(places < block[:, None]) for block in blocks])
        gains[order[sizes[:-1]]] += np.diff(scores) * weights[sizes[:-1]]
    return gains * game.players / orders
