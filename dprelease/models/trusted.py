"""All the code of `train` that sees private values, beside that of `dprelease.glm`.

A record is a row. Its features lie in [0, 1], and at most one of a category's is not 0. A number
is taken from 1/2, so has a size of at most 1/2. A row whose class is not listed adds nothing.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.engines.scanning import Blocks
from dprelease.glm.design import NUMBER, Floats
from dprelease.glm.trusted import SCORE_UNIT, weighted_total
from dprelease.metering import Sensitivity, statistic
from dprelease.models.features import LABEL, Features

Integers = NDArray[Any]
STEPS = 2**12  # of a feature, so that sums over a block are exact in floating point


def origin(features: Features) -> Floats:
    return np.where(features.kinds == NUMBER, 0.5, 0.0)


def _reach(features: Features) -> int:
    """The most that a row's features lie from the origin, in steps and in L1 norm."""
    return sum(STEPS if isinstance(form, int) else STEPS // 2 for form in features.columns.values())


def _steps(features: Features, rows: Table) -> Floats:
    return np.asarray(np.trunc((features.values(rows) - origin(features)[:, None]) * STEPS))


def count_steps(features: Features) -> int:
    """What a row adds to its group's count. A count divides every feature, so needs less care."""
    return max(STEPS // 4, _reach(features) // 4)


def _moments_sensitivity(features: Features, centres: Floats | None, squares: bool) -> Sensitivity:
    numbers = int(np.count_nonzero(features.kinds == NUMBER))
    return Sensitivity(l1=count_steps(features) + _reach(features) + squares * numbers * STEPS // 2)


@statistic(_moments_sensitivity)
def group_moments(
    blocks: Blocks, features: Features, centres: Floats | None, squares: bool
) -> Integers:
    """For each class, or each nearest centre: a count, the features' sums, and with `squares`
    twice the squares of the numbers. A row is in one group, and twice a square is at most 1/2.
    """
    return blocks.total(partial(_group_moments, features, centres, squares))


def _group_moments(
    features: Features, centres: Floats | None, squares: bool, rows: Table
) -> Integers:
    steps = _steps(features, rows)
    groups, count = features.labels(rows), features.class_count
    if centres is not None:  # in whole numbers, so that no tie turns on rounding
        whole = np.rint((centres.clip(0, 1) - origin(features)) * STEPS)
        groups, count = ((whole**2).sum(axis=1)[:, None] - 2 * whole @ steps).argmin(0), len(whole)
    parts = [np.full(len(rows), count_steps(features)), steps]
    if squares:
        parts.append(np.trunc(2 * steps[features.kinds == NUMBER] ** 2 / STEPS))
    members = np.equal.outer(np.arange(count), groups)
    both = np.vstack([members, *parts])
    return weighted_total(lambda part: part[:count] @ part[count:].T, both, rows.weight)


@statistic(lambda features: Sensitivity(l1=_reach(features) ** 2))
def feature_products(blocks: Blocks, features: Features) -> Integers:
    """The upper triangle of Σ xxᵀ, doubled off the diagonal. A row's entries sum to |x|₁²."""
    products = blocks.total(partial(_feature_products, features))
    first, second = np.triu_indices(len(products))
    return np.asarray(products[first, second] * np.where(first == second, 1, 2))


def _feature_products(features: Features, rows: Table) -> Integers:
    return weighted_total(lambda part: part @ part.T, _steps(features, rows), rows.weight)


@statistic(lambda features, splits, thresholds: Sensitivity(l1=len(splits), monotone=True))
def leaf_counts(
    blocks: Blocks, features: Features, splits: Integers, thresholds: Floats
) -> Integers:
    """Rows by tree, leaf and class. A row is in one leaf of each tree.

    The trees are complete, with the children of node i at 2i + 1 and 2i + 2.
    """
    return blocks.total(partial(_leaf_counts, features, splits, thresholds))


def _leaf_counts(features: Features, splits: Integers, thresholds: Floats, rows: Table) -> Integers:
    values, labels, classes = features.values(rows), features.labels(rows), features.class_count
    inner, each_row = splits.shape[1], np.arange(len(rows))
    counts = np.zeros((len(splits), (inner + 1) * classes), dtype=np.int64)
    for tree, split, threshold in zip(counts, splits, thresholds, strict=True):
        node = np.zeros(len(rows), dtype=np.int64)
        for _ in range(inner.bit_length()):
            node = 2 * node + 1 + (values[split[node], each_row] > threshold[node])
        np.add.at(tree, ((node - inner) * classes + labels)[labels >= 0], rows.weight[labels >= 0])
    return counts.reshape(len(splits), inner + 1, classes)


@statistic(Sensitivity(linf=SCORE_UNIT, monotone=True))
def rows_covered(blocks: Blocks, lists: NDArray[np.bool_], penalties: Integers) -> Integers:
    """How many rows have a label in each list of classes, less a public penalty."""
    return np.asarray(blocks.total(partial(_rows_covered, lists)) * SCORE_UNIT - penalties)


def _rows_covered(lists: NDArray[np.bool_], rows: Table) -> Integers:
    return np.asarray(lists[:, rows.columns[LABEL]] @ rows.weight)
