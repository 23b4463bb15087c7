"""Decorators for the small functions that see private values, and the list of all of them.

Each must be deterministic, must not fail on any data, and must give a result whose shape depends
only on its public arguments. Its docstring proves the bound that it declares, and the replay tests
check that bound on neighbouring inputs.

Journals know a function by its name alone, so it can move between modules. To rename it, pass the
old name as `name=`. When what it computes changes, pass a new one, such as `name="marginal/2"`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypeVar

import numpy as np

from dprelease import format_one
from dprelease.errors import MeterError
from dprelease.mechanisms.base import Mechanism
from dprelease.metering.secret import Records, Sealed, Sensitivity, Statistic, reveal

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


Kind = Literal["transform", "statistic", "calibration"]


@dataclass(frozen=True)
class Trusted:
    name: str  # in journals
    kind: Kind
    function: Callable[..., Any]
    bound: Any  # a sensitivity, a stability, a function that gives one, or None


TRUSTED: dict[str, Trusted] = {}  # by module and qualified name


def statistic(
    sensitivity: Sensitivity | Callable[..., Sensitivity],
    *,
    name: str | None = None,
) -> Callable[[Callable[Concatenate[T, P], U]], Callable[Concatenate[Records[T], P], Statistic[U]]]:
    """Register `function(records, *public)`, which one *record* moves by at most `sensitivity`.

    `sensitivity` may be a function of the public arguments. It is scaled to the whole unit here.
    """

    def decorate(function: Callable[..., U]) -> Callable[..., Statistic[U]]:
        step = _register("statistic", function, name, sensitivity)

        @functools.wraps(function)
        def guarded(records: Records[T], /, *args: Any, **kwargs: Any) -> Statistic[U]:
            bound = sensitivity(*args, **kwargs) if callable(sensitivity) else sensitivity
            return Statistic(
                _evaluate(function, records, args, kwargs),
                (*records.origin, (step, args, kwargs)),
                records.row_linear,
                bound.times(records.max_contribution),
                meter=records._meter,
            )

        return guarded

    return decorate


def transform(
    stability: int | Callable[..., int] = 1,
    *,
    name: str | None = None,
) -> Callable[[Callable[Concatenate[T, P], U]], Callable[Concatenate[Records[T], P], Records[U]]]:
    """Register `function(records, *public)`, where one more record in only adds records out,
    at most `stability` of them. `stability` may be a function of the public arguments.
    """

    def decorate(function: Callable[..., U]) -> Callable[..., Records[U]]:
        step = _register("transform", function, name, stability)

        @functools.wraps(function)
        def guarded(records: Records[T], /, *args: Any, **kwargs: Any) -> Records[U]:
            factor = stability(*args, **kwargs) if callable(stability) else stability
            return Records(
                _evaluate(function, records, args, kwargs),
                (*records.origin, (step, args, kwargs)),
                records.row_linear,
                records.max_contribution * factor,
                meter=records._meter,
            )

        return guarded

    return decorate


class Calibration(Sealed, Generic[P, T, U]):
    """How to build an epsilon-DP mechanism for a statistic. `Meter.measure` runs it.

    The mechanism sees exact values, so making one of these always adds it to `TRUSTED`.
    """

    __slots__ = ("_build", "_name")

    def __init__(
        self,
        name: str | None,
        build: Callable[Concatenate[Fraction, Sensitivity, P], Mechanism[T, U]],
    ) -> None:
        self._name, self._build = _register("calibration", build, name), build

    @property
    def name(self) -> str:
        return self._name

    @property
    def build(self) -> Callable[Concatenate[Fraction, Sensitivity, P], Mechanism[T, U]]:
        return self._build


def calibration(
    build: Callable[Concatenate[Fraction, Sensitivity, P], Mechanism[T, U]],
    *,
    name: str | None = None,
) -> Calibration[P, T, U]:
    """Register `build(epsilon, sensitivity, *public)`; the sensitivity is the whole unit's."""
    return Calibration(name, build)


def _register(kind: Kind, function: Callable[..., Any], name: str | None, bound: Any = None) -> str:
    place = f"{function.__module__}.{function.__qualname__}"
    if place.startswith("dprelease."):
        name = name or function.__name__
        name = format_one.FUNCTIONS.get(name, name)
    name = name or place  # other packages' functions keep the name that format 1 gave them
    TRUSTED[place] = Trusted(name, kind, function, bound)
    return name


def _evaluate(function: Callable[..., U], records: Records[Any], args: Any, kwargs: Any) -> U:
    if not isinstance(records, Records):
        raise MeterError(f"{function.__name__} takes Records, which carry a bound on one unit.")
    # A floating-point warning, or an exception's message, could quote a private value.
    with np.errstate(all="ignore"):
        try:
            return function(reveal(records), *args, **kwargs)
        except Exception as error:
            problem = type(error).__name__
    raise MeterError(f"{function.__name__} failed with {problem}, whose message is withheld.")
