"""The releases that are marked as making up the total do add up to it."""

import random
from fractions import Fraction

import pytest

import dprelease as dp
from dprelease.accounting import Spend
from dprelease.ledger import accounts
from dprelease.mechanisms.cost import Cost, exact
from dprelease.report.audit.account import Account
from tests.samples import COLUMNS, people

DAYS = {"day": {"type": "date", "min": "2024-01-01", "max": "2024-04-30"}}
CONDITIONS = [
    "sex = 'F'", "sex = 'M'", "age < 30", "age >= 30", "age BETWEEN 20 AND 50",
    "day < '2024-02-01'", "day >= '2024-03-01'", "(age < 10 OR sex = 'M')",
]  # fmt: skip


def account_after(unit, spends):
    ledger = dp.Ledger(":memory:")
    schema = dp.Schema(unit=unit, columns=COLUMNS | DAYS)
    rows = people().assign(who=range(40), day="2024-01-05")
    data = ledger.register("set", rows, schema, dp.Budget(999))
    with ledger._store.writing() as connection:
        charges = [
            (Spend(Cost.pure(cost), data.where(where).predicate.region(), linear, False, n), {})
            for where, cost, linear, n in spends
        ]
        state = accounts.read_account(connection, "set")
        accounts.charge_all(connection, state, charges)
    return Account(state, ledger.audit("set"))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "unit",
    [
        "row",
        {"column": "who", "max_rows": 20},
        {"column": "who", "max_rows": 1, "per": "month", "time": "day"},
    ],
)
def test_the_marked_releases_add_up_to_the_total(unit, seed):
    draw = random.Random(seed)
    spends = [
        (
            " AND ".join(draw.sample(CONDITIONS, draw.randint(1, 2))),
            Fraction(draw.randint(1, 99), 100),
            draw.random() < 0.7,
            draw.randint(0, 1),
        )
        for _ in range(14)
    ]
    account = account_after(unit, spends)
    marked = [charge for charge in account.charges if charge["number"] in account.in_total]
    assert len(marked) < len(account.charges)
    assert account.sum(marked).epsilon == exact(account.status["usage"]["loads"]["epsilon"])
