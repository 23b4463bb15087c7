"""What a method is given, and what it returns. Arrays are (steps, groups)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dprelease.family import Method
from dprelease.metering import Meter, Noisy, Statistic
from dprelease.releases.series.trusted import Floats as Floats
from dprelease.releases.series.trusted import Integers as Integers
from dprelease.releases.series.trusted import window

# Standard errors on each side of a 95% interval: what Laplace noise needs, and a little more than
# a sum of many such terms does.
REACH = 2.12


@dataclass(frozen=True)
class Task:
    """Publish `steps`: the whole horizon, or one feed of a stream, going on from `state`.

    A stream's feeds each get the whole allowance. So a live method must measure only what closes
    within `steps`, and at the sensitivity of the whole horizon.
    """

    meter: Meter
    sums: Statistic[Integers]
    horizon: int
    groups: int
    per_step: int  # the most by which one unit moves one step, over all groups
    seasons: tuple[int, ...]  # lengths in steps that the calendar suggests
    options: Mapping[str, Any]
    steps: range
    state: Mapping[str, Any]

    def window(self) -> Statistic[Integers]:
        return window(self.sums, self.steps.start, self.steps.stop)

    def noisy_steps(self) -> Noisy:
        return self.meter.noise(self.window(), 1)


@dataclass(frozen=True)
class Band:
    """Values, and how far a 95% interval reaches on each side."""

    values: Integers
    margin: Floats | float


@dataclass(frozen=True)
class Estimate:
    steps: Band
    totals: Band | None = None
    state: dict[str, Any] = field(default_factory=dict)  # noisy, for a stream's next feed
    notes: list[str] = field(default_factory=list)


Estimator = Callable[[Task], Estimate]


@dataclass(frozen=True, kw_only=True)
class Traits:
    live: Estimator | None = None  # its form for a stream
    options: tuple[str, ...] = ()
    pure: bool = False  # has no form with Gaussian noise
    totals: bool = False  # gives running totals, whose sums span feeds
    raw: bool = False  # unbiased, so counts are left negative where they fall so


SeriesMethod = Method[Estimator, Traits]
