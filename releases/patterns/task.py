"""What a mining method is given, and what it returns. All of it is public but the records."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from dprelease.metering import Meter, Noisy, Records
from dprelease.releases.patterns.trusted.codes import Array, Pattern

REACH = 2.12  # standard deviations that hold 95% of one Laplace noise; a sum of them needs less


class Space(ABC):
    """Every pattern of one kind. No pattern has more support than any of its parents.

    Seeds are the patterns of length 1, numbered from 0. `longest` bounds a pattern's length.
    """

    seeds: int
    longest: int

    def seed(self, number: int) -> Pattern:
        return (number,)

    def length(self, pattern: Pattern) -> int:
        return len(pattern)

    @abstractmethod
    def parents(self, pattern: Pattern) -> Sequence[Pattern]:
        """The patterns one shorter that it contains. A seed has none."""

    @abstractmethod
    def extensions(self, pattern: Pattern, seeds: Sequence[Pattern]) -> Iterable[Pattern]:
        """The patterns that add one of `seeds` to it, perhaps with repeats."""

    @abstractmethod
    def spelled(self, pattern: Pattern) -> list[Any]:
        """The pattern in the data's own labels."""


@dataclass(frozen=True, eq=False)
class Task:
    """`records` is a `Collection`, and `max_rows` the schema's.

    `total` is a noisy count of the records, and `ceiling` the upper end of its interval.
    """

    space: Space
    records: Records[Any]
    top: int
    total: int
    ceiling: int
    max_rows: int
    confidence: float
    reserve: Fraction  # for intervals, unless the method's last step measures just what it lists

    def left(self, meter: Meter) -> Fraction:
        return meter.left - self.reserve

    def scale(self, meter: Meter, share: Fraction) -> float:
        """The scale of the noise on one count that is bought with this share."""
        return float(self.records.max_contribution / meter.allowance.epsilon(share))


@dataclass(frozen=True, eq=False)
class Found:
    """Patterns in any order, their estimated supports, and how far each is likely to be off."""

    patterns: Sequence[Pattern]
    supports: Array
    margins: Array

    @classmethod
    def measured(cls, patterns: Sequence[Pattern], noisy: Noisy, confidence: float) -> Self:
        margins = np.full(len(patterns), noisy.noise.error_bound(confidence))
        return cls(patterns, noisy.values.astype(float), margins)

    @classmethod
    def estimated(cls, patterns: Sequence[Pattern], means: Array, variances: Array) -> Self:
        return cls(patterns, means, REACH * np.sqrt(variances))


def cutoff(values: Array, count: int) -> float:
    """The value that it takes to be among the `count` largest."""
    return float(np.partition(values, -count)[-count]) if len(values) >= count else 0.0
