"""Any table as one line of cells, for the methods that cut a line into buckets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dprelease.metering import Records
from dprelease.releases.common.trusted import transformed
from dprelease.releases.histogram.task import Array, Estimate, Task
from dprelease.releases.histogram.trusted import bucketed, line_order, lined_up
from dprelease.releases.inference.strategies import Demand, fitted_tree

_TRACED_BOXES = 48  # of a workload over several axes


def rising(totals: Array, lengths: Array) -> Array:
    """The totals of 0 or more whose running sum is nearest to that of `totals`, along the line."""
    from scipy.optimize import isotonic_regression

    reach = np.append(lengths, 0) + np.append(0, lengths)
    running = isotonic_regression(np.append(0, np.cumsum(totals)), weights=reach).x
    return np.asarray(np.diff(running))


@dataclass(frozen=True)
class Line:
    task: Task

    @cached_property
    def counts(self) -> Records[Array]:
        return lined_up(self.task.counts, self.task.ordered)

    @cached_property
    def order(self) -> Array:
        return line_order(self.task.shape, self.task.ordered)

    def table(self, values: Array) -> Array:
        """Values along the line, back in the task's shape."""
        cells = np.empty_like(values)
        cells[self.order] = values
        return cells.reshape(self.task.shape)

    def measure_buckets(self, edges: Array) -> Estimate:
        """Spend what is left on the buckets, by a tree that suits the workload, and spread each."""
        meter, lengths = self.task.meter, np.diff(edges)
        tree = fitted_tree(self._demand().merged(edges[:-1], np.ones(self.task.size)))
        noisy = meter.noise(transformed(bucketed(self.counts, edges), [tree.matrix()]), meter.left)
        totals = rising(tree.solve(noisy.values.astype(float)[:, None])[:, 0], lengths)
        cells = self.table(np.repeat(totals / lengths, lengths))
        return Estimate(cells, details={"buckets": len(lengths)})

    def _demand(self) -> Demand:
        """The workload's boxes, each as the runs of the line that it covers."""
        task = self.task
        if task.workload.kind == "cells":
            return Demand.of(task.size, np.arange(task.size)[:, None] + [0, 1])
        boxes = task.workload.boxes(task.shape, task.ordered)
        if len(task.shape) == 1:
            return Demand.of(task.size, boxes[:, 0])
        runs = []
        for box in boxes[:: -(-len(boxes) // _TRACED_BOXES)]:
            inside = np.zeros(task.shape, dtype=bool)
            inside[tuple(slice(*side) for side in box)] = True
            runs.append(np.flatnonzero(np.diff(inside.ravel()[self.order], 1, 0, False, False)))
        return Demand.of(task.size, np.concatenate(runs).reshape(-1, 2))
