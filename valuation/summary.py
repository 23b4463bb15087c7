"""The private summary that a valuation buys: a tree of noisy counts, as deep as the budget allows.

Its first level counts the rows in each group, cell and class. Each further level divides the nodes
that have enough rows by more binary digits of the rows' columns. With a large budget the leaves are
single rows, so whatever is computed from the summary tends to its exact value.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from dprelease.engines.base import Table
from dprelease.mechanisms.filtering import MOST_CELLS
from dprelease.metering import Meter, Records
from dprelease.releases.common.trusted import high_pass
from dprelease.valuation.trusted.examples import Array
from dprelease.valuation.trusted.positions import Ruler, Split
from dprelease.valuation.trusted.statistics import (
    Layout,
    class_counts,
    coded_rows,
    counts_in_split,
    distinct_and_repeated,
)

SIZES_SHARE = Fraction(1, 10)
_WIDEST = 29  # digits in one level, so that the keys of the most parents fit the filter
_MOST_PARENTS = MOST_CELLS >> _WIDEST
_MOST_FALSE_CHILDREN = 10**6
_MOST_LEVELS = 64
_FITTING_STEPS = 30
_ROWS_PER_NOISE = 50
_AMPLE_EPSILON = 4  # for one count: its noise is then nearly always 0


class Level(NamedTuple):
    """The children of a `Split` whose noisy count is above 0, and the variance of that noise."""

    parents: Array
    digits: Array
    keys: Array
    counts: Array
    variance: float

    @property
    def parent(self) -> Array:
        """Each child's place in `parents`."""
        return np.asarray(self.keys >> len(self.digits))


@dataclass(frozen=True)
class Summary:
    counts: Array
    """Shaped (groups, places)."""
    variance: float
    sizes: Array | None = None
    """Each group's distinct rows and further copies."""
    sizes_variance: float = math.inf
    levels: list[Level] = field(default_factory=list)

    def state(self) -> dict[str, Any]:
        return vars(self) | {"levels": [tuple(level) for level in self.levels]}

    @classmethod
    def of_state(cls, state: dict[str, Any]) -> Summary:
        """Format 1 kept only the counts."""
        kept = {key: state[key] for key in ("sizes", "sizes_variance") if key in state}
        levels = [Level(*level) for level in state.get("levels", ())]
        return cls(state["counts"], state.get("variance", 0.0), levels=levels, **kept)

    def totals(self) -> tuple[Array, float]:
        """Each group's number of rows, from both measurements of it, and its variance."""
        totals, variance = self.counts.sum(axis=1), self.variance * self.counts.shape[1]
        if self.sizes is None:
            return totals, variance
        share = variance / (variance + 2 * self.sizes_variance)
        return totals + share * (self.sizes.sum(axis=1) - totals), (1 - share) * variance

    def chances_occupied(self) -> Array:
        """How likely each first count is to be of any rows at all.

        The counts are fitted by a mix of zeros and an exponential for each group. Otherwise a small
        group would get rows from noise in places where it has none, and those count as wrong
        labels.
        """
        scale, counts = max(math.sqrt(self.variance / 2), 1e-3), self.counts
        tail, rows = np.exp(-np.abs(counts) / scale), np.maximum(counts, 0)
        if_empty, chances = math.tanh(0.5 / scale) * tail, np.full(counts.shape, 0.5)
        for _ in range(_FITTING_STEPS):
            occupied = chances.sum(axis=1, keepdims=True)
            mean = np.maximum((chances * rows).sum(axis=1, keepdims=True) / occupied, scale + 1)
            if_not = np.exp(-rows / mean) / mean * np.where(counts > 0.5, 1 - tail / 2, tail / 2)
            odds = _odds(chances, 1) * _odds(chances, 0) / _odds(chances, None)
            chances = (odds * if_not + 1e-300) / (odds * if_not + if_empty + 1e-300)
        return chances

    def confirmed_levels(self) -> list[Level]:
        """No divided node counts for more than its children: one made by noise has none."""
        levels = self.levels[-1:]
        for level in self.levels[-2::-1]:
            below, counts = levels[0], level.counts.copy()
            divided = np.searchsorted(level.keys, below.parents)
            found = np.bincount(below.parent, below.counts, len(divided))
            counts[divided] = np.minimum(counts[divided], found)
            levels.insert(0, level._replace(counts=counts))
        return levels

    def chance_of_noise(self) -> float:
        """At least the chance that any count has noise, since a nonzero draw is at least 1."""
        cells = (Split(*level[:2]).size * level.variance for level in self.levels)
        return self.counts.size * self.variance + sum(cells)


def _odds(chances: Array, axis: int | None) -> Array:
    yes, no = (each.sum(axis=axis, keepdims=True) + 0.5 for each in (chances, 1 - chances))
    return np.asarray(yes / no)


