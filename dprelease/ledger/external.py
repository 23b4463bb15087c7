"""Charges for mechanisms that ran outside dprelease, whose cost is taken on trust."""

import json
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from dprelease.accounting import Budget, Spend
from dprelease.errors import InputError, NameTaken
from dprelease.ledger import accounts, chain
from dprelease.ledger.tables import entries
from dprelease.mechanisms.cost import Cost, Number, exact


def stated_cost(
    budget: Budget,
    *,
    epsilon: Number | None,
    delta: Number,
    rho: Number | None,
    training: tuple[Number | None, Number | None, Number | None],
) -> Cost:
    """The cost as another tool states it. `training` is DP-SGD's noise, sampling rate and steps."""
    noise, rate, steps = training
    if [epsilon is not None, rho is not None, training != (None,) * 3].count(True) != 1:
        raise InputError(
            "Give either epsilon or rho, or DP-SGD's noise multiplier, sampling rate and steps: "
            "what that release cost."
        )
    if epsilon is not None:
        return Cost.approximate(epsilon, delta) if exact(delta) else Cost.pure(epsilon)
    if rho is not None:
        return Cost.concentrated(rho, exact(delta) or budget.delta_for_rho(rho))
    if noise is None or rate is None or steps is None:
        raise InputError("DP-SGD needs all of its noise multiplier, sampling rate and steps.")
    cost = Cost.dp_sgd(noise, rate, steps, exact(delta) or budget.route_a["delta"])
    if exact(delta) or not cost.epsilon:
        return cost
    return Cost.dp_sgd(noise, rate, steps, budget.default_delta(cost.epsilon))


def charge(
    connection: sa.Connection,
    state: accounts.AccountState,
    cost: Cost,
    facts: dict[str, Any],
    name: str | None,
    asked: Any,
) -> int:
    """The number of the new entry, or of the one that has this `name` and `asked` the same."""
    spend = Spend(cost, version=state.profile["epoch"])
    facts = facts | {"family": "external", "status": "external", "external": True}
    if name is not None:
        name = chain.checked_name(name, "a release")
        if name.isdecimal():
            raise InputError("A release's name cannot be a number: those belong to entries.")
        what = [state.name, asked, *(facts[key] for key in ("method", "parameters", "allocation"))]
        facts |= {"name": name, "request": chain.sha256(json.dumps(what, sort_keys=True).encode())}
        if found := chain.latest(connection, entries.c.name == name):
            if found.get("request") != facts["request"]:
                raise NameTaken(
                    f"The name {name!r} belongs to entry {found['number']}, which asked for "
                    "something else. Nothing was spent. Choose another name."
                )
            return int(found["number"])
    # Until something is released, no choice of how to divide delta can depend on the data.
    if state.budget.mode == "auto" and not accounts.last_charge(connection, state.name):
        undivided = replace(state, mode="basic")
        if not state.accountant().fits(spend) and undivided.accountant().fits(spend):
            state = undivided
    return int(accounts.charge(connection, state, spend, facts)["number"])
