"""What is measured of the real rows. Each docstring proves the bound that it declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dprelease.engines.base import Table
from dprelease.engines.row_scan import RowScan
from dprelease.metering import Sensitivity, statistic, transform
from dprelease.releases.synthetic.trusted.bins import Bins
from dprelease.releases.synthetic.trusted.coded import (
    CodedBlocks,
    CodedRows,
    Coder,
    Countable,
    tally,
)
from dprelease.releases.synthetic.trusted.domain import Codes, Domain, Ints, Scope
from dprelease.releases.synthetic.trusted.scales import Scale, engine_values

ONE_CELL = Sensitivity(l1=1, monotone=True)
_CHUNK = 2**14
_ROOMY = 2**50  # counts below this can be multiplied by any score here within 64 bits
_SATURATED = 2**62


def _widened(counts: Ints) -> Any:
    """Python's integers if need be: a sum that wraps round would move by 2**64 for one record."""
    return counts if abs(counts).sum(dtype=float) < _ROOMY else counts.astype(object)


def _saturated(values: Any) -> Ints:
    """Clipping moves neighbours no further apart, and the type then says nothing of the rows."""
    return np.asarray(np.clip(values, -_SATURATED, _SATURATED), dtype=np.int64)


@statistic(ONE_CELL)
def row_count(rows: RowScan) -> Ints:
    """A record adds one."""
    return rows.total([], lambda table: np.array([table.weight.sum()]))


@statistic(ONE_CELL)
def bin_counts(rows: RowScan, bins: Bins) -> Ints:
    """A record is in one bin."""
    names = bins.scale.sources
    return rows.total(names, lambda table: tally(bins.codes(table), bins.size, table.weight))


@statistic(Sensitivity(l1=1, spread=1, monotone=True))
def tick_counts(rows: RowScan, scale: Scale, choices: Sequence[Ints]) -> list[Ints]:
    """The rows at each of some rising ticks, in lists. A record is at one tick of one list."""
    wanted = np.concatenate(choices)

    def count(table: Table) -> Ints:
        ticks, null = scale.read(table)
        nearest = np.searchsorted(wanted[:-1], ticks)
        hit = (wanted[nearest] == ticks) & ~null
        return tally(nearest[hit], len(wanted), table.weight[hit])

    return np.split(rows.total(scale.sources, count), np.cumsum(list(map(len, choices)))[:-1])


@statistic(ONE_CELL)
def precision_counts(rows: RowScan, scales: Sequence[Scale]) -> Ints:
    """Values by the first of `scales` that holds them, or else the last. A record is in one."""
    column = scales[0].column

    def count(table: Table) -> Ints:
        values = table.columns[column.name]
        first = np.full(len(values), len(scales) - 1)
        for index, scale in reversed(list(enumerate(scales[:-1]))):
            rounded = engine_values(column, scale.values(scale.ticks(values)))
            first[np.isclose(rounded, values, rtol=1e-15, atol=0)] = index
        present = ~table.nulls.get(column.name, np.zeros(len(values), dtype=bool))
        return tally(first[present], len(scales), table.weight[present])

    return rows.total([column.name], count)


@transform()
def coded(rows: RowScan, columns: Sequence[Coder], domain: Domain) -> Countable:
    """Each row becomes the codes of its own values."""
    kind = np.min_scalar_type(max(bins.size for bins in columns))

    def code(table: Table) -> CodedRows:
        codes = np.array([bins.codes(table).astype(kind) for bins in columns])
        return CodedRows(domain, codes, table.weight if (table.weight != 1).any() else None)

    if not rows.local:
        return CodedBlocks(domain, lambda each: rows.total(rows.columns, lambda t: each(code(t))))
    blocks = list(map(code, rows.blocks(rows.columns)))
    if len(blocks) == 1:
        return blocks[0]
    # Fresh ones in each pass, so that no block's tables are remembered.
    return CodedBlocks(
        domain, lambda each: sum(each(CodedRows(domain, b.codes, b.weights)) for b in blocks)
    )


@statistic(ONE_CELL)
def marginal(rows: Countable, scope: Scope) -> Ints:
    """A record is in one cell of the scope."""
    return rows.count(scope).copy()


@dataclass(frozen=True, eq=False)
class Guesses:
    """Public guesses at many marginals, as a few flat arrays that are quick to journal."""

    scopes: Ints  # (marginals, columns, 2), padded with −1
    counts: Ints  # all their cells, end to end

    @classmethod
    def of(cls, scopes: Sequence[Scope], counts: Sequence[Any]) -> "Guesses":
        width = max(map(len, scopes))
        padded = [[*scope, *[(-1, -1)] * (width - len(scope))] for scope in scopes]
        return cls(np.array(padded), np.rint(np.concatenate(counts)).astype(np.int64))

    @cached_property
    def _listed(self) -> list[Scope]:
        return [tuple((c, level) for c, level in s if c >= 0) for s in self.scopes.tolist()]

    def truth(self, rows: Countable) -> list[Ints]:
        return rows.counts(self._listed)


@statistic(lambda guesses, penalties, weights, among: Sensitivity(linf=int(weights[among].max())))
def misfits(rows: Countable, guesses: Guesses, penalties: Ints, weights: Ints, among: Ints) -> Ints:
    """Weight × (L1 error of the guess − penalty) for the marginals `among` those guessed.

    A record moves one cell of each marginal by one, so each score by at most its weight.
    """
    truth = guesses.truth(rows)
    sizes = np.array([len(table) for table in truth])
    gaps = abs(_widened(np.concatenate(truth)) - _widened(guesses.counts))
    errors = np.add.reduceat(gaps, np.cumsum(sizes) - sizes)
    return _saturated((weights * (errors - _widened(penalties)))[among])


