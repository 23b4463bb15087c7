import dataclasses

import networkx as nx
import numpy as np
import pytest
from scipy.stats import ks_2samp

from dprelease import releases
from dprelease.releases.graph.methods.statistics import STATISTICS
from dprelease.report.evaluation import evaluate

KARATE = nx.relabel_nodes(nx.karate_club_graph(), lambda node: f"n{node}")
NODE = {"type": "category", "values": list(KARATE)[::-1]}


@pytest.fixture
def friends(register):
    ends = {"a": NODE, "b": NODE}
    return register(nx.to_pandas_edgelist(KARATE, "a", "b"), ends, {"edge": list(ends)})


def test_a_graph_is_measured_as_networkx_would(friends):
    release = releases.graph(friends, method="dk1", epsilon=1, seed=0)
    found, graphs = evaluate(friends, release), [KARATE, release.to_networkx()]
    table = found.tables["structure"].set_index("figure")[["real", "released"]]
    assert table.loc["transitivity"].tolist() == pytest.approx(list(map(nx.transitivity, graphs)))
    expected = list(map(nx.degree_assortativity_coefficient, graphs))
    assert table.loc["assortativity"].tolist() == pytest.approx(expected)
    degrees = [list(dict(graph.degree).values()) for graph in graphs]
    assert found.measures["degree_distance"] == pytest.approx(ks_2samp(*degrees).statistic)
    same = evaluate(friends, dataclasses.replace(release, table=friends.private_rows())).measures
    assert [same["real_edges"], same["community_agreement"]] == pytest.approx([1, 1])
    nothing = evaluate(friends, dataclasses.replace(release, table=release.table[:0]))
    assert nothing.measures["edges_error"] == 1
    assert "Degrees" in nothing.to_html()


@pytest.mark.parametrize("statistic", STATISTICS)
def test_every_statistic_meets_its_exact_value(friends, statistic):
    release = releases.graph_statistic(friends, statistic, epsilon=100_000, seed=0)
    found = evaluate(friends, release)
    assert np.abs(found.tables["answers"]["error"]).max() < 0.01
    assert found.measures["coverage"] == 1
