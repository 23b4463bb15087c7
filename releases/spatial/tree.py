"""What every spatial method returns: nested boxes, with consistent counts and their errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from dprelease.metering import Noisy
from dprelease.releases.inference.readings import Readings
from dprelease.releases.spatial.boxes import Array, Division, Shape, spread

UNMEASURED = 1e30  # the variance of a box that was not counted


class Layer(NamedTuple):
    """One level's errors. Children share their parent's error in proportion to their `variances`,
    and differ from that share as independent errors of those variances would, given their sum.
    """

    parents: Array
    variances: Array
    leaves: Array  # which of the level's boxes are divided no further


@dataclass(frozen=True, eq=False)
class BoxTree:
    """`boxes` and `counts` are the leaves, level by level. They cover the grid without overlap.

    A method whose counts are not unbiased gives its `readings` for intervals, and no `layers`.
    Each box must then lie within one of their leaves.
    """

    shape: Shape
    boxes: Array
    counts: Array
    layers: list[Layer]
    readings: Readings | None = None

    def cells(self) -> Array:
        """The estimate for every cell of the grid."""
        return spread(self.boxes, self.counts, self.shape)

    def variance(self, weights: Array) -> float:
        """The variance of `weights @ counts`."""
        variance, end = 0.0, len(weights)
        from_below: Array = np.zeros(0)
        for layer, shares in zip(self.layers[::-1], self._shares[::-1], strict=True):
            own = np.empty(len(shares))
            own[~layer.leaves] = from_below
            start = end - int(layer.leaves.sum())
            own[layer.leaves], end = weights[start:end], start
            from_below = np.bincount(layer.parents, shares * own)
            variance += float(layer.variances @ (own - from_below[layer.parents]) ** 2)
        return variance + float(from_below[0] ** 2 * self.layers[0].variances[0])

    @cached_property
    def leaf_variances(self) -> Array:
        found, above = [], self.layers[0].variances
        for layer, shares in zip(self.layers, self._shares, strict=True):
            own = shares**2 * above[layer.parents] + layer.variances * (1 - shares)
            found.append(own[layer.leaves])
            above = own[~layer.leaves]
        return np.concatenate(found)

    @cached_property
    def _shares(self) -> list[Array]:
        return [_shares(layer.parents, layer.variances) for layer in self.layers]

    def state(self) -> dict[str, Any]:
        layers = [tuple(layer) for layer in self.layers]
        fields = {"shape": self.shape, "boxes": self.boxes, "counts": self.counts}
        return fields | {"layers": layers, "readings": self.readings and self.readings.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        layers = [Layer(*layer) for layer in state["layers"]]
        readings = Readings(**state["readings"]) if state.get("readings") else None
        return cls(state["shape"], state["boxes"], state["counts"], layers, readings)


def reconcile(shape: Shape, levels: Sequence[tuple[Division, Noisy | None]]) -> BoxTree:
    """Weighted least squares (Hay et al. 2010) over levels that each divide the one before.

    The first level divides the whole grid, and the last must have been counted.
    """
    gathered = []
    totals: Array = np.zeros(1)
    variances: Array = np.full(1, UNMEASURED)
    for division, noisy in reversed(levels):
        if noisy is not None:
            trust = variances / (variances + noisy.variance)
            totals = (1 - trust) * totals + trust * noisy.values.astype(float)
            variances = np.broadcast_to(trust * noisy.variance, totals.shape)
        gathered.append((division.parents, totals, variances))
        totals, variances = (np.bincount(division.parents, part) for part in (totals, variances))
    layers = [Layer(np.zeros(1, np.int64), variances, np.zeros(1, bool))]
    for parents, own, variances in reversed(gathered):
        totals = own + _shares(parents, variances) * (totals - np.bincount(parents, own))[parents]
        layers.append(
            Layer(parents, variances.copy(), np.full(len(own), len(layers) == len(levels)))
        )
    return BoxTree(shape, levels[-1][0].boxes, totals, layers)


def _shares(parents: Array, variances: Array) -> Array:
    return np.asarray(variances / np.bincount(parents, variances)[parents])
