"""Impossible combinations and known totals, as conditions on the rows behind the tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from dprelease.errors import InputError
from dprelease.releases.tables.hierarchy import Array, examples, indicator, refine
from dprelease.releases.tables.tabulation import Totals

MOST_COMBINATIONS = 4_000_000  # that connected rules tell apart
MOST_KNOWN_COMBINATIONS = 200_000
_SOLVER: Any = {"node_limit": 200, "mip_rel_gap": 0.2}  # no clock: a retry must find the same


@dataclass(frozen=True, eq=False)
class Grid:
    """A yes or no for each combination of groups of atoms."""

    groups: dict[int, Array]  # a partition of each of its dimensions, in their order
    holds: Array

    def on(self, groups: Mapping[int, Array]) -> Array:
        """The same on finer groups and more dimensions, ready to broadcast."""
        picks = [self.groups[d][examples(groups[d])] for d in self.groups]
        shape = [groups[d].max() + 1 if d in self.groups else 1 for d in groups]
        return np.asarray(self.holds[np.ix_(*picks)]).reshape(shape)

    def anywhere(self, groups: Mapping[int, Array]) -> Array:
        """Whether it holds in some part of each cell of other groups, ready to broadcast."""
        unseen = tuple(n for n, d in enumerate(self.groups) if d not in groups)
        holds, shape = np.asarray(self.holds.any(axis=unseen)), []
        for d, partition in groups.items():
            shape.append(partition.max() + 1 if d in self.groups else 1)
            if d in self.groups:
                own = self.groups[d]
                meets = indicator(partition, shape[-1]) @ indicator(own, own.max() + 1).T
                holds = (meets @ holds.reshape(own.max() + 1, -1) > 0).T
        return np.asarray(holds).reshape(shape)


@dataclass(frozen=True, eq=False)
class KnownTotals:
    """Linear equations on the number of rows in each combination of a grid."""

    possible: Grid
    totals: Sequence[Totals]

    @cached_property
    def solution(self) -> Array:
        """Whole counts that meet them all. Finding one shows that they do not contradict."""
        counts = self._nearest(np.zeros(self.possible.holds.size, dtype=np.int64))
        if counts is None:
            raise InputError(
                "No set of rows has all the `known` totals"
                + ("" if self.possible.holds.all() else " and keeps to the schema's `impossible`")
                + ". Look for parts that do not add up to their whole, and for a total that "
                "counts impossible rows."
            )
        return counts

    def nearest(self, counts: Array) -> Array:
        """Counts that meet them all, and differ little from `counts`."""
        found = self._nearest(counts)
        return self.solution if found is None else found

    def hold_for(self, counts: Array) -> bool:
        matrix, wanted = self._equations
        return bool((matrix @ counts == wanted).all())

    def _nearest(self, counts: Array) -> Array | None:
        if self.hold_for(counts):
            return counts
        matrix, wanted = self._equations
        gaps = wanted - matrix @ counts
        room = np.where(self.possible.holds.ravel(), np.inf, 0)
        # Two more variables price a change in the total, so that rows move rather than appear.
        changes = sparse.vstack([matrix, np.ones((1, len(counts)))])
        slack = sparse.vstack([sparse.csr_array((len(gaps), 2)), np.array([[1, -1]])])
        gaps = np.append(gaps, 0)
        found = milp(
            np.append(np.tile(1 + 1 / (1 + counts), 2), [4, 4]),  # large cells take a change best
            constraints=LinearConstraint(sparse.hstack([changes, -changes, slack]), gaps, gaps),
            integrality=1,
            bounds=Bounds(0, np.concatenate([room, counts, [np.inf] * 2])),
            options=dict(_SOLVER),
        )
        if found.x is None:
            return None
        added, removed = np.split(np.rint(found.x[:-2]).astype(np.int64), 2)
        return counts + added - removed if self.hold_for(counts + added - removed) else None

    @cached_property
    def _equations(self) -> tuple[Any, Array]:
        atoms = {d: examples(groups) for d, groups in self.possible.groups.items()}
        rows = [totals.tabulation.matrix(atoms)[totals.cells] for totals in self.totals]
        return sparse.vstack(rows).tocsr(), np.concatenate([t.counts for t in self.totals])


@dataclass(frozen=True, eq=False)
class Constraints:
    possible: list[Grid]  # no two share a dimension
    known: KnownTotals | None

    def allowed(self, groups: Mapping[int, Array]) -> Array:
        """Which cells of a marginal can hold a row."""
        allowed = np.ones([partition.max() + 1 for partition in groups.values()], dtype=bool)
        for grid in self.possible:
            allowed &= grid.anywhere(groups)
        return allowed.ravel()


def combine(impossible: Sequence[Grid], known: Sequence[Totals]) -> Constraints:
    """Join the rules that share a dimension, so that what they imply together is ruled out too."""
    known_groups = _joint(
        [{d: each.tabulation.partition(d) for d in each.tabulation.shape} for each in known]
    )
    blocks: list[tuple[dict[int, Array], list[Grid]]] = [(known_groups, [])]
    for rule in impossible:
        met = [n for n, (groups, _) in enumerate(blocks) if groups.keys() & rule.groups.keys()]
        joined = (
            _joint([rule.groups, *(blocks[n][0] for n in met)]),
            [rule, *(other for n in met for other in blocks[n][1])],
        )
        blocks = [block for n, block in enumerate(blocks) if n not in met]
        blocks.insert(met[0] if met else len(blocks), joined)
    limits = [MOST_KNOWN_COMBINATIONS] + [MOST_COMBINATIONS] * (len(blocks) - 1)
    possible = [_possible(*block, most) for block, most in zip(blocks, limits, strict=True)]
    totals = KnownTotals(possible[0], known) if known else None
    if totals:
        _ = totals.solution
    return Constraints(possible, totals)


def _joint(partitions: Sequence[Mapping[int, Array]]) -> dict[int, Array]:
    dimensions = sorted({d for each in partitions for d in each})
    return {d: refine(*(each[d] for each in partitions if d in each)) for d in dimensions}


def _possible(groups: dict[int, Array], rules: Sequence[Grid], most: int) -> Grid:
    shape = [int(partition.max()) + 1 for partition in groups.values()]
    if math.prod(shape) > most:
        raise InputError(
            f"`known` and `impossible` tie together {math.prod(shape):,} combinations of values, "
            f"and at most {most:,} can be reconciled. Give fewer or coarser totals or rules."
        )
    holds = np.ones(shape, dtype=bool)
    for rule in rules:
        holds &= ~rule.on(groups)
    if not holds.any():
        raise InputError("Together, the schema's `impossible` rules leave no row possible.")
    return Grid(groups, holds)
