"""A solver's result is within the error that its sensitivity allows, on graphs built against it."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.releases.graph.trusted import spectrum

NODES = 3000


def hidden_clique():
    """91 nodes whose entries in the vector of seed 0 sum to 0, beside smaller decoys."""
    start = np.random.default_rng(0).standard_normal(NODES)
    pairs = np.column_stack(np.triu_indices(700, 1))
    left, right = pairs + 1000, pairs + 2000
    core = np.argsort(abs(start[:900]))[:87]
    wanted, offered = -start[core].sum() - start[left].sum(axis=1), start[right].sum(axis=1)
    order = np.argsort(offered)
    nearest = order[np.searchsorted(offered[order], wanted).clip(max=len(order) - 1)]
    best = np.abs(offered[nearest] - wanted).argmin()
    clique = [*core, *left[best], *right[nearest[best]]]
    free = (node for node in range(NODES) if node not in clique)
    decoy = list(itertools.islice(free, 71))
    edges = [*itertools.combinations(clique, 2), *itertools.combinations(decoy, 2)]
    for size in range(2, 44, 3):
        edges += itertools.product(*(list(itertools.islice(free, size)) for _ in "ab"))
    return pd.DataFrame(edges, columns=["a", "b"])


def test_a_clique_cannot_hide_from_the_solver(ledger):
    end = {"type": "integer", "min": 0, "max": NODES - 1}
    schema = dp.Schema(unit={"edge": ["a", "b"]}, columns={"a": end, "b": end})
    data = ledger.register("g", hidden_clique(), schema, dp.Budget(10**6))
    release = releases.graph_statistic(data, "eigenvalues", top=1, epsilon=10**6)
    assert release.table.eigenvalue[0] == pytest.approx(90, abs=0.01)
    assert "random check" in release.record["notes"][0]


@pytest.mark.parametrize(
    "graph",
    [nx.path_graph(100), nx.gnp_random_graph(150, 0.1, seed=0), nx.ring_of_cliques(12, 9)],
    ids=["path", "random", "cliques"],
)
def test_the_check_passes_only_the_largest_eigenvalues(graph):
    matrix = spectrum.adjacency_matrix(np.array(graph.edges), len(graph)).astype(float)
    values, vectors = np.linalg.eigh(matrix.toarray())
    random = np.random.default_rng(0)

    def passes(ranks, error=0.0):
        return spectrum.is_certified(matrix, values[ranks] + error, vectors.T[ranks], 8, random)

    assert passes([-1, -2, -3])
    assert not passes([-2, -3, -4])
    assert not passes([-1, -2, -6])
    assert not passes([-1, -2, -3], error=0.5 / spectrum.EIGENVALUE_STEPS)
