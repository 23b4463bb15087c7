"""Every function that sees a private graph, with its sensitivity. A record is one edge, except in
the functions named `capped_*` and `cap_scores`, where it is all the edges of one node.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Generic, TypeVar

import numpy as np

from dprelease.mechanisms import Cost, Mechanism, Randomness
from dprelease.mechanisms.ladder import Ladder
from dprelease.mechanisms.propagation import Ballot, LabelPropagation
from dprelease.metering import Keyed, Sensitivity, calibration, statistic
from dprelease.releases.graph.trusted import structure
from dprelease.releases.graph.trusted.spectrum import (
    EIGENVALUE_STEPS,
    adjacency_matrix,
    top_eigenvalues,
)
from dprelease.releases.graph.trusted.structure import Ints, Regions, cap_degrees, degrees_of

T = TypeVar("T")


@statistic(Sensitivity(l1=1))
def edge_count(edges: Ints) -> Ints:
    """An edge counts once."""
    return np.array([len(edges)])


@statistic(Sensitivity(l1=2))
def node_degrees(edges: Ints, nodes: int) -> Ints:
    """An edge adds 1 at each of its ends."""
    return degrees_of(edges, nodes)


@statistic(Sensitivity(l1=2))
def degree_profile(edges: Ints, nodes: int, split: int) -> Ints:
    """How many nodes have degree at least 1, …, `split`; then by how much each sorted degree
    exceeds `split`. Raising one degree by 1 raises exactly one entry by 1, and an edge raises two.
    """
    degrees = degrees_of(edges, nodes)
    excess = np.maximum(np.sort(degrees)[::-1] - split, 0)
    return np.concatenate([structure.at_least(degrees, split), excess])


@statistic(Sensitivity(l1=1))
def block_counts(edges: Ints, labels: Ints, groups: int) -> Ints:
    """The edges of each pair of groups a ≤ b, in the order of `np.triu_indices`. Each is in one."""
    return _block_counts(edges, labels, groups)


@statistic(Sensitivity(l1=2))
def inner_degrees_and_blocks(edges: Ints, labels: Ints, groups: int) -> Ints:
    """Each node's degree within its group, then twice the edges of each pair of groups a < b.

    An edge within a group adds 1 to two degrees; any other adds 2 to one count.
    """
    within = labels[edges[:, 0]] == labels[edges[:, 1]]
    first, second = np.triu_indices(groups)
    between = _block_counts(edges, labels, groups)[first < second]
    return np.concatenate([degrees_of(edges[within], len(labels)), 2 * between])


@statistic(Sensitivity(l1=1))
def region_counts(edges: Ints, tree: Regions) -> Ints:
    """The edges under each node of a public dendrogram. An edge has one lowest common ancestor."""
    return np.bincount(tree.regions_of(edges), minlength=len(tree.spans))


def _two_largest_rows(basis: Ints) -> Sensitivity:
    return Sensitivity(l1=int(np.sort(np.abs(basis).sum(axis=1))[-2:].sum()))


@statistic(_two_largest_rows)
def neighbour_sums(edges: Ints, basis: Ints) -> Ints:
    """The adjacency matrix times a public one. Edge u–v adds row u to row v, and row v to row u."""
    return np.asarray(adjacency_matrix(edges, len(basis)) @ basis)


def eigenvalue_sensitivity(top: int) -> Sensitivity:
    return Sensitivity(l1=2 * EIGENVALUE_STEPS + 2 * top)


@statistic(lambda nodes, top: eigenvalue_sensitivity(top))
def eigenvalues(edges: Ints, nodes: int, top: int) -> Ints:
    """The largest eigenvalues, in steps.

    An edge adds a matrix with eigenvalues 1 and −1, so by Lidskii's theorem the sorted eigenvalues
    move by at most 2 in all. The solver and the rounding each add under half a step to every value,
    on either neighbour; `spectrum` proves the solver's part.
    """
    return np.rint(top_eigenvalues(edges, nodes, top) * EIGENVALUE_STEPS).astype(np.int64)


@statistic(lambda nodes: Sensitivity(l1=nodes - 2))
def triangle_count(edges: Ints, nodes: int) -> Ints:
    """An edge makes at most one triangle with each other node."""
    return np.array([structure.count_triangles(edges, nodes)])


@statistic(Sensitivity(l1=1))
def ladder_width(edges: Ints, nodes: int) -> Ints:
    """The most triangles that one edge could make or break, and at least 1.

    That is the most neighbours that two nodes share, and an edge gives any pair at most one more.
    """
    return np.array([structure.most_shared_neighbours(edges, nodes)])


@statistic(Sensitivity(l1=1))
def adjacency(edges: Ints) -> Keyed:
    """The graph itself, as a count of 1 for each edge, for mechanisms that take a whole graph."""
    return Keyed(list(edges.T), np.ones(len(edges), np.int64))


@calibration
def triangle_ladder(epsilon: Fraction, bound: Sensitivity, nodes: int) -> Mechanism[Keyed, int]:
    """The ladder on the triangle count of `adjacency`. `ladder_width` says why that is a width."""

    def count_and_width(edges: Ints) -> list[int]:
        return [
            structure.count_triangles(edges, nodes),
            structure.most_shared_neighbours(edges, nodes),
        ]

    return _OnEdges(Ladder(epsilon=epsilon, sensitivity=int(bound.bound("l1"))), count_and_width)


@calibration
def propagation(epsilon: Fraction, bound: Sensitivity, ballot: Ballot) -> Mechanism[Keyed, Ints]:
    """One pass of label propagation over `adjacency`, which one unit moves by `l1` edges."""
    edges = int(bound.bound("l1"))
    return _OnEdges(LabelPropagation(epsilon=epsilon, sensitivity=edges, ballot=ballot), np.asarray)


@statistic(lambda nodes, cap: Sensitivity(l1=cap))
def capped_edge_count(edges: Ints, nodes: int, cap: int) -> Ints:
    """A node adds between 0 and `cap` edges to what `cap_degrees` keeps, as is proved there."""
    return np.array([len(cap_degrees(edges, nodes, cap))])


@statistic(lambda nodes, cap: Sensitivity(l1=nodes - 1))
def capped_edges_lost(edges: Ints, nodes: int, cap: int) -> Ints:
    """A node adds from 0 to `nodes` − 1 edges, and from 0 to as many to those that are kept."""
    return np.array([len(edges) - len(cap_degrees(edges, nodes, min(cap, nodes - 1)))])


@statistic(lambda nodes, cap: Sensitivity(l1=2 * cap))
def capped_profile(edges: Ints, nodes: int, cap: int) -> Ints:
    """How many nodes have degree at least 1, …, `cap` after `cap_degrees`.

    The node's own degree moves by at most `cap`, and all the others together by as much again.
    Each step of one degree moves one entry by 1.
    """
    return structure.at_least(degrees_of(cap_degrees(edges, nodes, cap), nodes), cap)


@statistic(Sensitivity(linf=1))
def cap_scores(edges: Ints, nodes: int, caps: list[int], prices: list[int]) -> Ints:
    """How far each cap falls short of its strongest rival in edges kept less its public price.

    A node raises the edges kept under a cap by between 0 and that cap. So the difference for two
    caps moves by at most the larger, which it is divided by (Raskhodnikova and Smith 2016).
    """
    kept = [len(cap_degrees(edges, nodes, cap)) for cap in caps]
    offers = [(count - price, cap) for count, price, cap in zip(kept, prices, caps, strict=True)]
    return np.array(
        [min((own - rival) // max(cap, other) for rival, other in offers) for own, cap in offers]
    )


def _block_counts(edges: Ints, labels: Ints, groups: int) -> Ints:
    low, high = np.sort(labels[edges], axis=1).T
    counts = np.bincount(low * groups + high, minlength=groups**2).reshape(groups, groups)
    return counts[np.triu_indices(groups)]


@dataclass(frozen=True)
class _OnEdges(Generic[T]):
    """Feeds a mechanism what it needs of `adjacency`."""

    mechanism: Mechanism[Any, T]
    prepare: Callable[[Ints], Any]

    @property
    def cost(self) -> Cost:
        return self.mechanism.cost

    def describe(self) -> dict[str, str]:
        return self.mechanism.describe()

    def __call__(self, values: Keyed, /, randomness: Randomness | None = None) -> T:
        return self.mechanism(self.prepare(np.column_stack(values.keys)), randomness)
