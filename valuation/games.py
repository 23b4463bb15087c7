"""Cooperative games: a score for every coalition of players."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from dprelease.errors import Error
from dprelease.valuation.linear import GrowingRidge
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array
from dprelease.valuation.utilities import LinearUtility, Utility, utility_of

_FEW = 32  # players, among whom the same coalitions come up again


class Game(ABC):
    players: int
    block: int = 1
    """How many coalitions it pays to score in one call."""

    @abstractmethod
    def scores(self, coalitions: Array) -> Array:
        """The score of each line of a Boolean matrix with one column per player."""

    def walk(self, order: Array) -> Iterator[Array]:
        """The scores as players join in this order, a few at a time and only on demand."""
        places = np.argsort(order)
        for place in range(self.players):
            yield self.scores(places[None] <= place)

    def ends(self) -> tuple[float, float]:
        """The scores of nobody and of everybody."""
        nobody, everybody = (
            self.scores(np.full((1, self.players), flag)) for flag in (False, True)
        )
        return float(nobody[0]), float(everybody[0])


class FunctionGame(Game):
    """A game given by a function of the members' numbers."""

    def __init__(self, utility: Callable[[tuple[int, ...]], float], players: int) -> None:
        self._utility, self.players = utility, players

    def scores(self, coalitions: Array) -> Array:
        members = (tuple(np.flatnonzero(line).tolist()) for line in coalitions)
        scores = np.array([float(self._utility(each)) for each in members])
        if not all(map(math.isfinite, scores)):
            raise Error("The utility must give a finite number for every coalition.")
        return scores


class ModelGame(Game):
    """Players bring training rows, and a coalition scores what a model makes of them."""

    def __init__(self, task: Task, settings: Settings, utility: Utility | None = None) -> None:
        self.players = task.players
        self._task, self._holdings = task, task.holdings()
        self.utility = utility or utility_of(task, settings)
        self._every_subset_fits = settings.model is None
        self._start: Array | None = None
        self._known: dict[bytes, float] = {}
        self._remembers = self.players <= _FEW and not isinstance(self.utility, LinearUtility)
        if isinstance(self.utility, LinearUtility):
            self.block = int(np.clip(4_000_000 // max(len(task.train), 1), 1, 48))
            self._start = self.utility.scores(self._holdings.sum(axis=0)[None])[1]

    def scores(self, coalitions: Array) -> Array:
        if self._remembers:
            return np.array([self._remembered(line) for line in coalitions])
        weights = coalitions.astype(float) @ self._holdings
        return self.utility.scores(weights, self._start if coalitions.any() else None)[0]

    def walk(self, order: Array) -> Iterator[Array]:
        utility = self.utility
        if (
            isinstance(utility, LinearUtility)
            and not self._task.classes
            and self._task.groups is None
            and self._every_subset_fits
        ):
            return self._walk_by_rank_one(utility, order)
        return super().walk(order) if self._remembers else self._walk_warm(order)

    def _remembered(self, members: Array) -> float:
        if (key := members.tobytes()) not in self._known:
            self._known[key] = self.utility.scores(members[None] * 1.0 @ self._holdings)[0][0]
        return self._known[key]

    def _walk_warm(self, order: Array) -> Iterator[Array]:
        held, start = np.zeros(len(self._task.train)), None
        for joining in self._blocks(order):
            weights = held + np.cumsum(self._holdings[joining].toarray(), axis=0)
            scores, start = self.utility.scores(weights, start)
            held = weights[-1]
            yield scores

    def _walk_by_rank_one(self, utility: LinearUtility, order: Array) -> Iterator[Array]:
        ridge = GrowingRidge(utility.design.shape[1], utility.regression.penalty)
        weights = self._task.train.weights
        for joining in self._blocks(order):
            fits = ridge.add(utility.design[joining], utility.targets[0, joining], weights[joining])
            yield utility.judge(fits[:, None])

    def _blocks(self, order: Array) -> Iterator[Array]:
        """Early fits differ most from one another, so they go in smaller blocks."""
        done = 0
        while done < len(order):
            size = min(self.block, max(16, done // 2))
            yield order[done : done + size]
            done += size
