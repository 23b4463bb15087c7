"""Quantiles for every group at once, by private selection on a public grid.

The grid is of round numbers with a few significant digits, so each decade has as many points, and
a generous bound adds few. The ends of an interval are selections too, aimed a margin of ranks below
and above the quantile (Drechsler et al. 2022). That margin holds whatever the data.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms.quantiles import quantile_sensitivity
from dprelease.metering import Allowance, Meter, Records
from dprelease.releases.queries.blocks import LARGEST_BOUND, Range
from dprelease.releases.queries.estimates import Estimate
from dprelease.releases.queries.trusted import rank_scores
from dprelease.sql.terms import Term, call, real
from dprelease.sql.values import convert

Floats = NDArray[np.float64]
MOST_CELLS = 2**22  # groups × points
FEWEST_POINTS = 32
_MOST_POINTS = 2**19
_FOR_EACH_END = Fraction(1, 8)  # the rest chooses the quantile itself


@dataclass(frozen=True, eq=False)
class Grid:
    """Points have `digits` significant digits, but lie from `finest` to `widest` apart."""

    range: Range
    digits: int
    finest: float
    widest: float

    def spacing(self, values: Floats) -> Floats:
        decade = np.floor(np.log10(np.maximum(abs(values), self.finest)))
        return np.asarray(np.clip(10.0 ** (decade + 1 - self.digits), self.finest, self.widest))

    def runs(self) -> list[tuple[int, int, float]]:
        """The first and last multiple of each spacing that is a point."""
        low, high = self.range[:2]
        runs, start, spacing = [], 0.0, self.finest
        while start <= self.range.magnitude:
            end = math.inf if spacing >= self.widest else spacing * 10**self.digits
            for first, last in (
                (max(low, start), min(high, end)),
                (max(low, -end), min(high, -start)),
            ):
                if first <= last:
                    runs.append(
                        (
                            math.floor(first / spacing + 1e-9),
                            math.ceil(last / spacing - 1e-9),
                            spacing,
                        )
                    )
            start, spacing = end, float(f"{spacing * 10:.0e}")
        return runs

    @property
    def size(self) -> int:
        return sum(last - first + 1 for first, last, _ in self.runs())

    def points(self) -> Floats:
        parts = [
            np.arange(a, b + 1) / round(1 / s) if s < 1 else np.arange(a, b + 1) * s
            for a, b, s in self.runs()
        ]
        return np.unique(np.concatenate(parts)) + 0.0

    def nearest(self, term: Term) -> Term:
        """Rounding in the engine, so that it returns one count for each point."""
        held = call("clamp", "float", convert(term, "float"), *map(real, self.range[:2]))
        size = call("greatest", "float", call("abs", "float", held), real(self.finest))
        decade = call(
            "+",
            "float",
            call("floor", "float", call("log10", "float", size)),
            real(1 - self.digits),
        )
        spacing = call(
            "least",
            "float",
            call("greatest", "float", call("power", "float", real(10), decade), real(self.finest)),
            real(self.widest),
        )
        return call(
            "*", "float", call("round", "float", call("/", "float", held, spacing)), spacing
        )


def grid_for(given: Range, groups: int) -> Grid:
    """As fine as memory allows, and on round numbers, which is where ties lie."""
    held = given.within(LARGEST_BOUND)
    room = max(FEWEST_POINTS, min(_MOST_POINTS, MOST_CELLS // max(1, groups)))
    finest = (
        1
        if held.whole
        else _decade(max(min((held.high - held.low) / 1e6, 1e-4), held.magnitude / 1e19, 1e-15))
    )
    options = [(digits, 10 ** (digits - 1)) for digits in (4, 3, 2, 1)]
    for digits, across in options:
        widest = max(finest, _decade((held.high - held.low) / across))
        if (grid := Grid(held, digits, finest, widest)).size <= room:
            break
    while grid.size > room and grid.finest < held.magnitude:
        grid = Grid(held, 1, grid.finest * 10, max(grid.widest, grid.finest * 10))
    return grid


def rank_margin(
    allowance: Allowance,
    share: Fraction,
    most: int,
    level: Fraction,
    points: int,
    confidence: float,
) -> int:
    """By how many records each end of the interval is aimed away from the quantile."""
    return _shortfall(allowance, share * _FOR_EACH_END, most, level, points, (1 + confidence) / 2)


def rank_error(
    allowance: Allowance,
    share: Fraction,
    most: int,
    level: Fraction,
    points: int,
    confidence: float,
) -> int:
    """By how many records the quantile itself may be off."""
    return _shortfall(allowance, share * (1 - 2 * _FOR_EACH_END), most, level, points, confidence)


def selections(share: Fraction, margin: int) -> list[tuple[int, Fraction]]:
    """The shift in ranks, and the share, of the quantile and then of each end of its interval."""
    end = share * _FOR_EACH_END
    return [(0, share - 2 * end), (-margin, end), (margin, end)]


def select_quantile(
    meter: Meter,
    counts: Records[Any],
    grid: Grid,
    level: Fraction,
    share: Fraction,
    per_row: int,
    confidence: float,
    selected: Sequence[Floats] = (),
) -> Estimate:
    """The quantile of each group. `counts` has a column for each point, and `per_row` for a row.

    The first of the `selections` may be `selected` already, each end with its own slack.
    """
    points, held = grid.points(), grid.range
    margin = rank_margin(
        meter.allowance, share, counts.max_contribution, level, len(points), confidence
    )
    margin += per_row  # since a quantile may be read between two neighbouring rows
    point, low, high = list(selected) + [
        points[meter.select_each(rank_scores(counts, level, shift), part)]
        for shift, part in selections(share, margin)[len(selected) :]
    ]
    low, high = np.minimum(low, point), np.maximum(high, point)
    low = low if len(selected) > 1 else low - grid.spacing(low) / 2
    high = high if len(selected) > 2 else high + grid.spacing(high) / 2
    parts = (point, np.ceil(low), np.floor(high)) if held.whole else (point, low, high)
    kind = np.int64 if held.whole else np.float64
    return Estimate(*(np.clip(part, held.low, held.high).astype(kind) for part in parts))


def opened(found: Estimate, grid: Grid, declared: Range) -> Estimate:
    """An interval that reaches an end of a paid range goes on to the declared end."""
    declared = declared.within(LARGEST_BOUND)
    low = np.where(found.low <= grid.range.low, declared.low, found.low)
    high = np.where(found.high >= grid.range.high, declared.high, found.high)
    return Estimate(found.value, low.astype(found.low.dtype), high.astype(found.high.dtype))


def _shortfall(
    allowance: Allowance,
    share: Fraction,
    most: int,
    level: Fraction,
    points: int,
    confidence: float,
) -> int:
    selector = allowance.selector(Fraction(most * quantile_sensitivity(level)), False, share)
    return -(-selector.error_bound(confidence, candidates=points) // level.denominator)


def _decade(size: float) -> float:
    return float(f"1e{math.floor(math.log10(size))}")
