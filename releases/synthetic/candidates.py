"""The rules that two columns might keep, listed from their noisy histograms alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted.domain import Floats, Ints
from dprelease.releases.synthetic.trusted.rules import PairRules

_MOST_GROUPS = 128
_MOST_LABELS = 32
_SPIKE = 0.05  # of the rows: a number this common acts as a label


@dataclass(frozen=True, eq=False)
class Tests:
    """What a rule may ask of a column: that it has a label, or lies to one side of a threshold."""

    column: int
    level: int
    groups: int
    runs: Ints
    labels: NDArray[np.bool_]  # which tests are of one group, or of all the others
    shares: Floats  # of the rows that pass each test
    commonest: float  # the share of the largest group
    ranges: Floats | None  # (2, groups but the nulls'): the least and most of a quantity
    kind: str


def tests_of(survey: Survey, column: int, least: float) -> Tests:
    """Only those that at least the share `least` of the rows pass, and as many fail."""
    level, bins = survey.level(column, _MOST_GROUPS), survey.columns[column]
    shares = survey.grouped(column, level) / survey.total
    groups = survey.domain.levels[column][level]
    labels = np.argsort(-shares, kind="stable")[: _MOST_LABELS if len(shares) > 2 else 1].tolist()
    thresholds, ranges = [], None
    if bins.scale.ordered:
        end = int(groups[len(bins.starts) - 1]) + 1  # nulls come after
        labels = [g for g in labels if shares[g] > _SPIKE or g >= end]
        thresholds = [(0, cut) for cut in range(2 if 0 in labels else 1, end)]
        thresholds += [(cut, end) for cut in range(1, end) if end < len(shares)]
        if bins.scale.kind:
            firsts = survey.domain.examples[column][level][:end]
            lasts = np.append(firsts[1:], len(bins.starts)) - 1
            ranges = bins.scale.values(np.array([bins.starts[firsts], bins.lasts[lasts]]))
    runs = np.array([*((g, g + 1) for g in labels), *thresholds], dtype=np.int64).reshape(-1, 2)
    inside = np.diff(np.append(0, np.cumsum(shares))[runs]).ravel()
    kept = np.minimum(inside, 1 - inside) >= least
    is_label = np.tile((np.arange(len(runs)) < len(labels))[kept], 2)
    passing = np.append(inside[kept], 1 - inside[kept])
    runs, kind = runs[kept], bins.scale.kind
    return Tests(column, level, len(shares), runs, is_label, passing, shares.max(), ranges, kind)


def pair_rules(one: Tests, other: Tests, least: float) -> PairRules:
    """Those that the histograms allow, and that independent columns would often break.

    `least` is how often, as a share of the rows. Half of it is allowed for the histograms' noise.
    """
    first, second = one.shares[:, None], other.shares
    labelled = one.labels[:, None] | other.labels
    excess = first + second - 1
    exclusions = labelled & (excess < least / 2) & (first * second >= least)
    opposites = labelled & (abs(excess) < least / 2)
    opposites &= first * second + (1 - first) * (1 - second) >= least
    return PairRules(
        ((one.column, one.level), (other.column, other.level)),
        (one.runs, other.runs),
        np.argwhere(exclusions),
        np.argwhere(opposites[: len(one.runs)]),
        _orders(one, other),
        np.flatnonzero([1 - other.commonest >= least, 1 - one.commonest >= least]),
    )


def _orders(one: Tests, other: Tests) -> Ints:
    """The bands in which the second column is surely below the first, or not above; and back."""
    if one.ranges is None or other.ranges is None or one.kind != other.kind:
        return np.zeros((0, one.groups, 2), dtype=np.int64)
    bands = np.zeros((4, one.groups, 2), dtype=np.int64)
    values = slice(one.ranges.shape[1])
    bands[0, values, 1] = np.searchsorted(other.ranges[1], one.ranges[0], "left")
    bands[1, values, 1] = np.searchsorted(other.ranges[1], one.ranges[0], "right")
    bands[2, values, 0] = np.searchsorted(other.ranges[0], one.ranges[1], "right")
    bands[3, values, 0] = np.searchsorted(other.ranges[0], one.ranges[1], "left")
    bands[2:, values, 1] = other.ranges.shape[1]
    return bands


def plausibility(rules: PairRules) -> Floats:
    """Exclusions are by far the most numerous, so the likeliest to be chosen by chance."""
    return np.where(np.arange(len(rules)) < len(rules.exclusions), 0.65, 1.3)


def excluded(rules: PairRules, index: int, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    """The cells that one of the rules leaves empty. For a decider, only the data can tell."""
    pairs = np.vstack([rules.exclusions, rules.opposites])
    if index < len(pairs):
        first, second = map(_passes, rules.runs, pairs[index], shape)
        both = np.logical_and if index < len(rules.exclusions) else np.equal
        return np.asarray(both.outer(first, second))
    if index - len(pairs) < len(rules.bands):
        band, groups = rules.bands[index - len(pairs)], np.arange(shape[1])
        return np.asarray((band[:, :1] <= groups) & (groups < band[:, 1:]))
    return None


def _passes(runs: Ints, test: int, size: int) -> NDArray[np.bool_]:
    first, end = runs[test % len(runs)]
    groups = np.arange(size)
    return np.asarray(((first <= groups) & (groups < end)) != (test >= len(runs)))
