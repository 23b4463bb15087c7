"""Draw a number of distinct edges from a distribution over pairs, without listing the pairs."""

from collections.abc import Callable

import numpy as np

from dprelease.releases.graph.trusted.structure import Floats, Ints, no_edges, simple_edges

_ROUNDS = 30


def distinct_edges(propose: Callable[[int], Ints], count: int, nodes: int) -> Ints:
    """`propose(k)` gives at most k pairs. The result falls short if new ones become too rare."""
    edges = no_edges()
    for _ in range(_ROUNDS):
        if len(edges) < count:
            edges = simple_edges(np.concatenate([edges, propose(count - len(edges))]), nodes)
    return edges


def weighted_draws(weights: Floats, size: int, random: np.random.Generator) -> Ints:
    """Positions drawn in proportion to their weights, which must not all be 0."""
    return random.permutation(
        np.repeat(np.arange(len(weights)), random.multinomial(size, weights / weights.sum()))
    )
