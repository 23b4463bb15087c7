"""Shapley values along an order with few fits, for a model that is dear to fit.

Nearly all of a sample's variance comes from the first few places. Later players therefore join in
runs, each a sixth as long as what went before. Whoever is in a run is credited with its whole gain:
the other members are random, so in the mean they add the same for everybody, and that is taken off
again. What is left is the player's own gain at the run's end, which a first-order term moves to its
middle. The first place is not sampled at all, since every player's score alone is known.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from dprelease.valuation.games import Game
from dprelease.valuation.trusted.examples import Array

LEAST_PLAYERS = 33
_RUN = 6


class Strides:
    """Players that are not `present` bring nothing, and are worth exactly that."""

    def __init__(self, game: Game, present: Array) -> None:
        self._game, self._players = game, np.flatnonzero(present)
        self._nobody, self._everybody = game.ends()
        everybody = np.arange(game.players)
        self._alone = np.zeros(game.players)
        for player in self._players:
            self._alone[player] = game.scores(everybody[None] == player)[0]

    def __call__(self, random: np.random.Generator) -> Array:
        order, count = random.permutation(self._players), len(self._players)
        edges = [1]
        while edges[-1] < count:
            edges.append(min(edges[-1] + max(edges[-1] // _RUN, 1), count))
        gains, members = np.zeros(self._game.players), np.zeros((1, self._game.players), dtype=bool)
        gains[order], last = (self._alone[order] - self._nobody) / count, self._alone[order[0]]
        for start, stop in pairwise(edges):
            members[0, order[:stop]] = True
            score = self._everybody if stop == count else self._game.scores(members)[0]
            to_middle = (stop - start - 1) / (start + stop) * (1 - (start + stop) / count)
            gains[order[start:stop]] += (score - last) * (1 + to_middle)
            last = score
        gains[order] += (self._everybody - self._nobody - gains.sum()) / count
        return gains
