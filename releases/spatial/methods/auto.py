"""The default: the adaptive survey, with its even regions merged into boxes."""

from typing import Any

import numpy as np

from dprelease.family import method
from dprelease.metering import Meter, Sensitivity
from dprelease.releases.inference.adaptive import Halving, Posterior, survey
from dprelease.releases.spatial.boxes import Array
from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.tree import BoxTree, Layer

TOLERANCE = 0.5  # merging a box may move this many standard deviations of flat noise, in rows
LEAST_LEAN = 1e-4


@method()
def auto(meter: Meter, grid: Grid) -> BoxTree:
    """Measures more finely where it finds rows, and infers the rest: best for most maps.

    `survey` gives the sensitivity and the charge; merging uses only its result.
    """
    noise = meter.allowance.noise(Sensitivity(l1=grid.counts.max_contribution), meter.left)
    posterior = survey(meter, grid.counts, grid.shape, (True, True))
    return _merge(posterior, grid, TOLERANCE * noise.variance**0.5)


def _merge(posterior: Posterior, grid: Grid, tolerance: float) -> BoxTree:
    """The largest nodes whose rows lie evenly, to within `tolerance`, become the leaves."""
    tree = posterior.tree
    totals = tree.totals(posterior.cells)
    uneven = _unevenness(tree, totals)
    places, parents = np.zeros((1, 2), np.int64), np.zeros(1, np.int32)
    variances = np.array([posterior.total_variance])
    boxes, counts, layers = [], [], []
    for level, edges in enumerate(tree.edges):
        leaves = np.asarray(uneven[level][*places.T] <= tolerance, dtype=bool)
        layers.append(Layer(parents, variances, leaves))
        counts.append(totals[level][*places[leaves].T])
        corners: Any = places[leaves, :, None] + [0, 1]
        ends = [edges[axis][corners[:, axis]] for axis in (0, 1)]
        boxes.append(np.stack(ends, axis=1).astype(np.int32))
        if leaves.all():
            break
        places, parents, variances = _children(posterior, level, places[~leaves])
    return BoxTree(grid.shape, np.concatenate(boxes), np.concatenate(counts), layers)


def _unevenness(tree: Halving, totals: list[Array]) -> list[Array]:
    """For every node, a bound on the rows that would move if they were spread evenly in it."""
    levels = [np.zeros(tree.shape)]
    for level, step in reversed(list(enumerate(tree.steps))):
        first, _ = step.halves(totals[level + 1])
        moved = np.abs(first - step.even * totals[level]) * step.halved
        levels.append(moved + step.total(levels[-1]))
    return levels[::-1]


def _children(posterior: Posterior, level: int, places: Array) -> tuple[Array, Array, Array]:
    """The children's places and parents, and variances that restate the posterior's errors."""
    step = posterior.tree.steps[level]
    first, last = (ends[places[:, step.axis]] for ends in (step.first, step.last))
    children = np.repeat(places, 2, axis=0)
    children[0::2, step.axis], children[1::2, step.axis] = first, last
    lean = np.clip(posterior.leans[level][*places.T], LEAST_LEAN, 1 - LEAST_LEAN)
    doubt = np.maximum(posterior.doubts[level][*places.T], 1e-20)
    variances = np.column_stack([doubt / (1 - lean), doubt / lean]).ravel()
    kept = np.flatnonzero(np.column_stack([np.ones(len(places), bool), first != last]))
    return children[kept], (kept // 2).astype(np.int32), variances[kept]
