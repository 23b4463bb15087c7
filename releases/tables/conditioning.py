"""Holding estimates to cells whose counts are known, by generalised least squares.

The correction is a linear function of noise alone, so the estimates stay unbiased and still agree.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from dprelease.releases.tables.estimation import Estimator
from dprelease.releases.tables.hierarchy import Array, Counts
from dprelease.releases.tables.tabulation import Tabulation, Totals

MOST_EXACT = 1500  # fixed cells for which the gain in precision is worked out
_MOST_WORK = 20_000_000  # those cells, times all cells
_BATCH_CELLS = 2_000_000
_MOST_STEPS = 300
_DUST = 1e-10


class Conditioned:
    """Estimates and variances, given that the `fixed` cells hold their counts."""

    def __init__(self, estimator: Estimator, fixed: Sequence[Totals]) -> None:
        self._estimator = estimator
        self._lattice = lattice = estimator.workload.lattice
        self._cells = sum(map(lattice.size, estimator.workload.marginals))
        self._constraints = []
        counts, spreads = [np.zeros(0)], [np.zeros(0)]
        for totals in fixed:
            variances = estimator.variances(totals.tabulation)
            if (uncertain := variances[totals.cells] > _DUST * variances.max()).any():
                cells, top = totals.cells[uncertain], totals.tabulation.marginal(lattice)
                matrix = totals.tabulation.matrix(lattice.examples(top))[cells]
                spreads.append(np.sqrt(variances[cells]))
                counts.append(totals.counts[uncertain] / spreads[-1])
                self._constraints.append((top, matrix.multiply(1 / spreads[-1][:, None]).tocsr()))
        self._wanted = np.concatenate(counts)  # each constraint is scaled to unit variance

    @property
    def is_exact(self) -> bool:
        """If not, the variances leave out what the fixed cells tell of others, so are too high."""
        return len(self._wanted) <= min(MOST_EXACT, _MOST_WORK // self._cells)

    def estimates(self, noisy: Sequence[Array]) -> Counts:
        estimates = self._estimator.estimates(noisy)
        if not self._constraints:
            return estimates
        gaps = self._wanted - self._values(estimates).ravel()
        if self.is_exact:
            pulls = self._whitening @ (self._whitening.T @ gaps)
        else:
            product = LinearOperator(
                (len(gaps),) * 2, lambda v: self._values(self._response(v)), dtype=float
            )
            pulls = cg(product, gaps, rtol=1e-9, maxiter=_MOST_STEPS)[0]
        shifts = self._response(pulls)
        return {marginal: counts + shifts[marginal] for marginal, counts in estimates.items()}

    def variances(self, tables: Sequence[Tabulation]) -> list[Array]:
        before = [self._estimator.variances(table) for table in tables]
        if not self._constraints or not self.is_exact:
            return before
        tops = [table.marginal(self._lattice) for table in tables]
        matrices = [t.matrix(self._lattice.examples(m)) for t, m in zip(tables, tops, strict=True)]
        after = [variances.copy() for variances in before]
        for response in self._responses(self._whitening):
            for variances, top, matrix in zip(after, tops, matrices, strict=True):
                variances -= ((matrix @ response[top].reshape(matrix.shape[1], -1)) ** 2).sum(
                    axis=1
                )
        return [np.where(a > 1e-8 * b, a, 0) for a, b in zip(after, before, strict=True)]

    @cached_property
    def _whitening(self) -> Array:
        """Combinations of the constraints whose errors are uncorrelated, with variance 1."""
        responses = self._responses(np.eye(len(self._wanted)))
        values, vectors = np.linalg.eigh(np.hstack([self._values(each) for each in responses]))
        kept = values > _DUST * values.max()
        return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))

    def _responses(self, pulls: Array) -> Iterator[Counts]:
        batch = max(1, _BATCH_CELLS // self._cells)
        return (self._response(pulls[:, n : n + batch]) for n in range(0, pulls.shape[1], batch))

    def _response(self, pulls: Array) -> Counts:
        """The covariance of every estimate with each column's combination of the constraints."""
        pulls = pulls.reshape(len(self._wanted), -1)
        gradients: Counts = {}
        for top, matrix in self._constraints:
            own, pulls = np.split(pulls, [matrix.shape[0]])
            gradients[top] = gradients.get(top, 0) + (matrix.T @ own).ravel()
        return self._estimator.covariance(gradients, pulls.shape[1])

    def _values(self, counts: Counts) -> Array:
        return np.vstack([m @ counts[top].reshape(m.shape[1], -1) for top, m in self._constraints])
