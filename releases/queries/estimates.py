"""From noisy blocks to counts, sums, means and variances, each with its interval.

Every sum is a linear function of independent noises. Its margin is the root of the sum of their
squared margins, which is exact for one noise and for Gaussians, and a little wide for Laplace.
Where a bound was paid for, the interval also reaches out by what that bound is likely to have cut.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms import Gaussian, Laplace
from dprelease.releases.queries.blocks import Block, Range
from dprelease.sql.aggregates import PAIRED, Aggregate
from dprelease.sql.terms import Term

Floats = NDArray[np.float64]
TOTALS = ("count", "distinct", "sum")
# From the cells of one factor to the sums of 1, u and u², where u is scaled to lie in [−1, 1].
_MIXES = ([[1]], [[1, 1], [-1, 1]], [[1, 1, 1], [-1, 0, 1], [1, -1, 1]])
_FEW_ROWS = 3  # times what a bound on rows may cut
_HEAVY_UNITS_DIFFER = 0.25  # from the mean, as a share of half the range, for a cut's effect on it


class Estimate(NamedTuple):
    value: NDArray[Any]
    low: NDArray[Any]
    high: NDArray[Any]


class Draw(NamedTuple):
    """A block's noise, what 1 in a cell stands for, and how much its bound has likely cut."""

    block: Block
    noise: Laplace | Gaussian
    unit: float
    cut: float = 0


