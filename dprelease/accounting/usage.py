"""What is left of a budget, for people to read. Admission relies on nothing here."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

from dprelease.accounting.budget import Budget, Limits
from dprelease.accounting.load import Units
from dprelease.accounting.region import Region
from dprelease.accounting.spend import History, Totals
from dprelease.mechanisms.cost import Cost
from dprelease.mechanisms.rounding import root_below, round_down, round_up


def usage(units: Units, history: History, budget: Budget) -> dict[str, Any]:
    """The loads, and each filter's limits, the share of them used and whether it is open."""
    basic = _filter_usage(units, history, budget.basic_filter)
    renyi = _filter_usage(units, history, budget.renyi_filter)
    renyi["order"] = budget.order and float(Fraction(budget.order))
    return {
        "loads": units.loads(history).to_floats(),
        "basic_filter": basic,
        "renyi_filter": renyi,
        "route_a": basic,
        "route_b": renyi,
    }


def _filter_usage(units: Units, history: History, limits: Limits | None) -> dict[str, Any]:
    """`share` is that of the fuller total; it is None where the filter cannot price the history."""
    if limits is None:
        return {"open": False, "share": None, "limits": None, "used": None}
    loads = {name: units.load(history, name) for name in limits}
    shares = [_share(loads[name], limit) for name, limit in limits.items()]
    shown = {name: "rho" if name[0].isdigit() else name for name in limits}
    return {
        "open": max(shares) <= 1,
        "share": None if math.inf in shares else float(max(shares)),
        "limits": {shown[name]: float(limit) for name, limit in limits.items()},
        "used": {shown[n]: None if load is None else float(load) for n, load in loads.items()},
    }


def _share(load: Fraction | None, limit: Fraction) -> Fraction | float:
    if load is None or (load and not limit):
        return math.inf
    return load / limit if load else load


def renyi_room(
    units: Units, history: History, budget: Budget, region: Region, version: int
) -> Fraction:
    """The rho of the largest row-linear release that the Rényi filter has room for."""
    limits, name = budget.renyi_filter, budget.order or "rho"
    if limits is None or not units.passes(history, limits):
        return Fraction(0)
    return units.room(history, name, limits[name], region, version)


def largest_pure(
    units: Units, history: History, budget: Budget, region: Region, version: int
) -> Fraction:
    """The epsilon of the largest pure, row-linear release that either filter has room for."""
    epsilon = Fraction(0)
    if units.passes(history, budget.basic_filter):
        epsilon = units.room(history, "epsilon", budget.epsilon, region, version)
    if not (rho := renyi_room(units, history, budget, region, version)):
        return epsilon
    if budget.order is None:
        return root_below(2 * rho)
    return _pure_within(rho, budget.order, epsilon, budget.epsilon)


@lru_cache(maxsize=256)
def _pure_within(rho: Fraction, order: str, least: Fraction, most: Fraction) -> Fraction:
    def fits(epsilon: Fraction) -> bool:
        return Totals.of(Cost.pure(epsilon), [order]).renyi[order] <= rho

    if least and not fits(round_up(least)):
        return least
    return largest(fits, max(least, min(root_below(2 * rho), most)), most)


def largest(
    fits: Callable[[Fraction], bool], low: Fraction, high: Fraction, rounds: int = 200
) -> Fraction:
    """Bisect, to 12 digits, for the largest amount that fits. `low` is known to."""
    for _ in range(rounds):
        if not low < (middle := round_down((low + high) / 2)):
            break
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
