"""The default. It chooses from the workload and the domain, and adapts to paid measurements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from dprelease.family import method
from dprelease.releases.common.confidence import LAPLACE_REACH
from dprelease.releases.histogram.intervals import (
    Errors,
    FlatErrors,
    Selection,
    SmoothedErrors,
    UnbiasedErrors,
)
from dprelease.releases.histogram.methods.matrix import matrix
from dprelease.releases.histogram.smoothing import evened, with_marginals
from dprelease.releases.histogram.task import Array, Estimate, Task, Traits
from dprelease.releases.inference.adaptive import Posterior, denoise, survey

FEW_BLOCKS = 200  # that the edges of a user's queries cut the domain into
MOST_FITTED = 2**26  # marginals times cells: each marginal takes some passes over the table


@dataclass(frozen=True, eq=False)
class PosteriorErrors(Errors, kind="posterior"):
    posterior: dict[str, Any]

    @cached_property
    def _restored(self) -> Posterior:
        return Posterior.from_state(self.posterior)

    def bounds(self, estimate: Array, selection: Selection) -> tuple[Array, Array]:
        reach = (LAPLACE_REACH * np.sqrt(self._restored.variances(selection))).round(6)
        return np.maximum(estimate - reach, 0), estimate + reach


@method(Traits(most_cells=2**22))
def auto(task: Task) -> Estimate:
    """Adapts to the workload and to how sparse the counts are: the best choice for most tables.

    For cells it measures as `flat` does, with sensitivity 1, and for marginals and short lists of
    queries as `matrix` does; only then does it remove noise. For ranges, `survey` gives the
    sensitivity and the charge. Only public facts choose among these.
    """
    if _asks_for_cells(task):
        noisy = task.meter.noise(task.counts, task.meter.left)
        errors = SmoothedErrors.of(noisy.values, FlatErrors.of(noisy.noise))
        return Estimate(denoise(noisy, task.ordered), errors)
    if _suits_a_fixed_strategy(task):
        raw = matrix.run(task)
        unbiased = cast(UnbiasedErrors, raw.errors)
        return Estimate(
            _smoothed(task, raw.cells, unbiased), SmoothedErrors.of(raw.cells, unbiased)
        )
    posterior = survey(task.meter, task.counts, task.shape, task.ordered)
    return Estimate(posterior.cells, PosteriorErrors(posterior.state()))


def _smoothed(task: Task, cells: Array, errors: UnbiasedErrors) -> Array:
    """The same answers to the workload, from cells that are fit to round and to draw rows from."""

    def variances(axes: Sequence[int]) -> Array:
        sides = enumerate(task.shape)
        return errors.variances([None if a in axes else np.ones(size, bool) for a, size in sides])

    of_cells = np.broadcast_to(variances(range(cells.ndim)), task.shape)
    if task.workload.kind == "queries":
        blocks = task.workload.blocks(task.shape).ravel()
        return evened(cells.ravel(), of_cells.ravel(), blocks).reshape(task.shape)
    sets = task.workload.axis_sets(task.shape)
    if len(sets) * task.size > MOST_FITTED:
        return cells
    wanted = {axes: float(variances(axes).mean()) for axes in sets}
    return with_marginals(cells, float(of_cells.mean()), wanted)


def _asks_for_cells(task: Task) -> bool:
    if task.workload.kind in ("cells", "ranges"):
        return task.workload.kind == "cells" or not any(task.ordered)
    boxes = task.workload.boxes(task.shape, task.ordered)
    return bool((np.diff(boxes) == 1).all())


def _suits_a_fixed_strategy(task: Task) -> bool:
    """Whether the queries need so little of the domain's detail that adapting would not pay."""
    if task.size > matrix.traits.limit(task.workload.axis_sets(task.shape)):
        return False
    if task.workload.kind != "queries":
        return task.workload.kind == "marginals"
    boxes = task.workload.boxes(task.shape, task.ordered)
    blocks = math.prod(len(np.unique(ends)) - 1 for ends in boxes.swapaxes(0, 1))
    return blocks <= FEW_BLOCKS or not any(task.ordered)
