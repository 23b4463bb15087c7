"""Every column as a run of whole numbers, its *ticks*, and the way back to its values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.reading.timestamps import inward, to_wall_clock
from dprelease.releases.synthetic.trusted.domain import Ints
from dprelease.schema.columns import (
    CategoryColumn,
    Column,
    DatetimeColumn,
    FloatColumn,
    IntegerColumn,
    TextColumn,
)
from dprelease.schema.times import DAY, HOUR, MINUTE

Values = NDArray[Any]
Mask = NDArray[np.bool_]
DECIMAL_STEPS = [digit * 10**power for power in range(19) for digit in (1, 2, 5)]
_CLOCK_STEPS = [
    *(step for step in DECIMAL_STEPS if step < 10**7),
    *(MINUTE * minutes for minutes in (1, 5, 15, 30, 60, 120, 240, 720)),
    MINUTE // 4,
]
_CYCLES = {DAY: ("month", "day"), MINUTE: ("minute",), 1_000_000: ("second",)}
_TIME_STEPS = (DAY, HOUR, MINUTE, 1_000_000, 1_000, 1)
_MOST_DECIMALS = 8  # beyond the first that the bounds need


class Scale(ABC):
    """Ticks run from `span[0]` to `span[1]`. A row's tick depends on that row alone."""

    column: Column
    ordered = True  # whether neighbouring ticks are neighbouring values
    kind = "number"  # values of one kind can be compared; those of kind "" with no others

    @property
    @abstractmethod
    def span(self) -> tuple[int, int]: ...

    @property
    def size(self) -> int:
        return self.span[1] - self.span[0] + 1

    @property
    def sources(self) -> list[str]:
        """The columns that `read` needs."""
        return [self.column.name]

    @property
    def cycles(self) -> tuple[str, ...]:
        """The names of those in which its values may heap."""
        return ("amount",)

    @property
    def round_steps(self) -> Sequence[int]:
        """The widths of bins whose edges look round."""
        return DECIMAL_STEPS

    def read(self, table: Table) -> tuple[Ints, Mask]:
        """Each row's tick, and whether it is null."""
        name = self.column.name
        return self.ticks(table.columns[name]), _null(table, name)

    @abstractmethod
    def ticks(self, values: Values) -> Ints: ...

    @abstractmethod
    def values(self, ticks: Ints) -> Values: ...


@dataclass(frozen=True)
class WholeScale(Scale):
    column: IntegerColumn | CategoryColumn

    @property
    def span(self) -> tuple[int, int]:
        return self.column.low, self.column.high

    def ticks(self, values: Values) -> Ints:
        return values.astype(np.int64)

    def values(self, ticks: Ints) -> Values:
        return ticks


@dataclass(frozen=True)
class CategoryScale(WholeScale):
    ordered = False
    kind = ""


@dataclass(frozen=True)
class DecimalScale(Scale):
    column: FloatColumn
    decimals: int

    @property
    def span(self) -> tuple[int, int]:
        per_unit = Fraction(10) ** self.decimals
        low = math.ceil(Fraction(repr(self.column.low)) * per_unit)
        return low, max(low, math.floor(Fraction(repr(self.column.high)) * per_unit))

    def ticks(self, values: Values) -> Ints:
        return np.asarray(np.rint(values * 10.0**self.decimals), dtype=np.int64)

    def values(self, ticks: Ints) -> Values:
        return ticks / 10.0**self.decimals


