"""What a histogram method is given, and what it gives back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from numpy.typing import NDArray

from dprelease.family import Method
from dprelease.metering import Meter, Records, Sensitivity
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.workload import Workload
from dprelease.releases.histogram.intervals import Errors, ScaledErrors
from dprelease.releases.histogram.trusted import grand_total

MOST_CELLS = 2**24  # that a table lists one by one
TOTAL_SHARE = Fraction(1, 20)

Array = NDArray[Any]
Limit = Callable[[list[tuple[int, ...]]], int]
"""The most cells that a method takes, given the sets of axes that the workload touches."""


@dataclass(frozen=True)
class Task:
    """Everything but `counts` is public. A method may spend all of `meter.left`."""

    meter: Meter
    counts: Records[Any]  # an array of `shape`; for a sparse method, the cells that hold rows
    shape: tuple[int, ...]
    ordered: tuple[bool, ...]  # for each axis, whether neighbouring cells hold neighbouring values
    workload: Workload
    apart: tuple[int, ...] = ()  # see `inference.groups`; by default, unordered axes are named
    confidence: float = CONFIDENCE

    def __post_init__(self) -> None:
        sides = zip(self.shape, self.ordered, strict=True)
        apart = self.apart or tuple(0 if in_order else size for size, in_order in sides)
        object.__setattr__(self, "apart", apart)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def deviation(self, share: Fraction) -> float:
        """The standard deviation of one count's noise, if `share` were spent on counts."""
        noise = self.meter.allowance.noise(Sensitivity(l1=self.counts.max_contribution), share)
        return max(math.sqrt(noise.variance), 1e-6)

    def noisy_total(self) -> float:
        """The number of rows, at least 1, for a small share of what is left."""
        noisy = self.meter.noise(grand_total(self.counts), self.meter.left * TOTAL_SHARE)
        return max(float(noisy.values[0]), 1.0)


@dataclass(frozen=True)
class Estimate:
    cells: Array  # in the task's shape; for a sparse method, one count for each of `places`
    errors: Errors | None = None  # None where bias rules out an interval
    details: dict[str, Any] = field(default_factory=dict)  # small JSON, for the record
    places: Array | None = None  # rising flat positions; every other cell is estimated at 0

    def in_steps_of(self, step: float) -> "Estimate":
        """In people, where each record that was counted is one `step` of a survey weight."""
        if step == 1:
            return self
        errors = self.errors and ScaledErrors(step, self.errors.state())
        details = {k: v * step if k == "threshold" else v for k, v in self.details.items()}
        return Estimate(self.cells * step, errors, details, self.places)


@dataclass(frozen=True)
class Traits:
    most_cells: int | Limit = MOST_CELLS
    oblivious: bool = False  # its errors do not depend on the data, so a dry run can state them
    sparse: bool = False  # it takes only the cells that hold rows

    def limit(self, axis_sets: list[tuple[int, ...]]) -> int:
        return self.most_cells(axis_sets) if callable(self.most_cells) else self.most_cells


HistogramMethod = Method[Callable[[Task], Estimate], Traits]
