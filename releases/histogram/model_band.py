"""The band that format 1 stored with `auto` on ranges, so that those releases still answer."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.releases.common.confidence import LAPLACE_REACH
from dprelease.releases.histogram.intervals import Array, Errors, Selection
from dprelease.releases.inference.adaptive import Halving


@dataclass(frozen=True, eq=False)
class ModelBand(Errors, kind="posterior"):
    """A node's first half takes the part `leans` of the node's error, plus an independent error of
    variance `doubts`; its other half takes the rest.
    """

    posterior: dict[str, Any]

    def bounds(self, estimate: Array, selection: Selection, _: float) -> tuple[Array, Array]:
        of_cells = all(mask is None for mask in selection)
        variances = self._of_cells() if of_cells else self._of_sums(selection)
        reach = (LAPLACE_REACH * np.sqrt(variances)).round(6)
        return np.maximum(estimate - reach, 0), estimate + reach

    @functools.cached_property
    def _tree(self) -> Halving:
        return Halving(*self.posterior["tree"])

    def _of_cells(self) -> Array:
        tree, stored = self._tree, self.posterior
        variances = np.full(tree.shape_at(0), stored["total_variance"])
        for step, lean, doubt in zip(tree.steps, stored["leans"], stored["doubts"], strict=True):
            variances = step.join(lean**2 * variances + doubt, (1 - lean) ** 2 * variances + doubt)
        return variances

    def _of_sums(self, selection: Selection) -> Array:
        tree, stored = self._tree, self.posterior
        kept = [axis for axis, mask in enumerate(selection) if mask is None]
        summed = tuple(axis for axis, mask in enumerate(selection) if mask is not None)
        sides = zip(selection, tree.shape, strict=True)
        masks = [np.ones(size) if mask is None else mask.astype(float) for mask, size in sides]
        weights = functools.reduce(np.multiply.outer, masks)
        variances = np.zeros([tree.shape[axis] for axis in kept])
        for level in reversed(range(tree.depth)):
            step, lean, doubt = tree.steps[level], stored["leans"][level], stored["doubts"][level]
            for axis in kept:  # each answer follows its own cell up the tree
                widths = np.diff(tree.edges[level][axis])
                lean, doubt = lean.repeat(widths, axis), doubt.repeat(widths, axis)
            if step.axis in kept:
                in_first = np.isin(np.arange(len(step.widths)), step.first).repeat(step.widths)
                gap, weights = weights, weights * np.where(step.along(in_first), lean, 1 - lean)
            else:
                first, last = step.halves(weights)
                gap = first - last
                weights = last + lean * gap
            variances += (gap**2 * doubt).sum(summed)
        return np.asarray(variances + weights.sum(summed) ** 2 * stored["total_variance"])
