"""A count and sums of powers, measured together for the price of one.

With t = x − low and W = high − low, a row adds the terms of (W − t + t)^d, one to each cell:
(W − t, t) for degree 1, and ((W − t)², 2t(W − t), t²) for degree 2. A null adds W^d to a further
cell. Each term is at least 0 and they sum to W^d, so the whole vector has the sensitivity of W^d
counts (Kulesza, Suresh and Wang 2024, for the mean; the terms are Bernstein's polynomials).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Amount, Limits, Quantity, RowCount
from dprelease.mechanisms.arithmetic import magnitude, narrowed, widened
from dprelease.metering.rows import Rows, sum_sensitivity
from dprelease.metering.secret import Sensitivity, Statistic, reveal
from dprelease.schema import Column, Schema
from dprelease.schema.axes import Axis

Integers = NDArray[Any]


@dataclass(frozen=True)
class Moments:
    """The cells described above for a column. `amount.power` is their degree."""

    amount: Amount
    nulls: bool  # whether nulls have a cell, or add nothing

    @property
    def width(self) -> int:
        return self.amount.high - self.amount.low

    def parts(self) -> list[Quantity]:
        """The plain sums from which the cells follow: of 1, of t^0, t^1 and so on."""
        above = replace(self.amount, centre=self.amount.low)
        return [RowCount(), *(replace(above, power=p) for p in range(self.amount.power + 1))]

    def cells(self, rows: Integers, *powers: Integers) -> Integers:
        degree, width = self.amount.power, self.width
        largest = 8 * max(1, magnitude(rows)) * width**degree
        rows, *sums = (widened(part.ravel(), largest) for part in (rows, *powers))
        cells = [
            sum(
                (-1) ** (p - k) * comb(degree, p) * comb(p, k) * width ** (degree - p) * sums[p]
                for p in range(k, degree + 1)
            )
            for k in range(degree + 1)
        ]
        if self.nulls:
            cells.append((rows - sums[0]) * width**degree)
        return narrowed(np.stack(cells, axis=-1))


def sensitivity_of(
    schema: Schema, what: Quantity | Moments, axes: Sequence[Axis | Column], limits: Limits | None
) -> Sensitivity:
    """How far one unit moves what `joint_sums` gives for `what`.

    Within a group, the cells of `Moments` move by a vector whose L1 norm, and so whose other norms,
    are at most W^d times the change in that group's count.
    """
    if not isinstance(what, Moments):
        return sum_sensitivity(schema, what, axes, limits)
    counts = sum_sensitivity(schema, RowCount(), axes, limits)
    return replace(counts.times(what.width**what.amount.power), l0=None)


def joint_sums(
    rows: Rows, axes: Sequence[Axis], wanted: Sequence[Quantity | Moments], limits: Limits | None
) -> list[Statistic[Integers]]:
    """`Rows.sums` in one pass, with a row for each group and a column for each cell."""
    needs = [what.parts() if isinstance(what, Moments) else [what] for what in wanted]
    plain = {q: _simplest(rows.schema, q) for parts in needs for q in parts}
    quantities = list(dict.fromkeys(plain.values()))
    sums = dict(zip(quantities, rows.sums(axes, quantities, limits), strict=True))
    statistics = []
    for what, parts in zip(wanted, needs, strict=True):
        found = [sums[plain[quantity]] for quantity in parts]
        values = [reveal(part) for part in found]
        statistics.append(
            Statistic(
                what.cells(*values) if isinstance(what, Moments) else values[0].reshape(-1, 1),
                (("joint sums", axes, what, limits),),
                all(part.row_linear for part in found),
                sensitivity_of(rows.schema, what, axes, limits),
                meter=rows._meter,
            )
        )
    return statistics


def _simplest(schema: Schema, quantity: Quantity) -> Quantity:
    counts = isinstance(quantity, Amount) and not quantity.power
    if counts and not schema.column(getattr(quantity, "column")).nullable:  # noqa: B009
        return RowCount()
    return quantity
