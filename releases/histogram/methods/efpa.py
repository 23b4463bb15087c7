"""EFPA (Ács, Castelluccia and Chen 2012), in a real basis: exact phases would leak."""

import math

import numpy as np

from dprelease.family import method
from dprelease.releases.common.trusted import transformed
from dprelease.releases.histogram.line import Line
from dprelease.releases.histogram.task import Estimate, Task, Traits
from dprelease.releases.histogram.trusted import cosines, truncation_scores

_KEPT = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


@method(Traits(most_cells=2**16))
def efpa(task: Task) -> Estimate:
    """The lowest frequencies only, as many as a private choice finds worth their noise.

    The choice has sensitivity 1. The waves are measured as a whole matrix, at its largest column
    norm. To keep them all is to measure the cells, which are far less sensitive in their own basis.
    """
    meter, line = task.meter, Line(task)
    choosing = meter.left / 5
    deviation = task.deviation(meter.left - choosing)
    options = [kept for kept in _KEPT if kept <= task.size]
    norms = [kept**1.5 * math.sqrt(2 / task.size) for kept in options] + [math.sqrt(task.size)]
    noise = [round(norm * deviation) for norm in norms]
    choice = meter.select(truncation_scores(line.counts, options, noise), choosing)
    if choice == len(options):
        cells = meter.noise(task.counts, meter.left).values.astype(float)
        return Estimate(cells, details={"coefficients": task.size})
    waves = cosines(task.size, options[choice])
    noisy = meter.noise(transformed(line.counts, [waves]), meter.left).values.astype(float)
    basis = waves.astype(float)
    smooth = np.linalg.solve(basis @ basis.T, noisy) @ basis
    return Estimate(line.table(smooth), details={"coefficients": options[choice]})
