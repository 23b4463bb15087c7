"""What a data set has spent and has left, for people and programs to read."""

import math
from fractions import Fraction
from typing import Any

from dprelease.accounting import Accountant
from dprelease.ledger.accounts import ROOT, AccountState
from dprelease.mechanisms.cost import exact, exact_text


def status(state: AccountState) -> dict[str, Any]:
    profile = state.profile
    levels = state.accountants()
    root = levels.pop(ROOT)
    report = {
        "dataset": state.name,
        "unit": profile["unit"]["text"],
        "public": profile["public"],
        "version": profile["version"],
        **_standing(root, profile["epoch"]),
        "allocations": {path: _standing(level, profile["epoch"]) for path, level in levels.items()},
    }
    if profile["unit"]["periods"]:
        losses = zip(profile["unit"]["period_labels"], root.period_loads(), strict=True)
        report["periods"] = [{"period": label, **loss.to_json()} for label, loss in losses]
        report["lifetime"] = root.lifetime().to_json()
    return report


def _standing(accountant: Accountant, epoch: int) -> dict[str, Any]:
    limit = accountant.budget
    remaining = accountant.remaining(version=epoch)
    return {
        "limit": {"epsilon": float(limit.epsilon), "delta": float(limit.delta), "mode": limit.mode},
        "spent": {"epsilon": float(limit.epsilon - remaining)},
        "remaining": {"epsilon": float_at_most(remaining), "exact": exact_text(remaining)},
        "usage": accountant.usage(),
    }


def float_at_most(amount: Fraction) -> float:
    """The largest float that fits when it is given back as an epsilon."""
    nearest = float(amount)
    return nearest if exact(nearest) <= amount else math.nextafter(nearest, 0)
