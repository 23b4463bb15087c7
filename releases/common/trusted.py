"""Statistics that several families measure. Each docstring proves the bound that it declares."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import scipy  # which loads `sparse` when it is first used
from numpy.typing import NDArray

from dprelease.mechanisms.arithmetic import INT64_MAX, magnitude
from dprelease.mechanisms.cost import Cost
from dprelease.mechanisms.filtering import HighPassFilter
from dprelease.mechanisms.randomness import Randomness
from dprelease.metering import Keyed, Sensitivity, calibration, statistic

Array = NDArray[Any]
Matrix = Any  # of int64, dense or sparse, with entries below 2^20 and at most 2^24 columns


def along(table: Array, axis: int, function: Callable[[Array], Array]) -> Array:
    """Apply `function`, which maps the columns of a matrix, to every line along `axis`."""
    moved = np.moveaxis(table, axis, 0)
    mapped = function(moved.reshape(len(moved), math.prod(moved.shape[1:])))
    return np.moveaxis(mapped.reshape(len(mapped), *moved.shape[1:]), 0, axis)


def exact_product(matrix: Matrix, values: Array) -> Array:
    """`matrix @ values`, in Python integers where int64 could overflow."""
    entries = matrix.data if scipy.sparse.issparse(matrix) else matrix
    safe = INT64_MAX // max(1, magnitude(entries) * matrix.shape[1])
    if magnitude(values) <= safe:
        return np.asarray(matrix @ values.astype(np.int64, copy=False))
    high = exact_product(matrix, values // safe).astype(object)
    return np.asarray(high * safe + exact_product(matrix, values % safe).astype(object))


def _column_norms(matrices: Sequence[Matrix]) -> Sensitivity:
    return Sensitivity(
        l1=math.prod(int(abs(matrix).sum(axis=0).max()) for matrix in matrices),
        l2_squared=math.prod(int((matrix * matrix).sum(axis=0).max()) for matrix in matrices),
    )


@statistic(_column_norms)
def transformed(counts: Array, matrices: Sequence[Matrix]) -> Array:
    """The Kronecker product of `matrices`, applied exactly.

    A record adds one column of that product, whose norm is the product of its factors' norms.
    """
    shrinking_first = np.argsort([matrix.shape[0] / matrix.shape[1] for matrix in matrices])
    for axis in shrinking_first.tolist():
        counts = along(counts, axis, partial(exact_product, matrices[axis]))
    return counts


@dataclass(frozen=True)
class _KeyedFilter:
    inner: HighPassFilter

    @property
    def cost(self) -> Cost:
        return self.inner.cost

    def describe(self) -> dict[str, str]:
        return self.inner.describe()

    def __call__(self, values: Keyed, randomness: Randomness | None = None) -> tuple[Array, Array]:
        return self.inner((values.keys[0], values.counts), randomness)


@calibration
def high_pass(epsilon: Fraction, sensitivity: Sensitivity, size: int, least: int) -> _KeyedFilter:
    """Laplace noise on every cell, at the unit's L1 sensitivity."""
    bound = sensitivity.bound("l1")
    return _KeyedFilter(
        HighPassFilter(epsilon=epsilon, sensitivity=bound, cells=size, threshold=least)
    )
