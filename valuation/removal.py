"""The usual test of a valuation: remove players in its order, and watch the score."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dprelease.valuation.games import ModelGame
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array

_POINTS = 21


def scores_after_removing(
    task: Task, orders: Sequence[Array], settings: Settings
) -> tuple[Array, Array]:
    """Shares of the players removed, from none to half, and a line of scores for each order."""
    game = ModelGame(task, settings)
    removed = np.unique(np.linspace(0, (task.players + 1) // 2, _POINTS).round().astype(int))
    scores = [game.scores(np.argsort(order) >= removed[:, None]) for order in orders]
    return removed / max(task.players, 1), np.array(scores)
