"""Assigning made-up rows to made-up parents, so that the two show the relations that were measured.

Rows change places at random, under a potential for each related pair of columns. After each sweep
the potentials move towards the targets, as in iterative proportional fitting. That tends to the
assignment of greatest entropy that meets them, and leaves each table's own rows as they were drawn.
Sums avoid BLAS, whose rounding varies with its threads: a retry must repeat this exactly.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dprelease.releases.synthetic.linked.views import CONTRAST, IDENTITY, STEPS, View
from dprelease.releases.synthetic.trusted.domain import Codes, Floats, Ints

Pair = tuple[int, int]
_SIZE_CLASSES = np.array([2, 4, 8, 16, 48])  # the largest family of each but the last
_FIRST_GAIN, _LEAST_GAIN, _MOST_GAIN = 0.5, 0.05, 8.0
_RAKINGS = 6
_PATIENCE = 6  # sweeps
_CLOSE, _FAR = 0.015, 0.08


@dataclass(frozen=True, eq=False)
class Term:
    """A summary of two features' joint shares: see `trusted.links.Terms`."""

    first: View
    second: View

    @property
    def pair(self) -> Pair:
        return self.first.feature, self.second.feature

    @property
    def diagonal(self) -> bool:
        return self.first.level == IDENTITY

    @property
    def cells(self) -> int:
        return 1 if self.diagonal else int(self.first.scores.shape[1] * self.second.scores.shape[1])

    @property
    def partitions(self) -> int:
        return (self.first.level > CONTRAST) + (self.second.level > CONTRAST)

    def covers(self, other: "Term") -> bool:
        sides = (self.first, other.first), (self.second, other.second)
        finer = (new is old or new.level > old.level >= CONTRAST for new, old in sides)
        return self.pair == other.pair and all(finer)

    def of(self, table: Floats, *, signed: bool = True) -> Floats:
        left, right = (v.scores if signed else abs(v.scores) for v in (self.first, self.second))
        half = np.einsum("ia,ij->aj", left, table[: len(left), : len(right)])
        found = np.einsum("aj,jb->ab", half, right) / STEPS**2
        return np.asarray(found.trace().reshape(1, 1) if self.diagonal else found)

    def potential(self, step: Floats) -> Floats:
        left, right = self.first.effects, self.second.effects
        if self.diagonal:
            return np.asarray(step * np.einsum("ia,ja->ij", left, right))
        return np.asarray(np.einsum("ib,jb->ij", np.einsum("ia,ab->ib", left, step), right))

    def residual(self, target: Floats, table: Floats) -> Floats:
        """What an assignment could mend: not the two columns' own histograms."""
        now = self.of(table)
        if self.partitions == 2:
            raked = np.maximum(target, 0) + 1e-3 * now + 1e-12
            for axis in (0, 1) * _RAKINGS:
                raked *= (now.sum(axis, keepdims=True) + 1e-12) / raked.sum(axis, keepdims=True)
            return np.asarray(raked - now)
        if self.partitions:
            mass = self.of(table, signed=False)
            return np.asarray(target - now - mass * np.sum(target - now) / max(mass.sum(), 1e-12))
        return target - now


@dataclass(eq=False)
class Goal:
    """A term's target, with a gain for each cell that grows while the residual keeps its sign."""

    term: Term
    target: Floats
    gains: Any = field(default=_FIRST_GAIN, init=False)
    last: Any = field(default=0.0, init=False)

    def step(self, table: Floats) -> Floats:
        residual = self.term.residual(self.target, table)
        turn = np.sign(residual * self.last)
        self.gains = np.clip(
            self.gains * np.where(turn < 0, 0.55, 1 + 0.25 * turn), _LEAST_GAIN, _MOST_GAIN
        )
        self.last = residual
        mass = self.term.of(table, signed=False) + abs(residual) + 1e-3 / residual.size
        return np.asarray((self.gains * residual / mass).clip(-1, 1))

    def miss(self, rows: int) -> float:
        """The last residual's L1 norm, beyond what chance gives in so many rows."""
        return max(0.0, float(abs(self.last).sum()) - math.sqrt(self.term.cells / rows))


def _has_settled(misses: Sequence[float]) -> bool:
    """Noisy targets may contradict each other, so a miss that has stopped falling will do."""
    stalled = len(misses) > _PATIENCE and min(misses[-_PATIENCE:]) > 0.93 * min(misses[:-_PATIENCE])
    return misses[-1] < _CLOSE or stalled


