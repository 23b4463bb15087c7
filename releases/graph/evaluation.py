"""A synthetic graph, or a figure about a graph, beside the real one."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from dprelease.evaluation import charts
from dprelease.evaluation.answers import beside
from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section, ratio
from dprelease.evaluation.subject import Subject
from dprelease.releases.graph.result import end_names, node_labels
from dprelease.releases.graph.trusted.spectrum import top_eigenvalues
from dprelease.releases.graph.trusted.structure import Ints, at_least, count_triangles, degrees_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FOR_COMMUNITIES = 100_000  # edges or nodes: beyond that, Louvain's method takes minutes
# What each measure speaks for, and the range in which the graph is fit for that.
_USES = {
    "edges_error": ("The number of edges: off by", 0, 0.05),
    "triangles_error": ("The number of triangles: off by", 0, 0.1),
    "degree_distance": ("The distribution of degrees: at a distance of", 0, 0.05),
    "community_agreement": ("Finding communities: they agree with the real ones at", 0.5, 2),
    "real_edges": ("Telling who is linked to whom: the share of real edges is", 0.9, 1),
}

# For each statistic, its exact column, given the edges, the nodes and the rows released.
EXACT: dict[str, Callable[[Ints, int, int], Any]] = {
    "edges": lambda edges, nodes, rows: [len(edges)],
    "triangles": lambda edges, nodes, rows: [count_triangles(edges, nodes)],
    "eigenvalues": top_eigenvalues,
    "degree-sequence": lambda edges, nodes, rows: np.sort(degrees_of(edges, nodes))[::-1],
    "degree-histogram": lambda edges, nodes, rows: np.bincount(
        degrees_of(edges, nodes), minlength=rows
    )[:rows],
}


def compare(subject: Subject) -> Comparison:
    schema, real = subject.release.schema, _real_edges(subject)
    nodes = schema.node_count
    labels = pd.Index(node_labels(schema, np.arange(nodes)))
    ends = [labels.get_indexer(subject.release.table[end]) for end in end_names(schema)]
    made = np.column_stack(ends).astype(np.int64)
    table = pd.DataFrame({"real": _figures(real, nodes), "released": _figures(made, nodes)})
    off = (table["released"] - table["real"]).abs() / table["real"].abs().replace(0, np.nan)
    degrees = [degrees_of(edges, nodes) for edges in (real, made)]
    pairs = [np.sort(edges, axis=1) @ [nodes, 1] for edges in (real, made)]
    shared = len(np.intersect1d(pairs[0], pairs[1]))
    measures = [
        Measure(f"{name}_error", f"Error in {name}", off[name], is_share=True)
        for name in ("edges", "triangles", "transitivity")
    ]
    measures += [
        Measure("degree_distance", "Degree distance (KS)", degree_distance(*degrees)),
        Measure("real_edges", "Released edges that are real", ratio(shared, len(made)), True),
    ]
    notes = []
    if max(len(real), len(made), nodes) <= MOST_FOR_COMMUNITIES:
        from sklearn.metrics import adjusted_mutual_info_score

        agreement = adjusted_mutual_info_score(communities(real, nodes), communities(made, nodes))
        measures.append(Measure("community_agreement", "Community agreement (AMI)", agreement))
    else:
        notes.append(
            f"Communities are compared only up to {MOST_FOR_COMMUNITIES:,} edges or nodes."
        )
    table = table.assign(**{"error %": 100 * off}).rename_axis("figure").reset_index()
    shape = (
        "Transitivity is the share of two-edge paths that a third edge closes. Assortativity is "
        "the correlation between the degrees at an edge's ends."
    )
    tails = "How many nodes have at least each degree. KS is the widest gap, as a share of nodes."
    sections = [
        Section("structure", "Structure", shape, table),
        Section("degrees", "Degrees", tails, chart=partial(_draw, degrees)),
    ]
    return Comparison(measures, sections, notes, _findings(measures))


def _findings(measures: list[Measure]) -> list[Finding]:
    findings = []
    for measure in measures:
        if measure.key in _USES and np.isfinite(measure.value):
            use, least, most = _USES[measure.key]
            text = f"{use} {measure.text}."
            findings.append(Finding(least <= measure.value <= most, text, (measure.key,)))
    return findings


def compare_statistic(subject: Subject) -> Comparison:
    release = subject.release
    *keys, name, low, high = release.table.columns
    exact_of = EXACT[release.record["method"]]
    exact = exact_of(_real_edges(subject), release.schema.node_count, len(release.table))
    return beside(
        release.table, pd.DataFrame({name: exact}), keys, {name: (low, high)}, subject.confidence
    )


def degree_distance(one: Ints, other: Ints) -> float:
    """The Kolmogorov-Smirnov distance between two lists of degrees."""
    highest = int(max(one.max(), other.max(), 1))
    gaps = at_least(one, highest) / len(one) - at_least(other, highest) / len(other)
    return float(np.abs(gaps).max())


def transitivity(edges: Ints, nodes: int) -> float:
    return _transitivity(count_triangles(edges, nodes), degrees_of(edges, nodes))


def communities(edges: Ints, nodes: int) -> Ints:
    """A label for each node, by Louvain's method. Nodes without an edge share one."""
    graph, labels = nx.Graph(edges.tolist()), np.zeros(nodes, np.int64)
    for number, members in enumerate(nx.community.louvain_communities(graph, seed=0), start=1):
        labels[list(members)] = number
    return labels


def _transitivity(triangles: int, degrees: Ints) -> float:
    return 6 * triangles / max(float(degrees @ (degrees - 1)), 1)


def _real_edges(subject: Subject) -> Ints:
    ends: list[Any] = [subject.column(name) for name in end_names(subject.release.schema)]
    rows = subject.records([end.name for end in ends])
    pairs = np.column_stack([rows.columns[end.name].astype(np.int64) - end.low for end in ends])
    return pairs[np.lexsort(pairs.T[::-1])]


def _figures(edges: Ints, nodes: int) -> dict[str, float]:
    degrees, triangles = degrees_of(edges, nodes), count_triangles(edges, nodes)
    ends = degrees[edges].astype(float)
    ends -= ends.mean() if len(edges) else 0
    return {
        "edges": len(edges),
        "nodes with an edge": int(np.count_nonzero(degrees)),
        "largest degree": degrees.max(),
        "triangles": triangles,
        "transitivity": _transitivity(triangles, degrees),
        "assortativity": ratio(2 * ends.prod(axis=1).sum(), (ends**2).sum()),
    }


def _draw(degrees: list[Ints], figure: "Figure") -> None:
    (panel,) = charts.panels(figure, [""], 3.5)
    for each, colour in zip(degrees, (charts.REAL, charts.RELEASED), strict=True):
        values = np.unique(each[each > 0])
        panel.plot(values, at_least(each, int(each.max()))[values - 1], color=colour, marker=".")
    if any(map(np.any, degrees)):
        panel.set(xscale="log", yscale="log")
    panel.set(xlabel="degree", ylabel="nodes")
    charts.legend(figure)
