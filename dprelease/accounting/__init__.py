"""Budgets, and the rule that admits or refuses a spend. It stores nothing."""

from dprelease.accounting.accountant import Accountant
from dprelease.accounting.budget import Budget
from dprelease.accounting.errors import BudgetExceeded
from dprelease.accounting.joint import JointSpend
from dprelease.accounting.loss import Loss
from dprelease.accounting.periods import Periods
from dprelease.accounting.region import Region
from dprelease.accounting.spend import Spend, Totals

__all__ = [
    "Accountant",
    "Budget",
    "BudgetExceeded",
    "JointSpend",
    "Loss",
    "Periods",
    "Region",
    "Spend",
    "Totals",
]
