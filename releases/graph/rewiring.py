"""Shuffle a synthetic graph's edges, keeping every degree and the edge counts between groups.

In one swap, two nodes x and w of the same group trade neighbours: x–u and w–y become x–y and w–u.
"""

import numpy as np

from dprelease.mechanisms.compiling import compiled
from dprelease.mechanisms.propagation import neighbour_lists
from dprelease.releases.graph.trusted.structure import Ints, count_triangles, simple_edges

_SWAPS_PER_EDGE = 5
_LEAST_SWAPS = 200_000
_READS_PER_SWAP = 600  # on average: next to large hubs fewer swaps are tried, so time stays linear
_TOLERANCE = 0.005
_CLOSE_ENOUGH = 0.9


def shuffle(edges: Ints, labels: Ints, random: np.random.Generator) -> Ints:
    """A random graph with the same degrees and the same edge counts within and between groups."""
    return _swapped(edges, labels, None, random)


def match_triangles(edges: Ints, labels: Ints, target: int, random: np.random.Generator) -> Ints:
    """Shuffle while steering the number of triangles to `target`, as far as the degrees allow."""
    edges = _swapped(edges, labels, target, random)
    if count_triangles(edges, len(labels)) < _CLOSE_ENOUGH * target:
        # Noisy groups cut through the real cliques, so let wedges close across them.
        edges = _swapped(edges, np.zeros_like(labels), target, random, mix=False)
    return edges


def _swapped(
    edges: Ints, labels: Ints, target: int | None, random: np.random.Generator, mix: bool = True
) -> Ints:
    if len(edges) < 2:
        return edges
    nodes = len(labels)
    order = np.argsort(labels, kind="stable")  # each group's neighbour lists become one stretch
    starts, neighbours = neighbour_lists(np.argsort(order)[edges], nodes)
    owners = np.repeat(np.arange(nodes), np.diff(starts))
    group_starts = starts[np.searchsorted(labels[order], np.arange(labels.max() + 2))]
    surplus = 0 if target is None else count_triangles(edges, nodes) - target
    slack = np.inf if target is None else _TOLERANCE * target
    swaps = max(_SWAPS_PER_EDGE * len(edges), min(_LEAST_SWAPS, 100 * len(edges)))
    _swap(
        starts, neighbours, owners, labels[order], group_starts, surplus, slack, mix, swaps, random
    )
    return simple_edges(order[np.column_stack([owners, neighbours])], nodes)


@compiled
def _swap(
    starts: Ints,
    neighbours: Ints,
    owners: Ints,
    labels: Ints,
    group_starts: Ints,
    surplus: int,
    slack: float,
    mix: bool,
    swaps: int,
    random: np.random.Generator,
) -> None:
    """Take each swap that leaves the surplus of triangles within `slack` of 0, or no further off.

    Unless `mix`, take only those that make up a shortfall.
    """
    marks = np.zeros(len(labels), np.int8)
    reads_left = swaps * _READS_PER_SWAP
    for _ in range(swaps):
        first = _pick(0, len(owners), random)
        x, u = owners[first], neighbours[first]
        if surplus < -slack / 2:  # close a wedge u–middle–w
            middle = neighbours[_pick(starts[u], starts[u + 1], random)]
            w = neighbours[_pick(starts[middle], starts[middle + 1], random)]
            second = _pick(starts[w], starts[w + 1], random)
        else:
            second = _pick(group_starts[labels[x]], group_starts[labels[x] + 1], random)
        w, y = owners[second], neighbours[second]
        if labels[w] != labels[x] or w in (x, u) or y in (x, u):
            continue
        of_x, of_u = neighbours[starts[x] : starts[x + 1]], neighbours[starts[u] : starts[u + 1]]
        of_w, of_y = neighbours[starts[w] : starts[w + 1]], neighbours[starts[y] : starts[y + 1]]
        reads_left -= len(of_x) + len(of_u) + len(of_w) + len(of_y)
        if reads_left < 0:
            return
        if _find(of_x, y) >= 0 or _find(of_w, u) >= 0:
            continue
        if slack < np.inf:
            after = surplus + _triangles_gained(of_x, of_u, of_w, of_y, x, u, w, y, marks)
            if abs(after) > max(abs(surplus), slack) or not (mix or surplus < min(after, 0)):
                continue
            surplus = after
        neighbours[first], neighbours[second] = y, u
        of_u[_find(of_u, x)], of_y[_find(of_y, w)] = w, x


@compiled
def _triangles_gained(
    of_x: Ints, of_u: Ints, of_w: Ints, of_y: Ints, x: int, u: int, w: int, y: int, marks: Ints
) -> int:
    """Σ (A[u,z] − A[y,z]) × (A[w,z] − A[x,z]) over all other nodes z.

    No triangle lies within the four nodes, before or after: of each three, two are not joined.
    """
    for z in of_u:
        marks[z] += 1
    for z in of_y:
        marks[z] -= 1
    marks[x] = marks[u] = marks[w] = marks[y] = 0
    gained = 0
    for z in of_w:
        gained += marks[z]
    for z in of_x:
        gained -= marks[z]
    for z in of_u:
        marks[z] = 0
    for z in of_y:
        marks[z] = 0
    return gained


@compiled
def _pick(low: int, high: int, random: np.random.Generator) -> int:
    return low + int(random.random() * (high - low))


@compiled
def _find(values: Ints, wanted: int) -> int:
    for place in range(len(values)):
        if values[place] == wanted:
            return place
    return -1
