"""The sparse vector technique: many comparisons with a threshold, for the price of a few."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from dprelease.mechanisms.base import Parameters, miss_rate
from dprelease.mechanisms.cost import Cost
from dprelease.mechanisms.errors import InputError
from dprelease.mechanisms.noise import Laplace
from dprelease.mechanisms.randomness import Randomness


@dataclass(frozen=True, kw_only=True)
class SparseVector(Parameters):
    """Says whether integers reach a public threshold, until c = `max_above` of them have.

    One unit moves each by at most Δ = `sensitivity`. The threshold gets noise of scale 2Δ/ε once,
    and each value fresh noise of scale 4cΔ/ε. Shifting the first by Δ and the noise of each "above"
    by 2Δ turns a run into the same run on a neighbour, at a price of ε/2 + c × ε/2c (Lyu, Su and Li
    2017, algorithm 1). The noisy values themselves must never be shown.

    `monotone` promises that a unit moves all values the same way, as it does counts. Then a shift
    of Δ is enough for each "above": towards the larger data set the threshold rises by Δ and the
    value does not fall; towards the smaller, the threshold stays (their theorem 5). Epsilon is
    split 1 : c^(2/3) between threshold and values, which gives a comparison the least variance.
    """

    epsilon: Fraction
    sensitivity: Fraction | int
    max_above: int = 1
    monotone: bool = False

    def __post_init__(self) -> None:
        self._positive("epsilon")
        self._not_negative("sensitivity")
        self._whole("max_above")

    @property
    def cost(self) -> Cost:
        return Cost.pure(self.epsilon)

    def error_bound(self, confidence: float = 0.95) -> int:
        """A value further than this from the threshold is judged rightly, with this confidence."""
        each = 1 - miss_rate(confidence) / 2
        return self._threshold_noise.error_bound(each) + self._value_noise.error_bound(each)

    def open(self, randomness: Randomness | None = None) -> "OpenSparseVector":
        """Start a run whose questions may depend on its answers. Each run costs `cost`."""
        return OpenSparseVector(
            self._threshold_noise, self._value_noise, self.max_above, randomness or Randomness()
        )

    def __call__(self, values: ArrayLike, randomness: Randomness | None = None) -> list[int]:
        """One whole run against a threshold of 0: the indices of the values found above."""
        threshold = int(self._threshold_noise(0, randomness))
        noisy = self._value_noise(values, randomness)
        return [int(index) for index in np.flatnonzero(noisy >= threshold)[: self.max_above]]

    @property
    def _threshold_noise(self) -> Laplace:
        parts = 1 + round(self.max_above ** (2 / 3)) if self.monotone else 2
        return Laplace(epsilon=self.epsilon / parts, sensitivity=self.sensitivity)

    @property
    def _value_noise(self) -> Laplace:
        share = (self.epsilon - self._threshold_noise.epsilon) / self.max_above
        return Laplace(epsilon=share, sensitivity=self.sensitivity * (1 if self.monotone else 2))


class OpenSparseVector:
    """One run of `SparseVector`, from its `open`. `remaining` is how many "above"s are left."""

    def __init__(
        self, threshold_noise: Laplace, value_noise: Laplace, max_above: int, randomness: Randomness
    ) -> None:
        self.remaining = max_above
        self._offset = int(threshold_noise(0, randomness))
        self._value_noise = value_noise
        self._randomness = randomness

    def above(self, value: int, threshold: float | Fraction) -> bool:
        """Whether the noisy value reaches the noisy threshold."""
        if not self.remaining:
            raise InputError("This sparse vector is used up. Open another, or raise max_above.")
        noisy = int(self._value_noise(value, self._randomness))
        reached = bool(noisy - self._offset >= threshold)
        self.remaining -= reached
        return reached