class Estimator:
    """Weights that turn the noisy cells of all blocks, side by side, into each aggregate."""

    def __init__(
        self,
        draws: Sequence[Draw],
        ranges: Mapping[Term, Range],
        confidence: float,
        *,
        weighted: bool = False,
    ) -> None:
        self._draws, self._ranges, self._confidence, self._weighted = (
            draws,
            ranges,
            confidence,
            weighted,
        )
        self._owner = np.repeat(np.arange(len(draws)), [draw.block.cells for draw in draws])
        self._cells = np.diag([float(draws[at].unit) for at in self._owner.tolist()])
        self._rows = np.zeros(len(self._owner))
        self._counting = [at for at, draw in enumerate(draws) if draw.block.counts_rows]
        if self._counting:
            self._share_count()

    def _share_count(self) -> None:
        """Least squares, given that these blocks all add up to the same number of rows."""
        totals = np.array([self._cells[self._owner == at].sum(axis=0) for at in self._counting])
        variances = np.array(
            [max(self._draws[at].noise.variance, 1e-12) for at in self._owner.tolist()]
        )
        precisions = 1 / (totals**2 @ variances)
        self._rows = precisions @ totals / precisions.sum()
        for at, total in zip(self._counting, totals, strict=True):
            self._cells[self._owner == at] += (self._rows - total) / self._draws[at].block.cells

    def margin(self, aggregate: Aggregate) -> float:
        """Half an interval's width. For a mean or spread it is for one row: divide by the rows.

        Those depend on the data, so this takes a mean at a bound, and a uniform spread.
        """
        if aggregate.kind in TOTALS:
            return self._margin(self._total(aggregate)[0])
        if parts := self._count_and_sum(aggregate):
            return math.hypot(*(self._margin(weights) for weights, _ in parts))
        moments, halves = (
            self._moments(aggregate.args),
            [self._middle(t)[1] for t in aggregate.args],
        )
        if aggregate.kind in PAIRED:
            product = self._margin(moments[math.isqrt(len(moments)) + 1])
            return 3 * product if aggregate.kind == "corr" else product * math.prod(halves)
        if aggregate.kind == "avg":
            return halves[0] * self._margin(moments[1] - moments[0])
        spread = self._margin(moments[2] - moments[0] / 3)
        return (
            spread * halves[0] ** 2
            if aggregate.kind.startswith("var")
            else spread * halves[0] * 0.75**0.5
        )

    def estimate(self, aggregate: Aggregate, noisy: Floats, summed: int = 1) -> Estimate:
        """`noisy` has a row for each group, which is the sum of at most `summed` measured ones."""
        if aggregate.kind in TOTALS:
            return self._estimate_total(aggregate, noisy, summed)
        if self._count_and_sum(aggregate):
            return self._estimate_ratio(aggregate, noisy, summed)
        weights = self._moments(aggregate.args) * self._reaches(several=True) * math.sqrt(summed)
        moments, products = self._moments(aggregate.args) @ noisy.T, weights @ weights.T
        (middle, half), held = self._middle(aggregate.args[0]), self._ranges[aggregate.args[0]]
        rows = max(float(moments[0].sum()), 1)
        # What paid bounds may have done to a mean, in halves of the range.
        drift = max(self._ranges[t].excess / self._middle(t)[1] for t in aggregate.args) / rows
        drift += _HEAVY_UNITS_DIFFER * min(1, self._find(aggregate.args, "moments")[0].cut / rows)
        if aggregate.kind in PAIRED:
            found = _paired(moments, products, aggregate.kind, drift)
            scale = 1 if aggregate.kind == "corr" else half * self._middle(aggregate.args[1])[1]
            return Estimate(*(part * scale for part in found))
        if aggregate.kind == "avg":
            mean, low, high = (
                np.clip(middle + half * p, held.low, held.high) for p in _mean(moments, products)
            )
            low, high = low - drift * half, high + drift * half
            return (
                Estimate(mean, low, high)
                if held.excess
                else Estimate(mean, np.maximum(low, held.low), np.minimum(high, held.high))
            )
        value, low, high = _variance(moments, products, sample=not aggregate.kind.endswith("_pop"))
        power = 1 if aggregate.kind.startswith("var") else 0.5
        parts = value, np.maximum(low - drift, 0), high + 4 * drift
        return Estimate(*((part * half**2) ** power for part in parts))

    def _estimate_total(self, aggregate: Aggregate, noisy: Floats, summed: int) -> Estimate:
        weights, cut = self._total(aggregate)
        total, margin = noisy @ weights, self._margin(weights, summed)
        lost = cut * total / max(float(abs(total).sum()), 1e-300)
        low, high = total - margin + np.minimum(lost, 0), total + margin + np.maximum(lost, 0)
        if self._weighted or (
            aggregate.kind == "sum" and not self._ranges[aggregate.args[0]].whole
        ):
            return Estimate(total, low, high)
        value, slack = np.rint(total), 1e-6 + abs(total) * 2.0**-30  # each row was rounded down
        ends = np.minimum(np.ceil(low - slack), value), np.maximum(np.floor(high + slack), value)
        return Estimate(*(_whole(part) for part in (value, *ends)))

    def _count_and_sum(self, mean: Aggregate) -> list[tuple[Floats, float]]:
        """The `_total` of each, if the mean is their ratio."""
        blocks = (draw.block for draw in self._draws if mean.kind == "avg")
        if not any(block.for_mean and block.terms == mean.args for block in blocks):
            return []
        return [self._total(replace(mean, kind=kind)) for kind in ("count", "sum")]

    def _estimate_ratio(self, mean: Aggregate, noisy: Floats, summed: int) -> Estimate:
        """A group that is lost in noise is drawn towards the mean of all."""
        (counting, rows_cut), (summing, sum_cut) = self._count_and_sum(mean)
        weights = np.array([counting, summing])
        reaches = weights * self._reaches(several=True) * math.sqrt(summed)
        moments, products = weights @ noisy.T, reaches @ reaches.T
        rows, total = moments
        overall = _ratio(total.sum(), rows.sum(), products[0, 0] * len(rows))
        value = overall + _ratio(total - overall * rows, rows, products[0, 0])
        # Cutting the sum and cutting the count pull opposite ways.
        drift = np.maximum(sum_cut, rows_cut * abs(value)) / max(float(rows.sum()), 1)
        if mostly_cut(float(rows.sum()), rows_cut):
            drift[:] = math.inf
        low, high = _fieller(moments, products, math.inf)
        parts = value, np.minimum(low, value) - drift, np.maximum(high, value) + drift
        held = self._ranges[mean.args[0]]
        ends = (-math.inf, math.inf) if held.excess else held[:2]
        return Estimate(*(np.clip(part, *ends) for part in parts))

    def _find(self, terms: tuple[Term, ...], *forms: str) -> tuple[Draw, Floats]:
        at = next(
            at
            for form in forms
            for at, d in sorted(enumerate(self._draws), key=lambda one: -one[1].block.degree)
            if (d.block.terms, d.block.form) == (terms, form)
        )
        return self._draws[at], self._cells[self._owner == at]

    def _total(self, aggregate: Aggregate) -> tuple[Floats, float]:
        """The weights, and what was likely cut from the total of all groups."""
        kind, terms = aggregate.kind, aggregate.args
        if kind == "count" and not any(
            d.block.terms == terms and d.block.form == "moments" for d in self._draws if terms
        ):
            return self._rows, self._draws[self._counting[0]].cut
        draw, cells = self._find(
            terms, *{"count": ["moments"], "sum": ["sum", "moments"]}.get(kind, [kind])
        )
        if draw.block.form != "moments":
            return cells[0], draw.cut + (self._ranges[terms[0]].excess if kind == "sum" else 0)
        moments = self._moments(terms)
        if kind == "count":
            return moments[0], draw.cut
        middle, half = self._middle(terms[0])
        return middle * moments[0] + half * moments[1], self._ranges[terms[0]].excess

    def _moments(self, terms: tuple[Term, ...]) -> Floats:
        """Weights for the sums of each product of powers, the last term's varying fastest."""
        draw, cells = self._find(terms, "moments")
        mixes = reduce(np.kron, [np.array(_MIXES[draw.block.degree])] * len(terms))
        return np.asarray(mixes @ cells[: len(mixes)])

    def _middle(self, term: Term) -> tuple[float, float]:
        low, high = self._ranges[term][:2]
        return (low + high) / 2, (high - low) / 2

    def _margin(self, weights: Floats, summed: int = 1) -> float:
        several = summed > 1 or np.count_nonzero(abs(weights) > 1e-9 * abs(weights).max()) > 1
        return float(np.linalg.norm(weights * self._reaches(several=bool(several)))) * math.sqrt(
            summed
        )

    def _reaches(self, *, several: bool) -> Floats:
        """Each cell's margin. A mix of noises is nearer a Gaussian, and whole ones add in jumps."""
        reaches, miss = [], 1 - self._confidence
        for noise in (draw.noise for draw in self._draws):
            reach = float(noise.error_bound(self._confidence))
            if several and noise.error_bound(1 - miss / 50):
                reach = max(
                    1, reach + 0.5, NormalDist().inv_cdf(1 - miss / 2) * math.sqrt(noise.variance)
                )
            reaches.append(reach)
        return np.array(reaches)[self._owner]


