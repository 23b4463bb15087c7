"""Laplace noise scaled by a stability bound. It looks like privacy, and is NOT PRIVATE.

It is here so that the idea can be studied. docs/valuation.md lists the reasons why it fails.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from dprelease.errors import InputError
from dprelease.valuation.trusted.examples import Array


def stability_bound(
    *, rows: int, regularisation: float, feature_norm: float, lipschitz: float = 1.0
) -> float:
    """How far one row can move the loss of an exact minimiser (Bousquet and Elisseeff 2002).

    Parameters
    ----------
    rows
        The rows over which the model minimises its mean loss.
    regularisation
        The model adds this times ‖w‖² to that mean.
    feature_norm
        No row's features are longer.
    lipschitz
        The Lipschitz constant of the convex loss.

    Examples
    --------
    >>> stability_bound(rows=1000, regularisation=0.01, feature_norm=1)
    0.05
    """
    if not all(0 < each < math.inf for each in (rows, regularisation, feature_norm, lipschitz)):
        raise InputError("Every argument of the stability bound must be a number above 0.")
    return (lipschitz * feature_norm) ** 2 / (2 * regularisation * rows)


def noised_not_private(values: ArrayLike, *, scale: float, seed: int | None = None) -> Array:
    """Values plus Laplace noise. NOT PRIVATE at any scale: the list still has a line per row.

    Parameters
    ----------
    values
        Exact values.
    scale
        Of the noise.
    seed
        Makes the noise repeatable.

    Examples
    --------
    >>> noised_not_private([0.2, 0.1], scale=0.05)
    """
    if not 0 <= scale < math.inf:
        raise InputError(f"scale must be a number from 0 up, not {scale!r}.")
    exact = np.asarray(values, dtype=float)
    return np.asarray(exact + np.random.default_rng(seed).laplace(scale=scale, size=exact.shape))
