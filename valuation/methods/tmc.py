"""Truncated Monte Carlo Shapley (Ghorbani and Zou 2019): mean gains along random orders."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.special import comb

from dprelease.valuation.checkpoints import fingerprint
from dprelease.valuation.games import Game, ModelGame
from dprelease.valuation.out_of_sample import average_gains, population
from dprelease.valuation.sampling import Draw, average, gathered
from dprelease.valuation.semivalues import SHAPLEY, size_weights
from dprelease.valuation.settings import Settings
from dprelease.valuation.strata import Joining, Sizes, has_many_rows, sizes, stratified
from dprelease.valuation.strides import LEAST_PLAYERS, Strides
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.utilities import LinearUtility, Utility, utility_of

MOST_PERMUTATIONS = 1000
_MOST_ENUMERATED = 12
# An early score can pass through the final one by chance, so it has to stay near it this long.
_PATIENCE = 5
_PROBED_ROWS = 24
_MOST_NEWTON_ERROR = 0.05


def of_players(task: Task, settings: Settings) -> Values:
    game, identity = ModelGame(task, settings), fingerprint("tmc", task, settings)
    utility, weights = game.utility, task.holdings().sum(axis=1)
    draw: Draw
    if has_many_rows(task) and isinstance(utility, LinearUtility) and _is_near(utility, task):
        draw = partial(_stratified_gains, game, task.train, game.ends(), settings.truncation)
    elif settings.model is not None and np.count_nonzero(weights) >= LEAST_PLAYERS:
        # A lone row of a class is never fitted, so its features do not matter.
        by_class = task.classes and task.groups is None
        kinds = task.train.labels if by_class else np.arange(game.players)
        draw = Strides(game, weights > 0, np.column_stack([kinds, weights]))
    else:
        return of_game(game, identity, settings)
    return average(draw, game.players, settings, game=identity, most=MOST_PERMUTATIONS)


def of_game(game: Game, identity: str, settings: Settings) -> Values:
    if is_small(game, settings):
        return enumerated(game, size_weights(SHAPLEY, game.players), settings)
    draw = partial(_gains_in_random_order, game, game.ends(), settings.truncation)
    return average(draw, game.players, settings, game=identity, most=MOST_PERMUTATIONS)


def is_small(game: Game, settings: Settings) -> bool:
    """A small game is solved exactly, unless sampling was asked for."""
    sampling = settings.permutations or settings.checkpoint or settings.merge
    return game.players <= _MOST_ENUMERATED and not sampling


def out_of_sample(surrogate: Task, rows: Examples, settings: Settings) -> Values:
    gains = partial(gains_on_subsets, utility_of(surrogate, settings), surrogate, sizes)
    return average_gains("tmc", gains, surrogate, rows, settings)


def _gains_in_random_order(
    game: Game, ends: tuple[float, float], truncation: float, random: np.random.Generator
) -> Array:
    return _gains_along(game, ends, truncation, random.permutation(game.players))


def _stratified_gains(
    game: ModelGame,
    rows: Examples,
    ends: tuple[float, float],
    truncation: float,
    random: np.random.Generator,
) -> Array:
    def along(order: Array) -> Joining:
        return lambda size, joining: game.utility.gains(_held(rows, order[:size]), rows[joining])

    order = random.permutation(game.players)
    gains = _gains_along(game, ends, truncation, order)
    return stratified(gains, order, along, rows.weights > 0, random)


def _is_near(utility: LinearUtility, task: Task) -> bool:
    """Whether `gains`, which is one Newton step, is near a whole fit. A tiny penalty spoils it."""
    random, rows = np.random.default_rng(0), task.train
    order = random.permutation(len(rows))
    probed = order[-_PROBED_ROWS:]
    added = np.array([_held(rows, row) for row in probed])
    error = scale = 0.0
    for size, share in sizes(len(rows) // 2, random):
        held = _held(rows, order[:size])
        before, start = utility.scores(held[None])
        whole = utility.scores(held + added, start)[0] - before
        error += share * float(np.linalg.norm(utility.gains(held, rows[probed]) - whole))
        scale += share * float(np.linalg.norm(whole))
    return error <= _MOST_NEWTON_ERROR * scale


def _held(rows: Examples, members: Array) -> Array:
    weights = np.zeros(len(rows))
    weights[members] = rows.weights[members]
    return weights


def _gains_along(game: Game, ends: tuple[float, float], truncation: float, order: Array) -> Array:
    (nobody, everybody), gains = ends, np.zeros(game.players)
    near = truncation * abs(everybody - nobody)
    last, settled = nobody, 0
    scores = (score for block in game.walk(order) for score in block.tolist())
    for player, score in zip(order.tolist(), scores, strict=True):
        gains[player], last = score - last, score
        settled = settled + 1 if abs(score - everybody) < near else 0
        if settled == _PATIENCE:
            break
    return gains


def enumerated(game: Game, weights: Array, settings: Settings) -> Values:
    numbers = np.arange(2**game.players)
    members = (numbers[:, None] >> np.arange(game.players) & 1).astype(bool)
    counts = members.sum(axis=1)
    by_size = np.argsort(counts, kind="stable")
    blocks = np.split(members[by_size], range(1, len(numbers), game.block))
    scores = np.empty(len(numbers))
    scores[by_size] = gathered(game.scores, blocks, settings)
    values = np.empty(game.players)
    for player in range(game.players):
        others = numbers[~members[:, player]]
        gains = scores[others | 1 << player] - scores[others]
        values[player] = gains @ (weights[counts[others]] / comb(game.players - 1, counts[others]))
    return Values(values, np.zeros(game.players))


def gains_on_subsets(
    utility: Utility, surrogate: Task, sizes_of: Sizes, rows: Examples, random: np.random.Generator
) -> Array:
    chances = surrogate.train.weights / surrogate.train.weights.sum()
    total = np.zeros(len(rows))
    for size, share in sizes_of(population(surrogate), random):
        total += share * utility.gains(random.multinomial(size, chances).astype(float), rows)
    return total
