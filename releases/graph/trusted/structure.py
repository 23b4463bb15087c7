"""Exact figures of a graph, given as an array of distinct edges on nodes numbered from 0."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms.compiling import compiled
from dprelease.mechanisms.propagation import neighbour_lists

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]


def no_edges() -> Ints:
    return np.empty((0, 2), np.int64)


def pairs_among(nodes: int) -> int:
    return nodes * (nodes - 1) // 2


def simple_edges(pairs: Ints, nodes: int) -> Ints:
    """The pairs without loops or repeats, each with its smaller end first, sorted."""
    low, high = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1).T
    keys = np.sort(low * nodes + high)
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], nodes))


def degrees_of(edges: Ints, nodes: int) -> Ints:
    return np.bincount(edges.ravel(), minlength=nodes)


def at_least(values: Ints, highest: int) -> Ints:
    """How many of the values reach 1, 2, …, `highest`.

    Applied to such counts, it gives back the values in falling order, cut off at `highest`.
    """
    counts = np.bincount(np.minimum(values, highest), minlength=highest + 1)
    return np.cumsum(counts[::-1])[::-1][1:]


def count_triangles(edges: Ints, nodes: int) -> int:
    return int(_count_triangles(*_by_falling_degree(edges, nodes)))


def most_shared_neighbours(edges: Ints, nodes: int) -> int:
    """The most neighbours that any two nodes have in common, or 1 if that is more."""
    return int(_most_shared(*_by_falling_degree(edges, nodes)))


def cap_degrees(edges: Ints, nodes: int, cap: int) -> Ints:
    """Keep each edge in turn while both its ends have fewer than `cap` (Day, Li and Lyu 2016).

    The turns follow a fixed scramble of the two node numbers, so no edge affects another's place.

    Give a node that had no edges any number of them. At most `cap` are kept. Add those one at a
    time: each raises its far end's degree by 1, which may push out one later edge there, which may
    let in one later edge at that edge's other end, and so on. Degrees along this path are restored,
    and only its last node changes, by 1. So the other nodes' degrees move by at most `cap` in all,
    and the number of edges rises by between 0 and `cap`.
    """
    low, high = np.sort(edges, axis=1).T
    scrambled = (low * nodes + high).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    ordered = edges[np.argsort(scrambled)]  # an odd factor is one-to-one, so there are no ties
    return np.asarray(ordered[_fits_under_cap(ordered, nodes, cap)])


def _by_falling_degree(edges: Ints, nodes: int) -> tuple[Ints, Ints]:
    rank = np.empty(nodes, np.int64)
    rank[np.argsort(-degrees_of(edges, nodes))] = np.arange(nodes)
    return neighbour_lists(rank[edges], nodes)


@compiled
def _count_triangles(starts: Ints, neighbours: Ints) -> int:
    """Walks only towards higher degrees, which bounds the work by edges^1.5."""
    marked_by = np.full(len(starts), -1)
    total = 0
    for node in range(len(starts) - 1):
        for slot in range(starts[node], starts[node + 1]):
            middle = neighbours[slot]
            if middle > node:
                break
            for far in neighbours[starts[middle] : starts[middle + 1]]:
                if far > middle:
                    break
                total += marked_by[far] == node
            marked_by[middle] = node
    return total


@compiled
def _most_shared(starts: Ints, neighbours: Ints) -> int:
    shared = np.zeros(len(starts), np.int64)
    counted_for = np.full(len(starts), -1)
    best = 1
    for node in range(len(starts) - 1):
        if starts[node + 1] - starts[node] <= best:
            break
        # The largest neighbour's list is searched, not walked: one hub would make this quadratic.
        hub = neighbours[starts[node]]
        of_hub = neighbours[starts[hub] : starts[hub + 1]]
        for middle in neighbours[starts[node] + 1 : starts[node + 1]]:
            for far in neighbours[starts[middle] : starts[middle + 1]]:
                if far >= node:
                    break
                shared[far] = shared[far] + 1 if counted_for[far] == node else 1
                counted_for[far] = node
                if shared[far] >= best:
                    place = min(np.searchsorted(of_hub, far), len(of_hub) - 1)
                    best = shared[far] + (of_hub[place] == far)
    return best


@compiled
def _fits_under_cap(edges: Ints, nodes: int, cap: int) -> NDArray[np.bool_]:
    degrees = np.zeros(nodes, np.int64)
    kept = np.zeros(len(edges), np.bool_)
    for row in range(len(edges)):
        left, right = edges[row, 0], edges[row, 1]
        if degrees[left] < cap and degrees[right] < cap:
            kept[row] = True
            degrees[left] += 1
            degrees[right] += 1
    return kept


@dataclass(frozen=True, eq=False)
class Regions:
    """A binary tree over the nodes in `order`. Region 0 is the root.

    `spans[r]` is (start, cut, stop) in that order. An inner region holds the pairs that its cut
    separates, and has the children `children[r]` and the next. A leaf has cut = stop, and holds
    all the pairs within it.
    """

    order: Ints
    spans: Ints
    children: Ints

    def regions_of(self, edges: Ints) -> Ints:
        low, high = np.sort(np.argsort(self.order)[edges], axis=1).T
        regions = np.zeros(len(edges), np.int64)
        moving = np.arange(len(edges))
        while len(moving):
            cuts, first = self.spans[regions[moving], 1], self.children[regions[moving]]
            right = low[moving] >= cuts
            descends = (first > 0) & (right | (high[moving] < cuts))
            moving = moving[descends]
            regions[moving] = (first + right)[descends]
        return regions
