"""Random projections: a public sign matrix and noise (compare Kenthapadi et al. 2013).

The matrix is sparse, as in a count sketch, so its sensitivity is its few entries per column and
not its number of rows.
"""

import math

import numpy as np
import scipy  # which loads `sparse` when it is first used

from dprelease.family import method
from dprelease.releases.common.trusted import Matrix, transformed
from dprelease.releases.histogram.line import Line
from dprelease.releases.histogram.task import Array, Estimate, Task, Traits

_DEPTH = 3
_LEAST_WIDTH = 256


def project(task: Task, width: int, depth: int) -> tuple[Matrix, Array]:
    """A random matrix of `depth` blocks of `width` rows, and its noisy product with the line.

    Each cell has one ±1 in each block, so the sensitivity is `depth`. It spends what is left.
    """
    random, size = task.meter.random, task.size
    rows = np.column_stack([random.permutation(size) % width + b * width for b in range(depth)])
    signs = 2 * random.integers(2, size=rows.size) - 1
    entries = signs, rows.ravel(), np.arange(size + 1) * depth
    matrix = scipy.sparse.csc_array(entries, shape=(depth * width, size))
    noisy = task.meter.noise(transformed(Line(task).counts, [matrix]), task.meter.left)
    return matrix, noisy.values.astype(float)


@method(Traits(most_cells=2**20))
def sketch(task: Task) -> Estimate:
    """A noisy random projection; each cell is the median of its three readings.

    A noisy total sets the width: more rows than that would hold nothing but noise.
    """
    afforded = task.noisy_total() / task.deviation(task.meter.left / _DEPTH)
    width = min(task.size, max(_LEAST_WIDTH, math.ceil(afforded)))
    matrix, noisy = project(task, width, _DEPTH)
    readings = (matrix.data * noisy[matrix.indices]).reshape(-1, _DEPTH)
    cells = Line(task).table(np.median(readings, axis=1))
    return Estimate(cells, details={"projections": len(noisy)})
