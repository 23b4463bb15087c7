"""Small connected labelled graphs, each spelled in one way only.

A pattern is five numbers for each edge: its two nodes, the earlier first, then the first node's
label, the edge's label and the second node's label. Every node but 0 is joined to an earlier one.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from dprelease.releases.patterns.alphabet import Alphabet
from dprelease.releases.patterns.task import Space
from dprelease.releases.patterns.trusted.codes import (
    WIDTH,
    Edge,
    Pattern,
    edges_of,
    labels_of,
    seed_number,
)


def canonical(edges: Sequence[Edge]) -> Pattern | None:
    """The least spelling of a graph over all orders of its nodes, or None if it is in pieces."""
    labels = labels_of(edges)
    around: dict[int, dict[int, int]] = {node: {} for node in labels}
    for a, b, _, bond, _ in edges:
        around[a][b] = around[b][a] = bond
    least = min(labels.values())
    orders: list[tuple[int, ...]] = [(node,) for node in labels if labels[node] == least]
    spelling: Pattern = ()
    for place in range(1, len(labels)):
        steps: dict[Pattern, list[tuple[int, ...]]] = {}
        for order in orders:
            fringe = {node for placed in order for node in around[placed]}.difference(order)
            # Twins lead to the same spellings. Trying both would take factorial time on a star.
            twins = {(labels[node], *sorted(around[node].items())): node for node in fringe}
            for node in twins.values():
                step: Pattern = ()
                for at, placed in enumerate(order):
                    if node in around[placed]:
                        step += at, place, labels[placed], around[placed][node], labels[node]
                steps.setdefault(step, []).append((*order, node))
        if not steps:
            return None
        spelling += min(steps)
        orders = steps[min(steps)]
    return spelling


@functools.lru_cache(maxsize=2**16)
def _parents(pattern: Pattern) -> tuple[Pattern, ...]:
    edges = edges_of(pattern)
    smaller = (canonical(edges[:at] + edges[at + 1 :]) for at in range(len(edges)))
    return tuple(filter(None, smaller)) if len(edges) > 1 else ()


@functools.lru_cache(maxsize=2**16)
def _grown(pattern: Pattern, seed: Pattern) -> tuple[Pattern, ...]:
    edges = edges_of(pattern)
    labels, joined = labels_of(edges), {edge[:2] for edge in edges}
    low, bond, high = seed[2:]
    added = [
        (a, b, one, bond, other)
        for one, other in dict.fromkeys([(low, high), (high, low)])
        for a in labels
        for b in range(a + 1, len(labels) + 1)
        if labels[a] == one and labels.get(b, other) == other and (a, b) not in joined
    ]
    return tuple(dict.fromkeys(filter(None, (canonical([*edges, edge]) for edge in added))))


class Shapes(Space):
    """A length is a number of edges. Without `bonds`, every edge has the label 0."""

    def __init__(self, labels: Alphabet, bonds: Alphabet | None, longest: int) -> None:
        self._labels = labels
        self._bonds = bonds
        self._bond_count = bonds.coding.size if bonds else 1
        self.seeds = seed_number(0, labels.coding.size, 0, self._bond_count)
        self.longest = longest

    def seed(self, number: int) -> Pattern:
        pair, bond = divmod(number, self._bond_count)
        high = (math.isqrt(8 * pair + 1) - 1) // 2
        return 0, 1, pair - high * (high + 1) // 2, bond, high

    def length(self, pattern: Pattern) -> int:
        return len(pattern) // WIDTH

    def parents(self, pattern: Pattern) -> tuple[Pattern, ...]:
        return _parents(pattern)

    def extensions(self, pattern: Pattern, seeds: Sequence[Pattern]) -> Iterator[Pattern]:
        return (longer for seed in seeds for longer in _grown(pattern, seed))

    def spelled(self, pattern: Pattern) -> list[Any]:
        name, bonds = self._labels.label, self._bonds
        return [
            [a, b, name(one), name(other), *([bonds.label(bond)] if bonds else [])]
            for a, b, one, bond, other in edges_of(pattern)
        ]