def mostly_cut(rows: float, may_cut: float) -> bool:
    """Whether so few units were left that the search may have cut most of them, by any amount."""
    return rows < _FEW_ROWS * may_cut


def _whole(values: Floats) -> NDArray[Any]:
    return values.astype(np.int64) if abs(values).max(initial=0) < 2**62 else values


def _paired(moments: Floats, products: Floats, kind: str, drift: float) -> Estimate:
    """A covariance's interval is first-order, and a correlation's follows from three intervals."""
    side = math.isqrt(len(moments))

    def of(function: Any, places: list[int], **options: bool) -> Any:
        return function(moments[places], products[np.ix_(places, places)], **options)

    x, y = of(_mean, [0, side]), of(_mean, [0, 1])
    rows, places = moments[0], [0, side, 1, side + 1]
    value = np.clip(
        _ratio(moments[side + 1], rows, products[side + 1, side + 1]) - x.value * y.value, -1, 1
    )
    slope = np.array([x.value * y.value - value, -y.value, -x.value, np.ones_like(rows)])
    spread = np.sqrt(
        np.maximum(((products[np.ix_(places, places)] @ slope) * slope).sum(axis=0), 0)
    )
    fewest = rows - np.sqrt(products[0, 0])
    margin = np.where(fewest > 1e-6, spread / np.maximum(fewest, 1e-6), 2) + 2 * drift
    margin += np.minimum(x.high - x.low, 2) * np.minimum(y.high - y.low, 2) / 4
    low, high = np.maximum(value - margin, -1), np.minimum(value + margin, 1)
    if kind != "corr":
        sample = 1 + (kind == "covar") / np.maximum(rows - 1, 1)
        return Estimate(value * sample, low * sample, high * sample)
    spreads = zip(
        of(_variance, [0, side, 2 * side], sample=False),
        of(_variance, [0, 1, 2], sample=False),
        strict=True,
    )
    scale, least, most = (np.sqrt(np.maximum(a * b, 1e-300)) for a, b in spreads)
    ends = np.minimum(low / least, low / most), np.maximum(high / least, high / most)
    return Estimate(
        *(np.clip(part, -1, 1) for part in (np.where(scale > 1e-150, value / scale, 0), *ends))
    )


