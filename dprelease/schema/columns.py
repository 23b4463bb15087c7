"""The column types. Each ordered type has `low` and `high`, in the values that engines hold.

| Type             | Engines hold                                |
|------------------|---------------------------------------------|
| integer          | int64                                       |
| float            | a finite double                             |
| category         | the position of the value in `labels`       |
| datetime, date   | microseconds since 1970 UTC                 |
| text             | the text, without outer spaces              |
"""

# A type's traits are literals, so that testing one narrows `Column` as `isinstance` would.
# mypy: disable-error-code="assignment"

import re
import sys
import unicodedata
from collections import Counter
from decimal import Decimal
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from dprelease.schema import times

LARGEST_INTEGER = 2**62  # so that the difference of two values fits in 64 bits


def fold(text: str) -> str:
    """The form in which names and categories are compared: any case, any outer spaces."""
    return unicodedata.normalize("NFC", text.strip().lower())


def _as_text(value: Any) -> Any:
    return value if value is None or isinstance(value, list | dict) else str(value).strip()


def _without_exponent(value: Any) -> Any:
    scientific = isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?[eE]\+?\d\d?", value)
    return Decimal(value) if scientific else value


Text = Annotated[str, BeforeValidator(_as_text)]
Integer = Annotated[
    int, Field(gt=-LARGEST_INTEGER, lt=LARGEST_INTEGER), BeforeValidator(_without_exponent)
]
_time_zones = cache(available_timezones)


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, defer_build=True)


class _Column(Model):
    numeric: ClassVar[Literal[False]] = False  # can be summed
    temporal: ClassVar[Literal[False]] = False
    ordered: ClassVar[Literal[False]] = False  # neighbouring values are alike: numbers and times
    continuous: ClassVar[Literal[False]] = False  # held as doubles
    listed: ClassVar[Literal[False]] = False  # the schema lists its values
    discrete: ClassVar[Literal[False]] = False  # integers and categories
    textual: ClassVar[Literal[False]] = False  # held as text, with no public list

    name: str = Field(default="", exclude=True)
    nullable: bool = False
    missing: tuple[Text, ...] = ()  # further spellings of an empty cell, such as "?"
    description: str | None = None
    from_data: Literal["unconfirmed", "confirmed"] | None = None  # set by a drafted schema
    # A derived column: the cell of `from`, cut to `prefix` characters, then put through `lookup`.
    source: Text | None = Field(default=None, alias="from")
    prefix: int | None = Field(default=None, ge=1)
    lookup: dict[Text, Text] | None = None
    # The words that workbooks and plots show for the column, and for its values.
    label: Text | None = None
    value_labels: dict[Text, Text] | None = Field(default=None, alias="labels")

    @property
    def title(self) -> str:
        """What to call the column in a workbook or a plot."""
        return self.label or self.name

    def shown(self, value: object) -> str:
        """What to call one of its values there."""
        return self._shown.get(fold(str(value)), str(value))

    @cached_property
    def _shown(self) -> dict[str, str]:
        return {fold(value): words for value, words in (self.value_labels or {}).items()}

    @property
    def zone(self) -> str | None:
        """The time zone of a column of times."""
        return None

    @property
    def categories(self) -> tuple[str, ...]:
        """Every value of a category, in the order of their codes. Other types have none."""
        return ()

    @property
    def value_count(self) -> int | None:
        """How many values a category or a bounded integer can take."""
        return None

    @model_validator(mode="after")
    def _check_derivation(self) -> Self:
        if len(set(map(fold, self.lookup or ()))) < len(self.lookup or ()):
            raise ValueError("the lookup lists a value twice (case and outer spaces are ignored)")
        if self.source is None and (self.prefix or self.lookup is not None):
            raise ValueError("`prefix` and `lookup` need `from`, the column to derive from")
        return self


class _Number(_Column):
    numeric: ClassVar[Literal[True]] = True
    ordered: ClassVar[Literal[True]] = True

    min: float | None = None
    max: float | None = None

    @property
    def bounded(self) -> bool:
        return self.min is not None and self.max is not None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}")
        return self