@dataclass(frozen=True)
class TimeScale(Scale):
    """Steps of `step` microseconds on the column's wall clock. `values` stays on that clock."""

    column: DatetimeColumn
    step: int
    kind = ""  # two times are compared by the gap between them

    @property
    def span(self) -> tuple[int, int]:
        low, high = self.ticks(np.array([self.column.low, self.column.high])).tolist()
        return low, max(low, high)

    @property
    def cycles(self) -> tuple[str, ...]:
        return _CYCLES.get(self.step, ())

    @property
    def round_steps(self) -> Sequence[int]:
        clock = [width // self.step for width in _CLOCK_STEPS if width % self.step == 0]
        days = DAY // self.step
        return [*clock, *(days * step for step in DECIMAL_STEPS if step < 10**7)]

    def ticks(self, values: Values) -> Ints:
        return wall_clock(self.column, values) // self.step

    def values(self, ticks: Ints) -> Values:
        return ticks * self.step


@dataclass(frozen=True)
class ClockScale(TimeScale):
    """The time of day, modelled beside the date so that a daily rhythm survives wide bins."""

    @property
    def span(self) -> tuple[int, int]:
        return 0, DAY // self.step - 1

    def ticks(self, values: Values) -> Ints:
        return wall_clock(self.column, values) % DAY // self.step


@dataclass(frozen=True)
class WeekdayScale(TimeScale):
    """The weekday, from Thursday, modelled beside the date so that it keeps its relations."""

    ordered = False

    @property
    def span(self) -> tuple[int, int]:
        return 0, 6

    def ticks(self, values: Values) -> Ints:
        return wall_clock(self.column, values) // DAY % 7


@dataclass(frozen=True)
class GapScale(TimeScale):
    """Steps since the same row's `anchor`, or since the anchor's lower bound where it is null."""

    anchor: DatetimeColumn

    @property
    def span(self) -> tuple[int, int]:
        low, high = super().span
        first, last = TimeScale(self.anchor, self.step).span
        return low - last, high - first

    @property
    def sources(self) -> list[str]:
        return [self.column.name, self.anchor.name]

    @property
    def cycles(self) -> tuple[str, ...]:
        return ("weekday",) if self.step == DAY else super().cycles

    def read(self, table: Table) -> tuple[Ints, Mask]:
        ticks, null = super().read(table)
        anchors = wall_clock(self.anchor, table.columns[self.anchor.name])
        return ticks - self.origins(anchors, _null(table, self.anchor.name)), null

    def origins(self, anchors: Ints, null: Mask) -> Ints:
        """The steps that gaps count from, given the anchor's wall clock."""
        return np.where(null, TimeScale(self.anchor, self.step).span[0], anchors // self.step)


@dataclass(frozen=True)
class TextScale(Scale):
    """Tick 0 stands for every value but the `keys` that were found, and comes out empty."""

    column: TextColumn
    keys: tuple[str, ...]
    ordered = False
    kind = ""

    @property
    def span(self) -> tuple[int, int]:
        return 0, len(self.keys)

    def ticks(self, values: Values) -> Ints:
        return np.asarray(pd.Index(self.keys, dtype=object).get_indexer(values) + 1, np.int64)

    def values(self, ticks: Ints) -> Values:
        return np.array([None, *self.keys], dtype=object)[ticks]


def _null(table: Table, name: str) -> Mask:
    return table.nulls.get(name, np.zeros(len(table), dtype=bool))


def wall_clock(column: DatetimeColumn, instants: Values) -> Ints:
    instants = instants.astype(np.int64)
    if column.timezone is None:
        return instants
    return to_wall_clock(instants.clip(column.low, column.high), column.timezone)


def engine_values(column: Column, values: Values) -> Values:
    """What the scales of `column` add up to, as engines hold it and within its bounds."""
    if column.temporal and column.timezone is not None:
        shift = inward(values)
        clocks = pd.DatetimeIndex((values + shift).view("datetime64[us]"))
        first = np.ones(len(values), bool)
        values = clocks.tz_localize(column.timezone, first, "shift_forward").asi8 - shift
    return values if column.textual else values.clip(column.low, column.high)


def possible_scales(column: Column) -> Sequence[Scale]:
    """The scales that the schema leaves open for a column, coarsest first."""
    if column.continuous:
        largest = max(abs(column.low), abs(column.high)) or 1.0
        finest = min(300, 14 - math.floor(math.log10(largest)))  # ticks stay exact as doubles
        if column.decimals is not None:
            return [DecimalScale(column, min(column.decimals, finest))]
        width = column.high / 2 - column.low / 2 or largest / 2 or 1.0
        first = min(finest, max(0, -math.floor(math.log10(width * 2 if width < 1 else 1))))
        last = min(finest, first + _MOST_DECIMALS)
        return [DecimalScale(column, decimals) for decimals in range(first, last + 1)]
    if column.temporal:
        steps = _TIME_STEPS[:1] if column.type == "date" else _TIME_STEPS
        return [TimeScale(column, step) for step in steps]
    if column.textual:
        return [TextScale(column, ())]
    return [CategoryScale(column) if column.listed else WholeScale(column)]


def with_clock(scale: TimeScale) -> list[TimeScale]:
    """`scale`, or a date and a time of day if it spans several days."""
    if scale.step < DAY < scale.size * scale.step / 4:
        return [TimeScale(scale.column, DAY), ClockScale(scale.column, scale.step)]
    return [scale]
