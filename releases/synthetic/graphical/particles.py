"""Fitting noisy marginals without a junction tree, by sequential Monte Carlo."""

import math

import numpy as np
from numpy.typing import NDArray

from dprelease.releases.synthetic.graphical import kernels
from dprelease.releases.synthetic.graphical.model import RULED_OUT, GraphicalModel, Measured
from dprelease.releases.synthetic.graphical.pool import Chains, Pool, systematic
from dprelease.releases.synthetic.trusted.domain import Floats, Scope

_LEAST_SEARCHING, _MOST_SEARCHING_VALUES = 25_000, 1_500_000
_LEAST_ROWS, _MOST_ROWS, _MOST_VALUES = 2**15, 2**18, 2**22
_QUICK, _CAREFUL = 0.7, 0.25  # paces: the smaller averages over more of the rows' own noise
_QUICK_STEPS, _CAREFUL_STEPS = 3, 24
_EVEN_ENOUGH = 0.8  # of the rows, in effect, once they are weighted


class ParticleModel(Measured):
    """The same family of distributions as `GraphicalModel`, held as weighted made-up rows.

    A step fits the potentials to the rows by proportional fitting, which reweights them, and then
    moves the rows by Metropolis steps. Its cost grows with the number of marginals, and not with
    how they interlock. The weights also carry rows between states that no single change joins,
    such as child and adult.

    The fit maximizes the likelihood of the noisy counts less a ridge on the potentials. A cell is
    fitted if its count stands above the noise, and otherwise stays near what the rest imply.
    """

    def __init__(self, start: GraphicalModel, random: np.random.Generator) -> None:
        """Take over from `start`, with its measurements and its fit."""
        super().__init__(start.domain, start.total, start.priors)
        self.marginals = dict(start.marginals)
        self._random = random
        most = _MOST_SEARCHING_VALUES // len(self.domain)
        size = max(_LEAST_SEARCHING, min(int(self.total / 2), most))
        self._chains = Chains(self.domain, start.update().sample(size, random))
        self._chains.extend(list(start.potentials))
        self._weights = np.full(size, self.total / size)
        tables = start.potentials.items()
        self._fixed = np.concatenate([self.priors.get(scope, 0 * table) for scope, table in tables])
        self._fitted = np.concatenate([table for _, table in tables]) - self._fixed

    def rule_out(self, scope: Scope, cells: NDArray[np.bool_]) -> None:
        super().rule_out(scope, cells)
        self._take_in_scopes()
        index = self._chains.scopes.index(scope)
        self._fixed[self._chains.part(index)] = self.priors[scope]
        self._weights *= np.where(cells, math.exp(RULED_OUT), 1)[self._chains.cells[index]]
        self._weights *= self.total / self._weights.sum()
        self._advance(_QUICK_STEPS, _QUICK)

    def update(self) -> Pool:
        """A quick fit that starts from the last one: enough to see what to measure next."""
        self._advance(_QUICK_STEPS, _QUICK)
        return self._pool()

    def fit(self) -> Pool:
        """A careful fit, on several times as many rows as the table has."""
        most = min(_MOST_ROWS, _MOST_VALUES // len(self.domain))
        self._resample(max(_LEAST_ROWS, min(int(4 * self.total), most)))
        self._advance(_CAREFUL_STEPS, _CAREFUL)
        return self._pool()

    def _take_in_scopes(self) -> None:
        chains = self._chains
        known = set(chains.scopes)
        chains.extend([scope for scope in self.scopes if scope not in known])
        more = np.zeros(chains.starts[-1] - len(self._fitted))
        self._fitted, self._fixed = np.append(self._fitted, more), np.append(self._fixed, more)

    def _advance(self, steps: int, pace: float) -> None:
        self._take_in_scopes()
        chains, (targets, ridges) = self._chains, self._aims()
        seen = np.flatnonzero([scope in self.marginals for scope in chains.scopes])
        single = np.array([len(chains.scopes[index]) == 1 for index in seen])
        tables = chains.starts, self._fitted, targets, ridges
        for step in range(steps + 1):
            if step:
                chains.sweep(self._fixed + self._fitted, self._random)
            # Noisy marginals disagree on their margins. The columns' own counts have the last word.
            wider = self._random.permutation(seen[~single])
            kernels.rescale(chains.cells, self._weights, wider, *tables, pace)
            kernels.rescale(chains.cells, self._weights, seen[single], *tables, min(1.0, 3 * pace))
            weights = self._weights
            if weights.sum() ** 2 < _EVEN_ENOUGH * len(weights) * np.sum(weights**2):
                self._resample(len(weights))

    def _aims(self) -> tuple[Floats, Floats]:
        """Each cell's noisy count, and its ridge: the count at which it is fitted halfway."""
        targets, ridges = np.zeros(len(self._fitted)), np.ones(len(self._fitted))
        for index, scope in enumerate(self._chains.scopes):
            if seen := self.marginals.get(scope):
                part, deviation = self._chains.part(index), math.sqrt(seen.variance + 0.25)
                targets[part] = np.where(self._fixed[part] > RULED_OUT / 2, seen.counts, 0)
                if len(scope) == 1:  # next to none, but no cell is fitted to a part of one row
                    one_row = self.total / len(self._weights)
                    ridges[part] = np.minimum(seen.counts, deviation) / 10 + one_row
                else:
                    clear = np.maximum(seen.counts - 2 * deviation, 0)
                    ridges[part] = deviation**2 / (1 + deviation + clear / 2)
        return targets, ridges

    def _resample(self, count: int) -> None:
        self._chains.keep(systematic(self._weights, count, self._random))
        self._weights = np.full(count, self._weights.sum() / count)

    def _pool(self) -> Pool:
        chains, weights = self._chains, self._weights
        codes = chains.codes.take(systematic(weights, len(weights), self._random), axis=1)
        tables = np.split(self._fixed + self._fitted, chains.starts[1:-1])
        potentials = dict(zip(chains.scopes, tables, strict=True))
        return Pool(self.domain, codes.astype(np.min_scalar_type(codes.max())), potentials)
