"""Keeps the totals of groups unbiased: categories, bins that the user named, and missing values.

`apart` says of each axis how many of its last cells are each a group: all of a named axis, one
where only the cell for missing values is, or none.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.releases.inference.tidying import non_negative, whole_counts

LEAST_SUMMED = 8  # cells in each total of several named axes, for those to be kept as well
MOST_WORK = 2**27  # sets of axes times cells
NEGLIGIBLE, LEAST = 1.6, 2.5  # in standard deviations
SWEEPS = 60

Array = NDArray[Any]
Axes = tuple[int, ...]


def named_axes(shape: Sequence[int], apart: Sequence[int]) -> Axes:
    return tuple(axis for axis, size in enumerate(shape) if 1 < size == apart[axis])


def group_numbers(shape: Sequence[int], apart: Sequence[int]) -> Array:
    """Every cell's group, counted from 0. Cells share one if they do on every axis."""
    sides = [
        np.maximum(np.arange(size) - max(size - groups - 1, 0), 0)
        for size, groups in zip(shape, apart, strict=True)
    ]
    return np.asarray(np.ravel_multi_index(np.ix_(*sides), [side[-1] + 1 for side in sides]))


def marginal(table: Array, axes: Axes) -> Array:
    return np.asarray(table.sum(tuple(set(range(table.ndim)) - set(axes)), keepdims=True))


def coarse_sets(shape: Sequence[int], apart: Sequence[int]) -> list[Axes]:
    """The pairs of named axes, and all of them together, if their totals each sum many cells."""
    named, size = named_axes(shape, apart), math.prod(shape)
    sets = [named, *itertools.combinations(named, 2)]
    coarse = [axes for axes in sets if math.prod(shape[a] for a in axes) * LEAST_SUMMED <= size]
    return coarse[: MOST_WORK // size]


def keep_totals(cells: Array, unbiased: Array, apart: Sequence[int], sets: Sequence[Axes]) -> Array:
    """`cells`, moved as little as gives each group the total that it has in `unbiased`.

    The marginal over the named axes of each of `sets` is kept too. These are projections that
    commute, so one pass is enough.
    """
    cells, named = cells.astype(float), named_axes(cells.shape, apart)
    for axis, groups in enumerate(apart):
        if groups and axis not in named:
            missing = np.moveaxis(cells, axis, 0)[-1:]
            missing += unbiased.take(-1, axis).mean() - missing.mean()
    kept = {tuple(axis for axis in axes if axis in named) for axes in sets} - {()}
    for axes in sorted(kept | {(axis,) for axis in named}):
        misses = marginal(unbiased - cells, axes)
        cells += misses * (misses.size / cells.size)
    return cells


def scale_groups(cells: Array, groups: Array, totals: Array) -> Array:
    """Non-negative `cells`, scaled to each group's total. Any rest is spread evenly."""
    have = np.bincount(groups.ravel(), cells.ravel())
    factors = np.minimum(totals / np.maximum(have, 1e-200), 2)
    rest = np.maximum(totals - factors * have, 0) / np.bincount(groups.ravel())
    return np.asarray(cells * factors[groups] + rest[groups])


def zero_or_more(totals: Array, deviations: Array) -> Array:
    """Unbiased totals made non-negative: a `NEGLIGIBLE` one is 0, and any other at least `LEAST`.

    Under normal noise the bias stays within a quarter of the RMSE, whatever the true total.
    Clipping at 0 would leave over a half.
    """
    return np.where(totals < NEGLIGIBLE * deviations, 0, np.maximum(totals, LEAST * deviations))


def non_negative_groups(cells: Array, deviations: dict[int, Array], evident: Array) -> Array:
    """The nearest counts of 0 or more that keep the total, and nearly that of every group.

    `deviations` has those of each named axis's totals. No group falls below its `evident` cells.
    """
    total, targets = max(float(cells.sum()), 0), {}
    for axis, deviation in deviations.items():
        sums, floor = (marginal(part, (axis,)).ravel() for part in (cells, cells * evident))
        wanted = np.maximum(zero_or_more(sums, deviation), floor)
        if wanted.any():
            wanted[wanted > 0] = non_negative(wanted[wanted > 0], total)
        targets[axis] = wanted if wanted.any() else non_negative(sums)
    moved = cells.astype(float)
    for axis, target in targets.items():
        np.moveaxis(moved, axis, 0)[target == 0] = -np.inf
    for _ in range(SWEEPS):
        if max(_step_towards(moved, axis, target) for axis, target in targets.items()) < 0.05:
            break
    moved = np.maximum(moved, 0)
    return moved * (total / moved.sum()) if moved.any() else non_negative(cells)


def _step_towards(moved: Array, axis: int, target: Array) -> float:
    """Shift each group so that its positive part nears `target`, and return the worst miss."""
    groups = np.moveaxis(moved, axis, 0)
    others = tuple(range(1, moved.ndim))
    misses = target - np.maximum(groups, 0).sum(others)
    # A group with no positive cell first rises until it has one.
    tops = np.nan_to_num(groups.max(others), neginf=0)
    shifts = misses / np.maximum((groups > 0).sum(others), 1) - np.minimum(tops, 0)
    groups += shifts.reshape(-1, *[1] * len(others))
    return float(np.abs(misses).max())


def whole_by_group(cells: Array, named: Axes) -> Array:
    """`whole_counts`, taken group by group so that rounding cannot favour one of them."""
    front = tuple(range(len(named)))
    grouped = np.moveaxis(cells, named, front)
    return np.moveaxis(whole_counts(grouped.ravel()).reshape(grouped.shape), front, named)
