"""Degrees, communities and triangles, each measured where it is cheapest, then met together."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dprelease.metering import Meter
from dprelease.releases.graph.degrees import assign_degrees, measure_sequence, measure_size
from dprelease.releases.graph.groups import find_communities, group_count, measure_blocks
from dprelease.releases.graph.network import Network
from dprelease.releases.graph.rewiring import match_triangles
from dprelease.releases.graph.trusted import measures
from dprelease.releases.graph.trusted.structure import Floats, Ints, count_triangles
from dprelease.releases.graph.wiring import wire

_NODE_DEGREE_PART = Fraction(1, 4)
_TIGHTENINGS = 3


@dataclass(frozen=True)
class Outline:
    """Each node's degree and community, and the edges within and between communities."""

    degrees: Ints
    labels: Ints
    blocks: Floats


def auto(meter: Meter, network: Network) -> Ints:
    """The edge count (Δ = 1), sorted degrees (Δ = 2), triangles (the ladder), each node's degree
    (Δ = 2), communities (label propagation) and edges between them (Δ = 1), in sequence.

    A figure for the whole graph gets the epsilon that makes its noise small beside a graph of this
    size. Figures for single nodes never have enough, so they get the rest.
    """
    edges, ceiling = measure_size(meter, network)
    share = network.share_for(meter, 200 / network.nodes, 0.05, 0.3)
    sequence = measure_sequence(meter, network, share, ceiling)
    share = network.share_for(meter, 25 / math.sqrt(edges + 1), 0.06, 0.3)
    graph = measures.adjacency(network.records)
    triangles = max(0, meter.measure(measures.triangle_ladder, graph, share, network.nodes))
    outline = measure_outline(meter, network, meter.left, sequence)
    # No graph has more triangles than a third of its wedges.
    triangles = min(triangles, int((sequence * (sequence - 1.0)).sum() / 6))
    packed = _wire_tightened(outline, triangles, network.strength(meter), meter.random)
    return match_triangles(packed, outline.labels, triangles, meter.random)


def measure_outline(meter: Meter, network: Network, share: Fraction, sequence: Ints) -> Outline:
    edges = int(sequence.sum()) // 2
    rest = share * (1 - _NODE_DEGREE_PART)
    mean_degree = 2 * edges / max(int(np.count_nonzero(sequence)), 1)
    groups = group_count(network.strength(meter, rest), mean_degree)
    if groups == 1:
        degrees = assign_degrees(meter, network, share, sequence)
        return Outline(degrees, np.zeros_like(degrees), np.ones((1, 1)))
    degrees = assign_degrees(meter, network, share - rest, sequence)
    counting = network.share_for(meter, 10 * groups**2 / max(edges, 1), 0.01, 0.1)
    labels = find_communities(meter, network, rest - counting, degrees, groups)
    return Outline(degrees, labels, measure_blocks(meter, network, counting, labels, edges))


def _wire_tightened(
    outline: Outline, triangles: int, strength: float, random: np.random.Generator
) -> Ints:
    """Misplaced nodes make communities look more mixed than they are, so move edges inwards: up to
    half of those between communities for the noise, and more if the triangles need the room.
    """
    within = np.diag(np.diag(outline.blocks))
    mixing = 1 - min(0.5, 1.5 / strength)
    for _ in range(_TIGHTENINGS):
        blocks = within + mixing * (outline.blocks - within)
        edges = wire(outline.degrees, outline.labels, blocks, random)
        if len(blocks) == 1 or count_triangles(edges, len(outline.labels)) >= triangles:
            break
        mixing /= 2
    return edges
