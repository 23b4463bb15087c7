"""Laplace noise on a weighted set of marginals, which may be finer than the tables."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dprelease.family import method
from dprelease.releases.tables.hierarchy import Array, Marginal, finest
from dprelease.releases.tables.measurement import Measurement, in_proportion
from dprelease.releases.tables.strategy import Workload

MOST_MERGED_CELLS = 100_000
_WORK = 150_000_000  # pairs of a move and a residual that one search may weigh
_ROUND_WORK = 1_000_000  # and one round of it
_REFITTED = 6  # of the moves that look best
_NEGLIGIBLE_SHARE = 1e-3


@method(None)
def laplace(workload: Workload) -> list[Measurement]:
    """Laplace noise on marginals that are merged and weighted to suit the tables. Needs no delta.

    A record is in one cell of each marginal, which is measured for a share of epsilon. The shares
    add up to 1. The error to lower is that of McKenna et al. 2018, by a local search.
    """
    if not workload.loads:
        return []
    return in_proportion(_Search(workload).run(), centred=False)


class _Choice(NamedTuple):
    error: float
    marginals: Array
    shares: Array


class _Search:
    """Holds marginals as rows of bits, one for each level of each dimension that they reach."""

    def __init__(self, workload: Workload) -> None:
        sizes = [hierarchy.sizes for hierarchy in workload.lattice.hierarchies]
        self._dimensions = len(sizes)
        self._levels = [(d, n) for d, own in enumerate(sizes) for n in range(1, len(own))]
        self._growth = np.log([sizes[d][n] / sizes[d][n - 1] for d, n in self._levels])
        self._needed = self._bits(workload.loads)
        self._loads = np.array(list(workload.loads.values()))
        self._tops = self._bits(finest(workload.loads))
        self._random = np.random.default_rng(0)

    def run(self) -> dict[Marginal, float]:
        # A coarser marginal may also earn a measurement of its own.
        heaviest = self._needed[np.argsort(-self._loads, kind="stable")[: 2 * len(self._tops) + 20]]
        starts = [self._fitted(self._tops), self._fitted(_distinct(self._tops, heaviest))]
        best = min(map(self._improved, starts), key=lambda choice: choice.error)
        dimensions = np.array([d for d, _ in self._levels], dtype=np.int64)
        return {
            tuple(np.bincount(dimensions[bits], minlength=self._dimensions).tolist()): share
            for bits, share in zip(best.marginals, best.shares.tolist(), strict=True)
        }

    def _improved(self, best: _Choice) -> _Choice:
        for _ in range(_WORK // _ROUND_WORK):
            fitted = [self._fitted(*move) for move in self._moves(best)]
            found = min(fitted, key=lambda choice: choice.error, default=best)
            if found.error > best.error * 0.9995:
                break
            best = found
        return best

    def _moves(self, choice: _Choice) -> Iterator[tuple[Array, Array]]:
        """Grow a marginal to take in another, a table or a column, and drop what it then covers."""
        marginals, shares = choice.marginals, choice.shares
        single = self._needed[self._needed.sum(axis=1) <= 1]
        others = _distinct(marginals, self._tops, single)
        pairs = self._random.permutation(len(marginals) * len(others))
        grown, added = np.divmod(pairs[: _ROUND_WORK // len(self._loads)], len(others))
        merged = _distinct(marginals[grown] | others[added])
        merged = merged[merged @ self._growth <= np.log(MOST_MERGED_CELLS)]
        replaced = _covers(merged, marginals)
        freed = replaced @ shares
        rest = ~replaced @ (self._precisions(marginals) * shares[:, None] ** 2)
        gained = self._precisions(merged) * freed[:, None] ** 2
        factors = np.array([0.6, 1])  # of the freed share, for the merged marginal
        errors = np.array(
            [
                (1 + freed * (f - 1)) ** 2 * (1 / (rest + f**2 * gained) @ self._loads)
                for f in factors
            ]
        )
        is_new = ~(replaced & _covers(marginals, merged).T).any(axis=1) | (replaced.sum(axis=1) > 1)
        order = np.argsort(errors.min(axis=0), kind="stable")
        for n in order[is_new[order]][:_REFITTED]:
            share = freed[n] * factors[errors[:, n].argmin()]
            kept = ~replaced[n]
            yield np.vstack([marginals[kept], merged[n]]), np.append(shares[kept], share)

    def _fitted(self, marginals: Array, shares: Array | None = None) -> _Choice:
        """At a minimum every share lowers the error at one rate. Iterate towards that."""
        precisions = self._precisions(marginals)
        shares = np.ones(len(marginals)) if shares is None else shares
        for _ in range(40):
            rates = shares * (precisions @ (self._loads / (shares**2 @ precisions) ** 2))
            shares = shares * np.cbrt(rates / rates.max())
            shares = np.maximum(shares / shares.sum(), 1e-9)
        kept = shares > _NEGLIGIBLE_SHARE
        kept |= precisions[:, ~precisions[kept].any(axis=0)].any(axis=1)
        shares = shares[kept] / shares[kept].sum()
        error = (self._loads / (shares**2 @ precisions[kept])).sum()
        return _Choice(error, marginals[kept], shares)

    def _precisions(self, measured: Array) -> Array:
        """What unit noise on a marginal tells of each residual: less, the more cells are summed."""
        summed = np.outer(np.exp(-(measured @ self._growth)), np.exp(self._needed @ self._growth))
        return np.asarray(_covers(measured, self._needed) * summed)

    def _bits(self, marginals: Iterable[Marginal]) -> Array:
        return np.array([[m[d] >= n for d, n in self._levels] for m in marginals], dtype=bool)


def _covers(fine: Array, coarse: Array) -> Array:
    return np.asarray((~fine).astype(np.float32) @ coarse.T.astype(np.float32) == 0)


def _distinct(*marginals: Array) -> Array:
    rows = np.vstack(marginals)
    return rows[list({row.tobytes(): n for n, row in enumerate(rows)}.values())]