class IntegerColumn(_Number):
    discrete: ClassVar[Literal[True]] = True

    type: Literal["integer"]
    min: Integer | None = None
    max: Integer | None = None

    @property
    def low(self) -> int:
        return 1 - LARGEST_INTEGER if self.min is None else self.min

    @property
    def high(self) -> int:
        return LARGEST_INTEGER - 1 if self.max is None else self.max

    @property
    def value_count(self) -> int | None:
        return self.high - self.low + 1 if self.bounded else None


class FloatColumn(_Number):
    continuous: ClassVar[Literal[True]] = True

    type: Literal["float"]
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    decimals: int | None = Field(default=None, ge=0, le=15)  # how made-up values are rounded

    @property
    def low(self) -> float:
        return -sys.float_info.max if self.min is None else self.min + 0.0  # never −0

    @property
    def high(self) -> float:
        return sys.float_info.max if self.max is None else self.max + 0.0


class DatetimeColumn(_Column):
    """A `max` that is a bare date includes that whole day. Type `date` drops the time of day."""

    temporal: ClassVar[Literal[True]] = True
    ordered: ClassVar[Literal[True]] = True

    type: Literal["datetime", "date"]
    min: Text | None = None
    max: Text | None = None
    timezone: str | None = None  # of cells without an offset, and of days and months
    format: str | None = None  # strptime codes or one of `times.COUNTED_FORMATS`

    @property
    def bounded(self) -> bool:
        return self.min is not None and self.max is not None

    @property
    def zone(self) -> str | None:
        return self.timezone

    @property
    def low(self) -> int:
        return times.span(self.min or "0001-01-01", self.timezone)[0]

    @property
    def high(self) -> int:
        first, last = times.span(self.max or "9999-12-31", self.timezone)
        return first if self.type == "date" else last

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.timezone is not None and self.timezone not in _time_zones():
            raise ValueError(f"{self.timezone!r} is not a time zone such as Europe/Paris or UTC")
        if self.format is not None and self.format not in times.COUNTED_FORMATS:
            times.check_format(self.format)
        first, last = times.calendar(self.timezone)
        if not first <= min(self.low, self.high) <= max(self.low, self.high) <= last:
            raise ValueError("the bounds must lie between 0001-01-01 and 9999-12-31")
        if self.low > self.high:
            raise ValueError(f"min {self.min} is after max {self.max}")
        if self.type == "date" and not all(map(times.is_date, filter(None, (self.min, self.max)))):
            raise ValueError("the bounds of a date have no time of day; use type datetime")
        return self


class CategoryColumn(_Column):
    listed: ClassVar[Literal[True]] = True
    discrete: ClassVar[Literal[True]] = True

    type: Literal["category"]
    values: tuple[Text, ...] = Field(min_length=1)
    other: Text | None = None  # the label of every value that is not listed

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Every value that the column can take, in order: `values`, then `other`."""
        if self.other is None or fold(self.other) in map(fold, self.values):
            return self.values
        return (*self.values, self.other)

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each label, by its folded spelling."""
        return {fold(label): code for code, label in enumerate(self.labels)}

    @cached_property
    def numbered(self) -> bool:
        """Whether every label is a plain integer. Results then hold integers, not text."""
        return all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in self.labels)

    @property
    def bounded(self) -> bool:
        return True

    @property
    def low(self) -> int:
        return 0

    @property
    def high(self) -> int:
        return len(self.labels) - 1

    @property
    def categories(self) -> tuple[str, ...]:
        return self.labels

    @property
    def value_count(self) -> int:
        return len(self.labels)

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if "" in self.codes:
            raise ValueError("an empty value cannot be a category; use `nullable: true`")
        if len(self.codes) < len(self.labels):
            repeated = Counter(map(fold, self.labels)).most_common(1)[0][0]
            raise ValueError(f"{repeated!r} is listed twice (case and outer spaces are ignored)")
        for value in self.value_labels or ():
            if fold(value) not in self.codes:
                raise ValueError(f"`labels` names {value!r}, which is not one of the `values`")
        return self


class TextColumn(_Column):
    """Values with no public list. They can be published only as thresholded keys."""

    textual: ClassVar[Literal[True]] = True

    type: Literal["text"]

    @property
    def bounded(self) -> bool:
        return False


Column = IntegerColumn | FloatColumn | DatetimeColumn | CategoryColumn | TextColumn
