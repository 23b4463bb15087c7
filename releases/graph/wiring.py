"""Build a graph with given degrees and given numbers of edges within and between groups.

Everything here works on noisy figures. A stub is one end of an edge that is still to be joined.
"""

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms.compiling import compiled
from dprelease.releases.graph.trusted.structure import Floats, Ints, degrees_of, simple_edges

_SCALING_ROUNDS = 50
_REPAIR_ROUNDS = 12


def wire(degrees: Ints, labels: Ints, blocks: Floats, random: np.random.Generator) -> Ints:
    """Edges that meet the degrees as far as a simple graph can, packed into cliques inside groups.

    `blocks` is symmetric, and holds the edges between each two groups and within each. It gives
    proportions only. `rewiring` then loosens the cliques.
    """
    nodes = len(degrees)
    volumes = np.bincount(labels, degrees, len(blocks)).astype(np.float64)
    stubs = _scaled_to(volumes, blocks + np.diag(np.diag(blocks)))
    share_inside = np.diag(stubs) / np.maximum(volumes, 1)
    wanted = np.minimum(round_randomly(degrees * share_inside[labels], random), degrees)
    order = np.lexsort((random.random(nodes), -wanted, labels))
    inside = _pack_cliques(order, labels, wanted)
    between = _join_groups(degrees - degrees_of(inside, nodes), labels, stubs, random)
    return _repair(simple_edges(np.concatenate([inside, between]), nodes), degrees, random)


def round_randomly(values: NDArray[np.floating], random: np.random.Generator) -> Ints:
    """Whole numbers with these means."""
    return np.floor(values + random.random(values.shape)).astype(np.int64)


def _scaled_to(volumes: Floats, stubs: Floats) -> Floats:
    """The symmetric rescaling of `stubs` whose rows add up to `volumes`."""
    stubs = stubs + 1e-9 * np.outer(volumes, volumes) / max(volumes.sum(), 1)
    for _ in range(_SCALING_ROUNDS):
        factors = np.sqrt(volumes / np.maximum(stubs.sum(axis=1), 1e-30))
        stubs = stubs * np.outer(factors, factors)
    return stubs


@compiled
def _pack_cliques(order: Ints, labels: Ints, wanted: Ints) -> Ints:
    """Each node in turn joins the next nodes of its group that still have stubs."""
    left = wanted[order]
    following = np.arange(1, len(order) + 1)
    edges = np.empty((left.sum() // 2, 2), np.int64)
    count = 0
    for place in range(len(order)):
        last, other = place, following[place]
        while left[place] and other < len(order) and labels[order[other]] == labels[order[place]]:
            if left[other]:
                edges[count, 0], edges[count, 1] = order[place], order[other]
                count += 1
                left[place] -= 1
                left[other] -= 1
                last = other
            else:
                following[last] = following[other]
            other = following[other]
    return edges[:count]


def _join_groups(free: Ints, labels: Ints, stubs: Floats, random: np.random.Generator) -> Ints:
    """Pair free stubs at random, `stubs[a, b]` of them between groups a and b while they last."""
    first, second = np.triu_indices(len(stubs), 1)
    counts = round_randomly(stubs[first, second], random)
    ends = random.permutation(np.repeat(np.column_stack([first, second]), counts, axis=0)).ravel()
    owners = random.permutation(np.repeat(np.arange(len(free)), free))
    owners = owners[np.argsort(labels[owners], kind="stable")]
    bounds = np.searchsorted(labels[owners], np.arange(len(stubs) + 1))
    by_group = np.argsort(ends, kind="stable")
    groups = ends[by_group]
    slots = np.empty_like(ends)
    slots[by_group] = bounds[groups] + np.arange(len(ends)) - np.searchsorted(groups, groups)
    served = (slots < bounds[ends + 1]).reshape(-1, 2).all(axis=1)
    return np.asarray(owners[slots.reshape(-1, 2)[served]])


def _repair(edges: Ints, degrees: Ints, random: np.random.Generator) -> Ints:
    """Pair the stubs that loops and repeats left over, whatever their groups."""
    nodes = len(degrees)
    for attempt in range(_REPAIR_ROUNDS):
        spare = random.permutation(np.repeat(np.arange(nodes), degrees - degrees_of(edges, nodes)))
        pairs = spare[: len(spare) // 2 * 2].reshape(-1, 2)
        if len(pairs) == 0:
            break
        if attempt < 2:
            edges = simple_edges(np.concatenate([edges, pairs]), nodes)
        else:
            edges = _splice(edges, pairs[: len(edges)], nodes, random)
    return edges


def _splice(edges: Ints, pairs: Ints, nodes: int, random: np.random.Generator) -> Ints:
    """Stubs u and v that cannot join each other replace an edge x–y with u–x and v–y."""
    cut = random.choice(len(edges), len(pairs), replace=False)
    new = np.sort(np.stack([pairs, edges[cut]], axis=2), axis=2)
    keys, present = new[..., 0] * nodes + new[..., 1], edges[:, 0] * nodes + edges[:, 1]
    taken = present[np.searchsorted(present, keys).clip(max=len(present) - 1)] == keys
    works = ~(taken | (new[..., 0] == new[..., 1])).any(axis=1)
    kept = np.delete(edges, cut[works], axis=0)
    return simple_edges(np.concatenate([kept, new[works].reshape(-1, 2)]), nodes)
