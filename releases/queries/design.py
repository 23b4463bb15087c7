"""How a query spends its epsilon. All of it is chosen from public facts, before the charge."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Limits, RowCount, UnitCount
from dprelease.errors import InputError
from dprelease.mechanisms import ThresholdedKeys
from dprelease.metering import Allowance, Keyed, Meter, Noisy, Rows
from dprelease.metering.rows import sum_sensitivity
from dprelease.releases.common.keys import key_limits
from dprelease.releases.queries.blocks import Block, exact_sums
from dprelease.releases.queries.estimates import CONFIDENCE, Estimate, Estimator
from dprelease.releases.queries.groups import MOST_GROUPS, Groups
from dprelease.releases.queries.quantiles import (
    FEWEST_POINTS,
    grid_for,
    rank_margin,
    select_quantile,
)
from dprelease.releases.queries.statement import Aggregate, Statement
from dprelease.releases.queries.tabulation import MOST_CELLS
from dprelease.releases.queries.values import Value
from dprelease.schema import Schema


@dataclass(frozen=True)
class Answers:
    """`estimate(number, confidence)` gives one aggregate for every group."""

    groups: Groups
    estimate: Callable[[int, float], Estimate]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Design:
    """Each block and each quantile gets an equal share. Finding keys takes half, or all."""

    schema: Schema
    statement: Statement
    limits: Limits | None
    blocks: list[Block]
    gaussian: bool

    def __post_init__(self) -> None:
        if self.statement.grouping.size > self._most_groups:
            raise InputError(
                f"These aggregates allow at most {self._most_groups:,} groups, and the query has "
                f"{self.statement.grouping.size:,}. Use fewer groups."
            )

    @property
    def keys(self) -> Fraction:
        """The share of epsilon that finds keys. Their noisy counts may be all that is asked."""
        grouping, counted = self.statement.grouping, "units" if self.schema.unit.column else "rows"
        if not grouping.unlisted:
            return Fraction(0)
        asked = {block.form for block in self.blocks}
        enough = not asked or (asked == {counted} and not grouping.listed)
        return Fraction(1) if enough and not self._quantiles else Fraction(1, 2)

    @property
    def row_linear(self) -> bool:
        return self.limits is None and all(block.form != "units" for block in self.blocks)

    def margins(self, allowance: Allowance) -> list[float]:
        """For each aggregate: `Estimator.margin`, or a quantile's margin in rows."""
        grouping = self.statement.grouping
        axes = [*grouping.listed, *grouping.unlisted]
        if self.keys == 1:
            noises: list[Any] = [self._thresholding(allowance).noise]
        else:
            bounds = (block.sensitivity(self.schema, axes, self.limits) for block in self.blocks)
            noises = [allowance.noise(bound, self._share) for bound in bounds]
        estimator = Estimator(self.blocks, noises)
        reach = int(sum_sensitivity(self.schema, RowCount(), axes, self.limits).bound("l1"))

        def in_rows(aggregate: Any) -> float:
            points = len(grid_for(aggregate.value, grouping.size).points)
            return rank_margin(allowance, self._share, reach, aggregate.level, points)

        return [
            in_rows(aggregate) if aggregate.kind == "quantile" else estimator.margin(aggregate)
            for aggregate in self.statement.aggregates
        ]

    def threshold(self, allowance: Allowance) -> int:
        """The noisy count that a key needs in order to be shown."""
        return self._thresholding(allowance).threshold

    def measure(self, meter: Meter, rows: Rows) -> Answers:
        grouping, found = self.statement.grouping, None
        notes = [note for table in self.statement.tabulations for note in table.notes]
        if grouping.unlisted:
            found = meter.keys(rows.keys(grouping.unlisted, self._key_limits(meter.allowance)), 1)
            notes.append(
                f"Keys were found privately: those with a noisy count below "
                f"{self.threshold(meter.allowance)} are left out."
            )
        groups, which = grouping.groups(found, self._most_groups)
        if found is not None and len(groups.cells) < len(found.counts) * grouping.size:
            notes.append("There were too many keys, so the rarest are left out as well.")
        noisy = self._noisy_blocks(meter, rows, groups, found, which)
        estimator = Estimator(self.blocks, [part.noise for part in noisy])
        cells = np.hstack([np.empty((len(which), 0)), *(p.values.astype(float) for p in noisy)])
        quantiles = self._select_quantiles(meter, rows, groups)

        @cache
        def estimate(number: int, confidence: float = CONFIDENCE) -> Estimate:
            aggregate = self.statement.aggregates[number]
            return quantiles.get(aggregate) or estimator.estimate(aggregate, cells, confidence)

        return Answers(groups, estimate, notes)

    def _noisy_blocks(
        self, meter: Meter, rows: Rows, groups: Groups, found: Keyed | None, which: NDArray[Any]
    ) -> list[Noisy]:
        if found is not None and self.keys == 1:
            noise = self._thresholding(meter.allowance).noise
            return [Noisy(found.counts[which].reshape(-1, 1), noise) for _ in self.blocks]
        sums = exact_sums(self.blocks, rows, groups.axes, self.limits)
        noisy = (meter.noise(statistic, self._share) for statistic in sums)
        return [Noisy(part.values[groups.cells], part.noise) for part in noisy]

    def _select_quantiles(
        self, meter: Meter, rows: Rows, groups: Groups
    ) -> dict[Aggregate, Estimate]:
        estimates: dict[Aggregate, Estimate] = {}
        for value, asked in self._quantiles.items():
            grid = grid_for(value, math.prod(axis.size for axis in groups.axes))
            counts = grid.counts(rows, groups.axes, self.limits)
            chosen = [select_quantile(meter, counts, grid, a.level, self._share) for a in asked]
            # Sorted, so that a higher level never has a lower value.
            ordered = np.sort(np.array(chosen), axis=0)[:, :, groups.cells]
            estimates |= {a: Estimate(*parts) for a, parts in zip(asked, ordered, strict=True)}
        return estimates

    @property
    def _quantiles(self) -> dict[Value, list[Aggregate]]:
        asked: dict[Any, list[Aggregate]] = {}
        for aggregate in sorted(self.statement.aggregates, key=lambda a: a.level):
            if aggregate.kind == "quantile":
                asked.setdefault(aggregate.value, []).append(aggregate)
        return asked

    @property
    def _share(self) -> Fraction:
        return Fraction(1, len(self.blocks) + sum(map(len, self._quantiles.values())))

    @property
    def _most_groups(self) -> int:
        tables = self.statement.tabulations
        points = [len(table.lookup) if self.limits else len(table.levels) + 1 for table in tables]
        points += [FEWEST_POINTS] * bool(self._quantiles)
        cells = sum(block.cells for block in self.blocks)
        return min(MOST_GROUPS, MOST_CELLS // max(1, cells, *points))

    def _key_limits(self, allowance: Allowance) -> Limits | None:
        """Counts that are the answer keep the query's limits. Others may be cut further."""
        if self.keys == 1 and self.blocks:
            return self.limits
        most = self.limits.groups if self.limits else None
        return key_limits(self.schema, self.statement.grouping.unlisted, allowance, most=most)

    def _thresholding(self, allowance: Allowance) -> ThresholdedKeys:
        counted = UnitCount() if self.schema.unit.column else RowCount()
        columns, limits = self.statement.grouping.unlisted, self._key_limits(allowance)
        return allowance.threshold(sum_sensitivity(self.schema, counted, columns, limits))
