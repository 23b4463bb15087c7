"""Whole counts that agree everywhere, as the tables of one set of made-up rows.

The rows are built a column at a time, then moved between values while that brings their marginals
nearer to the targets. A row has a weight, and splits if only a part of it should move. So the work
follows the number of cells, not the population, and no joint table is ever built.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dprelease.releases.tables.constraints import Constraints, Grid, KnownTotals
from dprelease.releases.tables.hierarchy import Array, Counts, Lattice, Marginal, examples, refine

FIRST_ROWS = 100_000
MOST_ENTRIES = 60_000_000  # rows times dimensions
_MOST_SWEEPS = 60
_WORK = 200_000_000  # visits of a row to a marginal, past which sweeps end at the finest step
_MOST_WORK = 5 * _WORK
_WINDOW = 128  # values that one visit tries
_BUILDING_PASSES = 3
_HEAT, _COOLING_SWEEPS = 2, 60
_FINE_GRAIN = 0.2  # below this, a standard error of about 1, the rows are annealed too
_BARRED = -1e30


def whole_counts(
    lattice: Lattice,
    targets: Counts,
    marginals: Sequence[Marginal],
    constraints: Constraints,
    grain: float,
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Counts:
    """Whole `marginals`, near their `targets`. Errors under `grain` may stay."""
    total = round(targets[min(targets)].item())
    if not total and not constraints.known:
        return {
            marginal: np.zeros(lattice.size(marginal), dtype=np.int64) for marginal in marginals
        }
    rows = _Rows(lattice, targets, constraints, random)
    largest = max(map(lattice.size, marginals))
    rows.start(max(total, 1), max(FIRST_ROWS, largest))
    finest_step = max(1, int(grain))
    step = max(finest_step, int(rows.weights[0]) // 2)
    order = sorted(range(len(rows.atoms)), key=lambda d: -len(rows.atoms[d]))
    for number, d in enumerate(order):
        rows.add_column(d)
        built = set(order[: number + 1])
        parts = {tuple(level * (n in built) for n, level in enumerate(m)) for m in marginals}
        rows.improve(d, sorted(parts), step, passes=_BUILDING_PASSES)
    for _ in range(_MOST_SWEEPS):
        progress(min(1, rows.work / _WORK))
        step = max(finest_step, step // 2)
        gain = sum(rows.improve(d, marginals, step) for d in order)
        settled = gain < 0.002 * step**2 * largest or rows.work > _WORK
        if (settled and step == finest_step) or rows.work > _MOST_WORK:
            break
    # With little noise, what a local minimum leaves is no longer small beside it.
    for heat in np.linspace(_HEAT, 0, _COOLING_SWEEPS) if grain < _FINE_GRAIN else ():
        heat *= rows.work < _WORK / 2
        for d in order:
            rows.improve(d, marginals, step, passes=2, heat=heat)
        if not heat:
            break
    if constraints.known and rows.meet(constraints.known):
        for d in order * 2:
            rows.improve(d, marginals, step, locks=constraints.known.possible.groups.get(d))
    return {marginal: rows.counts(marginal) for marginal in marginals}


class _Rows:
    """A row's value in a dimension is a group of atoms that no level or rule tells apart."""

    def __init__(
        self,
        lattice: Lattice,
        targets: Counts,
        constraints: Constraints,
        random: np.random.Generator,
    ) -> None:
        self._lattice, self._targets, self._random = lattice, targets, random
        self._grids = {d: grid for grid in constraints.possible for d in grid.groups}
        self.atoms = [
            examples(
                refine(h.levels[-1], *([self._grids[d].groups[d]] if d in self._grids else []))
            )
            for d, h in enumerate(lattice.hierarchies)
        ]
        self.columns: dict[int, Array] = {}
        self.weights = np.zeros(0, dtype=np.int64)
        self.work = 0

    def start(self, total: int, most: int) -> None:
        count = min(total, most)
        self.weights = total // count + (np.arange(count) < total % count)

    def add_column(self, d: int) -> None:
        """Deal the dimension's values out at random, in their own proportions."""
        shares = np.cumsum(self._popularity(d))
        points = (np.arange(len(self.weights)) + self._random.random()) / len(self.weights)
        values = np.searchsorted(shares[:-1], points * shares[-1]).astype(np.int32)
        self.columns[d] = self._random.permutation(values)

    def improve(
        self,
        d: int,
        marginals: Sequence[Marginal],
        step: int,
        *,
        passes: int = 1,
        heat: float = 0,
        locks: Array | None = None,
    ) -> float:
        """Move rows along one dimension, within the groups `locks`. Gives the fall in error."""
        from dprelease.releases.tables.moves import move_rows

        lines, pulls = [], []
        for marginal in (marginal for marginal in marginals if marginal[d]):
            groups = self._lattice.groups(marginal)
            context, own = self._context(groups, d)
            counts = np.bincount(
                context + own[self.columns[d]], self.weights, self._lattice.size(marginal)
            )
            pulls.append(_last(self._targets[marginal], groups, d) - counts)
            lines.append((context, own, 1))
        if d in self._grids:
            groups = {n: g for n, g in self._grids[d].groups.items() if n in self.columns}
            context, own = self._context(groups, d)
            pulls.append(np.where(_last(self._possible(d, groups), groups, d), 0, _BARRED))
            lines.append((context, own, 0))
        if not lines:
            return 0
        contexts, cells, strengths = zip(*lines, strict=True)
        count = len(self.weights)
        room = max(0, min(count, MOST_ENTRIES // len(self.atoms) - count))
        values, sizes = (np.pad(part, (0, room)) for part in (self.columns[d], self.weights))
        origins = np.arange(count + room, dtype=np.int32)
        starts = np.cumsum([0, *map(len, pulls[:-1])])
        used, gain = move_rows(
            np.array(contexts),
            np.array(cells) + starts[:, None],
            (np.diff(cells) == 1).all(axis=1),
            np.concatenate(pulls, dtype=np.float32),
            np.array(strengths, dtype=float),
            np.zeros_like(self.atoms[d]) if locks is None else locks[self.atoms[d]],
            values,
            sizes,
            origins,
            step,
            passes * min(8, -(-len(self.atoms[d]) // _WINDOW)),
            _WINDOW,
            float(heat),
            int(self._random.integers(1, 2**31 - 1)),
        )
        self._copy(origins[count:used])
        self.columns[d], self.weights = values[:used], sizes[:used]
        self.work += used * len(contexts) * (1 + min(len(self.atoms[d]), 8 * _WINDOW) // 64)
        return float(gain)

    def meet(self, known: KnownTotals) -> bool:
        """Move as few rows as will give the known totals exactly. Says whether any moved."""
        grid = known.possible
        places = self._places(grid.groups)
        counts = _tally(places, self.weights, grid.holds.size)
        changes = known.nearest(counts) - counts
        spare: list[list[int]] = []  # rows, and the weight that each gives up
        surplus = np.maximum(-changes, 0)
        for row in self._random.permutation(np.flatnonzero(surplus[places])).tolist():
            if taken := min(self.weights[row], surplus[places[row]]):
                self.weights[row] -= taken
                surplus[places[row]] -= taken
                spare.append([row, taken])
        moved = []
        for place in np.flatnonzero(changes > 0).tolist():
            missing = changes[place]
            while missing:
                row, size = spare.pop() if spare else (0, missing)
                moved.append((row, min(size, missing), place))
                spare += [[row, size - missing]] * int(size > missing)
                missing -= moved[-1][1]
        if moved:
            self._add_moved(grid, *np.array(moved).T)
        return bool(changes.any())

    def counts(self, marginal: Marginal) -> Array:
        return _tally(
            self._places(self._lattice.groups(marginal)), self.weights, self._lattice.size(marginal)
        )

    def _add_moved(self, grid: Grid, rows: Array, sizes: Array, places: Array) -> None:
        self._copy(rows)
        self.weights = np.append(self.weights, sizes)
        for d in reversed(grid.groups):
            groups = grid.groups[d][self.atoms[d]]
            places, wanted = np.divmod(places, groups.max() + 1)
            by_popularity = np.argsort(-self._popularity(d), kind="stable")
            likeliest = by_popularity[examples(groups[by_popularity])]
            values = self.columns[d][-len(rows) :]
            values[:] = np.where(groups[values] == wanted, values, likeliest[wanted])

    def _copy(self, rows: Array) -> None:
        if len(rows):
            self.columns = {d: np.append(v, v[rows]) for d, v in self.columns.items()}

    def _possible(self, d: int, groups: Mapping[int, Array]) -> Array:
        """Whether the columns so far can be completed to a possible row."""
        grid = self._grids[d]
        later = tuple(axis for axis, n in enumerate(grid.groups) if n not in groups)
        return np.asarray(grid.holds.any(axis=later))

    def _popularity(self, d: int) -> Array:
        levels = self._lattice.hierarchies[d].levels
        marginal = tuple((len(levels) - 1) * (n == d) for n in range(len(self.atoms)))
        nodes = levels[-1][self.atoms[d]]
        return np.asarray((self._targets[marginal] / np.bincount(nodes))[nodes] + 1e-9)

    def _context(self, groups: Mapping[int, Array], d: int) -> tuple[Array, Array]:
        """With dimension d last: where each row's line of cells starts, and each value's cell."""
        others = {n: partition for n, partition in groups.items() if n != d}
        return self._places(others, int(groups[d].max()) + 1), groups[d][self.atoms[d]]

    def _places(self, groups: Mapping[int, Array], stride: int = 1) -> Array:
        places = np.zeros(len(self.weights), dtype=np.int32)
        for d in reversed(list(groups)):
            places += (groups[d][self.atoms[d]] * stride).astype(np.int32).take(self.columns[d])
            stride *= int(groups[d].max()) + 1
        return places


def _last(counts: Array, groups: Mapping[int, Array], d: int) -> Array:
    before = math.prod(int(partition.max()) + 1 for n, partition in groups.items() if n < d)
    return counts.reshape(before, groups[d].max() + 1, -1).swapaxes(1, 2).ravel()


def _tally(places: Array, weights: Array, size: int) -> Array:
    counts = np.zeros(size, dtype=np.int64)
    np.add.at(counts, places, weights)
    return counts
