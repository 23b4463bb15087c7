"""The default: the adaptive survey, with its even regions merged into boxes."""

import numpy as np

from dprelease.family import method
from dprelease.metering import Meter, Sensitivity
from dprelease.releases.inference.adaptive import Halving, Survey, survey
from dprelease.releases.inference.readings import Pass, Readings
from dprelease.releases.spatial.boxes import Array, areas, owners
from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.tree import BoxTree

TOLERANCE = 0.5  # merging a box may move this many standard deviations of flat noise, in rows
HARDLY_ANY = 1e-3  # the variance of noise that leaves nearly every count as it is


@method()
def auto(meter: Meter, grid: Grid) -> BoxTree:
    """Measures more finely where it finds rows, and infers the rest: best for most maps.

    `survey` gives the sensitivity and the charge; merging uses only its result.
    """
    noise = meter.allowance.noise(Sensitivity(l1=grid.counts.max_contribution), meter.left)
    found = survey(meter, grid.counts, grid.shape, (True, True))
    readings = found.readings
    if noise.variance < HARDLY_ANY and len(readings.values) == found.cells.size:
        return _without_empty_cells(found, grid, noise.variance)
    totals = found.tree.totals(found.cells)
    corners = np.zeros(grid.shape, np.int32)
    corners[*readings.leaves[..., 0].T] = 1
    # Measured boxes are never merged. Else the small boxes would be those with the most noise, and
    # their intervals would miss too often.
    pairs = zip(_unevenness(found.tree, totals), found.tree.totals(corners), strict=True)
    tolerance = TOLERANCE * noise.variance**0.5
    divided = [(uneven > tolerance) | (measured > 1) for uneven, measured in pairs]
    return BoxTree(grid.shape, *_leaves(found.tree, totals, divided), [], readings)


def _without_empty_cells(found: Survey, grid: Grid, variance: float) -> BoxTree:
    """Every cell was measured almost exactly. Only those that read as empty are merged."""
    cells = np.zeros(grid.shape)
    cells[*found.readings.leaves[..., 0].T] = found.readings.values
    boxes, counts = _leaves(found.tree, found.tree.totals(cells), found.tree.totals(cells != 0))
    merged = Pass(boxes, owners(boxes, grid.shape), counts, variance * areas(boxes), final=True)
    return BoxTree(grid.shape, boxes, np.maximum(counts, 0), [], Readings.of([merged]))


def _leaves(tree: Halving, totals: list[Array], divided: list[Array]) -> tuple[Array, Array]:
    """The largest nodes that are not `divided`, and their counts."""
    reached, boxes, counts = np.ones((1, 1), bool), [], []
    for level in range(tree.depth + 1):
        leaves = reached & ~divided[level] if level < tree.depth else reached
        boxes.append(tree.boxes(level, leaves))
        counts.append(totals[level][leaves])
        if level < tree.depth:
            reached = tree.steps[level].spread(reached & ~leaves)
    return np.concatenate(boxes), np.concatenate(counts)


def _unevenness(tree: Halving, totals: list[Array]) -> list[Array]:
    """For every node, a bound on the rows that would move if they were spread evenly in it."""
    levels = [np.zeros(tree.shape)]
    for level, step in reversed(list(enumerate(tree.steps))):
        first, _ = step.halves(totals[level + 1])
        moved = np.abs(first - step.even * totals[level]) * step.halved
        levels.append(moved + step.total(levels[-1]))
    return levels[::-1]
