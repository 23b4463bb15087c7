"""The largest eigenvalues of a sparse graph, repeated ones included, with a bound on their error.

An iterative solver can miss an eigenvalue altogether, and the sensitivity holds only for the true
ones. So its result is not trusted: `is_certified` checks it, and a failure repeats the search.
"""

import itertools
import math

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, eigsh

from dprelease.releases.graph.trusted.structure import Floats, Ints

EIGENVALUE_STEPS = 256
"""Eigenvalues are measured in whole numbers of 1/256."""

DIRECT_NODES = 2_000
"""Up to this many nodes, a dense solver gives every eigenvalue to within rounding."""

_RESIDUAL = 0.15 / EIGENVALUE_STEPS
_HEADROOM = 0.3 / EIGENVALUE_STEPS  # with `_RESIDUAL`, under half a step
_MISS = 1e-4  # the chance that one probe overlooks an eigenvalue
_PROBES = 8


def adjacency_matrix(edges: Ints, nodes: int) -> csr_array:
    arcs = np.concatenate([edges, edges[:, ::-1]])
    return csr_array((np.ones(len(arcs), np.int64), tuple(arcs.T)), shape=(nodes, nodes))


def top_eigenvalues(edges: Ints, nodes: int, top: int) -> Floats:
    """In falling order, each to within half a step."""
    matrix = adjacency_matrix(edges, nodes).astype(np.float64)
    if nodes <= DIRECT_NODES:
        return np.linalg.eigvalsh(matrix.toarray())[::-1][:top]
    # Fresh, since some graph would defeat any fixed probes. They need not be secret.
    return certified_eigenvalues(matrix, top, np.random.default_rng())


def certified_eigenvalues(matrix: csr_array, top: int, random: np.random.Generator) -> Floats:
    """For any graph, the chance that one errs by half a step is under 1e-31.

    Each attempt has one more probe than the last, so their chances of a miss add up to that.
    """
    for attempt in itertools.count():
        basis = np.linalg.qr(_search(matrix, top, _RESIDUAL / 8 / 4**attempt, random).T).Q
        values, rotation = np.linalg.eigh(basis.T @ (matrix @ basis))
        if is_certified(matrix, values, (basis @ rotation).T, _PROBES + attempt, random):
            break
    return np.asarray(values[::-1])


def is_certified(
    matrix: csr_array, values: Floats, vectors: Floats, probes: int, random: np.random.Generator
) -> bool:
    """Whether Ritz `values`, with orthonormal rows `vectors`, are the largest eigenvalues.

    In a basis that starts with `vectors`, the matrix is diag(values, B) plus a part whose norm is
    that of the residual. If no eigenvalue of B is `_HEADROOM` above the least of `values`, then by
    Weyl's inequality each true eigenvalue is within `_HEADROOM` + `_RESIDUAL` of its value.
    """
    residual = float(np.linalg.norm(matrix @ vectors.T - vectors.T * values))
    ceiling = values.min() + _HEADROOM
    return residual <= _RESIDUAL and all(
        _probe(matrix, vectors, ceiling, random) for _ in range(probes)
    )


def _probe(matrix: csr_array, vectors: Floats, ceiling: float, random: np.random.Generator) -> bool:
    """Whether B, the matrix away from `vectors`, seems to have no eigenvalue from `ceiling` up.

    From a random unit vector v, Lanczos gives polynomials p with |p(B)v| = 1. While they are all
    positive at `ceiling`, their roots lie below it, so they rise from there on. The part of v along
    an eigenvector up there is then at most 1/p(ceiling), and is below t with probability at most
    t√n (van Dorsselaer, Hochstenbach and van der Vorst 2000). This needs no orthogonality between
    steps. Their rounding is left out: `_MISS` is large so that t stays far above it.
    """
    enough = math.sqrt(matrix.shape[0]) / _MISS
    current = random.standard_normal(matrix.shape[0])
    current -= (vectors @ current) @ vectors
    current /= np.linalg.norm(current)
    previous, beta, lower, height = np.zeros_like(current), 0.0, 0.0, 1.0
    while True:
        following = matrix @ current - beta * previous
        alpha = following @ current
        following -= alpha * current
        following -= (vectors @ following) @ vectors
        scaled, beta = (ceiling - alpha) * height - beta * lower, float(np.linalg.norm(following))
        if scaled <= 0 or scaled >= enough * beta:
            return bool(scaled > 0)
        previous, current, lower, height = current, following / beta, height, scaled / beta


def _search(matrix: csr_array, top: int, residual: float, random: np.random.Generator) -> Floats:
    """Likely eigenvectors, as rows.

    One Lanczos run can miss copies of a repeated eigenvalue. So each value gets a run of its own,
    with the vectors found before it moved out of the way.
    """
    # No eigenvalue is further from 0 than this, so the shifted ones are all positive.
    shift = 1 + min(np.diff(matrix.indptr).max(), math.sqrt(matrix.nnz))
    values, vectors = np.zeros(top), np.zeros((top, matrix.shape[0]))

    def multiply(vector: Floats) -> Floats:
        found = vectors[:rank]
        return np.asarray(
            matrix @ vector + shift * vector - values[:rank] * (found @ vector) @ found
        )

    operator = LinearOperator(matrix.shape, multiply, dtype=np.float64)
    for rank in range(top):
        start = random.standard_normal(matrix.shape[0])
        value, vector = eigsh(operator, 1, which="LA", v0=start, tol=residual / (2 * shift))
        values[rank], vectors[rank] = value[0], vector[:, 0]
    return vectors