def _ratio(top: Floats, rows: Floats, noise: float) -> Floats:
    """top / rows, drawn towards 0 where the rows are too few to stand out from the noise."""
    rows = np.maximum(rows, 0)
    return np.asarray(top * rows / (rows**2 + noise / 2 + 1e-12))


def _mean(moments: Floats, products: Floats) -> Estimate:
    mean = np.clip(_ratio(moments[1], moments[0], products[1, 1]), -1, 1)
    low, high = _fieller(moments, products, 1)
    return Estimate(mean, np.minimum(low, mean), np.maximum(high, mean))


def _fieller(moments: Floats, products: Floats, most: float) -> tuple[Floats, Floats]:
    """Each mean m for which sum − m × count could be noise (Fieller 1954), or else ±`most`."""
    rows, total = moments[:2]
    a, b = rows**2 - products[0, 0], rows * total - products[0, 1]
    # b² − a(total² − products[1, 1]), in the form that does not cancel.
    square = rows**2 * products[1, 1] - 2 * rows * total * products[0, 1]
    square += total**2 * products[0, 0] - np.linalg.det(products[:2, :2])
    clear = (rows > 0) & (a > 0)
    root, a = np.sqrt(np.maximum(square, 0)), np.where(clear, a, 1)
    return np.where(clear, (b - root) / a, -most), np.where(clear, (b + root) / a, most)


def _variance(moments: Floats, products: Floats, *, sample: bool) -> Estimate:
    """A first-order interval, over the fewest rows that there may be, plus the mean's error."""
    rows, _, squares = moments
    mean = _mean(moments, products)
    second = 1 / 3 + _ratio(squares - rows / 3, rows, products[2, 2])
    variance = np.clip(second - mean.value**2, 0, 1)
    slope = np.array([mean.value**2 - variance, -2 * mean.value, np.ones_like(rows)])
    fewest = rows - np.sqrt(products[0, 0])
    spread = np.sqrt(np.maximum(((products @ slope) * slope).sum(axis=0), 0))
    margin = np.where(fewest > 1e-6, spread / np.maximum(fewest, 1e-6), 1)
    drift = ((np.minimum(mean.high, 1) - np.maximum(mean.low, -1)) / 2) ** 2
    low, high = np.maximum(variance - margin, 0), np.minimum(variance + margin + drift, 1)
    if not sample:
        return Estimate(variance, low, high)

    def corrected(part: Floats, count: Floats) -> Floats:
        return np.asarray(part * (1 + 1 / np.maximum(count - 1, 1)))

    most = 2 * rows - fewest
    return Estimate(corrected(variance, rows), corrected(low, most), corrected(high, fewest))
