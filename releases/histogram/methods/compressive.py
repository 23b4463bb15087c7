"""The compressive mechanism (Li, Zhang, Winslett and Yang 2011)."""

import math

import numpy as np

from dprelease.family import method
from dprelease.releases.common.trusted import Matrix
from dprelease.releases.histogram.line import Line
from dprelease.releases.histogram.methods.sketch import project
from dprelease.releases.histogram.task import Array, Estimate, Task, Traits

_DEPTH = 4
_MOST_SPARSITY = 4096
_GROWTH = 4  # each step of the pursuit adds up to this part of the cells found so far


@method(Traits(most_cells=2**20))
def compressive(task: Task) -> Estimate:
    """A noisy random projection, from which the few large cells are recovered.

    A noisy total bounds how many cells can stand out from the noise. The projection has
    sensitivity 4, and orthogonal matching pursuit reads only its noisy values.
    """
    total = task.noisy_total()
    deviation = task.deviation(task.meter.left / _DEPTH)
    sparsity = min(math.ceil(total / deviation), task.size, _MOST_SPARSITY)
    width = min(task.size, math.ceil(2 * sparsity * math.log(math.e * task.size / sparsity)))
    matrix, noisy = project(task, width, _DEPTH)
    least = deviation * math.sqrt(2 * _DEPTH * math.log(task.size + 1))
    found, values = _pursue(matrix.astype(float), noisy, sparsity, least)
    # Rows that no recovered cell explains are spread over the others.
    cells = np.full(task.size, max(total - values.sum(), 0) / max(task.size - len(found), 1))
    cells[found] = values
    return Estimate(Line(task).table(cells), details={"recovered": len(found)})


def _pursue(matrix: Matrix, noisy: Array, most: int, least: float) -> tuple[Array, Array]:
    """Up to `most` cells that match what is unexplained by more than `least`, and their counts."""
    from scipy.sparse.linalg import lsqr

    found, values, unexplained = np.zeros(0, dtype=np.int64), np.zeros(0), noisy
    while len(found) < most:
        matches = matrix.T @ unexplained
        matches[found] = 0
        clear = np.flatnonzero(matches > max(least, 1e-3))
        if not len(clear):
            break
        step = min(len(found) // _GROWTH + 1, most - len(found))
        found = np.append(found, clear[np.argsort(-matches[clear], kind="stable")[:step]])
        columns = matrix[:, found]
        values = lsqr(columns, noisy, atol=1e-13, btol=1e-13, iter_lim=100)[0]
        unexplained = noisy - columns @ values
    return found, values
