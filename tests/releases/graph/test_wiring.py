import networkx as nx
import numpy as np
import pytest

from dprelease.releases.graph.rewiring import match_triangles, shuffle
from dprelease.releases.graph.trusted.structure import count_triangles, degrees_of, simple_edges
from dprelease.releases.graph.wiring import wire

NODES = 400
EDGES = np.array(nx.powerlaw_cluster_graph(NODES, 5, 0.5, seed=0).edges)
DEGREES = degrees_of(EDGES, NODES)
LABELS = np.arange(NODES) % 3


def blocks_of(edges):
    counts = np.zeros((3, 3))
    np.add.at(counts, tuple(np.sort(LABELS[edges]).T), 1)
    return counts + np.triu(counts, 1).T


def test_wiring_meets_degrees_and_blocks():
    edges = wire(DEGREES, LABELS, blocks_of(EDGES), np.random.default_rng(0))
    assert len(simple_edges(edges, NODES)) == len(edges)
    assert (degrees_of(edges, NODES) == DEGREES).all()
    assert blocks_of(edges) == pytest.approx(blocks_of(EDGES), rel=0.15)


@pytest.mark.parametrize(
    "degrees", [[0, 0], [1, 0], [3, 0, 0, 0], [3, 3, 1, 1], [4] * 5, [2, 0, 2]]
)
def test_impossible_degrees_are_never_exceeded(degrees):
    degrees = np.array(degrees)
    edges = wire(degrees, np.arange(len(degrees)) % 2, np.zeros((2, 2)), np.random.default_rng(0))
    assert (degrees_of(edges, len(degrees)) <= degrees).all()


def test_shuffling_changes_edges_but_not_degrees_or_blocks():
    edges = shuffle(EDGES, LABELS, np.random.default_rng(0))
    assert (degrees_of(edges, NODES) == DEGREES).all()
    assert (blocks_of(edges) == blocks_of(EDGES)).all()
    assert len(simple_edges(np.concatenate([edges, EDGES]), NODES)) > 1.8 * len(EDGES)


@pytest.mark.parametrize("factor", [0.2, 1, 1.5])
def test_triangles_are_steered_either_way(factor):
    target = int(factor * count_triangles(EDGES, NODES))
    edges = match_triangles(EDGES, LABELS, target, np.random.default_rng(0))
    assert (degrees_of(edges, NODES) == DEGREES).all()
    assert count_triangles(edges, NODES) == pytest.approx(target, rel=0.01)