def measure(
    meter: Meter,
    table: Records[Table],
    layout: Layout[Any],
    rulers: tuple[Ruler, ...],
    digits: Array,
) -> Summary:
    """Spends all that is left, on the groups' sizes and then on each level.

    A record moves each of these measurements by 1, so the meter scales each noise to the unit's
    rows. The shares add up to the charge. The number of levels, their digits and the nodes to
    divide follow from public figures and earlier noisy answers alone, which adaptive composition
    allows.
    """
    sizes = meter.noise(distinct_and_repeated(table, layout), meter.left * SIZES_SHARE)
    rows = np.maximum(sizes.values.astype(float).sum(axis=1), 1)
    smallest = rows[rows > 1 + math.sqrt(4 * sizes.variance)].min(initial=rows.max())
    least = _first_share(meter, table, smallest / layout.shape[1])
    widths = _widths(meter, table, rows @ rows / rows.sum() / layout.shape[1], len(digits), least)
    share = _further_share(meter, len(widths), least) if widths else Fraction(0)
    first = meter.noise(class_counts(table, layout), meter.left - len(widths) * share)
    summary = Summary(
        first.values.astype(float), first.variance, sizes.values.astype(float), sizes.variance
    )
    if not widths:
        return summary
    coded, splits = coded_rows(table, layout, rulers), []
    keys, counts = np.arange(summary.counts.size), summary.counts.ravel()
    error, variance = _noise(meter, table, share)
    for chosen in np.split(digits, np.cumsum(widths))[:-1]:
        false_rows = error * 2 ** len(chosen)
        most = min(_MOST_PARENTS, int(_MOST_FALSE_CHILDREN / max(false_rows, 1e-9)))
        largest = np.argsort(-counts, kind="stable")[:most]
        divided = np.sort(largest[counts[largest] > false_rows])
        if not len(divided):
            break
        splits.append(split := Split(keys[divided], chosen))
        children = counts_in_split(coded, tuple(splits))
        keys, noisy = meter.measure(high_pass, children, share, split.size, 1)
        level = Level(split.parents, chosen, keys, noisy.astype(float), variance)
        summary.levels.append(level)
        counts = shared_out(level.counts, level.parent, counts[divided], None, fill=False)
    return summary


def _noise(meter: Meter, table: Records[Table], share: Fraction) -> tuple[float, float]:
    """The mean size and the variance of the discrete Laplace noise that this share buys."""
    rate = float(meter.allowance.epsilon(share) / table.max_contribution)
    ratio, rest = math.exp(-rate), -math.expm1(-rate)
    return 2 * ratio / (rest * (1 + ratio)), 2 * ratio / rest**2


def _first_share(meter: Meter, table: Records[Table], rows: float) -> Fraction:
    """What the first level needs, for its noise to be slight beside counts of so many rows."""
    wanted = min(_ROWS_PER_NOISE / rows, _AMPLE_EPSILON)
    rate = float(meter.allowance.epsilon(meter.left) / table.max_contribution)
    part = min(wanted / rate, 1) ** (2 if meter.allowance.gaussian else 1)
    return meter.left * Fraction(math.ceil(100 * part), 100)


def _further_share(meter: Meter, levels: int, first: Fraction) -> Fraction:
    return min(meter.left / (levels + 1), (meter.left - first) / levels)


def _widths(
    meter: Meter, table: Records[Table], rows: float, digits: int, first: Fraction
) -> list[int]:
    """The digits in each further level: as many in all as leave a node's rows above its noise.

    `rows` is the typical count in the first level. A lone row that strays is lost for good, so
    small nodes get a wider margin.
    """
    best: list[int] = []
    for levels in range(1, _MOST_LEVELS + 1) if first < meter.left else ():
        error, _ = _noise(meter, table, _further_share(meter, levels, first))
        widths: list[int] = []
        in_node = max(rows, 1)
        while len(widths) < levels and sum(widths) < digits:
            children = in_node / (4 + 100 / in_node) / max(error, 1e-30)
            if children < 4:
                break
            widths.append(min(int(math.log2(children)), _WIDEST, digits - sum(widths)))
            in_node = max(in_node / 2 ** widths[-1], 1)
        if len(widths) < levels:
            break
        best = max(best, widths, key=sum)
    return best


def shared_out(
    noisy: Array, parent: Array, totals: Array, random: np.random.Generator | None, *, fill: bool
) -> Array:
    """The nearest counts, none negative, that add up to each parent's total, or at most that.

    `parent` is rising. With `random`, counts are rounded up or down in a way that keeps whole
    totals.
    """
    if not len(noisy):
        return noisy
    ordered, starts = noisy[np.lexsort([-noisy, parent])], np.searchsorted(parent, parent)

    def running(numbers: Array) -> Array:
        sums = np.cumsum(numbers)
        return np.asarray(sums - (sums - numbers)[starts])

    # The cut that leaves the total is the highest of those that the k largest counts would need.
    cuts = np.full(len(totals), -np.inf if fill else 0.0)
    ranks = np.arange(1, len(noisy) + 1) - starts
    np.maximum.at(cuts, parent, (running(ordered) - totals[parent]) / ranks)
    counts = np.maximum(noisy - cuts[parent], 0)
    if random is None:
        return np.asarray(counts)
    whole, offsets = np.floor(counts), random.uniform(1e-3, 1 - 1e-3, len(totals))[parent]
    ends = running(counts - whole) + offsets
    return np.asarray(whole + np.floor(ends) - np.floor(ends - (counts - whole)))