@statistic(Sensitivity(linf=1))
def cell_errors(rows: Countable, guesses: Guesses) -> Ints:
    """Each cell's count less its guess, then the negatives. A record moves each by at most one."""
    errors = np.concatenate(guesses.truth(rows)) - guesses.counts
    return np.concatenate([errors, -errors])


@statistic(Sensitivity(linf=2))
def dependences(rows: Countable, families: Sequence[tuple[Scope, int]]) -> Ints:
    """For each scope and the position in it of a child, half the L1 distance between its counts
    and those with the child independent of the rest, rounded down. It is 0 without rows.

    With n rows, margins a and b, and one more row at e and f, the counts move by 1, and ab/n moves
    by (af + eb + ef)/(n + 1) − ab/(n(n + 1)), whose norm is below 3. Half the sum is below 2.
    """
    scores = []
    tables = rows.counts([scope for scope, _ in families])
    for (scope, child), counts in zip(families, tables, strict=True):
        table = np.moveaxis(counts.reshape(rows.domain.shape(scope)), child, 0)
        total = int(table.sum())
        table = table.reshape(len(table), -1).astype(np.int64 if total < 2**30 else object)
        apart = np.outer(table.sum(axis=1), table.sum(axis=0))
        scores.append(int(abs(table * total - apart).sum()) // max(1, 2 * total))
    return np.array(scores)


def _products_bound(scores: Sequence[Ints], diagonal: bool) -> Sensitivity:
    largest = np.array([abs(score).max() for score in scores])
    most = np.outer(largest, largest)[np.triu_indices(len(scores), 0 if diagonal else 1)]
    return Sensitivity(l1=max(1, int(most.sum())), l2_squared=max(1, int((most**2).sum())))


@statistic(_products_bound)
def products(rows: Countable, scores: Sequence[Ints], diagonal: bool) -> Ints:
    """The upper triangle of the sum of x xᵀ, where x holds the score of each of a row's codes.

    A record adds to each entry at most the product of the two columns' largest scores.
    """

    def multiply(block: CodedRows) -> Any:
        weights = None if block.weights is None else _widened(block.weights)
        sums = np.zeros((len(scores), len(scores)), dtype=object)
        for start in range(0, block.codes.shape[1], _CHUNK):
            part = slice(start, start + _CHUNK)
            x = np.array([s[codes] for s, codes in zip(scores, block.codes[:, part], strict=True)])
            sums += np.inner(x if weights is None else x * weights[part], x).astype(object)
        return sums[np.triu_indices(len(scores), 0 if diagonal else 1)]

    return _saturated(rows.total(multiply))


@dataclass(frozen=True, eq=False)
class Direction:
    """A public axis: a row's position is the sum of its codes' scores, cut into slices."""

    scores: dict[int, Ints]  # by column
    cuts: Ints

    def slices(self, codes: Codes) -> Ints:
        position = sum(score[codes[column]] for column, score in self.scores.items())
        return np.searchsorted(self.cuts, np.asarray(position), side="right")


@dataclass(frozen=True, eq=False)
class Clustered:
    rows: Countable
    steps: tuple[tuple[Direction, Ints], ...] = ()  # each with the labels by cluster and slice

    def total(self, summand: Callable[[CodedRows, Ints], Any]) -> Any:
        """The sum of `summand(block, its rows' clusters)`."""
        steps = self.steps  # a cluster's executors are sent these, and not the rows

        def labelled(block: CodedRows) -> Any:
            clusters = np.zeros(block.codes.shape[1], dtype=np.int64)
            for direction, labels in steps:
                clusters = labels[clusters, direction.slices(block.codes)]
            return summand(block, clusters)

        return self.rows.total(labelled)


@transform()
def one_cluster(rows: Countable) -> Clustered:
    """Each row is labelled 0."""
    return Clustered(rows)


@transform()
def reassigned(clustered: Clustered, direction: Direction, labels: Ints) -> Clustered:
    """Each row takes the label of its own cluster and slice."""
    return Clustered(clustered.rows, (*clustered.steps, (direction, labels)))


@statistic(ONE_CELL)
def slice_counts(clustered: Clustered, direction: Direction, clusters: int) -> Ints:
    """Counts by cluster and slice, flat. A record is in one of each."""
    width = len(direction.cuts) + 1

    def count(block: CodedRows, labels: Ints) -> Ints:
        cells = labels * width + direction.slices(block.codes)
        return tally(cells, clusters * width, block.weights)

    return np.asarray(clustered.total(count))


@statistic(lambda column, scores, clusters: Sensitivity(l1=max(1, int(abs(scores).max()))))
def cluster_sums(clustered: Clustered, column: int, scores: Ints, clusters: int) -> Ints:
    """Each cluster's sum of one column's scores. A record adds its score to one cluster."""

    def add(block: CodedRows, labels: Ints) -> Any:
        values = scores[block.codes[column]]
        if block.weights is not None:
            values = values * _widened(block.weights)
        return tally(labels, clusters, values).astype(object)

    return _saturated(clustered.total(add))
