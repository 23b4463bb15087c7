"""The dK series (Mahadevan et al. 2006): random graphs with the measured degree statistics.

Pygmalion (Sala et al. 2011) and DP-dK (Wang and Wu 2013) count edges by their ends' true degrees,
with noise scaled to those degrees. Here the ends are classed by degrees that are already released,
so an edge is in one count and plain noise suffices.
"""

import math
from fractions import Fraction

import numpy as np

from dprelease.metering import Meter
from dprelease.releases.graph.degrees import (
    MAX_EDGES,
    assign_degrees,
    measure_edges,
    measure_profile,
    measure_sequence,
    measure_size,
)
from dprelease.releases.graph.groups import measure_blocks
from dprelease.releases.graph.network import Network
from dprelease.releases.graph.rewiring import shuffle
from dprelease.releases.graph.trusted.structure import Ints
from dprelease.releases.graph.wiring import round_randomly, wire

_MOST_CLASSES = 256
_MOST_GROWTH = 3  # of the capped degrees' sum, so that a wild edge count does little harm


def dk1(meter: Meter, network: Network) -> Ints:
    """The edge count (Δ = 1) and the sorted degrees (Δ = 2), given to the nodes at random."""
    _, ceiling = measure_size(meter, network)
    return _with_degrees(measure_sequence(meter, network, meter.left, ceiling), meter.random)


def dk1_by_node(meter: Meter, network: Network) -> Ints:
    """The degree histogram (Δ = 2θ) and the edge count (Δ = θ), each under its own cap θ.

    The count can afford a higher cap. The edges that it finds beyond the histogram's go to the
    nodes of highest degree, which the histogram's cap cut off.
    """
    sequence = measure_profile(meter, network, Fraction(2, 3)).sequence()
    noisy, _ = measure_edges(meter, network, meter.left)
    found = int(sequence.sum())
    stubs = min(max(2 * int(noisy.values[0]), 0), _MOST_GROWTH * found, 2 * MAX_EDGES)
    if stubs <= found:
        degrees = sequence * (stubs / max(found, 1))
    else:
        top = np.count_nonzero(sequence >= 0.9 * sequence[0])
        degrees = sequence.astype(np.float64)
        degrees[:top] += (stubs - found) * meter.random.dirichlet(np.ones(top))
    degrees = degrees.clip(max=network.nodes - 1)
    return _with_degrees(round_randomly(degrees, meter.random), meter.random)


def dk2(meter: Meter, network: Network) -> Ints:
    """As `dk1`, then each node's degree (Δ = 2) and the edges between degree classes (Δ = 1)."""
    _, ceiling = measure_size(meter, network)
    sequence = measure_sequence(meter, network, meter.left / 5, ceiling)
    degrees = assign_degrees(meter, network, meter.left * Fraction(3, 4), sequence)
    edges = int(degrees.sum()) // 2
    # The average pair of classes should hold some twenty times the noise.
    affordable = int(math.sqrt(edges * network.strength(meter, meter.left) / 10))
    labels = _degree_classes(degrees, max(1, min(affordable, _MOST_CLASSES)))
    blocks = measure_blocks(meter, network, meter.left, labels, edges)
    return shuffle(wire(degrees, labels, blocks, meter.random), labels, meter.random)


def _with_degrees(sequence: Ints, random: np.random.Generator) -> Ints:
    labels = np.zeros_like(sequence)
    edges = wire(random.permutation(sequence), labels, np.ones((1, 1)), random)
    return shuffle(edges, labels, random)


def _degree_classes(degrees: Ints, most: int) -> Ints:
    """A class for each degree if that few will do, or else ranges with equal numbers of stubs."""
    values, classes, counts = np.unique(degrees, return_inverse=True, return_counts=True)
    if len(values) <= most:
        return classes
    stubs = values * counts
    ranges = (np.cumsum(stubs) - stubs) * most // stubs.sum()
    return np.unique(ranges, return_inverse=True)[1][classes]
