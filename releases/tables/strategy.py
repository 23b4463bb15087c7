"""Choosing each dimension's hierarchy, from the public tables alone."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from dprelease.errors import InputError
from dprelease.releases.tables.hierarchy import Array, Hierarchy, Lattice, Marginal, below, refine
from dprelease.releases.tables.tabulation import Tabulation, Totals

MOST_MARGINALS = 5000
MOST_MARGINAL_CELLS = 8_000_000
_SEARCH_WORK = 200_000  # marginals weighed, over all the hierarchies tried
_MOST_TRIED = 150
_LEAST_LOAD = 1e-9  # of the largest: every residual is measured

Chain = list[list[Array]]  # for each level, the partitions that it brings in


@dataclass(frozen=True, eq=False)
class Workload:
    """What has to be measured."""

    lattice: Lattice
    marginals: list[Marginal]  # those that the tables need and all below them, the total first
    exact: dict[Marginal, Array]  # marginals that the known totals give in full
    loads: dict[Marginal, float]  # for the others: the summed variance that unit noise causes

    def gaussian_costs(self) -> dict[Marginal, float]:
        """The shares of rho are best in proportion to these, and the error is their sum squared."""
        return {
            marginal: math.sqrt(
                load * math.prod(1 - 1 / s.widths.max() for s in self.lattice.steps(marginal))
            )
            for marginal, load in self.loads.items()
        }


def choose_workload(
    atoms: Sequence[int], tables: Sequence[Tabulation], known: Sequence[Totals]
) -> Workload:
    """Nest each dimension's partitions, coarsest first, then merge and swap levels while it helps.

    Partitions that cross are nested through their common refinement.
    """
    every = [*tables, *(totals.tabulation for totals in known)]
    chains = [_first_chain(every, d) for d in range(len(atoms))]
    hierarchies = [_hierarchy(size, chain) for size, chain in zip(atoms, chains, strict=True)]
    for d, chain in enumerate(chains):  # a long chain multiplies the marginals past any limit
        while len(chain) > 1 and _too_many(Lattice(hierarchies), every):
            chain = chains[d] = [
                [*itertools.chain(*chain[n : n + 2])] for n in range(0, len(chain), 2)
            ]
            hierarchies[d] = _hierarchy(atoms[d], chain)
    best = _workload(Lattice(tuple(hierarchies)), tables, known)
    if best is None:
        raise InputError(
            f"These tables and their margins come to more than {MOST_MARGINALS:,} marginals or "
            f"{MOST_MARGINAL_CELLS:,} cells. Give the widest tables fewer columns, in `by` and "
            "`where` together, or fewer bins."
        )
    cost = sum(best.gaussian_costs().values())
    tries = min(_MOST_TRIED, _SEARCH_WORK // (len(best.marginals) + max(atoms, default=0) // 10))
    pending = [(d, n) for d, chain in enumerate(chains) for n in range(2 * len(chain) - 2)]
    while pending and tries:
        (d, number), tries = pending.pop(0), tries - 1
        chain = next(itertools.islice(_neighbours(chains[d]), number, None))
        hierarchies = list(best.lattice.hierarchies)
        hierarchies[d] = _hierarchy(atoms[d], chain)
        tried = _workload(Lattice(hierarchies), tables, known)
        if tried and (lower := sum(tried.gaussian_costs().values())) < cost * (1 - 1e-6):
            best, cost, chains[d] = tried, lower, chain
            pending = [move for move in pending if move[0] != d]
            pending += [(d, n) for n in range(2 * len(chain) - 2)]
    return best


def _first_chain(tabulations: Sequence[Tabulation], dimension: int) -> Chain:
    found = (each.partition(dimension) for each in tabulations if dimension in each.shape)
    distinct = {_canonical(partition): partition for partition in found if partition.any()}
    return [[partition] for partition in sorted(distinct.values(), key=np.max)]


def _canonical(partition: Array) -> bytes:
    return np.unique(partition, return_index=True)[1][partition].tobytes()


def _hierarchy(atoms: int, chain: Chain) -> Hierarchy:
    return Hierarchy(atoms, [refine(*partitions) for partitions in chain])


def _neighbours(chain: Chain) -> Iterator[Chain]:
    for n in range(len(chain) - 1):
        yield [*chain[:n], chain[n] + chain[n + 1], *chain[n + 2 :]]
        yield [*chain[:n], chain[n + 1], chain[n], *chain[n + 2 :]]


def _too_many(lattice: Lattice, tabulations: Sequence[Tabulation]) -> bool:
    return _needed(lattice, [each.marginal(lattice) for each in tabulations]) is None


def _needed(lattice: Lattice, tops: Sequence[Marginal]) -> list[Marginal] | None:
    marginals: set[Marginal] = set()
    for top in tops:
        marginals.update(itertools.islice(below(top), MOST_MARGINALS + 1))
        if len(marginals) > MOST_MARGINALS:
            return None
    return sorted(marginals) if sum(map(lattice.size, marginals)) <= MOST_MARGINAL_CELLS else None


def _workload(
    lattice: Lattice, tables: Sequence[Tabulation], known: Sequence[Totals]
) -> Workload | None:
    every = [*tables, *(totals.tabulation for totals in known)]
    tops = [each.marginal(lattice) for each in every]
    if (marginals := _needed(lattice, tops)) is None:
        return None
    exact = {}
    for totals, top in zip(known, tops[len(tables) :], strict=True):
        matrix = totals.tabulation.matrix(lattice.examples(top))[totals.cells]
        if matrix.nnz == lattice.size(top) and np.diff(matrix.indptr).max() == 1:
            exact[top] = matrix.T @ totals.counts
    loads: dict[Marginal, float] = defaultdict(float)
    for tabulation, top in zip(every, tops, strict=True):
        for marginal, load in zip(below(top), _loads(lattice, tabulation, top), strict=True):
            loads[marginal] += tabulation.importance * load
    least = max(loads.values()) * _LEAST_LOAD
    free = {marginal for top in exact for marginal in below(top)}
    return Workload(
        lattice, marginals, exact, {m: max(loads[m], least) for m in marginals if m not in free}
    )


def _loads(lattice: Lattice, tabulation: Tabulation, top: Marginal) -> list[float]:
    """The variance, summed over the cells, from unit noise on each residual up to `top`."""
    total = np.zeros(1)
    for one, other in itertools.product(tabulation.boxes, repeat=2):
        sides = [
            [
                lattice.hierarchies[d].covariances(one[d], other[d], size, level, [level]).sum()
                for level in range(top[d] + 1)
            ]
            for d, size in tabulation.shape.items()
        ]
        total = total + reduce(lambda a, b: np.outer(a, b).ravel(), sides, np.ones(1))
    return list(total.tolist())
