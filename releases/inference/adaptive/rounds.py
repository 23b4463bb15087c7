"""Chooses what to measure: a few rounds, each finer than the last wherever rows were found."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dprelease.metering import Meter, Partition, Records, Sensitivity
from dprelease.releases.inference.adaptive.halving import Array, Halving
from dprelease.releases.inference.adaptive.posterior import Evidence, Posterior, infer, rough_totals

GRAIN = 1024  # shares are whole multiples of 1/GRAIN, which sub-budgets hold exactly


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


def survey(
    meter: Meter, counts: Records[Array], shape: Sequence[int], ordered: Sequence[bool]
) -> Posterior:
    """Spend all that is left of the meter on a grid of counts, for range queries.

    Each round measures the totals of disjoint nodes of a public tree, chosen from earlier noisy
    totals only. A record is in one node of each round (sensitivity 1), and `Partition` holds the
    shares that any one cell pays to the whole. A node with too few rows to be worth halving
    spends the rest of its cells' sub-budgets on its own total.
    """
    evidence = Evidence(Halving(shape, ordered))
    noise = meter.allowance.noise(Sensitivity(l1=counts.max_contribution), meter.left)
    partition = meter.partition(counts, meter.left)
    left = Fraction(1)
    for this in schedule(evidence.tree, noise.scale, noise.variance):
        _play(this, partition, evidence, left)
        left -= this.share
    return infer(evidence)


def _play(this: Round, partition: Partition, evidence: Evidence, left: Fraction) -> None:
    spent = evidence.tree.totals(partition.left == 0)
    # Before anything is measured, any node may hold many rows.
    estimates = rough_totals(evidence) if left < 1 else [np.full(s.shape, np.inf) for s in spent]
    cut = _cut(evidence.tree, estimates, spent, this)
    settled = [nodes & (rows < this.settle) for nodes, rows in zip(cut, estimates, strict=True)]
    going = [nodes & ~done for nodes, done in zip(cut, settled, strict=True)]
    _measure(partition, evidence, going, this.share)
    _measure(partition, evidence, settled, left)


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


def _cut(tree: Halving, estimates: list[Array], spent: list[Array], this: Round) -> list[Array]:
    """The largest nodes that are not worth halving. They cover every cell with a sub-budget."""
    reached = np.ones(tree.shape_at(0), bool)
    cut = []
    for level, step in enumerate(tree.steps):
        halve = spent[level] | (estimates[level] > (this.least if level < this.level else np.inf))
        cut.append(reached & ~halve)
        reached = step.spread(reached & halve)
    return [*cut, reached & ~spent[-1]]


def _measure(partition: Partition, evidence: Evidence, nodes: list[Array], share: Fraction) -> None:
    tree = evidence.tree
    starts = np.cumsum([0, *map(np.count_nonzero, nodes)])
    if not starts[-1]:
        return
    groups = np.full(tree.shape_at(0), -1, np.int32)
    for level, where in enumerate(nodes):
        groups = tree.steps[level - 1].spread(groups) if level else groups
        groups[where] = np.arange(starts[level], starts[level + 1])
    noisy = partition.noise(groups, share)
    values = noisy.values.astype(float)
    for level, where in enumerate(nodes):
        evidence.add(level, where, values[starts[level] : starts[level + 1]], noisy.variance)
