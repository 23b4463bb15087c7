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
_TIME_STEPS = (DAY, HOUR, MINUTE, 1_000_000, 1_000, 1)
_MOST_DECIMALS = 8  # beyond the first that the bounds need


class Scale(ABC):
    """Ticks run from `span[0]` to `span[1]`. A row's tick depends on that row alone."""

    column: Column
    ordered = True  # whether neighbouring ticks are neighbouring values

    @property
    @abstractmethod
    def span(self) -> tuple[int, int]: ...

    @property
    def size(self) -> int:
        return self.span[1] - self.span[0] + 1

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

    @property
    def span(self) -> tuple[int, int]:
        low, high = self.ticks(np.array([self.column.low, self.column.high])).tolist()
        return low, max(low, high)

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
class TextScale(Scale):
    """Tick 0 stands for every value but the `keys` that were found, and comes out empty."""

    column: TextColumn
    keys: tuple[str, ...]
    ordered = False

    @property
    def span(self) -> tuple[int, int]:
        return 0, len(self.keys)

    def ticks(self, values: Values) -> Ints:
        return np.asarray(pd.Index(self.keys, dtype=object).get_indexer(values) + 1, np.int64)

    def values(self, ticks: Ints) -> Values:
        return np.array([None, *self.keys], dtype=object)[ticks]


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


def with_clock(scale: Scale) -> list[Scale]:
    """`scale`, or a date and a time of day if it is a time that spans several days."""
    if isinstance(scale, TimeScale) and scale.step < DAY < scale.size * scale.step / 4:
        return [TimeScale(scale.column, DAY), ClockScale(scale.column, scale.step)]
    return [scale]
