import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction as F
from types import SimpleNamespace

import pytest

from dprelease.accounting import Accountant, Budget, BudgetExceeded, Spend, Totals
from dprelease.mechanisms.cost import Cost, rho_for
from dprelease.mechanisms.errors import InputError

TINY = Cost.pure("1e-30")


def admitted(accountant, cost):
    count = 0
    while accountant.fits(cost):
        accountant.charge(cost)
        count += 1
    return count


@pytest.mark.parametrize("mode", ["auto", "basic", "zcdp"])
@pytest.mark.parametrize(
    ("limit", "spends"), [(0.3, [0.1] * 3), (1, [0.01] * 100), (1, [0.1, 0.9])]
)
def test_without_delta_spends_add_exactly(mode, limit, spends):
    accountant = Accountant(Budget(limit, mode=mode))
    for epsilon in spends:
        accountant.charge(Cost.pure(epsilon))
    assert accountant.remaining() == 0
    assert not accountant.fits(TINY)


@pytest.mark.parametrize(
    ("epsilon", "count"), [(1, 1), (0.5, 2), (0.1, 10), (0.05, 21), (0.02, 112), (0.01, 437)]
)
def test_how_many_pure_releases_fit(epsilon, count):
    assert admitted(Accountant(Budget(1, 1e-6)), Cost.pure(epsilon)) == count


@pytest.mark.parametrize(
    ("mode", "cost", "count"),
    [
        ("auto", Cost.gaussian(1, 5e-7), 1),
        ("auto", Cost.gaussian(1, 1e-6), 0),
        ("auto", Cost.bounded_range(0.05), 69),
        ("auto", Cost.approximate(0.01, 1e-7), 5),
        ("basic", Cost.gaussian(1, 1e-6), 1),
        ("basic", Cost.pure(0.01), 100),
        ("basic", Cost.concentrated(1e-9), 0),
        ("zcdp", Cost.pure(1), 1),
        ("zcdp", Cost.gaussian(1, 5e-7), 1),
        ("zcdp", Cost.concentrated(0.001), 22),
        ("zcdp", Cost.approximate(0.01, 1e-7), 5),
    ],
)
def test_modes(mode, cost, count):
    assert admitted(Accountant(Budget(1, 1e-6, mode)), cost) == count


def test_the_whole_history_must_pass_one_filter():
    accountant = Accountant(Budget(1, 1e-6))
    accountant.charge(Cost.pure(0.6))
    assert not accountant.fits(Cost.concentrated(1e-9))


def test_a_refusal_is_whole_and_a_smaller_request_still_fits():
    accountant = Accountant(Budget(1), name="census")
    accountant.charge(Cost.pure(0.8))
    with pytest.raises(BudgetExceeded) as caught:
        accountant.charge(Cost.pure(0.1), Cost.pure(0.4))
    refusal = pickle.loads(pickle.dumps(caught.value))
    assert (refusal.name, refusal.remaining, refusal.limit) == ("census", F(1, 5), Budget(1))
    assert refusal.requested.epsilon == F(1, 2)
    assert str(refusal) == (
        "This needs epsilon 0.5; 'census' has epsilon 0.2 left of 1. Nothing was spent. "
        "Ask for less, or raise the limit."
    )
    accountant.check(Cost.pure(0.2))
    accountant.charge(Cost.pure(0.2))
    assert accountant.remaining() == 0


@pytest.mark.parametrize(
    ("budget", "before", "cost", "advice"),
    [
        (Budget(1), Cost(), Cost.gaussian(0.1, 1e-9), "has no delta"),
        (Budget(1), Cost(), Cost.concentrated(0.1), "has no delta"),
        (Budget(1, 1e-6), Cost(), Cost.gaussian(1, 1e-6), "at most half"),
        (Budget(1, 1e-6, "basic"), Cost(), Cost.gaussian(1, 1e-5), "whole delta is 0.000001"),
        (Budget(1, 1e-6, "basic"), Cost(), Cost.concentrated(1e-4), "give this cost a delta"),
        (Budget(1, 1e-6, "zcdp"), Cost(), Cost.approximate(0.9, 1e-7), "Mode zcdp"),
        (Budget(1, 1e-6), Cost.approximate(0.1, 5e-7), Cost.gaussian(0.1, 1e-7), "little delta"),
    ],
)
def test_a_refusal_says_when_delta_is_the_cause(budget, before, cost, advice):
    accountant = Accountant(budget)
    accountant.charge(before)
    with pytest.raises(BudgetExceeded, match=advice):
        accountant.check(cost)


def test_remaining_follows_the_better_filter():
    accountant = Accountant(Budget(1, 1e-6))
    accountant.charge(*[Cost.pure(0.01)] * 95)
    left = accountant.remaining()
    assert float(left) == pytest.approx(0.43738, rel=1e-4)
    assert accountant.fits(Cost.pure(left))
    assert not accountant.fits(Cost.pure(left + F(1, 10**11)))


