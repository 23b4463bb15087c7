"""Which columns say what, and the fine steps of time on which curves are drawn. All public."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.schema import Schema, fold

MOST_GROUPS = 100
_MOST_STEPS = 2**15
_YES = {"1", "true", "t", "yes", "y", "event", "dead", "died", "death", "deceased", "failed"}
_NO = {"0", "false", "f", "no", "n", "censored", "alive"}


@dataclass(frozen=True)
class Study:
    """Step k holds the times above step k − 1's, up to and with (`first` + k) × `width`."""

    time: str
    event: str
    event_code: int
    by: str | None
    first_group: int
    groups: int  # with a last one for nulls, if `by` is nullable
    first: int
    width: float
    steps: int

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.time, self.event, self.by))))

    def times(self, steps: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(
            (self.first + steps) * self.width
            if self.width >= 1
            else (self.first + steps) / round(1 / self.width)
        )


def read_study(schema: Schema, time: str, event: str, by: str | None, value: str | None) -> Study:
    clock: Any = schema.column(time)
    if not clock.numeric or not clock.bounded or max(-clock.low, clock.high) > 1e15:
        raise InputError(
            f"The time {clock.name!r} must be a length of follow-up: a number with a `min` and a "
            "`max` in the schema."
        )
    group: Any = schema.column(by) if by else None
    if group and not 0 < (group.value_count or 0) <= MOST_GROUPS:
        raise InputError(f"`by` takes a category or an integer with at most {MOST_GROUPS} values.")
    least = max((clock.high - clock.low) / _MOST_STEPS, 1e-9 if clock.continuous else 1)
    power = 10 ** math.floor(math.log10(least))
    width = next(power * each for each in (1, 2, 5, 10) if power * each >= least)
    first = math.floor(clock.low / width)
    return Study(
        clock.name,
        schema.column(event).name,
        _event_code(schema.column(event), value),
        group.name if group else None,
        group.low if group else 0,
        group.value_count + group.nullable if group else 1,
        first,
        width,
        math.ceil(clock.high / width) - first + 1,
    )


def _event_code(column: Any, value: str | None) -> int:
    if column.listed:
        codes = column.codes
    elif column.numeric and column.bounded and column.high - column.low <= MOST_GROUPS:
        codes = {str(code): code for code in range(math.ceil(column.low), int(column.high) + 1)}
    else:
        raise InputError(
            f"The event {column.name!r} must be a category, or a number such as 0 or 1."
        )
    if value is not None:
        if fold(value) not in codes:
            raise InputError(f"The schema gives {column.name!r} no value {value!r}.")
        return int(codes[fold(value)])
    yes = codes.keys() & _YES
    if len(codes) != 2 or len(yes) != 1 or not codes.keys() & _NO:
        raise InputError(
            f"Say which value of {column.name!r} is the event, with --event-value. "
            "Every other value counts as censored."
        )
    return int(codes[yes.pop()])
