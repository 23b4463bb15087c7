"""A graph drawn from a private low-rank model of the adjacency matrix, after LNPP.

Wang, Wu and Wu (2013) scale the noise on eigenvectors by the gaps between eigenvalues, which are
private. Here the vectors come from noisy subspace iteration (Hardt and Price 2014).
"""

import math

import numpy as np

from dprelease.metering import Meter
from dprelease.releases.graph.degrees import measure_size
from dprelease.releases.graph.network import Network
from dprelease.releases.graph.sampling import distinct_edges, weighted_draws
from dprelease.releases.graph.trusted import measures
from dprelease.releases.graph.trusted.structure import Floats, Ints, no_edges

_ROUNDS = 5
_MOST_VECTORS = 8
_ROW_STEPS = 1024
_UNCLIPPED = 0.9  # the longest row sets the noise, so the longest tenth are shortened


def spectral(meter: Meter, network: Network) -> Ints:
    """After the edge count, five products of the adjacency matrix with a matrix that is already
    public. Δ is the sum of that matrix's two largest row norms.
    """
    edges, _ = measure_size(meter, network)
    share = meter.left / _ROUNDS
    evidence = network.strength(meter, share) * 2 * edges / network.nodes
    rank = min(max(2, round(math.sqrt(evidence))), _MOST_VECTORS, network.nodes)
    image = meter.random.standard_normal((network.nodes, rank))
    image[:, 0] = 1  # the first product then holds the degrees, which are near the top vector
    for _ in range(_ROUNDS):
        basis = _rounded(np.linalg.qr(image).Q)
        noisy = meter.noise(measures.neighbour_sums(network.records, basis), share)
        image = noisy.values.astype(np.float64)
    return _sample(*_eigenpairs(basis.astype(np.float64), image), edges, meter.random)


def _rounded(basis: Floats) -> Ints:
    lengths = np.abs(basis).sum(axis=1, keepdims=True)
    limit = max(np.quantile(lengths, _UNCLIPPED), lengths.mean())
    return np.asarray(np.rint(basis * _ROW_STEPS / np.maximum(lengths, limit)), np.int64)


def _eigenpairs(basis: Floats, image: Floats) -> tuple[Floats, Floats]:
    """The best eigenvalues and vectors within the span of `basis`, given A × basis ≈ image."""
    orthonormal, triangle = np.linalg.qr(basis)
    small = orthonormal.T @ image @ np.linalg.pinv(triangle)
    values, rotation = np.linalg.eigh((small + small.T) / 2)
    return values, orthonormal @ rotation


def _sample(values: Floats, vectors: Floats, edges: int, random: np.random.Generator) -> Ints:
    """Pairs in proportion to the positive entries of the low-rank matrix, which is never built.

    By Cauchy–Schwarz entry (u, v) is at most reach[u] × reach[v], so proposals by reach will do.
    """
    reach = np.sqrt(vectors**2 @ np.abs(values))
    if not reach.any():
        return no_edges()

    def propose(count: int) -> Ints:
        pairs = weighted_draws(reach, 2 * count, random).reshape(-1, 2)
        left, right = pairs.T
        entries = (vectors[left] * vectors[right]) @ values
        return np.asarray(pairs[random.random(count) * reach[left] * reach[right] < entries])

    return distinct_edges(propose, edges, len(vectors))
