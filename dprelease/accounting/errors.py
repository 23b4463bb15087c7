"""The refusal. It depends on the budget and the requests alone, never on private rows."""

from __future__ import annotations

from fractions import Fraction

from dprelease.accounting.budget import Budget
from dprelease.mechanisms.cost import Cost, exact_text, round_down, round_up
from dprelease.mechanisms.errors import Error

_SHOWN_DIGITS = 6


class BudgetExceeded(Error):
    """A request does not fit, and nothing was spent.

    `name` is the budget or allocation that refused and `limit` its size. `requested` is the cost
    of the whole request, and `remaining` the epsilon of the largest pure release that fits there.
    """

    def __init__(self, name: str, requested: Cost, remaining: Fraction, limit: Budget) -> None:
        super().__init__(name, requested, remaining, limit)
        self.name = name
        self.requested = requested
        self.remaining = remaining
        self.limit = limit

    def __str__(self) -> str:
        if self.limit.rho:
            left = round_up(self.remaining**2 / 2, 10)  # undoes the rounding of a square root
            return (
                f"This needs rho {_at_least(self.requested.rho)}; {self.name!r} has rho "
                f"{_at_most(left)} left of {_at_most(self.limit.rho)}. Nothing was spent. "
                + self._way_out_of_zcdp(left)
            )
        return (
            f"This needs {self._asked()}; {self.name!r} has epsilon {_at_most(self.remaining)} "
            f"left of {_at_most(self.limit.epsilon)}. Nothing was spent. {self._way_out()}"
        )

    def _asked(self) -> str:
        cost = self.requested
        if cost.epsilon is None:
            return f"rho {_at_least(cost.rho)}"
        delta = f" and delta {_at_least(cost.delta)}" if cost.delta else ""
        return f"epsilon {_at_least(cost.epsilon)}{delta}"

    def _way_out_of_zcdp(self, left: Fraction) -> str:
        if self.requested.rho_delta and not self.limit.delta:
            return "It has no delta, which private key selection needs. Give it one with `update`."
        if self.requested.rho_delta and self.requested.rho <= left:
            return "Too little delta is left. Ask for less of it, or raise the limit."
        return "Ask for less, or raise the limit."

    def _way_out(self) -> str:
        cost, limit = self.requested, self.limit
        if not limit.delta and (cost.delta or cost.epsilon is None):
            return (
                "It has no delta, which Gaussian noise and private key selection need. "
                "Choose a method without delta, or use a budget that has one."
            )
        if cost.epsilon is None:
            if limit.renyi_filter is None:
                return "Mode basic adds up epsilons, so give this cost a delta as well as its rho."
            return "Ask for a smaller rho, or raise the limit."
        most = limit.default_delta(limit.epsilon)
        if cost.delta > most:
            if limit.mode == "basic":
                return f"Its whole delta is {_at_most(most)}. Ask for less, or name no delta."
            return (
                f"Mode {limit.mode} gives one release at most half of the budget's delta, here "
                f"{_at_most(most)}. Ask for less, name no delta, or raise the budget's delta to "
                f"{_at_least(2 * cost.delta)} or more."
            )
        if limit.mode == "zcdp" and cost.delta and cost.epsilon <= self.remaining:
            return (
                "Mode zcdp pays for a release with a delta in rho, and too little rho or delta is "
                "left. Ask for less, or use a budget in mode auto."
            )
        if cost.epsilon > self.remaining:
            if not self.remaining:
                return "Stored releases can still be shown; new ones need a higher limit."
            return "Ask for less, or raise the limit."
        if cost.delta:
            return "Too little delta is left. Ask for less of it, or choose a method without delta."
        return (
            "One row of a unit can trigger this whole cost, so it adds to what was spent on the "
            "unit's other rows. Ask for less, or raise the limit."
        )


def _at_most(amount: Fraction) -> str:
    return exact_text(round_down(amount, _SHOWN_DIGITS))


def _at_least(amount: Fraction) -> str:
    return exact_text(round_up(amount, _SHOWN_DIGITS))
