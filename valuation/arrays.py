"""Values of arrays and games that are the caller's own. Nothing here is private or charged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dprelease.errors import InputError
from dprelease.valuation.games import FunctionGame
from dprelease.valuation.methods import choose, tmc, weighted
from dprelease.valuation.removal import scores_after_removing
from dprelease.valuation.settings import Options, Settings
from dprelease.valuation.task import Task, Values, holdings_of
from dprelease.valuation.trusted.examples import Array, Examples

Labelled = tuple[ArrayLike, ArrayLike]


def of_arrays(
    train: Labelled,
    *,
    validation: Labelled,
    method: str = "auto",
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Values:
    """The value of each training row, or of each distinct group in sorted order. NOT PRIVATE.

    Parameters
    ----------
    train
        Features and labels. Labels that are floats ask for regression; all others are classes.
        A DataFrame goes as it is to a pipeline that names or encodes its columns.
    validation
        The features and labels that a model is judged on.
    method
        `dprelease methods value` lists them.
    groups
        A group for each training row.
    weights
        How many rows each stands for.
    options
        Any of the models' and samplers' options of `value`, from `model` to `merge`, and
        `progress`.

    Examples
    --------
    >>> of_arrays((x, y), validation=(x_held, y_held), method="knn").values
    """
    settings = Settings.of(options)
    task = _task(train, validation, groups, weights, settings)
    return choose(method, settings, task.classes).values(task, settings)


def of_game(
    utility: Callable[[tuple[int, ...]], float],
    *,
    players: int,
    method: str = "tmc",
    **options: Unpack[Options],
) -> Values:
    """Shapley values of any game. NOT PRIVATE.

    Parameters
    ----------
    utility
        Scores a tuple of player numbers.
    players
        How many there are.
    method
        `tmc` for Shapley values, `banzhaf` or `beta`.
    options
        Any of the models' and samplers' options of `value`, from `model` to `merge`, and
        `progress`.

    Examples
    --------
    >>> of_game(lambda members: sum(m + 1 for m in members), players=3).values.round(9).tolist()
    [1.0, 2.0, 3.0]
    """
    if players < 1:
        raise InputError("A game needs at least one player.")
    settings, game = Settings.of(options), FunctionGame(utility, players)
    identity = repr([getattr(utility, "__qualname__", ""), players, game.ends(), settings.game()])
    if method in ("banzhaf", "beta"):
        return weighted.of_game(method, game, method + identity, settings)
    if method != "tmc":
        raise InputError(f"A game's method is tmc, banzhaf or beta, not {method!r}.")
    return tmc.of_game(game, identity, settings)


def removal_curve(
    train: Labelled,
    *,
    validation: Labelled,
    order: Sequence[int] | Array,
    **options: Unpack[Options],
) -> tuple[Array, Array]:
    """Shares of the rows removed, up to half, and the score after removing them in this order.

    Parameters
    ----------
    train
        Features and labels. Labels that are floats ask for regression; all others are classes.
    validation
        The features and labels that a model is judged on.
    order
        Every training row's position, once.
    options
        Any of the models' and samplers' options of `value`, from `model` to `merge`, and
        `progress`.

    Examples
    --------
    >>> removal_curve((x, y), validation=(x_held, y_held), order=values.argsort())
    """
    settings = Settings.of(options)
    task = _task(train, validation, None, None, settings)
    if sorted(order) != list(range(task.players)):
        raise InputError("order must list every training row's position once.")
    shares, scores = scores_after_removing(task, [np.asarray(order)], settings)
    return shares, scores[0]


def _task(
    train: Labelled,
    validation: Labelled,
    groups: ArrayLike | None,
    weights: ArrayLike | None,
    settings: Settings,
) -> Task:
    frames: list[Any] = [None, None]
    if hasattr(settings.model, "get_params") and isinstance(train[0], pd.DataFrame):
        from dprelease.valuation.frames import may_take_named_columns, takes_named_columns

        has_text = not all(map(pd.api.types.is_numeric_dtype, train[0].dtypes))
        model = settings.model
        if takes_named_columns(model) or (has_text and may_take_named_columns(model)):
            frames = [pd.DataFrame(each[0]) for each in (train, validation)]
            # A row's hash stands in for its features, so that checkpoints tell the rows apart.
            hashes = (pd.util.hash_pandas_object(each, index=False).to_frame() for each in frames)
            train, validation = (next(hashes), train[1]), (next(hashes), validation[1])
    rows, held_out = _rows("train", *train, weights), _rows("validation", *validation, None)
    if not len(held_out) or rows.features.shape[1] != held_out.features.shape[1]:
        raise InputError("validation needs at least one row, and the same features as train.")
    labels, classes = np.concatenate([rows.labels, held_out.labels]), 0
    if held_out.labels.dtype.kind != "f":
        names, labels = np.unique(labels, return_inverse=True)
        classes = max(len(names), 2)
    holdings = None
    if groups is not None:
        names, owners = np.unique(np.asarray(groups), return_inverse=True)
        if owners.shape != rows.labels.shape:
            raise InputError("groups must name one group for each training row.")
        holdings = holdings_of(owners, len(names), rows.weights)
    return Task(
        Examples(rows.features, labels[: len(rows)], rows.weights, frames[0]),
        Examples(held_out.features, labels[len(rows) :], held_out.weights, frames[1]),
        classes,
        holdings,
    )


def _rows(name: str, features: ArrayLike, labels: ArrayLike, weights: ArrayLike | None) -> Examples:
    try:
        matrix, targets = np.asarray(features, dtype=float), np.asarray(labels)
        amounts = np.ones(targets.shape) if weights is None else np.asarray(weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The features and weights of {name} must be numbers.") from error
    if matrix.ndim != 2 or not targets.shape == amounts.shape == matrix.shape[:1]:
        raise InputError(f"{name} needs a matrix of features, and one label and weight per row.")
    numbers = [matrix, amounts, *([targets] if targets.dtype.kind == "f" else [])]
    if not all(np.isfinite(each).all() for each in numbers) or (amounts < 0).any():
        raise InputError(f"{name} holds a missing or infinite number, or a negative weight.")
    return Examples(matrix, targets, amounts)
