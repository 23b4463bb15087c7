"""One release's share of the budget: the one object from which its noise and its cost derive."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, Self

from dprelease.mechanisms import Exponential, Gaussian, Laplace, PermuteAndFlip, ThresholdedKeys
from dprelease.mechanisms.cost import Cost, round_down
from dprelease.metering.secret import Sensitivity

WHOLE = Fraction(1)


class Shares(NamedTuple):
    """A share of each of an allowance's sub-budgets."""

    main: Fraction = Fraction(0)
    keys: Fraction = Fraction(0)


@dataclass(frozen=True, slots=True)
class Allowance:
    """Two sub-budgets, either of which may be empty. Everything here is public.

    `main` pays for noise and selection: shares of it add as epsilon, or as rho if `gaussian`.
    `keys` pays for thresholded keys: shares of it add as epsilon and as delta.
    """

    main: Cost
    keys: Cost
    gaussian: bool

    @classmethod
    @lru_cache(maxsize=8192)
    def pure(cls, epsilon: Fraction) -> Self:
        return cls(Cost.pure(epsilon), Cost(), gaussian=False)

    @classmethod
    @lru_cache(maxsize=8192)
    def split(cls, epsilon: Fraction, delta: Fraction, *, gaussian: bool, keys: Fraction) -> Self:
        """An (epsilon, delta)-DP release that gives the share `keys` of epsilon to finding keys."""
        rest = epsilon * (1 - keys)
        noise_delta = (delta / 2 if keys else delta) if gaussian and rest else Fraction(0)
        for_keys = Cost.approximate(epsilon * keys, delta - noise_delta) if keys else Cost()
        if not rest:
            return cls(Cost(), for_keys, gaussian=False)
        return cls(
            Cost.gaussian(rest, noise_delta) if gaussian else Cost.pure(rest), for_keys, gaussian
        )

    @property
    def cost(self) -> Cost:
        return self.main + self.keys

    def part(self, shares: Shares) -> "Allowance":
        """A smaller allowance, all of which costs what `shares` of this one do."""
        main, keys = Cost(), Cost()
        if shares.main and self.gaussian:
            main = Cost.concentrated(self.main.rho * shares.main, self.main.delta)
        elif shares.main and self.main.epsilon:
            main = Cost.pure(self.main.epsilon * shares.main)
        if shares.keys and self.keys.epsilon:
            keys = Cost.approximate(self.keys.epsilon * shares.keys, self.keys.delta * shares.keys)
        return Allowance(main, keys, self.gaussian)

    def epsilon(self, share: Fraction = WHOLE) -> Fraction:
        """The epsilon of a pure mechanism that costs `share` of the main sub-budget."""
        if self.gaussian:
            return _root(2 * self.main.rho * share)
        return (self.main.epsilon or 0) * share

    def noise(self, sensitivity: Sensitivity, share: Fraction = WHOLE) -> Laplace | Gaussian:
        if self.gaussian:
            rho = self.main.rho * share
            return Gaussian(rho=rho, sensitivity_squared=sensitivity.bound("l2_squared"))
        return Laplace(epsilon=self.epsilon(share), sensitivity=sensitivity.bound("l1"))

    def selector(
        self, sensitivity: Fraction, monotone: bool, share: Fraction = WHOLE
    ) -> Exponential | PermuteAndFlip:
        """Permute-and-flip is never worse at one epsilon, but it gets no discount under zCDP."""
        if self.gaussian:
            epsilon = _root(8 * self.main.rho * share)
            return Exponential(epsilon=epsilon, sensitivity=sensitivity, monotone=monotone)
        epsilon = self.epsilon(share)
        return PermuteAndFlip(epsilon=epsilon, sensitivity=sensitivity, monotone=monotone)

    def threshold(self, sensitivity: Sensitivity, share: Fraction = WHOLE) -> ThresholdedKeys:
        return ThresholdedKeys(
            epsilon=(self.keys.epsilon or 0) * share,
            delta=self.keys.delta * share,
            max_keys=math.ceil(sensitivity.bound("l0")),
            max_per_key=math.ceil(sensitivity.bound("linf")),
            sensitivity=math.ceil(sensitivity.bound("l1")),
        )

    def to_json(self) -> dict[str, Any]:
        return {"main": self.main.to_json(), "keys": self.keys.to_json(), "gaussian": self.gaussian}

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Self:
        return cls(Cost.from_json(facts["main"]), Cost.from_json(facts["keys"]), facts["gaussian"])


def _root(value: Fraction) -> Fraction:
    """A square root, rounded down."""
    scale = value.denominator << 64
    return round_down(Fraction(math.isqrt(value.numerator * value.denominator << 128), scale), 9)
