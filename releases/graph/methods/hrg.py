"""A hierarchical random graph, after Xiao, Chen and Tan (2014).

They draw the dendrogram by a Markov chain, which has no proved epsilon after finitely many steps.
Here it is fitted to a draft graph that is already private.
"""

from fractions import Fraction

import numpy as np

from dprelease.metering import Meter
from dprelease.releases.graph.degrees import measure_sequence, measure_size
from dprelease.releases.graph.dendrogram import Dendrogram
from dprelease.releases.graph.methods.auto import measure_outline
from dprelease.releases.graph.network import Network
from dprelease.releases.graph.rewiring import shuffle
from dprelease.releases.graph.trusted import measures
from dprelease.releases.graph.trusted.structure import Ints
from dprelease.releases.graph.wiring import round_randomly, wire
from dprelease.releases.inference.tidying import non_negative

_COUNTING = Fraction(1, 4)
_MOST_CUTS = 2048
_EDGES_PER_NOISE = 40  # in the two regions that a cut adds, on average


def hrg(meter: Meter, network: Network) -> Ints:
    """The draft is `auto`'s degrees and communities. Then each region's edges (Δ = 1)."""
    random = meter.random
    edges, ceiling = measure_size(meter, network)
    sequence = measure_sequence(meter, network, meter.left / 10, ceiling)
    outline = measure_outline(meter, network, meter.left - _COUNTING, sequence)
    draft = wire(outline.degrees, outline.labels, outline.blocks, random)
    order = np.lexsort((-outline.degrees, outline.labels))
    cuts = min(int(edges * network.strength(meter, _COUNTING) / _EDGES_PER_NOISE), _MOST_CUTS)
    tree = Dendrogram.fit(shuffle(draft, outline.labels, random), order, cuts)
    counts = meter.noise(measures.region_counts(network.records, tree), _COUNTING)
    found = counts.values.astype(np.float64)
    total = min(max(found.sum(), 0), ceiling)
    return tree.sample(round_randomly(non_negative(found, total), random), random)
