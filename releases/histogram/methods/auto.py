"""The default. It chooses from the workload and the domain, and adapts to paid measurements."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from dprelease.family import method
from dprelease.metering import Noisy
from dprelease.releases.histogram.intervals import (
    FlatErrors,
    SmoothedErrors,
    SurveyErrors,
    UnbiasedErrors,
)
from dprelease.releases.histogram.methods.matrix import matrix
from dprelease.releases.histogram.smoothing import evened, with_marginals
from dprelease.releases.histogram.task import Array, Estimate, Task, Traits
from dprelease.releases.inference.adaptive import denoise, survey
from dprelease.releases.inference.groups import coarse_sets, group_numbers, keep_totals

FEW_BLOCKS = 200  # that the edges of a user's queries cut the domain into
MOST_FITTED = 2**26  # marginals times cells: each marginal takes some passes over the table
SPARSE = 0.35  # of the noisy counts are not positive, once about 70% of cells are empty


@method(Traits(most_cells=2**22))
def auto(task: Task) -> Estimate:
    """Adapts to the workload and to how sparse the counts are: the best choice for most tables.

    For cells it measures as `flat` does, with sensitivity 1, and for marginals and short lists of
    queries as `matrix` does; only then does it remove noise. For ranges, `survey` gives the
    sensitivity and the charge. Only public facts choose among these. The totals of categories
    and named bins stay unbiased, and intervals come from the measurements alone.
    """
    if _asks_for_cells(task):
        noisy = task.meter.noise(task.counts, task.meter.left)
        errors = SmoothedErrors.of(noisy.values, FlatErrors.of(noisy.noise, task.confidence))
        return Estimate(_denoised(task, noisy), errors)
    if task.meter.resumes_format_one:  # which measured without regard to groups
        task = replace(task, apart=(0,) * len(task.shape))
    if _suits_a_fixed_strategy(task):
        raw = matrix.run(task)
        unbiased = cast(UnbiasedErrors, raw.errors)
        return Estimate(
            _smoothed(task, raw.cells, unbiased), SmoothedErrors.of(raw.cells, unbiased)
        )
    found = survey(task.meter, task.counts, task.shape, _smooth_axes(task), task.apart)
    return Estimate(found.cells, SurveyErrors(task.shape, found.readings.state()))


def _smooth_axes(task: Task) -> list[bool]:
    """The axes along which neighbouring cells may inform each other."""
    sides = zip(task.shape, task.ordered, task.apart, strict=True)
    return [in_order and groups < size for size, in_order, groups in sides]


def _denoised(task: Task, noisy: Noisy) -> Array:
    """With only named axes, all that is worth learning is that most cells are empty."""
    smooth = _smooth_axes(task)
    if not any(smooth) and np.mean(noisy.values <= 0) < SPARSE:
        return noisy.values.astype(float)
    sets = coarse_sets(task.shape, task.apart)
    return keep_totals(denoise(noisy, smooth), noisy.values, task.apart, sets)


def _smoothed(task: Task, cells: Array, errors: UnbiasedErrors) -> Array:
    """The same answers to the workload, from cells that are fit to round and to draw rows from."""

    def variances(axes: Sequence[int]) -> Array:
        sides = enumerate(task.shape)
        return errors.variances([None if a in axes else np.ones(size, bool) for a, size in sides])

    of_cells = np.broadcast_to(variances(range(cells.ndim)), task.shape)
    if task.workload.kind == "queries":
        blocks = task.workload.blocks(task.shape)
        within = blocks + (blocks.max() + 1) * group_numbers(task.shape, task.apart)
        blocks = np.unique(within.ravel(), return_inverse=True)[1]
        return evened(cells.ravel(), of_cells.ravel(), blocks).reshape(task.shape)
    sets = task.workload.axis_sets(task.shape)
    if len(sets) * task.size > MOST_FITTED:
        return cells
    wanted = {axes: float(variances(axes).mean()) for axes in sets}
    fitted = with_marginals(cells, float(of_cells.mean()), wanted)
    return keep_totals(fitted, cells, task.apart, sets)


def _asks_for_cells(task: Task) -> bool:
    if task.workload.kind in ("cells", "ranges"):
        return task.workload.kind == "cells" or not any(task.ordered)
    boxes = task.workload.boxes(task.shape, task.ordered)
    return bool((np.diff(boxes) == 1).all())


def _suits_a_fixed_strategy(task: Task) -> bool:
    """Whether the queries need so little of the domain's detail that adapting would not pay."""
    if task.size > matrix.traits.limit(task.workload.axis_sets(task.shape)):
        return False
    if task.workload.kind == "marginals" or not any(_smooth_axes(task)):
        return True
    if task.workload.kind != "queries":
        return False
    boxes = task.workload.boxes(task.shape, task.ordered)
    blocks = math.prod(len(np.unique(ends)) - 1 for ends in boxes.swapaxes(0, 1))
    return blocks <= FEW_BLOCKS