def test_usage_and_the_preview_of_closing_the_renyi_filter():
    accountant = Accountant(Budget(1, 1e-6))
    assert accountant.closes_renyi_filter(Cost.pure(0.56))
    assert not accountant.closes_route_b(Cost.pure(0.5))
    accountant.charge(Cost.pure(0.75))
    assert not accountant.closes_renyi_filter(Cost.pure(0.25))
    usage = json.loads(json.dumps(accountant.usage(), allow_nan=False))
    assert usage["loads"] == {"epsilon": 0.75, "delta": 0, "rho": 0.28125, "rho_delta": 0}
    assert (usage["basic_filter"]["open"], usage["basic_filter"]["share"]) == (True, 0.75)
    assert not usage["renyi_filter"]["open"]
    assert (usage["route_a"], usage["route_b"]) == (usage["basic_filter"], usage["renyi_filter"])


def test_default_deltas_run_out_with_epsilon():
    assert Budget(2, 1e-6).default_delta(0.5) == F("1.25e-7")
    assert Budget(2, 1e-6, "basic").default_delta(0.5) == F("2.5e-7")
    assert Budget(2, 1e-6, "zcdp").default_delta(0.5) == F("1.25e-7")
    assert Budget(2).default_delta(0.5) == 0
    budget = Budget(3, 1e-6)
    assert admitted(Accountant(budget), Cost.approximate(1, budget.default_delta(1))) == 3
    assert budget.delta_for_rho(rho_for(3, 5e-7) / 2) == F("2.5e-7")
    assert budget.delta_for_rho(100) == F("5e-7")
    assert Budget(1, 1e-6, "zcdp").delta_for_rho(0.01) == 0


@pytest.mark.parametrize(
    "arguments", [(0,), (-1,), (1e6 + 1,), ("nan",), (1, -1e-6), (1, 0.9), (1, 0, "best")]
)
def test_bad_budgets_are_refused(arguments):
    with pytest.raises(InputError):
        Budget(*arguments)


def test_a_budget_is_stored_exactly():
    budget = Budget("1/3", 1e-9, "Basic")
    assert budget.to_json() == {"epsilon": "1/3", "delta": "1e-9", "mode": "basic"}
    assert Budget.from_json(budget.to_json()) == budget


def test_an_allocation_is_a_cap_and_not_a_reservation():
    root = Accountant(Budget(1), name="census")
    team = root.allocate("team", 0.6)
    intern = team.allocate("intern", Budget(0.5))
    intern.charge(Cost.pure(0.3))
    team.charge(Cost.pure(0.2))
    assert [a.remaining() for a in (root, team, intern)] == [F(1, 2), F(1, 10), F(1, 10)]
    for epsilon, name in [(0.3, "intern"), (0.2, "team")]:
        with pytest.raises(BudgetExceeded, match=name):
            intern.charge(Cost.pure(epsilon))
    root.charge(Cost.pure(0.5))
    with pytest.raises(BudgetExceeded, match="census"):
        intern.charge(TINY)
    with pytest.raises(InputError, match="already"):
        root.allocate("team", 0.1)


@pytest.mark.parametrize("mode", ["auto", "basic", "zcdp"])
def test_a_bare_cap_admits_one_gaussian_release_of_its_size(mode):
    root = Accountant(Budget(3, 1e-6, mode))
    assert admitted(root.allocate("team", 1), Cost.gaussian(1, root.budget.default_delta(1))) == 1


def test_restored_totals_reach_the_ancestors():
    root = Accountant(Budget(1))
    stored = json.dumps((Totals.of(Cost.pure("1/3")) + Totals.of(Cost.pure(0.1))).to_json())
    root.allocate("team", 0.5).restore(Spend(Cost()).group, Totals.from_json(json.loads(stored)))
    assert root.remaining() == F(17, 30)


def test_totals_of_unlike_fractions_stay_short_and_round_up():
    costs = [Cost.pure(F(1, n)) for n in range(1000, 2500)]
    totals = sum(map(Totals.of, costs), Totals())
    assert 0 <= totals.rho - sum(cost.rho for cost in costs) < F(1, 10**290)
    assert Totals.from_json(totals.to_json()) == totals


def test_a_users_own_mechanism_can_be_charged():
    accountant = Accountant(Budget(1))
    accountant.charge(SimpleNamespace(cost=Cost.pure(0.25)))
    assert accountant.remaining() == F(3, 4)
    with pytest.raises(InputError, match=r"Cost\.pure"):
        accountant.charge(0.25)


def test_racing_threads_get_only_what_there_is():
    root = Accountant(Budget(1))

    def attempt(number):
        try:
            root.allocate(str(number), 1).charge(Cost.pure(0.2))
        except BudgetExceeded:
            return False
        return True

    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(attempt, range(12))) == 5


def test_accounting_loads_nothing_heavy():
    heavy = "{'numpy', 'pandas', 'pydantic', 'sqlglot'}"
    code = f"import sys, dprelease.accounting; sys.exit(str({heavy} & set(sys.modules) or '') or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)
