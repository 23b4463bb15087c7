"""Chooses what to measure: a few rounds, each finer than the last wherever rows were found."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dprelease.metering import Meter, Partition, Records, Sensitivity
from dprelease.releases.inference.adaptive.halving import Array, Halving
from dprelease.releases.inference.adaptive.peaks import peak_height, raise_peaks, standing_out
from dprelease.releases.inference.adaptive.posterior import Evidence, infer, rough_totals
from dprelease.releases.inference.groups import (
    group_numbers,
    marginal,
    named_axes,
    non_negative_groups,
    scale_groups,
    zero_or_more,
)
from dprelease.releases.inference.readings import Pass, Readings

GRAIN = 1024  # shares are whole multiples of 1/GRAIN, which sub-budgets hold exactly
# In peak heights: a node with this many rows is divided as finely as the round allows, since they
# might all be in one cell. Early totals are too noisy to follow up every peak of the least height.
EARLY_ALERT, LAST_ALERT = 1.85, 0.68
DECIMALS = 6  # so that counts measured without noise come out whole


class Tuning(NamedTuple):
    """Constants for a number of dimensions. Numbers of rows are in scales of flat noise."""

    fan_out: float  # nodes of one round within a node of the round before
    growth: float  # each round's share over the share of the round before
    least_early: float  # rows that make a node worth halving before the last round
    least_last: float  # the same in the last round
    # Rows below which a node is never halved again. Under a quarter of `least_early`, so that no
    # half is given up on a guess, before it has been measured.
    settle: float


# A range's boundary crosses few nodes on a line, and many in a plane or a cube. So with more
# dimensions the fan-out is wider, and the fine rounds, whose noise is summed most, get more.
TUNINGS = (
    Tuning(15, 0.94, 42, 13, 10),
    Tuning(40, 1.75, 26, 5, 6),
    Tuning(100, 2.6, 26, 5, 6),
    Tuning(250, 3.9, 26, 5, 6),
)


class Round(NamedTuple):
    """Measure nodes no deeper than `level`, halving those with more than `least` rows."""

    level: int
    share: Fraction
    least: float
    settle: float


class Survey(NamedTuple):
    tree: Halving
    cells: Array  # the estimate
    readings: Readings  # what was measured, for intervals


def survey(
    meter: Meter,
    counts: Records[Array],
    shape: Sequence[int],
    ordered: Sequence[bool],
    apart: Sequence[int] | None = None,
) -> Survey:
    """Spend all that is left of the meter on a grid of counts, for range queries.

    Each round measures the totals of disjoint nodes of a public tree, chosen from earlier noisy
    totals only. A record is in one node of each round (sensitivity 1), and `Partition` holds the
    shares that any one cell pays to the whole. A node with too few rows to be worth halving
    spends the rest of its cells' sub-budgets on its own total. No node spans two of the groups
    that `apart` describes, which by default are the cells of unordered axes.
    """
    apart = apart or [0 if in_order else n for n, in_order in zip(shape, ordered, strict=True)]
    tree = Halving(shape, ordered)
    noise = meter.allowance.noise(Sensitivity(l1=counts.max_contribution), meter.left)
    # Format 1 did not look for peaks, and its journals must be asked what they were then.
    former, height = meter.resumes_format_one, peak_height(noise.variance)
    rounds = schedule(tree, noise.scale, noise.variance)
    if not former:  # the alert decides in the last round
        rounds[-1] = rounds[-1]._replace(least=max(rounds[-1].least, height))
    surveyor = _Surveyor(meter.partition(counts, meter.left), tree, apart)
    alerts = [height * EARLY_ALERT] * (len(rounds) - 1) + [height * LAST_ALERT]
    for this, alert in zip(rounds, alerts, strict=True):
        surveyor.play(this, np.inf if former else alert)
    readings = Readings.of(surveyor.passes)
    cells = _with_peaks(surveyor.evidence, rounds, height)
    if any(apart):
        cells = _with_group_totals(cells, readings, apart)
    return Survey(tree, cells.round(DECIMALS), readings)


class _Surveyor:
    def __init__(self, partition: Partition, tree: Halving, apart: Sequence[int]) -> None:
        self.partition, self.tree, self.left = partition, tree, Fraction(1)
        self.evidence = Evidence(tree)
        self.passes: list[Pass] = []
        self.mixed = [_mixed(edges, apart) for edges in tree.edges]
        self.going: list[Array] = []  # the nodes of the last round that have budget left

    def play(self, this: Round, alert: float) -> None:
        spent = self.tree.totals(self.partition.left == 0)
        # Before anything is measured, any node may hold many rows.
        estimates = self._estimates(alert) if self.going else [np.array(np.inf)] * len(spent)
        cut = self._cut(estimates, spent, this)
        settled = [nodes & (rows < this.settle) for nodes, rows in zip(cut, estimates, strict=True)]
        self.going = [nodes & ~done for nodes, done in zip(cut, settled, strict=True)]
        self._measure(self.going, this.share)
        self._measure(settled, self.left)
        self.left -= this.share

    def _estimates(self, alert: float) -> list[Array]:
        """Every node's rows so far, or infinity where a peak might be hiding."""
        estimates = rough_totals(self.evidence)
        suspect = self.going[0] & (estimates[0] > alert)
        for level, step in enumerate(self.tree.steps, 1):
            suspect = step.spread(suspect) | self.going[level] & (estimates[level] > alert)
        pairs = zip(self.tree.totals(suspect), estimates, strict=True)
        return [np.where(where, np.inf, rows) for where, rows in pairs]

    def _cut(self, estimates: list[Array], spent: list[Array], this: Round) -> list[Array]:
        """The largest nodes that are not worth halving. They cover every cell with budget left."""
        reached = np.ones(self.tree.shape_at(0), bool)
        cut = []
        for level, step in enumerate(self.tree.steps):
            crowded = estimates[level] > (this.least if level < this.level else np.inf)
            halve = spent[level] | self.mixed[level] | crowded
            cut.append(reached & ~halve)
            reached = step.spread(reached & halve)
        return [*cut, reached & ~spent[-1]]

    def _measure(self, nodes: list[Array], share: Fraction) -> None:
        tree = self.tree
        starts = np.cumsum([0, *map(np.count_nonzero, nodes)])
        if not starts[-1]:
            return
        groups = np.full(tree.shape_at(0), -1, np.int32)
        for level, where in enumerate(nodes):
            groups = tree.steps[level - 1].spread(groups) if level else groups
            groups[where] = np.arange(starts[level], starts[level + 1])
        noisy = self.partition.noise(groups, share)
        values = noisy.values.astype(float)
        for level, where in enumerate(nodes):
            found = values[starts[level] : starts[level + 1]]
            self.evidence.add(level, where, found, noisy.variance)
        boxes = np.concatenate([tree.boxes(level, where) for level, where in enumerate(nodes)])
        self.passes.append(Pass(boxes, groups, values, noisy.variance, share == self.left))


