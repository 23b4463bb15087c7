"""Makes each column's ruler from the schema and the validation rows, and reads cells off it."""

from __future__ import annotations

import math

import numpy as np

from dprelease.engines.base import Table
from dprelease.schema import Column
from dprelease.valuation.trusted.examples import Array
from dprelease.valuation.trusted.positions import Ruler

STRETCHES = 32
_REAL_BITS = 18
_MOST_BITS = 30
_DAY = 86_400 * 10**6
_FARTHEST = 1e100
# Knots beyond the validation rows, in multiples of their range. Farther cells count as the last.
_TAIL = 8.0 ** np.arange(-1, 4)
_UNSEEN = "\N{REPLACEMENT CHARACTER}"  # stands for any text that the validation rows lack


def ruler_of(column: Column, validation: Table) -> Ruler:
    """Knots at the validation quantiles. A value that is common there has a stretch to itself."""
    cells = validation.columns[column.name]
    cells = cells[~validation.nulls.get(column.name, np.zeros(len(cells), dtype=bool))]
    step = _DAY if column.type == "date" else 1
    whole, vocabulary = not column.continuous, None
    if column.textual:
        words, cells = np.unique(cells, return_inverse=True)
        vocabulary, low, high = tuple(words.tolist()), 0.0, len(words) + 1.0
    elif whole:
        cells, low, high = cells // step, column.low // step, column.high // step + 1
    else:
        low, high = max(column.low, -_FARTHEST), min(column.high, _FARTHEST)
    if whole and high - low <= 2 * STRETCHES:
        knots = np.arange(low, high + 1, dtype=float)
    else:
        knots = _quantile_knots(np.clip(cells.astype(float), low, high), low, high, whole)
    widest = np.diff(knots).max()
    if column.nullable:
        knots = np.append(knots[0] - max(1, abs(knots[0]) / 1024 * (not whole)), knots)
    bits = math.ceil(math.log2((len(knots) - 1) * widest)) if whole else _REAL_BITS
    return Ruler(
        column.name, knots, min(bits, _MOST_BITS), whole, column.nullable, step, vocabulary
    )


def _quantile_knots(numbers: Array, low: float, high: float, whole: bool) -> Array:
    numbers = numbers if len(numbers) else np.clip([0.0], low, high)
    inner = np.quantile(numbers, np.linspace(0, 1, STRETCHES + 1), method="inverted_cdf")
    common, span = inner[1:][inner[1:] == inner[:-1]], np.ptp(inner) or max(abs(inner[0]), 1)
    ends = common + (1 if whole else span * 1e-9)
    knots = np.concatenate([inner, ends, inner[0] - span * _TAIL, inner[-1] + span * _TAIL])
    knots = np.unique(np.clip(np.ceil(knots) if whole else knots, low, high))
    return knots if len(knots) > 1 else np.append(knots, knots[0] + max(1, abs(knots[0])))


def is_lossless(ruler: Ruler, column: Column) -> bool:
    """Whether a whole code tells the cell exactly, as far as a closed form can see."""
    if not ruler.whole or column.zone or ruler.bits == _MOST_BITS or abs(ruler.knots).max() > 2**40:
        return False
    if column.textual:
        return True
    ends = ruler.knots[[int(ruler.nullable), -1]].tolist()
    return bool(ends == [column.low // ruler.step, column.high // ruler.step + 1])


def cells_at(ruler: Ruler, column: Column, positions: Array) -> tuple[Array, Array]:
    """The cells at these positions, as engines hold them, and which are empty."""
    knots = ruler.knots
    numbers: Array = np.interp(positions, np.linspace(0, 1, len(knots)), knots)
    null = ruler.nullable & (numbers < knots[1])
    if column.textual:
        words = np.array([*(ruler.vocabulary or ()), _UNSEEN], dtype=object)
        return words[np.clip(numbers.astype(np.int64), 0, len(words) - 1)], null
    if ruler.whole:
        numbers = np.floor(numbers).astype(np.int64) * ruler.step
    return np.clip(numbers, column.low, column.high), null
