"""The distribution that best explains noisy marginals, found by mirror descent with momentum."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dprelease.releases.synthetic.graphical.junction import JunctionTree
from dprelease.releases.synthetic.graphical.network import Conditional, Network
from dprelease.releases.synthetic.trusted.domain import Domain, Floats, Scope

_ROUNDING_VARIANCE = 0.25  # keeps the weights comparable when there is next to no noise
_TIME = 1.5
RULED_OUT = -30.0


@dataclass(frozen=True)
class Marginal:
    """Noisy counts over a scope, each with noise of this variance."""

    scope: Scope
    counts: Floats
    variance: float


class Measured:
    """What a model is fitted to: noisy marginals, and `priors`, the potentials to start from."""

    def __init__(self, domain: Domain, total: float, priors: Mapping[Scope, Floats]) -> None:
        self.domain = domain
        self.total = total
        self.priors = dict(priors)
        self.marginals: dict[Scope, Marginal] = {}

    @property
    def scopes(self) -> list[Scope]:
        return list({**self.priors, **self.marginals})

    def observe(self, marginal: Marginal) -> None:
        """Take in a measurement. Those of one scope are averaged by their precision."""
        if earlier := self.marginals.get(marginal.scope):
            weight = earlier.variance / (earlier.variance + marginal.variance)
            counts = earlier.counts + weight * (marginal.counts - earlier.counts)
            marginal = Marginal(marginal.scope, counts, weight * marginal.variance)
        self.marginals[marginal.scope] = marginal

    def rule_out(self, scope: Scope, cells: NDArray[np.bool_]) -> None:
        """Keep these cells empty, whatever is measured."""
        self.priors[scope] = self.priors.get(scope, 0) + np.where(cells, RULED_OUT, 0.0)


class GraphicalModel(Measured):
    """A table of potentials for each measured scope, fitted by weighted least squares.

    Descent moves a cell at a speed in proportion to its count. Stopping it early therefore fits
    the cells that stand above the noise, and leaves the others near what `priors` (potentials to
    start from) and the larger cells imply.
    """

    def __init__(self, domain: Domain, total: float, priors: Mapping[Scope, Floats]) -> None:
        super().__init__(domain, total, priors)
        self._potentials = dict(priors)

    @property
    def potentials(self) -> Mapping[Scope, Floats]:
        """Those of the last fit, priors included."""
        return self._potentials

    def rule_out(self, scope: Scope, cells: NDArray[np.bool_]) -> None:
        super().rule_out(scope, cells)
        self._potentials[scope] = self._potentials.get(scope, 0) + np.where(cells, RULED_OUT, 0.0)

    def update(self) -> Network:
        """A quick fit that starts from the last one: enough to see what to measure next."""
        return self._fit(iterations=20, large=5)

    def fit(self, iterations: int = 400) -> Network:
        """A full fit from the priors, so that early measurements are not fitted for longer."""
        self._potentials = dict(self.priors)
        return self._fit(iterations, large=30)

    def _fit(self, iterations: int, large: float) -> Network:
        """Cells above `large` deviations weigh less, or they alone would limit the step."""
        scopes = self.scopes
        sizes = [self.domain.cells(scope) for scope in scopes]
        unseen = {s: Marginal(s, np.zeros(len(p)), math.inf) for s, p in self.priors.items()}
        seen = [self.marginals.get(scope) or unseen[scope] for scope in scopes]
        target = np.concatenate([marginal.counts for marginal in seen]) / self.total
        variances = np.repeat([marginal.variance + _ROUNDING_VARIANCE for marginal in seen], sizes)
        deviation = math.sqrt(variances.min()) / self.total
        weights = variances.min() / variances
        weights /= 1 + np.maximum(target, 0) / (large * max(deviation, 3e-4))

        tree = JunctionTree(self.domain, scopes)
        start = [self._potentials.get(s, np.zeros(n)) for s, n in zip(scopes, sizes, strict=True)]
        found = _descend(tree, np.concatenate(start), target, weights, iterations, deviation)
        self._potentials = dict(zip(scopes, np.split(found, np.cumsum(sizes)[:-1]), strict=True))
        beliefs = zip(tree.cliques, tree.beliefs(found), strict=True)
        steps = [Conditional(clique.scope, clique.separator, table) for clique, table in beliefs]
        return Network(self.domain, steps[::-1])


def _descend(
    tree: JunctionTree,
    potentials: Floats,
    target: Floats,
    weights: Floats,
    iterations: int,
    deviation: float,
) -> Floats:
    """Nesterov's steps on the potentials, for longer the smaller the noise's `deviation`.

    The gradient is that of the loss in the marginals, which makes this entropic mirror descent.
    A step that would raise the loss is shortened and tried again with less momentum.
    Sums avoid BLAS, whose rounding varies with its threads: a retry must repeat the fit exactly.
    """
    error = tree.marginals(potentials) - target
    loss = np.sum(weights * error**2)
    step = 0.25 / np.max(weights * np.maximum(target + error, target))
    velocity = np.zeros_like(potentials)
    streak, pace = 0, 0.0
    time, close = _TIME / deviation, (deviation / 10) ** 2
    for _ in range(iterations):
        if time <= 0 or loss < close:
            break
        momentum = streak / (streak + 3)
        push = -step * weights * error
        next_velocity = momentum * velocity + push
        trial = potentials + momentum * next_velocity + push
        trial_error = tree.marginals(trial) - target
        trial_loss = np.sum(weights * trial_error**2)
        if trial_loss <= loss:
            potentials, velocity, error, loss = trial, next_velocity, trial_error, trial_loss
            pace = momentum * pace + step
            time -= momentum * pace + step
            streak, step = streak + 1, step * 1.02
        else:
            kept = 0.5 if np.sum(push * velocity) > 0 else 0.0
            velocity, pace, step = velocity * kept, pace * kept, step * 0.6
            streak = streak if kept else 0
    return potentials
