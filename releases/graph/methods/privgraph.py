"""PrivGraph (Yuan et al. 2023): find communities, then rebuild the edges within and between."""

import math
from fractions import Fraction

import networkx as nx
import numpy as np

from dprelease.mechanisms.propagation import Ballot
from dprelease.metering import Meter
from dprelease.releases.graph.degrees import measure_size
from dprelease.releases.graph.groups import measure_blocks
from dprelease.releases.graph.network import Network
from dprelease.releases.graph.sampling import distinct_edges, weighted_draws
from dprelease.releases.graph.trusted import measures
from dprelease.releases.graph.trusted.structure import Floats, Ints
from dprelease.releases.inference.tidying import non_negative

_BUNDLE_SIZE = 20
_MOST_BUNDLES = 400  # bundles grow instead, as every pair of them gets noise
_MOST_COMMUNITIES = 64


def privgraph(meter: Meter, network: Network) -> Ints:
    """After the edge count, a third each: edges between random bundles of nodes (Δ = 1), one pass
    of label propagation, and inner degrees with edges between communities (Δ = 2).
    """
    random, records, nodes = meter.random, network.records, network.nodes
    edges, ceiling = measure_size(meter, network)
    third = meter.left / 3
    start = _first_communities(meter, network, third, edges)
    groups = int(start.max()) + 1
    ballot = Ballot(order=random.permutation(nodes), groups=groups, start=start)
    labels = meter.measure(measures.propagation, measures.adjacency(records), third, ballot)
    noisy = meter.noise(measures.inner_degrees_and_blocks(records, labels, groups), third)
    stubs = noisy.values.astype(np.float64)
    stubs = non_negative(stubs, min(max(stubs.sum(), 0), 2 * ceiling))
    return _rebuild(labels, groups, stubs[:nodes], stubs[nodes:], random)


def _first_communities(meter: Meter, network: Network, share: Fraction, edges: int) -> Ints:
    count = min(math.ceil(network.nodes / _BUNDLE_SIZE), _MOST_BUNDLES)
    bundles = meter.random.permutation(network.nodes) % count
    coarse = nx.from_numpy_array(measure_blocks(meter, network, share, bundles, edges))
    found = nx.community.louvain_communities(coarse, seed=int(meter.random.integers(2**32)))
    community = np.zeros(count, np.int64)
    for number, members in enumerate(sorted(found, key=len, reverse=True)):
        community[list(members)] = min(number, _MOST_COMMUNITIES - 1)
    return community[bundles]


def _rebuild(
    labels: Ints, groups: int, inner: Floats, between: Floats, random: np.random.Generator
) -> Ints:
    """Chung–Lu graphs within communities, and uniform edges between them."""
    order = np.argsort(labels, kind="stable")
    bounds = np.searchsorted(labels[order], np.arange(groups + 1))
    sizes = np.diff(bounds)
    pairs = np.column_stack(np.triu_indices(groups, 1))
    between = between * (sizes[pairs] > 0).all(axis=1)

    def across(count: int) -> Ints:
        ends = pairs[weighted_draws(between, count, random)]
        return np.asarray(order[bounds[ends] + random.integers(sizes[ends])])

    def within(members: Ints) -> Ints:
        def propose(count: int) -> Ints:
            return weighted_draws(inner[members], 2 * count, random).reshape(-1, 2)

        return members[distinct_edges(propose, round(inner[members].sum() / 2), len(members))]

    inside = [within(members) for members in np.split(order, bounds[1:-1])]
    return np.concatenate([*inside, distinct_edges(across, round(between.sum() / 2), len(labels))])
