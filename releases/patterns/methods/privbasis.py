"""PrivBasis (Li, Qardaji, Su and Cao 2012)."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction

import networkx as nx
import numpy as np

from dprelease.metering import Meter
from dprelease.releases.patterns.itemsets import MOST_BASIS, subsets, superset_sums
from dprelease.releases.patterns.task import Found, Task
from dprelease.releases.patterns.trusted.codes import Array, Pattern
from dprelease.releases.patterns.trusted.collection import candidate_supports, joined
from dprelease.releases.patterns.trusted.itemsets import basis_cells, item_count_scores

SIZING = Fraction(1, 10)
PICKING = Fraction(2, 5)
SPARE = 1.2  # items and pairs that are picked, for each itemset asked for


def privbasis(meter: Meter, task: Task) -> Found:
    """Find the frequent items and pairs, cover them with small bases, and count within each basis.

    A tenth of the budget picks the number of items (sensitivity 1). Two fifths, in equal parts,
    pick those items and, if one basis cannot hold them, pairs of them (sensitivity 1, monotone).
    The bases follow from those picks alone. The rest counts the cells of w bases (sensitivity w).
    """
    budget, space = task.left(meter), task.space
    scores = item_count_scores(task.records, task.top, space.longest)
    item_count = 1 + meter.select(scores, budget * SIZING)
    pair_count = 0
    if item_count > MOST_BASIS and space.longest > 1:
        pair_count = min(math.ceil(SPARE * task.top) - item_count, math.comb(item_count, 2))
    share = budget * PICKING / (item_count + pair_count)
    items = sorted(_pick(meter, task, [], item_count, share))
    if item_count <= MOST_BASIS and space.longest > 1:
        bases = [tuple(items)]
    else:
        pairs: list[Pattern] = list(itertools.combinations(items, 2)) if pair_count else []
        chosen = _pick(meter, task, pairs, pair_count, share)
        bases = _cover(items, [pairs[at - space.seeds] for at in chosen])
    noisy = meter.noise(basis_cells(task.records, joined(bases)), task.left(meter))
    histograms = np.split(noisy.values, np.cumsum([1 << len(basis) for basis in bases])[:-1])
    pooled: defaultdict[Pattern, Array] = defaultdict(lambda: np.zeros(2))
    for basis, cells in zip(bases, histograms, strict=True):
        for subset, support in zip(subsets(basis), superset_sums(cells), strict=True):
            if 0 < len(subset) <= space.longest:
                pooled[subset] += np.array([1, support]) / 2 ** (len(basis) - len(subset))
    weights, sums = np.array(list(pooled.values())).T
    return Found.estimated(list(pooled), sums / weights, noisy.variance / weights)


def _pick(meter: Meter, task: Task, pairs: list[Pattern], count: int, share: Fraction) -> list[int]:
    """Positions among the seeds and then `pairs`. If there are pairs, only they are picked."""
    listed, picked = joined(pairs), []
    free = np.ones(task.space.seeds + len(pairs), bool)
    free[: task.space.seeds] = not pairs
    for _ in range(count):
        scores = candidate_supports(task.records, listed, np.flatnonzero(~free))
        picked.append(int(np.flatnonzero(free)[meter.select(scores, share)]))
        free[picked[-1]] = False
    return picked


def _cover(items: list[int], pairs: list[Pattern]) -> list[Pattern]:
    """Bases that hold each clique of frequent pairs, of the size that promises the least noise."""
    graph = nx.Graph(pairs)
    graph.add_nodes_from(items)
    found = {part for clique in nx.find_cliques(graph) for part in _parts(sorted(clique))}
    cliques = sorted(found, key=lambda clique: (-len(clique), clique))
    return min(
        (_packed(cliques, size) for size in range(1, MOST_BASIS + 1)),
        key=lambda bases: len(bases) ** 2 * _mean_cells(bases),
    )


def _parts(clique: list[int]) -> list[Pattern]:
    """A clique too large for one basis, as bases that hold every pair of it."""
    if len(clique) <= MOST_BASIS:
        return [tuple(clique)]
    half = MOST_BASIS // 2
    blocks = [clique[start : start + half] for start in range(0, len(clique), half)]
    return [(*one, *other) for one, other in itertools.combinations(blocks, 2)]


def _packed(cliques: list[Pattern], size: int) -> list[Pattern]:
    bases: list[set[int]] = []
    for clique in map(set, cliques):
        homes = [basis for basis in bases if len(basis | clique) <= max(size, len(basis))]
        if homes:
            max(homes, key=lambda basis: len(basis & clique)).update(clique)
        else:
            bases.append(clique)
    return [tuple(sorted(basis)) for basis in bases]


def _mean_cells(bases: list[Pattern]) -> float:
    return sum(len(basis) << len(basis) for basis in bases) / sum(map(len, bases))
