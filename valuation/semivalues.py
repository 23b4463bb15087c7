"""How a semivalue weighs a player's gain by the size of the coalition that it joins."""

from __future__ import annotations

import numpy as np
from scipy.special import betaincinv, betaln, gammaln

from dprelease.valuation.trusted.examples import Array

Shape = tuple[float, float] | None
"""Beta Shapley's α and β (Kwon and Zou 2022), of which (1, 1) is Shapley; or None for Banzhaf."""

SHAPLEY = 1.0, 1.0
_BANDS = 6


def size_weights(shape: Shape, players: int) -> Array:
    """The weight of joining 0, 1, … of the other players. They add up to 1."""
    inside = np.arange(players)
    outside = players - 1 - inside
    logs = -gammaln(inside + 1) - gammaln(outside + 1)
    if shape:
        logs += betaln(inside + shape[1], outside + shape[0])
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


def drawn_sizes(shape: Shape, players: int, random: np.random.Generator) -> list[tuple[int, float]]:
    """A few sizes, each with its share of the weight: the others each join with a Beta chance."""
    quantiles = (np.arange(_BANDS) + random.random(_BANDS)) / _BANDS
    chances = betaincinv(shape[1], shape[0], quantiles) if shape else np.full(_BANDS, 0.5)
    return [(int(size), 1 / _BANDS) for size in random.binomial(players - 1, chances)]
