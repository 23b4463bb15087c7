"""Choosing what to measure along one axis, from the public ranges that will be asked of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # which loads `sparse` when it is first used
from numpy.typing import NDArray

from dprelease.releases.common.trusted import Matrix
from dprelease.releases.inference.trees import Haar, WeightedTree, regular_starts, to_children

TICKS = 256  # the whole weights over any one cell add up to this
MOST_DENSE = 128  # cells for which a dense strategy is searched
_SHARES = np.arange(20)[:, None] / 20  # that a node may take of what its subtree has
_FANOUTS = (2, 4, 8, 16)
_DECAYS = (0.1, 0.4, 0.7, 1)

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Demand:
    """Ranges [start, stop) over `size` cells, which may end inside a cell, and their importance."""

    size: int
    starts: Array
    stops: Array
    importance: Array

    @classmethod
    def of(cls, size: int, spans: Array, importance: Array | None = None) -> "Demand":
        weights = np.ones(len(spans)) if importance is None else importance
        return cls(size, spans[:, 0].astype(float), spans[:, 1].astype(float), weights)

    def merged(self, firsts: Array, masses: Array) -> "Demand":
        """The same over runs of cells that begin at `firsts`, each shared out by `masses`."""
        running = np.append(0, np.cumsum(masses))
        edges = running[np.append(firsts, self.size)]
        starts, stops = (
            np.interp(np.interp(ends, np.arange(self.size + 1), running), edges, range(len(edges)))
            for ends in (self.starts, self.stops)
        )
        return Demand(len(firsts), starts, stops, self.importance)

    def loads(self) -> Array:
        """For each cell, the sum over ranges of importance × (the part of it covered)²."""
        first, last = self.starts.astype(np.int64), self.stops.astype(np.int64)
        apart = self.importance * (last > first)

        def tally(cells: Array, amounts: Array) -> Array:
            return np.bincount(cells, amounts, self.size + 2)[: self.size]

        head = self.importance * (np.minimum(self.stops, first + 1) - self.starts) ** 2
        inside = np.cumsum(tally(first + 1, apart) - tally(last, apart))
        return np.asarray(
            inside + tally(first, head) + tally(last, apart * (self.stops - last) ** 2)
        )


@dataclass(frozen=True, eq=False)
class DenseNoise:
    covariance: Array

    def of_sum(self, weights: Array) -> float:
        return float(weights @ self.covariance @ weights)

    def of_cells(self) -> Array:
        return np.diag(self.covariance)


@dataclass(frozen=True, eq=False)
class Dense:
    """Measures any small whole matrix of full column rank."""

    entries: Array

    def matrix(self) -> Matrix:
        return self.entries

    @cached_property
    def noise(self) -> DenseNoise:
        return DenseNoise(np.linalg.inv(self.entries.T @ self.entries))

    def solve(self, measured: Array) -> Array:
        return np.asarray(self.noise.covariance @ self.entries.T @ measured)


Strategy = WeightedTree | Haar | Dense


def even_tree(demand: Demand) -> WeightedTree:
    """The tree of equal weights whose height and fan-out suit `demand` best; maybe just cells."""
    return WeightedTree.even(demand.size, min(_even_plans(demand), key=lambda p: p.error).starts)


def fitted_tree(demand: Demand) -> WeightedTree:
    """The best of several trees, with a weight for every node."""
    return _best_plan(demand).tree(demand.size)


def fitted_strategy(demand: Demand) -> Strategy:
    """`fitted_tree`, or on a short axis a dense strategy if that does better."""
    plan = _best_plan(demand)
    if 2 < demand.size <= MOST_DENSE:
        cells = np.arange(demand.size)
        asked = (demand.starts[:, None] <= cells) & (cells < demand.stops[:, None])
        gram = (asked.T * demand.importance) @ asked
        dense = _cells_and_extras(gram / np.trace(gram))
        if np.vdot(gram, dense.noise.covariance) * TICKS**2 < 0.99 * plan.error:
            return dense
    return plan.tree(demand.size)


@dataclass(frozen=True, eq=False)
class _Plan:
    starts: list[Array]
    shares: list[Array]  # for each node above the cells
    error: float  # the summed variance of the ranges, if the weights over a cell add up to 1

    def tree(self, size: int) -> WeightedTree:
        sizes = [size, *map(len, self.starts)]
        left, weights = np.full(sizes[-1], TICKS), []
        for level in reversed(range(len(self.starts))):
            weights.append((self.shares[level] * left).astype(np.int64))
            left = to_children(left - weights[-1], self.starts[level], sizes[level])
        weights.append(left)
        common = np.gcd.reduce(np.concatenate(weights))
        return WeightedTree(self.starts, [level // common for level in reversed(weights)])


def _even_plans(demand: Demand) -> list[_Plan]:
    heights = range(1, 2 + demand.size.bit_length() // 3)
    fanouts = [max(2, math.ceil(demand.size ** (1 / height) - 1e-9)) for height in heights]
    return [_weigh(demand, regular_starts(demand.size, f, top=f), None) for f in fanouts]


def _best_plan(demand: Demand) -> _Plan:
    # Cells that no range tells apart are grouped first.
    ends = np.concatenate([[0], demand.starts, demand.stops])
    atoms = np.unique(np.concatenate([np.floor(ends), np.ceil(ends)])).astype(np.int64)
    atoms = atoms[atoms < demand.size]
    few = 2 * len(atoms) <= demand.size and len(atoms) < len(demand.starts) / 4 + 64
    base, nodes = ([atoms], len(atoms)) if few else ([], demand.size)
    shapes = [base + regular_starts(nodes, f) for f in _FANOUTS if f == 2 or f < 2 * nodes]
    plans = _even_plans(demand) + [_weigh(demand, s, decay) for s in shapes for decay in _DECAYS]
    return min(plans, key=lambda plan: plan.error)


def _weigh(demand: Demand, starts: list[Array], decay: float | None) -> _Plan:
    """Give each node, from the bottom up, the share that helps its own subtree most.

    This follows GreedyH (Li, Hay, Miklau and Wang 2014). Higher nodes will also help the ranges
    that span several children, so that help counts less by `decay` for each level above. Without
    a `decay`, all levels get the same weight.
    """
    variances, loads = np.ones(demand.size), demand.loads()
    errors, shares = loads, []
    for level, firsts in enumerate(starts):
        below = np.add.reduceat(variances, firsts)
        separate = np.add.reduceat(loads * variances**2, firsts) / below**2
        demand = demand.merged(firsts, variances)
        loads, errors = demand.loads(), np.add.reduceat(errors, firsts)
        if decay is None:
            share = np.full(len(firsts), 1 / (level + 2))
        else:
            trusted = separate + decay ** (len(starts) - 1 - level) * (loads - separate)
            share = _SHARES[_sharing(_SHARES, errors, trusted, below)[0].argmin(axis=0), 0]
        errors, variances = _sharing(share, errors, loads, below)
        shares.append(share)
    return _Plan(starts, shares, float(errors.sum()))


def _sharing(share: Array, errors: Array, loads: Array, below: Array) -> tuple[Array, Array]:
    """A subtree's error, and its total's variance, once its top node takes `share`."""
    rest = (1 - share) ** 2
    variances = 1 / (rest / below + share**2)
    return np.maximum(errors - loads * below, 0) / rest + loads * variances, variances


def _cells_and_extras(gram: Array) -> Dense:
    """Every cell and a few rows found by gradient descent: p-Identity (McKenna et al. 2018)."""
    from scipy.optimize import minimize

    size = len(gram)

    def error(flat: Array) -> tuple[float, Array]:
        extras = flat.reshape(-1, size)
        norms = 1 + extras.sum(axis=0)
        solved = np.linalg.solve(np.eye(len(extras)) + extras @ extras.T, extras)
        inverse = np.eye(size) - extras.T @ solved
        pull = (gram * inverse) @ norms
        slope = 2 * pull - 2 * (solved * norms) @ gram * norms @ inverse
        return float(norms @ pull), slope.ravel()

    start = np.random.default_rng(1).random((size // 16 + 1) * size)
    bounds = [(0, 30)] * len(start)
    found = minimize(error, start, jac=True, bounds=bounds, options={"maxiter": 100})
    extras = found.x.reshape(-1, size)
    rows = (extras / (1 + extras.sum(axis=0)) * TICKS).astype(np.int64)
    return Dense(np.vstack([np.diag(TICKS - rows.sum(axis=0)), rows]))


def identity(size: int) -> Matrix:
    return scipy.sparse.eye_array(size, dtype=np.int64, format="csr")


def summing(size: int) -> Matrix:
    return np.ones((1, size), dtype=np.int64)
