import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import adjusted_mutual_info_score

import dprelease as dp
from dprelease import releases
from dprelease.releases.graph import METHODS

TOWNS = nx.planted_partition_graph(4, 100, 0.3, 0.01, seed=0)
HUBS = nx.powerlaw_cluster_graph(1500, 6, 0.8, seed=0)


def degrees(graph):
    return [graph.degree[node] for node in sorted(graph)]


def degree_distance(one, other):
    return ks_2samp(degrees(one), degrees(other), method="asymp").statistic


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_a_simple_graph_of_about_the_right_size(register, method):
    data = register(TOWNS)
    release = releases.graph(data, method=method, epsilon=2, seed=0)
    assert list(release.table) == ["a", "b"]
    assert (release.table.a < release.table.b).all()
    assert not release.table.duplicated().any()
    assert len(release.table) == pytest.approx(TOWNS.number_of_edges(), rel=0.1)
    assert sorted(release.to_networkx()) == sorted(TOWNS)
    assert data.remaining() == 10**6 - 2


@pytest.mark.parametrize("method", ["auto", "spectral", "hrg", "privgraph"])
def test_communities_survive_at_ample_epsilon(register, method):
    graph = releases.graph(register(TOWNS), method=method, epsilon=30, seed=0).to_networkx()
    found = nx.community.louvain_communities(graph, seed=0)
    labels = {node: number for number, nodes in enumerate(found) for node in nodes}
    assert adjusted_mutual_info_score(np.arange(400) // 100, [labels[v] for v in range(400)]) > 0.3


def test_auto_keeps_degrees_and_transitivity(register):
    graph = releases.graph(register(HUBS), epsilon=2, seed=0).to_networkx()
    assert degree_distance(graph, HUBS) < 0.08
    assert np.corrcoef(degrees(graph), degrees(HUBS))[0, 1] > 0.8
    assert nx.transitivity(graph) == pytest.approx(nx.transitivity(HUBS), rel=0.2)


def test_only_the_second_dk_series_keeps_assortativity(register):
    real = nx.disjoint_union(
        nx.random_regular_graph(3, 300, 0), nx.random_regular_graph(30, 100, 0)
    )
    for method, expected in (("dk", 1), ("dk1", 0)):
        graph = releases.graph(register(real), method=method, epsilon=8, seed=0).to_networkx()
        assert nx.degree_assortativity_coefficient(graph) == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("epsilon", ["1e-9", 0.001, 10**6])
def test_tiny_and_empty_graphs_at_extreme_epsilons(register, method, epsilon):
    for kind in ["edge", "node"] if "node" in METHODS[method].units else ["edge"]:
        for real in (nx.empty_graph(30), nx.complete_graph(2), nx.complete_graph(6)):
            graph = releases.graph(register(real, kind), method=method, epsilon=epsilon, seed=0)
            assert len(graph.to_networkx()) == len(real)
            if epsilon == 10**6:
                assert len(graph.table) == pytest.approx(real.number_of_edges(), rel=0.2)


def test_noise_cannot_make_a_huge_graph(register):
    data = register(nx.path_graph(3000))
    for method in METHODS:
        assert len(releases.graph(data, method=method, epsilon=0.001, seed=1).table) < 100_000


def test_node_privacy_keeps_the_size_and_degrees(register):
    release = releases.graph(register(HUBS, "node"), epsilon=5, seed=0)
    assert release.record["unit"] == "all edges of one node"
    assert len(release.table) == pytest.approx(HUBS.number_of_edges(), rel=0.15)
    assert degree_distance(release.to_networkx(), HUBS) < 0.2


@pytest.mark.parametrize("method", ["spectral", "hrg", "privgraph"])
def test_edge_methods_are_refused_for_a_node_unit_before_the_charge(register, method):
    data = register(TOWNS, "node")
    with pytest.raises(dp.InputError, match="protects single edges"):
        releases.graph(data, method=method, epsilon=1)
    assert data.remaining() == 10**6


def test_k_edges_run_at_a_kth_of_epsilon(register):
    single = releases.graph(register(TOWNS), epsilon=1, seed=0)
    triple = releases.graph(register(TOWNS, max_rows=3), epsilon=3, seed=0)
    assert triple.table.equals(single.table)


def test_text_nodes_with_repeats_loops_and_isolated_nodes(ledger, tmp_path):
    node = {"type": "category", "values": ["ann", "b <&> b", "cy", "alone"]}
    schema = dp.Schema(unit={"edge": ["from", "to"]}, columns={"from": node, "to": node})
    pairs = [("ann", "b <&> b"), ("b <&> b", "ann"), ("cy", "cy"), ("cy", "ann"), ("cy", "ann")]
    frame = pd.DataFrame(pairs, columns=["from", "to"])
    data = ledger.register("names", frame, schema, dp.Budget(epsilon=10**6))
    release = releases.graph(data, epsilon=10**6, name="first")
    assert release.table.to_numpy().tolist() == [["ann", "b <&> b"], ["ann", "cy"]]
    ledger.show("first").save(tmp_path / "out.graphml")
    assert nx.read_graphml(tmp_path / "out.graphml").adj == release.to_networkx().adj
    points = release.plot().axes[0].lines[0].get_xydata()
    assert points.tolist() == [[0, 1], [1, 2], [2, 1]]


def test_where_selects_edges_and_integer_nodes_keep_their_offset(ledger):
    node = {"type": "integer", "min": -2, "max": 2}
    columns = {"a": node, "b": node, "kind": {"type": "category", "values": ["work", "home"]}}
    schema = dp.Schema(unit={"edge": ["a", "b"]}, columns=columns)
    frame = pd.DataFrame({"a": [2, 0], "b": [-2, 1], "kind": ["work", "home"]})
    data = ledger.register("ties", frame, schema, dp.Budget(epsilon=10**6))
    release = releases.graph(data.where("kind = 'work'"), epsilon=10**6)
    assert release.table.to_numpy().tolist() == [[-2, 2]]


@pytest.mark.parametrize(
    ("unit", "highest", "options", "message"),
    [
        ("row", 9, {}, "needs a graph"),
        ({"edge": ["a", "b"]}, 10**12, {}, "2,000,000 nodes"),
        ({"edge": ["a", "b"]}, 10**6, {"method": "spectral"}, "500,000 nodes"),
        ({"edge": ["a", "b"]}, 9, {"method": "best"}, "Choose from"),
        ({"edge": ["a", "b"]}, 9, {"max_degree": 3}, "for a node unit"),
        ({"node": ["a", "b"]}, 9, {"max_degree": 0}, "whole number"),
        ({"node": ["a", "b"]}, 9, {"max_degree": 2.5}, "whole number"),
    ],
)
def test_bad_requests_cost_nothing(ledger, unit, highest, options, message):
    node = {"type": "integer", "min": 0, "max": highest}
    schema = dp.Schema(unit=unit, columns={"a": node, "b": node})
    data = ledger.register("g", pd.DataFrame({"a": [0], "b": [1]}), schema, dp.Budget(epsilon=1))
    with pytest.raises(dp.InputError, match=message):
        releases.graph(data, epsilon=1, **options)
    assert data.remaining() == 1
