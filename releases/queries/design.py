"""What one measurement measures, and how a unit is bounded in it. All of it is public."""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from dprelease.errors import InputError
from dprelease.mechanisms import ThresholdedKeys
from dprelease.metering import Allowance
from dprelease.metering.unit_totals import UnitLimits, key_sensitivity
from dprelease.metering.vectors import Vector
from dprelease.releases.queries import blocks, quantiles
from dprelease.releases.queries.blocks import Block, Range
from dprelease.releases.queries.groups import MOST_GROUPS, Grouping
from dprelease.schema import Schema
from dprelease.sql.extents import Extent, Extents
from dprelease.sql.listing import Lister
from dprelease.sql.results import Measurement
from dprelease.sql.steps import inlined
from dprelease.sql.terms import Term

_MOST_KEYS_OF_A_UNIT = 1_000
_FEW_GROUPS = 3  # a unit may as well count in all of so few, as pay for a bound


class Setting:
    """A measurement under the user's limits. `cut` is the schema's `max_rows`, where that holds."""

    def __init__(
        self,
        measurement: Measurement,
        facts: Sequence[Term],
        schema: Schema,
        limits: UnitLimits,
        cut: int | None,
    ) -> None:
        self.measurement, self.schema, self.limits = measurement, schema, limits
        self.grouping = Grouping(measurement.keys, facts)
        extents, source = Extents(facts), measurement.rows
        self.extent: Callable[[Term], Extent] = lambda term: extents(inlined(term))
        growth = source.growth
        rows = 1 if not growth.degree else cut if growth.degree == 1 else None
        matches = (
            [Lister().most_matches(terms) if terms else None for terms in growth.lookups]
            if rows
            else []
        )
        fan_out = None if None in matches else growth.copies * math.prod(filter(None, matches))
        # The most rows of a unit, or of a row where the unit has no column.
        self.rows = rows * fan_out if rows and fan_out else None
        self.one_to_one = (
            source.scan is not None
            and fan_out == 1
            and cut is not None
            and not limits
            and not schema.tables
        )
        weight = source.step.survey_weight
        self.heaviest = extents(inlined(weight)).high if weight else 1

    def layouts(self, *, narrows: bool) -> list[list[Block]]:
        bounded = self.most_rows(MOST_GROUPS) is not None
        return blocks.layouts(
            self.measurement.aggregates, self.extent, bounded=bounded, narrows=narrows
        )

    def most_groups(self, groups: int) -> int:
        return min(filter(None, (groups or 1, self.limits.groups, self.limits.rows, self.rows)))

    def most_rows(self, groups: int) -> int | None:
        """Of a unit, where that is public."""
        each = self.limits.rows_per_group
        known = self.limits.groups or self.rows or not self.measurement.keys
        return min(
            filter(
                None,
                (self.rows, self.limits.rows, each and known and each * self.most_groups(groups)),
            ),
            default=None,
        )


@dataclass(frozen=True, eq=False)
class Design:
    """With `narrows`, the bounds of means and quantiles are checked for being far too generous."""

    setting: Setting
    blocks: list[Block]
    narrows: bool
    known_ranges: Mapping[Term, Range] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.setting.grouping.size > self.most_groups:
            raise InputError(
                f"These aggregates allow at most {self.most_groups:,} groups, and the query has "
                f"{self.setting.grouping.size:,}. Use fewer groups."
            )

    @property
    def most_groups(self) -> int:
        widths = [quantiles.FEWEST_POINTS for block in self.blocks if block.form == "quantile"]
        cells = max([1, sum(block.cells for block in self.blocks), *widths])
        return min(MOST_GROUPS, quantiles.MOST_CELLS // cells)

    @cached_property
    def ranges(self) -> dict[Term, Range]:
        numeric = (b for b in self.blocks if b.degree or b.form in ("sum", "quantile"))
        terms = (term for block in numeric for term in block.terms)
        return {
            t: self.known_ranges.get(t) or blocks.declared(self.setting.extent(t)) for t in terms
        }

    @cached_property
    def searched(self) -> list[Term]:
        """The numbers whose range is paid for: a mean or a quantile needs it not too wide."""
        asked = self.setting.measurement.aggregates
        averaged = {t for a in asked if a.kind not in ("count", "sum", "distinct") for t in a.args}
        clamped = {t for b in self.blocks if b.degree or b.form == "quantile" for t in b.terms}
        return [
            term
            for term, held in self.ranges.items()
            if term in averaged & clamped and held.is_wide(narrows=self.narrows)
        ]

    @cached_property
    def one_to_one(self) -> bool:
        """Whether every row is bounded by itself, so that a unit with few rows loses less."""
        plain = all(
            b.form != "distinct" and self.public_bound(b, 1) is not None for b in self.blocks
        )
        return self.setting.one_to_one and plain

    @property
    def row_linear(self) -> bool:
        return self.one_to_one or self.setting.schema.unit.column is None

    @property
    def only_keys(self) -> bool:
        """Whether the noisy counts that find the keys are all that is asked."""
        setting = self.setting
        if not setting.grouping.unlisted or not self.blocks:
            return bool(setting.grouping.unlisted)
        units = (
            (b.counts_units and not setting.extent(b.terms[0]).nullable and setting.rows)
            or (b.form == "moments" and not b.terms and setting.rows == 1)
            for b in self.blocks
        )
        return (
            all(units)
            and not setting.grouping.has_listed
            and setting.measurement.rows.step.survey_weight is None
        )

    def public_bound(self, block: Block, groups: int) -> int | None:
        """On a unit's total in a block, in rows; or None where it must be paid for."""
        setting = self.setting
        if block.counts_units:
            most = setting.most_groups(groups)
            known = (
                most <= _FEW_GROUPS or setting.rows or setting.limits.groups or setting.limits.rows
            )
            return most if known else None
        if block.form == "sum" and math.isinf(self.ranges[block.terms[0]].magnitude):
            return None
        return setting.most_rows(groups)

    def vector(self, block: Block, ranges: dict[Term, Range], groups: int) -> Vector:
        limits = self.setting.limits
        scaled = limits.rows or (limits.rows_per_group and block.form != "distinct")
        weighted = self.setting.measurement.rows.step.survey_weight is not None
        fine = bool(scaled) or weighted or self.public_bound(block, groups) is None
        return blocks.vector_of(block, ranges, fine=fine)

    def keys_per_unit(self, allowance: Allowance, share: Fraction) -> int:
        """As many as at most double the threshold of one key a unit.

        The threshold grows in proportion to this number, and a key's count of units never faster.
        So one key a unit finds most, until a large epsilon brings the threshold near its floor.
        """
        most = self.setting.most_groups(
            _MOST_KEYS_OF_A_UNIT if self.setting.rows is None else MOST_GROUPS
        )
        if self.only_keys and self.blocks and share == 1 and not allowance.main.rho:
            return most

        def threshold(keys: int) -> int:
            return self._thresholding(allowance, share, keys).threshold

        return bisect.bisect_right(range(1, most + 1), 2 * threshold(1), key=threshold)

    def thresholding(self, allowance: Allowance, share: Fraction) -> ThresholdedKeys:
        return self._thresholding(allowance, share, self.keys_per_unit(allowance, share))

    def _thresholding(self, allowance: Allowance, share: Fraction, keys: int) -> ThresholdedKeys:
        return allowance.threshold(key_sensitivity(self.setting.schema, keys), share)
