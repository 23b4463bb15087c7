"""Find groups of nodes privately, and count the edges within and between them."""

import math
from fractions import Fraction

import numpy as np

from dprelease.mechanisms.propagation import Ballot
from dprelease.metering import Meter
from dprelease.releases.graph.degrees import falling_order
from dprelease.releases.graph.network import Network
from dprelease.releases.graph.trusted import measures
from dprelease.releases.graph.trusted.structure import Floats, Ints
from dprelease.releases.inference.tidying import non_negative

_MOST_GROUPS = 48
_MOST_PASSES = 5
_AMPLE_STRENGTH = 2  # a single neighbour then outweighs the noise, and a second pass helps more


def group_count(strength: float, mean_degree: float) -> int:
    """More groups fit the graph better, but each is one more rival that noise can make win."""
    evidence = min(strength, 2 * _AMPLE_STRENGTH) * mean_degree
    return max(1, min(round(1.4 * math.sqrt(evidence)), _MOST_GROUPS))


def find_communities(
    meter: Meter, network: Network, share: Fraction, degrees: Ints, groups: int
) -> Ints:
    """Hubs choose a group first and the other nodes follow them, so each edge is paid for once."""
    passes = max(1, min(int(network.strength(meter, share) / _AMPLE_STRENGTH), _MOST_PASSES))
    order, graph = falling_order(degrees, meter.random), measures.adjacency(network.records)

    def one_pass(start: Ints | None) -> Ints:
        ballot = Ballot(order=order, groups=groups, start=start, weights=degrees)
        return meter.measure(measures.propagation, graph, share / passes, ballot)

    labels = one_pass(None)
    for _ in range(passes - 1):
        labels = one_pass(labels)
    return labels


def measure_blocks(
    meter: Meter, network: Network, share: Fraction, labels: Ints, edges: int
) -> Floats:
    """A symmetric matrix of the edges within and between groups, about `edges` in all."""
    groups = int(labels.max()) + 1
    noisy = meter.noise(measures.block_counts(network.records, labels, groups), share)
    upper = np.zeros((groups, groups))
    upper[np.triu_indices(groups)] = non_negative(noisy.values.astype(np.float64), edges)
    return upper + np.triu(upper, 1).T
