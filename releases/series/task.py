"""What a method is given, and what it returns. Arrays are (steps, groups)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dprelease.family import Method
from dprelease.metering import Meter, Noisy, Statistic
from dprelease.releases.common.margins import reach
from dprelease.releases.series.trusted import Floats as Floats
from dprelease.releases.series.trusted import Integers as Integers
from dprelease.releases.series.trusted import window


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
    confidence: float
    non_negative: bool  # whether no true sum can be below 0

    def window(self) -> Statistic[Integers]:
        return window(self.sums, self.steps.start, self.steps.stop)

    def noisy_steps(self) -> Noisy:
        return self.meter.noise(self.window(), 1)

    def measured(self, noisy: Noisy) -> "Band":
        return Band(noisy.values, noisy.values, noisy.noise.error_bound(self.confidence))

    def smoothed(self, noisy: Noisy, values: Floats, errors: Floats) -> "Band":
        """A model's values and standard errors, with the interval of the measurements."""
        margin = noisy.noise.error_bound(self.confidence)
        return Band(values, noisy.values, margin, errors * reach(noisy.noise, self.confidence))

    def floored(self, values: Floats) -> Floats:
        return np.maximum(values, 0) if self.non_negative else values


@dataclass(frozen=True)
class Band:
    """The truth is within `margin` of `centre` on any data, and within `model_margin` of `values`
    if the series is as its model expects.
    """

    values: Integers
    centre: Integers
    margin: Floats | float
    model_margin: Floats | float | None = None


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
    modelled: bool = True  # has a model's band; if not, intervals are symmetric even below 0


SeriesMethod = Method[Estimator, Traits]
