"""Sampling a row's gains by coalition size, for all rows at once.

A row's Shapley value is its mean gain over coalition sizes from 0 to n − 1. The small sizes count
for most, yet one random order puts only a few rows there.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array

# With fewer rows, plain orders visit the small sizes often enough.
_LEAST_ROWS = 256

Sizes = Callable[[int, np.random.Generator], list[tuple[int, float]]]
Joining = Callable[[int, Array], Array]
"""Given k and some rows, the gain of each if it came next after the first k of an order."""


def sizes(players: int, random: np.random.Generator) -> list[tuple[int, float]]:
    """A coalition size from each of a few bands, with the band's share of all sizes.

    Gains vary most in small coalitions, so each band is four times as wide as the last.
    """
    edges = [0]
    while edges[-1] < players:
        edges.append(min(max(4 * edges[-1], 2), players))
    return [(int(random.integers(low, up)), (up - low) / players) for low, up in pairwise(edges)]


def has_many_rows(task: Task) -> bool:
    return task.groups is None and task.players >= _LEAST_ROWS


def stratified(
    gains: Array,
    order: Array,
    along: Callable[[Array], Joining],
    present: Array,
    random: np.random.Generator,
) -> Array:
    """A sample with the same mean and the same sum as the `gains` along `order`, and less noise.

    Gains in the second half of the order stay. Those in the first give way to a gain for every row
    in each band: after the first k rows or, if it is one of them, after the last k. Either way
    its coalition is k of the other rows, drawn uniformly.
    """
    half = len(order) // 2
    forwards, backwards = along(order[:half]), along(order[::-1][:half])
    sample = gains.copy()
    sample[order[:half]] = 0
    for size, share in sizes(half, random):
        for joining, rows in ((forwards, order[size:]), (backwards, order[:size])):
            if len(rows):
                sample[rows] += joining(size, rows) * share * half / len(order)
    # The shortfall has mean 0, so sharing it out restores the sum without a bias.
    return np.asarray(sample + (gains.sum() - sample.sum()) * present / present.sum())