class Assignment:
    """`rows[slot]` is the row in each slot. Slots of one parent are adjacent.

    `codes` has a line for each slot, with its ancestors' features and from `own` on its row's.
    Features past those are a sibling's. Rows change places within the slots' `strata`.
    """

    def __init__(
        self, codes: Codes, own: int, parents: Ints, weights: Floats, strata: Ints, cells: int
    ) -> None:
        self.rows = np.arange(len(codes))
        self._codes, self._own = np.ascontiguousarray(codes, np.uint8), own
        self._weights = weights / weights.sum()
        self._strata, self._cells = strata.astype(np.uint16), cells
        starts = np.searchsorted(parents, parents)
        sizes = np.searchsorted(parents, parents, side="right") - starts
        self._families = np.column_stack([starts, sizes, np.searchsorted(_SIZE_CLASSES, sizes)])

    def empty(self, *pairs: int) -> Floats:
        return np.zeros((*pairs, len(_SIZE_CLASSES) + 1, self._cells, self._cells))

    def shares(self, feature: int, cells: int) -> Floats:
        return np.asarray(np.bincount(self._codes[:, feature], self._weights, cells))

    def tables(self, pairs: Sequence[Pair], random: np.random.Generator) -> Floats:
        """Each pair's joint shares. Those of siblings are apart for each size class."""
        from dprelease.releases.synthetic.linked.swaps import count  # numba is slow to import

        tables = self.empty(len(pairs))
        listed = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        count(self._codes, self._own, self._weights, self._families, listed, tables, random)
        return tables

    def pursue(
        self,
        goals: Sequence[Goal],
        potentials: dict[Pair, Floats],
        sweeps: range,
        random: np.random.Generator,
        *,
        unguided: int = 0,
    ) -> None:
        """Change the rows and `potentials` in place, for a number of sweeps within `sweeps`.

        The first `unguided` of them change only the rows.
        """
        from dprelease.releases.synthetic.linked.swaps import sweep

        pairs = sorted({goal.term.pair for goal in goals})
        if not pairs:
            return
        held = np.array([potentials.get(pair, self.empty()) for pair in pairs])
        misses = []
        for number in range(sweeps.stop):
            if number >= unguided:
                tables = self.tables(pairs, random)
                for goal in goals:
                    place = pairs.index(goal.term.pair)
                    self._adjust(goal, tables[place], held[place])
                misses.append(sum(goal.miss(len(self.rows)) for goal in goals))
                if number >= sweeps.start and _has_settled(misses):
                    break
            # The strata may not hold the rows that the goals need. Then a row leaves its own, but
            # only for a clear gain, since that loosens it from its time.
            stuck = len(misses) > 2 and misses[-1] > max(_FAR, 0.7 * misses[-3])
            free = stuck and number % 2 == 1 and bool(self._strata.any())
            strata = self._strata * np.uint16(0 if free else self._cells)
            if number % 3 == 2:
                strata += self._alike(pairs, held, random)
            order = random.permutation(len(self.rows))
            order = order[np.argsort(strata[order], kind="stable")]
            listed, least = np.array(pairs, dtype=np.int64), 1.0 if free else -math.inf
            places = self._codes, self._own, self.rows, order, strata, self._families
            sweep(*places, listed, held, least, random)
        potentials.update(zip(pairs, held, strict=True))

    def _adjust(self, goal: Goal, tables: Floats, potentials: Floats) -> None:
        term = goal.term
        change = term.potential(goal.step(tables.sum(axis=0)))
        part = potentials[:, : change.shape[0], : change.shape[1]]
        part += change
        weights = tables.sum(axis=(1, 2))
        classes = np.flatnonzero(weights > 0.02 * weights.sum())
        if len(classes) < 2:
            return
        # One potential would tie small families closely and leave large ones loose. So each size
        # class is drawn towards the dependence that all have on average.
        joint = tables[classes] / weights[classes, None, None]
        apart = joint.sum(axis=2, keepdims=True) * joint.sum(axis=1, keepdims=True)
        ties = np.array([term.of(each) for each in joint - apart])
        usual = np.average(ties, axis=0, weights=weights[classes])
        for kind, table, tie in zip(classes, joint, ties, strict=True):
            mass = term.of(table, signed=False) + abs(usual - tie) + 0.05 / tie.size
            part[kind] += term.potential(goal.gains / 2 * (usual - tie) / mass)
        part[classes[-1] + 1 :] = part[classes[-1]]

    def _alike(self, pairs: Sequence[Pair], potentials: Floats, random: np.random.Generator) -> Any:
        """Each slot's code in one column that ties rows tightly to their parents, if others do too.

        Such a column would refuse nearly every swap. Swaps among rows that are alike in it let the
        others settle.
        """
        width = self._codes.shape[1]
        columns = [second if second < width else first for first, second in pairs]
        spreads = potentials[:, 0].std(axis=(1, 2))
        if len(set(columns)) < 2 or not spreads.any():
            return np.uint8(0)
        return self._codes[:, random.choice(columns, p=spreads / spreads.sum())]
