"""The noisy sums behind counts, sums, means and variances. A block is one draw of noise."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dprelease.errors import InputError
from dprelease.metering import vectors
from dprelease.schema.relations import UNIT_DOMAIN
from dprelease.sql.aggregates import Aggregate
from dprelease.sql.extents import Extent
from dprelease.sql.terms import Term

LARGEST_BOUND = 10**15
FINEST_STEP = 2.0**-20  # of a float with no bounds, which then reaches ±4e12
_WIDE = 1_000  # a smaller bound is not suspected of being far too generous
DEGREES = {
    "count": 0, "sum": 1, "avg": 1, "var": 2, "var_pop": 2, "stddev": 2, "stddev_pop": 2,
    "covar": 1, "covar_pop": 1, "corr": 2,
}  # fmt: skip


@dataclass(frozen=True)
class Block:
    """`form` is "moments" (sums of powers of `terms`), "sum", "distinct" or "quantile"."""

    form: str
    terms: tuple[Term, ...] = ()
    degree: int = 0
    nulls: bool = False  # whether rows with a null have a cell
    counts_rows: bool = False  # whether the cells add up to the number of rows in the group
    shares: int = 1  # one for each quantile
    for_mean: bool = False  # whether a mean is this sum over a count

    @property
    def cells(self) -> int:
        return (
            int((self.degree + 1) ** len(self.terms) + self.nulls) if self.form == "moments" else 1
        )

    @property
    def counts_units(self) -> bool:
        return self.form == "distinct" and self.terms[0].owner == UNIT_DOMAIN


class Range(NamedTuple):
    """To which a number is clamped. `excess` is how much that may have cut off, in all."""

    low: float
    high: float
    whole: bool
    excess: float = 0

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def is_wide(self, *, narrows: bool) -> bool:
        """Whether the values may be far smaller than its ends. Only `narrows` doubts a bound."""
        near_zero = max(self.low, -self.high) <= self.magnitude / 64
        return math.isinf(self.magnitude) or (narrows and near_zero and self.magnitude >= _WIDE)

    def within(self, size: float) -> "Range":
        return self._replace(low=max(self.low, -size), high=min(self.high, size))


def declared(extent: Extent) -> Range:
    """Bounds so wide that a sum could overflow are as good as none."""
    low, high = (
        math.copysign(math.inf, end) if abs(end) > LARGEST_BOUND else end for end in extent[:2]
    )
    if low == math.inf or high == -math.inf:
        raise InputError(
            f"A number lies past ±{LARGEST_BOUND:.0e}, so a sum could "
            "overflow. Hold it in larger units."
        )
    return Range(low, high if high > low else low + max(1, abs(low) / 2**20), extent.whole)


def layouts(
    aggregates: Sequence[Aggregate],
    extent: Callable[[Term], Extent],
    *,
    bounded: bool,
    narrows: bool,
) -> list[list[Block]]:
    """Sets of blocks from which the aggregates all follow.

    Where a unit's rows are `bounded`, a sum may share the draw of a count. Where they are not, it
    does best with a bound of its own, and so does the mean of a number with a wide range: a unit's
    total is far below its rows times the largest value, unless most values are near that.
    """
    spread = {a.args for a in aggregates if DEGREES.get(a.kind) == 2}
    ratios = {
        a.args
        for a in aggregates
        if a.kind == "avg" and not bounded and a.args not in spread
        if declared(extent(a.args[0])).is_wide(narrows=narrows)
    }
    aggregates = [
        replace(a, kind=kind)
        for a in aggregates
        for kind in (("sum", "count") if a.kind == "avg" and a.args in ratios else (a.kind,))
    ]
    asked: dict[tuple[Term, ...], list[Aggregate]] = {}
    for aggregate in aggregates:
        if aggregate.kind in DEGREES and not counts_all(aggregate, extent):
            asked.setdefault(aggregate.args, []).append(aggregate)
    counted = any(counts_all(aggregate, extent) for aggregate in aggregates)
    levels = [a.args for a in aggregates if a.kind == "quantile"]
    rest = [Block("distinct", a.args) for a in aggregates if a.kind == "distinct"]
    rest += [
        Block("quantile", terms, shares=levels.count(terms)) for terms in dict.fromkeys(levels)
    ]

    def layout(*, plain: bool) -> list[Block]:
        blocks = []
        for terms, own in asked.items():
            sums = [a for a in own if a.kind == "sum"]
            shares = bounded and sums and math.isfinite(declared(extent(terms[0])).magnitude)
            if sums and (not shares or (plain and sums == own)):
                blocks.append(Block("sum", terms, for_mean=terms in ratios))
                own = [a for a in own if a.kind != "sum"]
            if own:
                nullable = any(extent(term).nullable for term in terms)
                degree = max(DEGREES[a.kind] for a in own)
                blocks.append(
                    Block("moments", terms, degree, counted and nullable, counted or not nullable)
                )
        if counted and not any(block.counts_rows for block in blocks):
            blocks.append(Block("moments", counts_rows=True))
        return blocks + rest

    shared, plain = layout(plain=False), layout(plain=True)
    return [shared] if shared == plain else [shared, plain]


def counts_all(aggregate: Aggregate, extent: Callable[[Term], Extent]) -> bool:
    return aggregate.kind == "count" and not any(extent(term).nullable for term in aggregate.args)


def vector_of(block: Block, ranges: Mapping[Term, Range], *, fine: bool) -> vectors.Vector:
    """A vector that may be scaled down is `fine`: it has room for fractions of a row."""
    if block.form == "sum":
        size, whole = ranges[block.terms[0]].magnitude, ranges[block.terms[0]].whole
        step = FINEST_STEP
        if math.isfinite(size):
            step = 2.0 ** math.ceil(math.log2(max(size / 2**62, min(step, size / 2**32), 1e-100)))
        step = 1 if whole and not fine else step
        return vectors.Amount(block.terms[0], step, max(1, math.ceil(min(size / step, 2**62))))
    if block.form == "distinct":
        return vectors.Distinct(block.terms[0], 2**32 if fine else 1, block.counts_units)
    if not block.degree:
        per_row = (2**16 if block.form == "quantile" else 2**32) if fine else 1
        return vectors.Powers(tuple(map(vectors.Factor, block.terms)), per_row, block.nulls)
    factors = (vectors.Factor(term, *ranges[term][:2], block.degree) for term in block.terms)
    return vectors.Powers(
        tuple(factors), 2**32 if block.cells < 3 + block.nulls else 2**44, block.nulls
    )
