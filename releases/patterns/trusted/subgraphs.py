"""A private collection of labelled graphs, and the search for a shape in each of them."""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from dprelease.engines.base import Table
from dprelease.mechanisms.compiling import compiled
from dprelease.metering import transform
from dprelease.releases.patterns.trusted.codes import (
    Array,
    Pattern,
    edges_of,
    labels_of,
    seed_number,
)
from dprelease.releases.patterns.trusted.collection import Collection, from_bits
from dprelease.releases.patterns.trusted.records import Coding, records_in

# Matching takes exponential time at worst, so a search gives up after this many steps.
LEAST_STEPS = 100_000
STEPS_PER_EDGE = 100


class Graphs(Collection):
    """Node i is in record `owners[i]`, rising. Edges are rows of (node, later node, label)."""

    def __init__(
        self, size: int, owners: Array, labels: Array, edges: Array, counts: tuple[int, int]
    ) -> None:
        label_count, self._bond_count = counts
        a, b, bonds = edges.T
        low, high = np.minimum(labels[a], labels[b]), np.maximum(labels[a], labels[b])
        seeds = seed_number(low, high, bonds, self._bond_count)
        super().__init__(size, seed_number(0, label_count, 0, self._bond_count), seeds, owners[a])
        tails, heads = np.append(a, b), np.append(b, a)
        order = np.lexsort((heads, tails))
        self._arrays = (
            np.searchsorted(owners, np.arange(size + 1)),
            labels,
            np.searchsorted(tails[order], np.arange(len(labels) + 1)),
            heads[order],
            np.tile(bonds, 2)[order],
        )

    def holders(self, pattern: Pattern) -> Array:
        edges = edges_of(pattern)
        seeds = (
            seed_number(min(one, other), max(one, other), bond, self._bond_count)
            for _, _, one, bond, other in edges
        )
        possible: Array = functools.reduce(operator.and_, map(self.seed_bits, seeds))
        if len(edges) == 1:
            return possible
        labels = np.array([label for _, label in sorted(labels_of(edges).items())])
        links = np.full((len(labels), len(labels)), -1)
        for a, b, _, bond, _ in edges:
            links[b, a] = bond
        records = np.flatnonzero(from_bits(possible, self.size))
        return self.bitset(records[_search(records, labels, links, *self._arrays)])


@transform()
def graphs(
    table: Table, columns: Sequence[str], labelling: Coding, bonding: Coding | None
) -> Graphs:
    """Each record as a simple undirected graph on nodes of its own.

    `columns` are the two ends, their labels and, with `bonding`, the edge's label. A node or edge
    that is given several labels takes the first in the alphabet. Nodes are in the order of their
    identifiers, so the search in one graph takes the same steps whatever other graphs there are.
    """
    source, target, *named = (table.columns[name] for name in columns)
    labels = np.array([labelling.codes(named[0]), labelling.codes(named[1])])
    bonds = bonding.codes(named[2]) if bonding else np.zeros(len(table), np.int64)
    kept = (labels >= 0).all(axis=0) & (bonds >= 0) & (source != target)
    names, ends = np.unique(np.append(source[kept], target[kept]), return_inverse=True)
    nodes, ends = np.unique(np.tile(table.unit[kept], 2) * len(names) + ends, return_inverse=True)
    node_labels = np.full(len(nodes), labelling.size)
    np.minimum.at(node_labels, ends, labels[:, kept].ravel())
    a, b = np.sort(ends.reshape(2, -1), axis=0)
    edges = np.column_stack([a, b, bonds[kept]])[np.lexsort((bonds[kept], b, a))]
    edges = edges[np.diff(edges[:, 0] * len(nodes) + edges[:, 1], prepend=-1) != 0]
    counts = labelling.size, bonding.size if bonding else 1
    return Graphs(records_in(table), nodes // max(len(names), 1), node_labels, edges, counts)


@compiled
def _search(
    records: Array,
    wanted: Array,
    links: Array,
    firsts: Array,
    labels: Array,
    starts: Array,
    heads: Array,
    bonds: Array,
) -> Array:
    """Whether each record has the shape as a subgraph, by backtracking. Further edges may exist.

    Node i of the shape has the label `wanted[i]`, and `links[i, j]` joins it to an earlier node j.
    """
    size = len(wanted)
    anchors = np.array([np.argmax(links[node] >= 0) for node in range(size)])
    images, cursors, stops = np.zeros((3, size), np.int64)
    found = np.zeros(len(records), np.bool_)
    for index, record in enumerate(records):
        cursors[0], stops[0] = firsts[record], firsts[record + 1]
        steps = LEAST_STEPS + STEPS_PER_EDGE * (starts[stops[0]] - starts[cursors[0]]) // 2
        depth = 0
        while 0 <= depth < size and steps:
            if cursors[depth] == stops[depth]:
                depth -= 1
                continue
            steps -= 1
            node = heads[cursors[depth]] if depth else cursors[0]
            cursors[depth] += 1
            fits = labels[node] == wanted[depth]
            for earlier in range(depth):
                fits = fits and images[earlier] != node
                if fits and links[depth, earlier] >= 0:
                    first, last = starts[node], starts[node + 1]
                    at = first + np.searchsorted(heads[first:last], images[earlier])
                    joined = at < last and heads[at] == images[earlier]
                    fits = joined and bonds[at] == links[depth, earlier]
            if fits:
                images[depth] = node
                depth += 1
                if depth < size:
                    anchor = images[anchors[depth]]
                    cursors[depth], stops[depth] = starts[anchor], starts[anchor + 1]
        found[index] = depth == size
    return found
