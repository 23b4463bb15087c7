"""Unbiased measurement by one strategy per axis, with the exact variance of every answer."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.releases.common.trusted import along, transformed
from dprelease.releases.common.workload import Workload
from dprelease.releases.histogram.intervals import Selection, UnbiasedErrors
from dprelease.releases.histogram.task import Array, Estimate, Task
from dprelease.releases.inference.strategies import Demand, DenseNoise, Strategy
from dprelease.releases.inference.trees import TreeNoise


@dataclass(frozen=True, eq=False)
class ProductErrors(UnbiasedErrors, kind="product"):
    """The variance of a box is the product of its sides' variances."""

    unit: float  # the variance of one measurement
    axes: list[dict[str, Any]]

    def variances(self, selection: Selection) -> Array:
        noises = (DenseNoise(**a) if "covariance" in a else TreeNoise(**a) for a in self.axes)
        sides = (
            noise.of_cells() if mask is None else noise.of_sum(mask.astype(float))
            for noise, mask in zip(noises, selection, strict=True)
        )
        return np.asarray(functools.reduce(np.multiply.outer, sides, np.array(self.unit)))


def measure_product(task: Task, strategies: Sequence[Strategy]) -> Estimate:
    """Spend what is left on the Kronecker product of `strategies`, and solve least squares."""
    matrices = [strategy.matrix() for strategy in strategies]
    noisy = task.meter.noise(transformed(task.counts, matrices), task.meter.left)
    cells = noisy.values.astype(float)
    for axis, strategy in enumerate(strategies):
        cells = along(cells, axis, strategy.solve)
    noises = [vars(strategy.noise) for strategy in strategies]
    return Estimate(cells, ProductErrors(noisy.noise.variance, noises))


def demands(task: Task, workload: Workload) -> list[Demand]:
    """What `workload` asks of each axis. A box matters by the cells that its other sides span."""
    boxes = workload.boxes(task.shape, task.ordered)
    lengths = np.diff(boxes)[..., 0].astype(float)
    volumes = lengths.prod(axis=1)
    return [
        Demand.of(size, boxes[:, axis], volumes / lengths[:, axis])
        for axis, size in enumerate(task.shape)
    ]
