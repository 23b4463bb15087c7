"""All that sees a series' exact sums. Each docstring proves the bound that it declares."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.errors import MeterError
from dprelease.mechanisms import Laplace, Randomness
from dprelease.mechanisms.cost import Cost
from dprelease.metering import Sensitivity, calibration, derived
from dprelease.releases.series.pacing import follow

Floats = NDArray[np.float64]


Integers = NDArray[Any]


@derived(lambda bound, start, stop: bound)
def window(sums: Integers, start: int, stop: int) -> Integers:
    """Some of the steps, with all groups on one axis. A part moves no further than the whole."""
    return sums[start:stop].reshape(stop - start, -1)


AMPLITUDE = 2**20


LEVEL = round(AMPLITUDE / math.sqrt(2))  # gives the constant row the norm of the others


ROOT_TWO = Fraction(141422, 100000)  # rounded up


def _root(value: Fraction) -> int:
    return math.isqrt(math.ceil(value)) + 1


def _fourier_sensitivity(bound: Sensitivity, count: int, steps: int, groups: int) -> Sensitivity:
    """Each of the 2k − 1 rows is a wave of squared norm A²T/2, plus rounding below 1 an entry.

    By columns: |cos| + |sin| ≤ √2, so a change of 1 moves one frequency by at most A√2 + 2.
    By rows: the waves are orthogonal, so in L2 they stretch a change by at most A√(T/2), and the
    rounding by √((2k − 1)T). The L1 norm of n changed values is at most √n times that.
    The first is less for few rows; the second for many, capped per step.
    """
    rows, l1 = 2 * count - 1, bound.bound("l1")
    stretch = _root(Fraction(AMPLITUDE**2 * steps, 2)) + _root(Fraction(rows * steps))
    by_rows = stretch**2 * bound.bound("l2_squared")
    changed = rows * min(Fraction(groups), bound.bound("l0"))
    by_columns = math.ceil(LEVEL + (count - 1) * (AMPLITUDE * ROOT_TWO + 2)) * l1
    column_squared = LEVEL**2 + (count - 1) * (AMPLITUDE + 2) ** 2
    return Sensitivity(
        l1=min(by_columns, Fraction(_root(changed * by_rows))),
        l2_squared=min(column_squared * l1**2, by_rows),
    )


@derived(_fourier_sensitivity)
def fourier(sums: Integers, count: int, steps: int, groups: int) -> Integers:
    """The level, then the cosine and sine of each frequency from 1 to `count` − 1 < `steps` / 2."""
    if np.abs(sums.astype(float)).sum(axis=0).max() * AMPLITUDE >= 2**62:
        sums = sums.astype(object)
    time = np.arange(steps)
    angles = 2 * np.pi * time / steps
    waves = np.rint(AMPLITUDE * np.array([np.cos(angles), np.sin(angles)])).astype(np.int64)
    parts = [waves[:, frequency * time % steps] @ sums for frequency in range(1, count)]
    return np.concatenate([LEVEL * sums.sum(axis=0, keepdims=True), *parts])


def _tree_sensitivity(bound: Sensitivity, start: int, stop: int, horizon: int) -> Sensitivity:
    """A row is in one node of each level. One node may hold all of a unit's rows."""
    l1, levels = bound.bound("l1"), horizon.bit_length()
    return Sensitivity(l1=l1 * levels, l2_squared=l1**2 * levels)


@derived(_tree_sensitivity)
def closing_nodes(sums: Integers, start: int, stop: int, horizon: int) -> Integers:
    """The nodes whose last step is from `start` to before `stop`, lowest level first."""
    if np.abs(sums[:stop].astype(float)).sum() >= 2**62:
        sums = sums.astype(object)
    flat, nodes = sums.reshape(len(sums), -1), []
    for level in range(horizon.bit_length()):
        first, end = start >> level, stop >> level
        blocks = flat[first << level : end << level].reshape(end - first, 1 << level, flat.shape[1])
        nodes.append(blocks.sum(axis=1))
    return np.concatenate(nodes)


@dataclass(frozen=True)
class Sampling:
    """Laplace noise on at most `samples` steps of the horizon, each chosen from earlier answers.

    One unit moves those steps by no more than its whole limit, nor than `samples` times its cap per
    step. The noise is scaled to the lesser. It is drawn for all steps at once, which is quicker,
    and the steps that `follow` does not ask for are thrown away unseen.
    """

    noise: Laplace
    samples: int
    horizon: int
    steps: range
    drift: float | None
    state: Mapping[str, Any]

    @property
    def cost(self) -> Cost:
        return self.noise.cost

    def describe(self) -> dict[str, str]:
        return self.noise.describe() | {"name": "sampled-laplace", "samples": str(self.samples)}

    def __call__(self, values: Integers, /, randomness: Randomness | None = None) -> dict[str, Any]:
        noisy = self.noise(values, randomness).astype(float)
        left = self.samples - self.state.get("pace", {}).get("used", 0)

        def sample(step: int) -> Floats:
            nonlocal left
            if left <= 0:
                raise MeterError("FAST asked for more steps than its noise is scaled for.")
            left -= 1
            return np.asarray(noisy[step - self.steps.start])

        return follow(self, sample, noisy.shape[1])


def sampling_noise(epsilon: Fraction, bound: Sensitivity, per_step: int, samples: int) -> Laplace:
    """Whichever steps are sampled, a unit moves each by `per_step`, and all by its L1 bound."""
    sensitivity = min(bound.bound("l1"), Fraction(per_step * samples))
    return Laplace(epsilon=epsilon, sensitivity=sensitivity)


@calibration
def sampling(epsilon: Fraction, bound: Sensitivity, /, per_step: int, **plan: Any) -> Sampling:
    """`Sampling` has the argument, and `sampling_noise` the sensitivity."""
    return Sampling(sampling_noise(epsilon, bound, per_step, plan["samples"]), **plan)
