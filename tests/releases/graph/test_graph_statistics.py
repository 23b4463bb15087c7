import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.releases.graph import STATISTICS

HUBS = nx.powerlaw_cluster_graph(300, 5, 0.7, seed=0)


def truth(graph, statistic):
    degrees = sorted((degree for _, degree in graph.degree), reverse=True)
    return {
        "edges": lambda: [graph.number_of_edges()],
        "degree-histogram": lambda: np.bincount(degrees),
        "degree-sequence": lambda: degrees,
        "triangles": lambda: [sum(nx.triangles(graph).values()) // 3],
        "eigenvalues": lambda: np.linalg.eigvalsh(nx.to_numpy_array(graph))[::-1][:5],
    }[statistic]()


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize(
    "graph", [HUBS, nx.empty_graph(9), nx.complete_graph(2), nx.star_graph(40)]
)
def test_answers_are_exact_without_noise(register, graph, statistic):
    for kind in ["edge", "node"] if "node" in STATISTICS[statistic].units else ["edge"]:
        release = releases.graph_statistic(register(graph, kind), statistic, epsilon=10**6, seed=0)
        assert list(release.table) == [*STATISTICS[statistic].columns, "low", "high"]
        for column in release.table.columns[-3:]:
            assert release.table[column].tolist() == pytest.approx(
                truth(graph, statistic), abs=0.01
            )


@pytest.mark.parametrize("statistic", STATISTICS)
def test_intervals_cover_the_truth(register, statistic):
    data, real = register(HUBS), np.append(truth(HUBS, statistic), np.zeros(300))
    covered = 0
    for seed in range(20):
        table = releases.graph_statistic(data, statistic, epsilon=1, seed=seed).table
        values, low, high = table.iloc[:, -3:].to_numpy().T
        assert ((low <= values) & (values <= high)).all()
        covered += ((low <= real[: len(table)]) & (real[: len(table)] <= high)).all()
    assert covered >= 17


@pytest.mark.parametrize("statistic", STATISTICS)
def test_tiny_epsilon_gives_possible_values_and_a_picture(register, statistic):
    release = releases.graph_statistic(register(HUBS), statistic, epsilon="1e-9", seed=0)
    assert release.table.abs().to_numpy().max() <= 300**3 / 6
    assert release.plot().axes[0].lines


def test_the_ladder_beats_noise_at_the_global_sensitivity(register):
    graph = nx.ring_of_cliques(300, 6)
    release = releases.graph_statistic(register(graph), "triangles", epsilon=1, seed=0)
    assert (
        abs(release.table.triangles[0] - 6000) <= release.record["error"]["bound"] < len(graph) / 2
    )


def test_a_node_unit_reports_its_cap(register):
    data = register(nx.star_graph(50), "node")
    release = releases.graph_statistic(data, "edges", max_degree=10, epsilon=1000, seed=0)
    assert release.table.edges[0] == 10
    assert release.record["max_degree"] == 10
    assert "cut off" in release.record["notes"][0]


def test_the_chosen_cap_follows_the_degrees(register):
    data = register(nx.random_regular_graph(30, 2000, seed=0), "node")
    release = releases.graph_statistic(data, "degree_histogram", epsilon=1, seed=0)
    assert release.record["max_degree"] == 32
    assert release.table["count"].sum() == 2000
    assert release.table["count"].idxmax() == 30


@pytest.mark.parametrize(
    ("kind", "statistic", "options", "message"),
    [
        ("node", "triangles", {}, "protects single edges"),
        ("node", "eigenvalues", {}, "protects single edges"),
        ("edge", "diameter", {}, "Choose from"),
        ("edge", "edges", {"top": 3}, "number of eigenvalues"),
        ("edge", "eigenvalues", {"top": 10}, "from 1 to 9"),
        ("edge", "edges", {"confidence": 95}, "confidence"),
    ],
)
def test_bad_requests_cost_nothing(register, kind, statistic, options, message):
    data = register(nx.path_graph(9), kind)
    with pytest.raises(dp.InputError, match=message):
        releases.graph_statistic(data, statistic, epsilon=1, **options)
    assert data.remaining() == 10**6


@pytest.mark.parametrize("statistic", ["edges", "eigenvalues"])
def test_a_dry_run_predicts_the_bound(register, statistic):
    data = register(HUBS, max_rows=2)
    preview = releases.graph_statistic(data, statistic, epsilon=1, dry_run=True)
    release = releases.graph_statistic(data, statistic, epsilon=1, seed=0)
    assert preview.record["expected_error"] == release.record["error"]


@pytest.mark.parametrize("statistic", ["edges", "degree-sequence", "degree-histogram"])
@pytest.mark.parametrize("epsilon", [0.05, 10])
def test_intervals_allow_for_a_cap_that_the_curator_did_not_give(register, statistic, epsilon):
    graph = nx.wheel_graph(300)  # half of its edges are at one hub
    data, real = register(graph, "node"), np.append(truth(graph, statistic), np.zeros(300))
    covered = 0
    for seed in range(30):
        table = releases.graph_statistic(data, statistic, epsilon=epsilon, seed=seed).table
        covered += pd.Series(real[: len(table)]).between(table["low"], table["high"]).all()
    assert covered >= 27
