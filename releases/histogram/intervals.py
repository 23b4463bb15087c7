"""Models of a release's errors, stored with it so that later answers get intervals."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms import Gaussian, Laplace
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.inference.answers import laplace_reach, margin, normal_reach
from dprelease.releases.inference.readings import Readings, interval

Array = NDArray[Any]
Selection = Sequence[Array | None]
"""For each axis, a mask of the cells to add up, or None for an answer at each of its cells."""
Ends = tuple[Array, Array]


def totals(cells: Array, selection: Selection) -> Array:
    """The selected sums, with one dimension for each axis that is kept. Integers stay exact."""
    for axis, mask in reversed(list(enumerate(selection))):
        if mask is not None:
            cells = np.asarray(cells.compress(mask, axis).sum(axis))
    return cells


class Errors(ABC):
    """Subclass it as a dataclass of numbers, arrays, lists and dicts, with a `kind` of its own."""

    _kinds: ClassVar[dict[str, type["Errors"]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind = kind
            cls._kinds[kind] = cls

    @abstractmethod
    def bounds(self, estimate: Array, selection: Selection, confidence: float, /) -> Ends:
        """An interval for each of `estimate`, which is `totals(cells, selection)`.

        `confidence` is the one that the release was asked for.
        """

    def state(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {"kind": self.kind, "fields": {f.name: getattr(self, f.name) for f in fields}}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Errors":
        return cls._kinds[state["kind"]](**state["fields"])


class UnbiasedErrors(Errors):
    """Errors that are weighted sums of independent draws of noise."""

    @abstractmethod
    def variances(self, selection: Selection) -> Array: ...

    def bounds(self, estimate: Array, selection: Selection, confidence: float, /) -> Ends:
        reach = margin(self.variances(selection), confidence)
        return estimate - reach, estimate + reach


@dataclass(frozen=True, eq=False)
class FlatErrors(Errors, kind="flat"):
    """The same independent noise on every cell."""

    variance: float
    bound: int  # on one cell's noise, at the release's confidence

    @classmethod
    def of(cls, noise: Laplace | Gaussian, confidence: float = CONFIDENCE) -> "FlatErrors":
        return cls(noise.variance, noise.error_bound(confidence))

    def bounds(self, estimate: Array, selection: Selection, confidence: float, /) -> Ends:
        terms = math.prod(int(mask.sum()) for mask in selection if mask is not None)
        reach = self.reach(terms, confidence)
        return estimate - reach, estimate + reach

    def reach(self, terms: int, confidence: float = CONFIDENCE) -> int:
        """The bound on the noise in a sum of this many cells."""
        if terms <= 1:
            return terms * self.bound
        # Sums are whole, so ±k covers what a smooth distribution puts within k + 1/2.
        normal = normal_reach(confidence)
        deviations = normal + 1.25 * (laplace_reach(confidence) - normal) / terms
        return max(self.bound, round(deviations * math.sqrt(terms * self.variance) + 0.25))


@dataclass(frozen=True, eq=False)
class SmoothedErrors(Errors, kind="smoothed"):
    """For cells that were smoothed after an unbiased measurement, whose `raw` cells are kept.

    Smoothing adds an unknown bias, so the interval is that of the raw sum, less what lies below
    zero, and widened to hold the estimate.
    """

    raw: Array
    raw_errors: dict[str, Any]

    @classmethod
    def of(cls, raw: Array, errors: Errors) -> "SmoothedErrors":
        return cls(raw, errors.state())

    def bounds(self, estimate: Array, selection: Selection, confidence: float, /) -> Ends:
        raw = totals(self.raw, selection)
        low, high = np.maximum(
            Errors.restore(self.raw_errors).bounds(raw, selection, confidence), 0
        )
        return np.minimum(low, estimate), np.maximum(high, estimate)


@dataclass(frozen=True, eq=False)
class SurveyErrors(Errors, kind="readings"):
    """For cells inferred from totals of boxes: the interval that those totals alone give."""

    shape: tuple[int, ...]
    readings: dict[str, Any]

    @cached_property
    def _restored(self) -> Readings:
        return Readings(**self.readings)

    def bounds(self, estimate: Array, selection: Selection, confidence: float, /) -> Ends:
        ends = interval(*self._restored.marginal(selection, self.shape), confidence)
        low, high = (end.reshape(np.shape(estimate)) for end in ends)
        return np.minimum(low, estimate), np.maximum(high, estimate)


@dataclass(frozen=True, eq=False)
class ScaledErrors(Errors, kind="scaled"):
    """For cells that were measured in steps, and multiplied by the `step` afterwards."""

    step: float
    in_steps: dict[str, Any]

    def bounds(self, estimate: Array, selection: Selection, confidence: float, /) -> Ends:
        in_steps = Errors.restore(self.in_steps)
        low, high = in_steps.bounds(estimate / self.step, selection, confidence)
        return low * self.step, high * self.step
