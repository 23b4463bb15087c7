"""G-Shapley (Ghorbani and Zou 2019): each player takes one gradient step, in random order."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from dprelease.errors import InputError
from dprelease.valuation.checkpoints import fingerprint
from dprelease.valuation.methods.tmc import MOST_PERMUTATIONS
from dprelease.valuation.out_of_sample import average_gains, population
from dprelease.valuation.sampling import average
from dprelease.valuation.settings import Settings
from dprelease.valuation.strata import Joining, has_many_rows, sizes, stratified
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.tuning import acceptable_loss
from dprelease.valuation.utilities import LinearUtility

# Rates to try, as multiples of the one at which a typical player's step just fits its own rows.
_RATES = 2.0 ** np.arange(-11, 4)
_TRIALS = 3
_LONGEST_PASS = 5000

# The design matrix, targets and weights of one player.
Batch = tuple[Array, Array, Array]
Shuffle = Callable[[np.random.Generator], list[Batch]]


def of_players(task: Task, settings: Settings) -> Values:
    utility, holdings = LinearUtility(task, settings), task.holdings()
    batches = []
    for start, stop in pairwise(holdings.indptr):
        held = holdings.indices[start:stop]
        batches.append((utility.design[held], utility.targets[:, held], holdings.data[start:stop]))

    def shuffled(random: np.random.Generator) -> list[Batch]:
        return [batches[player] for player in random.permutation(len(batches))]

    rate = settings.learning_rate or search_rate(utility, shuffled)
    draw = partial(_gains_in_random_order, utility, task, batches, rate)
    game = fingerprint("gradient", task, settings)
    return average(draw, task.players, settings, game=game, most=MOST_PERMUTATIONS)


def out_of_sample(surrogate: Task, rows: Examples, settings: Settings) -> Values:
    utility = LinearUtility(surrogate, settings)
    rate = settings.learning_rate or search_rate(utility, partial(_drawn, utility, surrogate))
    gains = partial(_gains_along_a_pass, utility, surrogate, rate)
    return average_gains("gradient", gains, surrogate, rows, settings)


def search_rate(utility: LinearUtility, shuffled: Shuffle) -> float:
    """The lowest learning rate whose single pass ends about as well as the best one."""
    passes = [shuffled(np.random.default_rng(trial)) for trial in range(_TRIALS)]
    stiffness = np.mean([weights @ (design**2).sum(axis=1) for design, _, weights in passes[0]])
    rates = _RATES / stiffness
    losses = []
    for batches in passes:
        fits = np.tile(utility.blank, (len(rates), 1, 1))
        with np.errstate(over="ignore", invalid="ignore"):
            for batch in batches:
                fits += rates[:, None, None] * _downhill(utility, fits, batch)
        fits[~_stable(fits)] = np.nan
        losses.append(utility.squared_errors(fits))
    stable = np.isfinite(losses).all(axis=(0, 2))
    if not stable.any():
        return float(rates[0])
    rates, by_row = rates[stable], np.mean(losses, axis=0)[stable]
    means = by_row.mean(axis=1)
    enough = acceptable_loss(by_row, utility.squared_errors(utility.blank[None]).mean())
    # Between two trials, so that the real rows and their surrogate get nearly the same rate.
    first = int(np.argmax(means <= enough))
    around = [first, max(first - 1, 0)]
    return float(np.exp(np.interp(enough, means[around], np.log(rates[around]))))


def _stable(fits: Array) -> Array:
    return np.asarray((np.abs(fits) < 1e30).all(axis=(1, 2)))


def _downhill(utility: LinearUtility, fit: Array, batch: Batch) -> Array:
    design, targets, weights = batch
    return np.asarray((weights * (targets - utility.regression.predict(fit @ design.T))) @ design)


def _one_pass(utility: LinearUtility, batches: list[Batch], rate: float, forgiving: bool) -> Array:
    """The fit before the first step and after each. One that diverged may count as no fit."""
    fits = np.zeros((len(batches) + 1, *utility.blank.shape))
    with np.errstate(over="ignore", invalid="ignore"):
        for step, batch in enumerate(batches):
            fits[step + 1] = fits[step] + rate * _downhill(utility, fits[step], batch)
    if not (forgiving or _stable(fits[-1:]).all()):
        raise InputError("Gradient descent diverged. Give a lower learning rate.")
    fits[~_stable(fits)] = 0
    return fits


def _gains_in_random_order(
    utility: LinearUtility,
    task: Task,
    batches: list[Batch],
    rate: float,
    random: np.random.Generator,
) -> Array:
    def fits_along(order: Array) -> Array:
        return _one_pass(utility, [batches[player] for player in order], rate, task.forgiving)

    def along(order: Array) -> Joining:
        fits = fits_along(order)
        return lambda size, rows: _gains_of_a_step(utility, fits[size], rate, task.train[rows])

    order, gains = random.permutation(len(batches)), np.empty(len(batches))
    gains[order] = np.diff(utility.judge(fits_along(order)))
    if has_many_rows(task):
        return stratified(gains, order, along, task.train.weights > 0, random)
    return gains


def _gains_of_a_step(utility: LinearUtility, fit: Array, rate: float, rows: Examples) -> Array:
    """What each row alone adds to the score by one step from `fit`."""
    design, targets = utility.encode(rows)
    misses = rows.weights * (targets - utility.regression.predict(fit @ design.T))
    stepped = fit + rate * misses.T[:, :, None] * design[:, None]
    return np.asarray(utility.judge(stepped) - utility.judge(fit[None]))


def _drawn(utility: LinearUtility, surrogate: Task, random: np.random.Generator) -> list[Batch]:
    """A pass over the surrogate. In a long one, each step stands for several rows."""
    steps = min(population(surrogate), _LONGEST_PASS)
    design, targets = utility.encode(surrogate.draw(steps, random))
    weight = np.array([population(surrogate) / steps])
    return [(design[step, None], targets[:, step, None], weight) for step in range(steps)]


def _gains_along_a_pass(
    utility: LinearUtility,
    surrogate: Task,
    rate: float,
    rows: Examples,
    random: np.random.Generator,
) -> Array:
    fits = _one_pass(utility, _drawn(utility, surrogate, random), rate, surrogate.forgiving)
    total = np.zeros(len(rows))
    for step, share in sizes(len(fits) - 1, random):
        total += share * _gains_of_a_step(utility, fits[step], rate, rows)
    return total
