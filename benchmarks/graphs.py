"""Synthetic graphs beside PrivGraph, the error of graph statistics, and cost at scale."""

import argparse
import multiprocessing
import resource
import tempfile
import time
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.metrics import adjusted_mutual_info_score

import dprelease as dp
from dprelease import releases
from dprelease.evaluation.honesty import by_size, worst_coverage
from dprelease.releases.graph import METHODS
from dprelease.releases.graph.trusted.spectrum import top_eigenvalues
from dprelease.releases.graph.trusted.structure import count_triangles, degrees_of, simple_edges

GRAPHS = ["polblogs", "ca_grqc", "facebook"]
MEASURES = [
    "degree KS at 1",
    "transitivity error at 1",
    "AMI at 3",
    "assortativity error at 1",
    "hubs at 1",
]
# The PrivGraph authors' code (GitHub Privacy-Graph/PrivGraph) with its defaults: means of 4 runs.
# It is not a package, so these are recorded. Our own `privgraph` runs beside them.
AUTHORS = {
    "polblogs": [0.166, 0.560, 0.114],
    "ca_grqc": [0.216, 0.965, 0.022],
    "facebook": [0.117, 0.435, 0.152],
}

warnings.simplefilter("ignore", dp.PrivacyWarning)  # the data is public, and the budget ample


def read_edges(folder, name):
    """Nodes are renumbered from 0, as they were for the authors' code."""
    pairs = pd.read_csv(folder / "graphs" / f"{name}.csv.gz").to_numpy()
    nodes, numbers = np.unique(pairs, return_inverse=True)
    return numbers.reshape(-1, 2), len(nodes)


def made_up_edges(count):
    """A heavy-tailed graph of mean degree 10."""
    nodes, random = count // 5, np.random.default_rng(0)
    weights = np.arange(1, nodes + 1) ** -0.6
    pairs = random.choice(nodes, (count * 11 // 10, 2), p=weights / weights.sum())
    return random.permutation(simple_edges(pairs, nodes))[:count], nodes


def register(scratch, edges, nodes, unit="edge"):
    node = {"type": "integer", "min": 0, "max": nodes - 1}
    schema = dp.Schema(unit={unit: ["a", "b"]}, columns={"a": node, "b": node})
    ledger = dp.Ledger(Path(tempfile.mkdtemp(dir=scratch)) / "ledger.db")
    frame = pd.DataFrame(edges, columns=["a", "b"])
    return ledger.register("graph", frame, schema, dp.Budget(epsilon=10_000), public=True)


def transitivity(edges, nodes):
    degrees = degrees_of(edges, nodes)
    return 6 * count_triangles(edges, nodes) / max((degrees * (degrees - 1)).sum(), 1)


def assortativity(edges, nodes):
    """No method measures this, or aims at it."""
    ends = degrees_of(edges, nodes)[edges]
    return np.corrcoef(ends.ravel(), ends[:, ::-1].ravel())[0, 1]


def hubs(edges, nodes):
    """The hundredth of the nodes with the highest degrees."""
    return np.argsort(-degrees_of(edges, nodes))[: nodes // 100]


def communities(edges, nodes):
    graph = nx.empty_graph(nodes)
    graph.add_edges_from(edges.tolist())
    labels = np.zeros(nodes, int)
    for number, members in enumerate(nx.community.louvain_communities(graph, seed=0)):
        labels[list(members)] = number
    return labels


def distance(one, other):
    return ks_2samp(one, other, method="asymp").statistic


def accuracy(arguments, scratch):
    rows = []
    for name in arguments.graphs:
        real, nodes = read_edges(arguments.data, name)
        data, labels = register(scratch, real, nodes), communities(real, nodes)
        if name in AUTHORS:
            rows.append(["PrivGraph, recorded", name, *AUTHORS[name], np.nan, np.nan])
        for method in arguments.methods:
            for seed in range(arguments.runs):
                at_1, at_3 = (
                    releases.graph(data, method=method, epsilon=epsilon, seed=seed).table.to_numpy()
                    for epsilon in (1, 3)
                )
                scores = [
                    distance(degrees_of(at_1, nodes), degrees_of(real, nodes)),
                    abs(transitivity(at_1, nodes) / transitivity(real, nodes) - 1),
                    adjusted_mutual_info_score(labels, communities(at_3, nodes)),
                    abs(assortativity(at_1, nodes) - assortativity(real, nodes)),
                    np.isin(hubs(at_1, nodes), hubs(real, nodes)).mean(),
                ]
                rows.append([method, name, *scores])
    table = pd.DataFrame(rows, columns=["method", "graph", *MEASURES])
    table = table.groupby(["method", "graph"]).mean()
    means = table.groupby("method").mean()
    print(*(each.round(3).to_string() for each in (table, means)), sep="\n\nMeans:\n")


def statistic_errors(by_edge, by_node, real, nodes, seed):
    def table(data, statistic):
        return releases.graph_statistic(data, statistic, epsilon=1, seed=seed).table

    degrees, triangles = degrees_of(real, nodes), count_triangles(real, nodes)
    falling, spectrum = np.sort(degrees)[::-1], top_eigenvalues(real, nodes, 5)
    asked = {
        "degrees": (table(by_edge, "degree-sequence"), falling),
        "triangles": (table(by_edge, "triangles"), np.array([triangles])),
        "5 eigenvalues": (table(by_edge, "eigenvalues"), spectrum),
        "node: edges": (table(by_node, "edges"), np.array([len(real)])),
        "node: degrees": (table(by_node, "degree-sequence"), falling),
    }
    errors = {}
    for name, (found, truth) in asked.items():
        values, low, high = found.iloc[:, -3:].to_numpy().T
        errors[name, "error %"] = 100 * np.abs(values - truth).sum() / truth.sum()
        errors[name, "bias %"] = 100 * (values.sum() / truth.sum() - 1)
        errors[name, "worst coverage"] = worst_coverage(by_size(truth, values, low, high))
        errors[name, "width %"] = 100 * (high - low).sum() / truth.sum()
    return errors


def statistics(arguments, scratch):
    means = {}
    for name in arguments.graphs:
        real, nodes = read_edges(arguments.data, name)
        units = [register(scratch, real, nodes, unit) for unit in ("edge", "node")]
        runs = [statistic_errors(*units, real, nodes, seed) for seed in range(arguments.runs)]
        means[name] = pd.DataFrame(runs).mean()
    print(pd.DataFrame(means).round(2).to_string())


def one_release(scratch, edges, nodes, method):
    """CPU seconds after a warm-up, and the peak megabytes of this process."""
    releases.graph(register(scratch, *made_up_edges(5000)), method=method, epsilon=3)
    start = time.process_time()
    releases.graph(register(scratch, edges, nodes), method=method, epsilon=1)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scale(arguments, scratch):
    graphs = {"email_enron": read_edges(arguments.data, "email_enron")}
    graphs |= {f"{count:,} edges": made_up_edges(count) for count in (250_000, 1_000_000)}
    for method in arguments.methods:
        for name, graph in graphs.items():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, megabytes = pool.apply(one_release, (scratch, *graph, method))
            print(f"{method:10} {name:16} {seconds:6.1f} s {megabytes:6.0f} MB", flush=True)


def main():
    parts = {part.__name__: part for part in (accuracy, statistics, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds graphs/NAME.csv.gz")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--graphs", nargs="+", default=GRAPHS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["auto", "privgraph"])
    parser.add_argument("--runs", type=int, default=4)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts:
            print(f"\n{name.capitalize()}", flush=True)
            parts[name](arguments, scratch)


if __name__ == "__main__":
    main()
