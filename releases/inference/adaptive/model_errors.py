"""The model of errors that format 1 stored with `auto` on ranges."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dprelease.releases.inference.adaptive.halving import Array, Halving


@dataclass(frozen=True, eq=False)
class Posterior:
    """Estimated cells, and a model of their errors.

    A node's first half takes the part `leans` of the node's error, plus an independent error of
    variance `doubts`; its other half takes the rest.
    """

    tree: Halving
    cells: Array
    total_variance: float
    leans: list[Array]
    doubts: list[Array]

    def variances(self, selection: Sequence[Array | None]) -> Array:
        """The variances of sums over a mask on each axis, one for every cell of axes with None."""
        kept = [axis for axis, mask in enumerate(selection) if mask is None]
        if len(kept) == len(selection):
            return self._cell_variances()
        summed = tuple(axis for axis, mask in enumerate(selection) if mask is not None)
        sides = zip(selection, self.tree.shape, strict=True)
        masks = [np.ones(size) if mask is None else mask.astype(float) for mask, size in sides]
        weights = functools.reduce(np.multiply.outer, masks)
        variances = np.zeros([self.tree.shape[axis] for axis in kept])
        for level in reversed(range(self.tree.depth)):
            step, lean, doubt = self.tree.steps[level], self.leans[level], self.doubts[level]
            for axis in kept:  # each answer follows its own cell up the tree
                widths = np.diff(self.tree.edges[level][axis])
                lean, doubt = lean.repeat(widths, axis), doubt.repeat(widths, axis)
            if step.axis in kept:
                in_first = np.isin(np.arange(len(step.widths)), step.first).repeat(step.widths)
                gap, weights = weights, weights * np.where(step.along(in_first), lean, 1 - lean)
            else:
                first, last = step.halves(weights)
                gap = first - last
                weights = last + lean * gap
            variances += (gap**2 * doubt).sum(summed)
        return np.asarray(variances + weights.sum(summed) ** 2 * self.total_variance)

    def _cell_variances(self) -> Array:
        variances = np.full(self.tree.shape_at(0), self.total_variance)
        for step, lean, doubt in zip(self.tree.steps, self.leans, self.doubts, strict=True):
            variances = step.join(lean**2 * variances + doubt, (1 - lean) ** 2 * variances + doubt)
        return variances

    def state(self) -> dict[str, Any]:
        """Plain values and arrays, for the ledger."""
        return {**vars(self), "tree": (self.tree.shape, self.tree.ordered)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**{**state, "tree": Halving(*state["tree"])})
