"""Shapley values along an order with few fits, for a model that is dear to fit.

Nearly all of a sample's variance comes from the first few places. Later players therefore join in
runs, each a sixth as long as what went before. Whoever is in a run is credited with its whole gain:
the other members are random, so in the mean they add the same for everybody, and that is taken off
again. What is left is the player's own gain at the run's end, which a first-order term moves to its
middle. The earliest places are sampled several times, and the first not at all, since every
player's score alone is known.
"""

from __future__ import annotations

import numpy as np

from dprelease.valuation.games import Game
from dprelease.valuation.trusted.examples import Array

LEAST_PLAYERS = 33
_RUN = 6
_OPENING = 4  # so many first places are sampled so many times


class Strides:
    """Players that are not `present` are worth nothing. Those of one `kind` score alike alone."""

    def __init__(self, game: Game, present: Array, kinds: Array) -> None:
        self._game, self._players = game, np.flatnonzero(present)
        self._nobody, self._everybody = game.ends()
        _, examples, kind = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
        self._alone = np.array([self._score(example) for example in examples])[kind]

    def __call__(self, random: np.random.Generator) -> Array:
        order, count = random.permutation(self._players), len(self._players)
        gains = np.zeros(self._game.players)
        gains[order] = (self._alone[order] - self._nobody) / count
        for opening in order[: _OPENING**2].reshape(_OPENING, -1)[::-1]:
            scores = [self._score(opening[:size]) for size in range(2, _OPENING + 1)]
            gains[opening[1:]] += np.diff(scores, prepend=self._alone[opening[0]]) / _OPENING
        start, last = _OPENING, scores[-1]
        while start < count:
            stop = min(start + max(start // _RUN, 1), count)
            score = self._everybody if stop == count else self._score(order[:stop])
            to_middle = (stop - start - 1) / (start + stop) * (1 - (start + stop) / count)
            gains[order[start:stop]] += (score - last) * (1 + to_middle)
            start, last = stop, score
        gains[order] += (self._everybody - self._nobody - gains.sum()) / count
        return gains

    def _score(self, players: Array) -> float:
        members = np.zeros((1, self._game.players), dtype=bool)
        members[0, players] = True
        return float(self._game.scores(members)[0])
