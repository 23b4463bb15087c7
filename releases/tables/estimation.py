"""Unbiased estimates of every marginal, and the exact variance of every cell."""

import itertools
from collections.abc import Sequence

import numpy as np

from dprelease.releases.tables.hierarchy import Array, Counts, Marginal, covers
from dprelease.releases.tables.measurement import Measurement
from dprelease.releases.tables.strategy import Workload
from dprelease.releases.tables.tabulation import Tabulation


class Estimator:
    """Each residual is a mean of what the measurements say of it, weighted by their precision.

    `variances` are those of the noise on one cell of each measurement, in counts.
    """

    def __init__(
        self, workload: Workload, measurements: Sequence[Measurement], variances: Sequence[float]
    ) -> None:
        self.workload = workload
        self._lattice = lattice = workload.lattice
        self._sources = [measurement.marginal for measurement in measurements]
        self._variances = variances
        precisions = [
            {
                part: lattice.size(part) / lattice.size(each.marginal) / variance
                for part in ([each.marginal] if each.centred else workload.loads)
                if covers(each.marginal, part)
            }
            for each, variance in zip(measurements, variances, strict=True)
        ]
        totals = dict.fromkeys(workload.loads, 0.0)
        for part, precision in itertools.chain.from_iterable(map(dict.items, precisions)):
            totals[part] += precision
        self._weights = [
            {part: p / totals[part] for part, p in each.items()} for each in precisions
        ]

    def estimates(self, noisy: Sequence[Array]) -> Counts:
        residuals = self._residuals(noisy, batch=1)
        for source, counts in self.workload.exact.items():
            parts = [marginal for marginal in residuals if covers(source, marginal)]
            residuals |= self._parts(source, counts, parts)
        return self._lattice.synthesised(residuals)

    def covariance(self, gradients: Counts, batch: int) -> Counts:
        """The covariance of each estimate with `batch` weighted sums of the estimates."""
        lattice = self._lattice
        pulled = lattice.analysed(self._zeros(batch) | gradients)
        noise = []
        for source, weights, variance in self._each():
            sums = {part: w * lattice.centred(pulled[part], part) for part, w in weights.items()}
            for child, step in reversed(lattice.route(source, weights)):
                sums[child] = sums.get(child, 0) + step.repeat(sums[step.parent])
            noise.append(variance * sums[source])
        return lattice.synthesised(self._residuals(noise, batch))

    def variances(self, table: Tabulation) -> Array:
        """Measurements are independent, and each one's effect is a product over the dimensions."""
        top = table.marginal(self._lattice)
        terms: dict[tuple[int, ...], Array] = {}  # by shape, since most are alike along most sides
        for source, weights, variance in self._each():
            if shared := {part: w for part, w in weights.items() if covers(top, part)}:
                term = variance * self._effect(table, source, shared)
                terms[term.shape] = terms.get(term.shape, 0) + term
        total = sum(terms.values(), np.zeros(tuple(table.shape.values())))
        return np.asarray(np.maximum(total, 0)).ravel()

    def _effect(self, table: Tabulation, source: Marginal, weights: dict[Marginal, float]) -> Array:
        """The variance of each cell from unit noise on `source`, which reaches it by `weights`."""
        lattice = self._lattice
        levels = [sorted({part[d] for part in weights}) for d in table.shape]
        grid = np.zeros([len(side) for side in levels])
        for part, weight in weights.items():
            place = (side.index(part[d]) for d, side in zip(table.shape, levels, strict=True))
            grid[tuple(place)] = weight
        summed_out = lattice.size(tuple(n * (d not in table.shape) for d, n in enumerate(source)))
        effect = np.zeros((1,) * len(levels))
        for one, other in itertools.product(table.boxes, repeat=2):
            pairs = np.multiply.outer(grid, grid)
            for done, ((d, size), side) in enumerate(zip(table.shape.items(), levels, strict=True)):
                factor = lattice.hierarchies[d].covariances(one[d], other[d], size, source[d], side)
                if np.ptp(factor, axis=2).max() <= 1e-12 * np.abs(factor).max():
                    factor = factor[:, :, :1]
                pairs = np.tensordot(pairs, factor, ([0, len(levels) - done], [0, 1]))
            effect = effect + pairs
        return np.asarray(effect * summed_out)

    def _residuals(self, noisy: Sequence[Array], batch: int) -> Counts:
        residuals = self._zeros(batch)
        for (source, weights, _), counts in zip(self._each(), noisy, strict=True):
            for part, residual in self._parts(source, counts, list(weights)).items():
                residuals[part] += weights[part] * residual
        return residuals

    def _parts(self, source: Marginal, counts: Array, parts: list[Marginal]) -> Counts:
        sums = {source: counts}
        for child, step in self._lattice.route(source, parts):
            sums[step.parent] = step.sum(sums[child])
        return {part: self._lattice.centred(sums[part], part) for part in parts}

    def _zeros(self, batch: int) -> Counts:
        return {m: np.zeros(self._lattice.size(m) * batch) for m in self.workload.marginals}

    def _each(self) -> list[tuple[Marginal, dict[Marginal, float], float]]:
        return list(zip(self._sources, self._weights, self._variances, strict=True))
