"""The matrix mechanism (Li et al. 2010), with the two families of HDMM (McKenna et al. 2018)."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dprelease.family import method
from dprelease.releases.common.trusted import transformed
from dprelease.releases.common.workload import closure
from dprelease.releases.histogram.intervals import Selection, UnbiasedErrors
from dprelease.releases.histogram.products import demands, measure_product
from dprelease.releases.histogram.task import Array, Estimate, Task, Traits
from dprelease.releases.inference.strategies import fitted_strategy, identity, summing

_TICKS = 1000
_FULL_TABLE = 0.02  # its least share, so that every cell has an unbiased estimate
_MOST_CANDIDATES = 300
_MOST_INTERACTIONS = 4096

Axes = tuple[int, ...]


@method(Traits(most_cells=2**20, oblivious=True))
def matrix(task: Task) -> Estimate:
    """Whatever linear measurements answer the workload best, then least squares.

    The strategy follows from the workload alone. For marginals it is a weighted set of marginals,
    each of sensitivity 1. Otherwise it is a product of one whole matrix per axis, and the
    sensitivity is its largest column norm.
    """
    if task.workload.kind == "marginals":
        wanted = task.workload.axis_sets(task.shape)
        if sum(2 ** len(axes) for axes in wanted) <= _MOST_INTERACTIONS:
            return _measure_marginals(task, _marginal_shares(task.shape, wanted))
    return measure_product(task, [fitted_strategy(d) for d in demands(task, task.workload)])


@dataclass(frozen=True, eq=False)
class MarginalErrors(UnbiasedErrors, kind="marginals"):
    """A variance for each interaction: along each axis, entry 0 is the mean and 1 the rest."""

    interactions: Array
    shape: tuple[int, ...]

    def variances(self, selection: Selection) -> Array:
        variance = self.interactions
        for size, mask in zip(self.shape, selection, strict=True):
            cells = 1 if mask is None else int(mask.sum())
            parts = [cells**2 / size, cells - cells**2 / size]
            variance = np.tensordot(parts[:size], variance, axes=1)
        return variance


def _marginal_shares(shape: Axes, wanted: list[Axes]) -> dict[Axes, Fraction]:
    """The marginals to measure: of those wanted, their unions, and the full table."""
    from scipy.optimize import minimize

    def spread(sets: list[Axes], within: list[Axes]) -> Array:
        """Per interaction and set that holds it, the cells that one count of the set adds up."""
        cells = [math.prod(shape) / math.prod(shape[axis] for axis in axes) for axes in sets]
        inside = [[set(part) <= set(axes) for axes in sets] for part in within]
        return np.asarray(np.array(inside) * cells)

    unions = {tuple(sorted({*a, *b})) for a, b in itertools.combinations(wanted[:64], 2)}
    listed = [tuple(range(len(shape))), *wanted, *sorted(unions)[:_MOST_CANDIDATES]]
    candidates, parts = list(dict.fromkeys(listed)), closure(wanted)
    freedom = [math.prod(shape[axis] - 1 for axis in part) for part in parts]
    need, supply = spread(wanted, parts).sum(axis=1) * freedom, spread(candidates, parts)

    def log_error(weights: Array) -> tuple[float, Array]:
        precision = supply @ weights**2
        error = (need / precision).sum()
        slope = 2 / weights.sum() - 2 * weights * ((need / precision**2) @ supply) / error
        return math.log(error * weights.sum() ** 2), slope

    count = len(candidates)
    direct = np.array([axes in wanted for axes in candidates], dtype=float)
    starts = [np.eye(count)[0], direct / direct.sum(), np.full(count, 1 / count)]
    bounds = [(1e-3, None)] + [(0, None)] * (count - 1)
    found = min(
        (minimize(log_error, start, jac=True, bounds=bounds) for start in starts),
        key=lambda result: result.fun,
    )
    ticks = np.rint(found.x / found.x.sum() * _TICKS).astype(int)
    ticks[0] = max(ticks[0], _FULL_TABLE * _TICKS)
    pairs = zip(candidates, ticks.tolist(), strict=True)
    return {axes: Fraction(share, int(ticks.sum())) for axes, share in pairs if share}


def _measure_marginals(task: Task, shares: dict[Axes, Fraction]) -> Estimate:
    """Least squares, which is diagonal in any product basis that starts with a constant."""
    from scipy import fft

    budget = task.meter.left
    evidence, precision = np.zeros(task.shape), np.zeros(task.shape)
    for axes, share in shares.items():
        matrices = [(identity if a in axes else summing)(n) for a, n in enumerate(task.shape)]
        noisy = task.meter.noise(transformed(task.counts, matrices), budget * share)
        evidence += noisy.values.astype(float) / noisy.variance
        measured = tuple(slice(size) for size in noisy.values.shape)
        precision[measured] += task.size / noisy.values.size / noisy.variance
    cells = fft.idctn(fft.dctn(evidence, norm="ortho") / precision, norm="ortho")
    interactions = 1 / precision[(slice(2),) * len(task.shape)]
    return Estimate(cells, MarginalErrors(interactions, task.shape))