def _mixed(edges: list[Array], apart: Sequence[int]) -> Array:
    """Which nodes of a level span several groups."""
    sides = (
        (np.diff(marks) > 1) & (marks[1:] > marks[-1] - groups)
        for marks, groups in zip(edges, apart, strict=True)
    )
    return np.asarray(functools.reduce(np.logical_or.outer, sides))


def _with_peaks(evidence: Evidence, rounds: list[Round], height: float) -> Array:
    tree, cells, precision = evidence.tree, infer(evidence), evidence.precision[-1]
    if not precision.any():
        return cells
    measured = evidence.weighted[-1] / np.maximum(precision, 1e-200)
    variance = 1 / precision[precision > 0].min()
    peaks = standing_out(measured, variance, cells, tree.ordered, height)
    level = rounds[-2].level if len(rounds) > 1 else max(tree.depth - 4, 0)
    return raise_peaks(tree, level, cells, peaks, measured)


def _with_group_totals(cells: Array, readings: Readings, apart: Sequence[int]) -> Array:
    groups = group_numbers(cells.shape, apart)
    of_pieces = groups[*readings.pieces[..., 0].T]
    found, _ = readings.sums(np.ones(len(of_pieces)), of_pieces, int(groups.max()) + 1)
    shape = [min(size, count + 1) for size, count in zip(cells.shape, apart, strict=True)]
    named = named_axes(cells.shape, apart)
    if len(named) > 1:
        values, variances = (part.reshape(shape) for part in found)
        deviations = {axis: np.sqrt(marginal(variances, (axis,))).ravel() for axis in named}
        totals = non_negative_groups(values, deviations, np.zeros(shape, bool)).ravel()
    else:
        totals = zero_or_more(found.values, np.sqrt(found.variances))
    if not named:  # then the rows that have every value are no group
        totals[0] = cells[groups == 0].sum()
    return scale_groups(cells, groups, totals)


def schedule(tree: Halving, scale: float, variance: float) -> list[Round]:
    """The rounds, from public facts alone. `scale` and `variance` are those of flat noise."""
    sides = [size for size, long in zip(tree.shape, tree.long, strict=True) if long]
    cells = math.prod(sides)
    # A shorter axis counts as part of a dimension.
    dimensions = math.log(cells) / math.log(max(sides)) if cells > 1 else 1
    known = np.arange(len(TUNINGS)) + 1
    tuning = Tuning(*(np.interp(dimensions, known, column) for column in np.transpose(TUNINGS)))
    # Beyond a line, a round too many costs more than a round too few.
    count = max(1, round(math.log(cells, tuning.fan_out) - 0.15 * min(dimensions - 1, 1)))
    if cells * variance < 12**dimensions:
        count = 1  # so little noise that dividing the budget could only add some
    marks = np.cumsum([0, *tuning.growth ** np.arange(count)])
    shares = np.diff(np.round(marks / marks[-1] * GRAIN))
    nodes = np.array([math.prod(tree.shape_at(level)) for level in range(tree.depth + 1)])
    sizes = np.log(nodes[-1] / nodes)
    rounds = []
    for number, ticks in enumerate(shares, 1):
        size = math.log(cells) * (1 - number / count) - 1e-9  # a tie goes to the finer level
        level, share = int(np.abs(sizes - size).argmin()), Fraction(int(ticks), GRAIN)
        if number < count:
            rounds.append(Round(level, share, tuning.least_early * scale, tuning.settle * scale))
        else:
            rounds.append(Round(level, share, tuning.least_last * scale, 0))
    return rounds
