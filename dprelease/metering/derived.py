"""Statistics of statistics, for bounds that hold of a whole unit and not of each record."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from dprelease.metering.secret import Records, Sensitivity, Statistic, reveal
from dprelease.metering.trusted import _evaluate, _register

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


def derived(
    sensitivity: Callable[..., Sensitivity],
    *,
    name: str | None = None,
) -> Callable[
    [Callable[Concatenate[T, P], U]], Callable[Concatenate[Statistic[T], P], Statistic[U]]
]:
    """Register a linear `function(values, *public)` of a statistic.

    `sensitivity(bound, *public)` is how far its result moves when the values move within `bound`.
    It must be in proportion to `bound`, so that a row-linear statistic stays row-linear.
    """

    def decorate(function: Callable[..., U]) -> Callable[..., Statistic[U]]:
        step = _register("statistic", function, name)

        @functools.wraps(function)
        def guarded(of: Statistic[T], /, *args: Any, **kwargs: Any) -> Statistic[U]:
            values = Records(reveal(of), of.origin, of.row_linear, 1)
            return Statistic(
                _evaluate(function, values, args, kwargs),
                (*of.origin, (step, args, kwargs)),
                of.row_linear,
                sensitivity(of.sensitivity, *args, **kwargs),
                meter=of._meter,
            )

        return guarded

    return decorate
