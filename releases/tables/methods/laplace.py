"""Laplace noise on a weighted set of marginals, which may be finer than the tables."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dprelease.family import method
from dprelease.releases.tables.hierarchy import Array, Marginal, finest
from dprelease.releases.tables.measurement import Measurement, in_proportion
from dprelease.releases.tables.strategy import Workload

MOST_MERGED_CELLS = 100_000
_WORK = 300_000_000  # entries of the matrices that the whole search may go through
_REFITTED = 8  # of the moves that look best
_NEGLIGIBLE_SHARE = 1e-3


@method(None)
def laplace(workload: Workload) -> list[Measurement]:
    """Laplace noise on marginals that are merged and weighted to suit the tables. Needs no delta.

    A record is in one cell of each marginal, which is measured for a share of epsilon. The shares
    add up to 1. The error to lower is that of McKenna et al. 2018, by a local search.
    """
    if not workload.loads:
        return []
    best = _Search(workload).run()
    shares = dict(zip(best.marginals, best.shares.tolist(), strict=True))
    return in_proportion(shares, centred=False)


class _Choice(NamedTuple):
    error: float
    marginals: list[Marginal]
    shares: Array


class _Search:
    def __init__(self, workload: Workload) -> None:
        self._needed = np.array(list(workload.loads), dtype=np.int16)
        self._loads = np.array(list(workload.loads.values()))
        self._size = cache(workload.lattice.size)
        self._sizes = np.array([self._size(marginal) for marginal in workload.loads])
        self._tops = finest(workload.loads)
        # A marginal may also earn a measurement of its own, if it weighs more than its parts.
        heaviest = sorted(workload.loads, key=lambda marginal: -workload.loads[marginal])
        self._useful = list(dict.fromkeys(self._tops + heaviest[: 2 * len(self._tops) + 20]))
        self._precision = cache(self._precision_from)
        self._work = 0

    def run(self) -> _Choice:
        starts = [self._fitted(self._tops), self._fitted(self._useful)]
        return min(map(self._improved, starts), key=lambda choice: choice.error)

    def _improved(self, best: _Choice) -> _Choice:
        self._work = 0
        while self._work < _WORK:
            fitted = [self._fitted(*move) for move in self._moves(best)]
            found = min(fitted, key=lambda choice: choice.error, default=best)
            if found.error > best.error * 0.9995:
                break
            best = found
        return best

    def _moves(self, choice: _Choice) -> list[tuple[list[Marginal], Array]]:
        """Merge two marginals, grow one to take in a table or a column, or drop one."""
        marginals, shares = choice.marginals, choice.shares
        parts = np.array([self._precision(m) for m in marginals]) * shares[:, None] ** 2
        candidates: dict[tuple[Marginal, tuple[int, ...]], None] = {}
        singles = [m for m in map(tuple, self._needed.tolist()) if np.count_nonzero(m) == 1]
        for one, other in itertools.product(marginals, marginals + self._tops + singles):
            merged = tuple(map(max, one, other))
            if merged != one and self._size(merged) <= MOST_MERGED_CELLS:
                gone = {marginals.index(m) for m in (one, other) if m in marginals}
                candidates[merged, tuple(sorted(gone))] = None
        total, scored = parts.sum(axis=0), []
        for merged, replaced in candidates:
            freed = shares[list(replaced)].sum()
            rest = np.maximum(total - parts[list(replaced)].sum(axis=0), 0)
            tried = freed * np.array([0.7, 1, 1.3])
            precisions = rest + np.outer(tried**2, self._precision(merged))
            errors = (1 - freed + tried) ** 2 * (self._loads / precisions).sum(axis=1)
            scored.append((errors.min(), replaced, {merged: tried[errors.argmin()]}))
        for number, share in enumerate(shares):
            if (rest := np.delete(parts, number, axis=0).sum(axis=0)).all():
                scored.append(((1 - share) ** 2 * (self._loads / rest).sum(), (number,), {}))
        self._work += len(scored) * (4 * len(total) + 10_000)
        moves = []
        for _, replaced, added in sorted(scored, key=lambda move: move[0])[:_REFITTED]:
            kept = {m: shares[n] for n, m in enumerate(marginals) if n not in replaced} | added
            moves.append((list(kept), np.array(list(kept.values()))))
        return moves

    def _fitted(self, marginals: Sequence[Marginal], shares: Array | None = None) -> _Choice:
        """At a minimum every share lowers the error at one rate. Iterate towards that."""
        precisions = np.array([self._precision(marginal) for marginal in marginals])
        shares = np.ones(len(marginals)) if shares is None else shares
        for _ in range(40):
            rates = shares * (precisions @ (self._loads / (shares**2 @ precisions) ** 2))
            shares = shares * np.cbrt(rates / rates.max())
            shares = np.maximum(shares / shares.sum(), 1e-9)
        kept = shares > _NEGLIGIBLE_SHARE
        kept |= precisions[:, ~precisions[kept].any(axis=0)].any(axis=1)
        shares = shares[kept] / shares[kept].sum()
        error = (self._loads / (shares**2 @ precisions[kept])).sum()
        return _Choice(error, list(itertools.compress(marginals, kept)), shares)

    def _precision_from(self, measured: Marginal) -> Array:
        """What unit noise on a marginal tells of each residual: less, the more cells are summed."""
        return np.asarray(
            (self._needed <= measured).all(axis=1) * self._sizes / self._size(measured)
        )
