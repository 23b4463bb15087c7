"""The fast graph figures against slow, obvious ones, and their sensitivities by brute force."""

import itertools

import networkx as nx
import numpy as np
import pytest

from dprelease.releases.graph.dendrogram import Dendrogram
from dprelease.releases.graph.trusted import measures, structure
from dprelease.releases.graph.trusted.spectrum import (
    EIGENVALUE_STEPS,
    adjacency_matrix,
    certified_eigenvalues,
)


def edges_of(graph):
    return np.array(graph.edges, np.int64).reshape(-1, 2)


def random_graphs(count, most_nodes):
    random = np.random.default_rng(0)
    for seed in range(count):
        yield nx.gnp_random_graph(int(random.integers(3, most_nodes)), random.random() ** 2, seed)


def test_triangles_and_shared_neighbours_match_matrix_products():
    for graph in [*random_graphs(300, 25), nx.windmill_graph(5, 3), nx.star_graph(6)]:
        matrix, edges = nx.to_numpy_array(graph), edges_of(graph)
        paths = matrix @ matrix
        assert structure.count_triangles(edges, len(graph)) == (paths * matrix).sum() / 6
        widest = max(1, np.triu(paths, 1).max())
        assert structure.most_shared_neighbours(edges, len(graph)) == widest


def test_one_edge_is_one_step_of_the_ladder_on_all_graphs_of_five_nodes():
    pairs = np.array(list(itertools.combinations(range(5), 2)))
    graphs = [pairs[(mask >> np.arange(10)) % 2 == 1] for mask in range(1024)]
    counts = np.array([structure.count_triangles(edges, 5) for edges in graphs])
    widths = np.array([structure.most_shared_neighbours(edges, 5) for edges in graphs])
    profiles = np.array([measures.degree_profile.__wrapped__(edges, 5, 2) for edges in graphs])
    for bit in range(10):
        other = np.arange(1024) ^ (1 << bit)
        assert (np.abs(counts - counts[other]) <= widths).all()
        assert np.abs(widths - widths[other]).max() == 1
        assert (np.abs(profiles - profiles[other]).sum(axis=1) == 2).all()


@pytest.mark.parametrize("cap", [1, 2, 3])
def test_one_node_reaches_but_never_passes_the_capped_bounds(cap):
    def figures(edges, nodes):
        return (
            measures.capped_edge_count.__wrapped__(edges, nodes, cap)[0],
            measures.capped_profile.__wrapped__(edges, nodes, cap),
            measures.cap_scores.__wrapped__(edges, nodes, [1, cap + 1, 6], [0, 3, 9]),
        )

    changes = []
    for graph in random_graphs(80, 12):
        edges = edges_of(graph)
        count, profile, scores = figures(edges, len(graph))
        for node in graph:
            less = figures(edges[(edges != node).all(axis=1)], len(graph))
            changes.append(
                [count - less[0], abs(profile - less[1]).sum(), abs(scores - less[2]).max()]
            )
    assert np.min(changes) == 0
    assert np.max(changes, axis=0).tolist() == [cap, 2 * cap, 1]


@pytest.mark.parametrize(
    "graph",
    [
        nx.disjoint_union_all([nx.complete_graph(12)] * 20),
        nx.path_graph(400),
        nx.star_graph(300),
        nx.empty_graph(300),
        nx.complete_graph(210),
        nx.convert_node_labels_to_integers(nx.grid_2d_graph(18, 18, periodic=True)),
        nx.barabasi_albert_graph(300, 4, seed=0),
    ],
    ids=["cliques", "path", "star", "empty", "complete", "torus", "hubs"],
)
def test_sparse_eigenvalues_are_well_within_half_a_step(graph):
    expected = np.linalg.eigvalsh(nx.to_numpy_array(graph))[::-1][:8]
    matrix = adjacency_matrix(edges_of(graph), len(graph)).astype(float)
    found = certified_eigenvalues(matrix, 8, np.random.default_rng(0))
    assert found == pytest.approx(expected, abs=0.1 / EIGENVALUE_STEPS)


@pytest.mark.parametrize("nodes", [30, 31])
def test_a_dendrogram_puts_every_pair_in_one_region(nodes):
    random, everything = np.random.default_rng(0), edges_of(nx.complete_graph(nodes))
    edges = edges_of(nx.gnp_random_graph(nodes, 0.3, seed=1))
    tree = Dendrogram.fit(edges, random.permutation(nodes), 6)
    sizes = np.bincount(tree.regions_of(everything), minlength=len(tree.spans))
    assert len(tree.spans) == 13
    sampled = tree.sample(sizes + 5, random)
    assert sorted(np.sort(sampled).tolist()) == everything.tolist()
    assert np.bincount(tree.regions_of(tree.sample(sizes.clip(max=2), random))).max() == 2


def test_a_dendrogram_cuts_between_communities():
    tree = Dendrogram.fit(edges_of(nx.barbell_graph(10, 0)), np.arange(20), 1)
    assert tree.spans[0].tolist() == [0, 10, 20]
