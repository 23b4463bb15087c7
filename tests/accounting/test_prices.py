"""Prices beside dp-accounting and exact enumeration, and the histories that they admit."""

import itertools
import math
import random
from fractions import Fraction as F

import dp_accounting as google
import pytest
from dp_accounting.pld import privacy_loss_distribution as pld
from dp_accounting.rdp import rdp_privacy_accountant as rdp

from dprelease.accounting import Accountant, Budget, JointSpend, Region, Spend
from dprelease.accounting.joint import distribution
from dprelease.accounting.values import Ranges
from dprelease.mechanisms.cost import Cost
from dprelease.mechanisms.errors import InputError
from tests.accounting.test_soundness import gaussian_delta


def losses(epsilons):
    """Every summed loss of randomized responses, with its chance."""
    for losses in itertools.product(*((e, -e) for e in epsilons)):
        yield sum(losses), math.prod(1 / (1 + math.exp(-loss)) for loss in losses)


def steps(epsilons):
    return tuple(Spend(Cost.pure(epsilon)) for epsilon in epsilons)


@pytest.mark.parametrize(
    ("limit", "rest"),
    [(1.2, [Cost.concentrated(F(1, 7200))] * 50), (1.13, [Cost.pure(0.01)] * 100)],
)
def test_one_large_release_leaves_the_renyi_filter_open(limit, rest):
    accountant = Accountant(Budget(limit, 1e-6))
    for cost in (Cost.pure(0.5), *rest):
        accountant.charge(cost)
    assert not Accountant(Budget(limit - 0.03, 1e-6)).fits(Cost.pure(0.5), *rest)


@pytest.mark.parametrize("order", [1.01, 2.5, 23.3, 200])
@pytest.mark.parametrize("epsilon", [0.001, 0.5, 3])
def test_a_pure_divergence_is_exact_row_linear_and_within_its_rho(order, epsilon):
    found = Cost.pure(epsilon).divergence(order)
    moment = sum(chance * math.exp((order - 1) * loss) for loss, chance in losses([epsilon]))
    assert float(found) == pytest.approx(math.log(moment) / (order - 1), rel=1e-5)
    assert found <= F(str(order)) * Cost.pure(epsilon).rho
    assert Cost.pure(F(str(epsilon)) / 3).divergence(order) <= found / 3


@pytest.mark.parametrize(("noise", "rate"), [(1.1, 0.004), (0.7, 0.05), (8, 0.3)])
@pytest.mark.parametrize("order", [4, 7.4, 23.3])
def test_dp_sgd_agrees_with_dp_accounting(noise, rate, order):
    theirs = rdp._compute_rdp_poisson_subsampled_gaussian(rate, noise, [order])[0]
    ours = Cost.dp_sgd(noise, rate, 1000).divergence(order)
    assert float(ours) == pytest.approx(1000 * theirs, rel=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_a_joint_price_is_never_below_the_exact_one(seed):
    draw = random.Random(seed)
    epsilons = [round(draw.uniform(0.01, 1) ** 2, 5) for _ in range(9)]
    rho = [0, 0.02][seed % 2]
    found = distribution((*steps(epsilons), *([Spend(Cost.concentrated(rho))] if rho else [])))
    for epsilon in (0.1, sum(epsilons) / 2, sum(epsilons) * 0.99):
        exact = sum(
            chance * (gaussian_delta(epsilon - s, rho) if rho else max(0, -math.expm1(epsilon - s)))
            for s, chance in losses(epsilons)
        )
        assert exact <= found.delta(F(epsilon)) <= exact * (4 if rho else 1.2)


def test_a_joint_price_lies_between_the_estimates_of_dp_accounting():
    def theirs(pessimistic):
        one, many = (
            pld.from_randomized_response(2 / (1 + math.exp(e)), 2, pessimistic, 1e-5)
            for e in (0.5, 0.01)
        )
        return one.compose(many.self_compose(100)).get_epsilon_for_delta(1e-6)

    ours = distribution(steps([0.5, *[0.01] * 100])).epsilon(lambda _: F("1e-6"))
    assert theirs(False) <= ours <= 1.002 * theirs(True)


def test_a_joint_price_counts_the_deltas_of_its_steps_and_must_hold():
    keys = (Spend(Cost.approximate(0.01, 1e-8)),) * 100
    assert not JointSpend(keys, F(1, 2), F("1e-6")).holds
    assert JointSpend(keys, F(1, 2), F("1.1e-6")).holds
    with pytest.raises(InputError, match="cost more"):
        Accountant(Budget(1, 1e-6)).charge(JointSpend(steps([0.01] * 100), F(3, 10), F("1e-7")))


def test_one_filtered_distinct_count_does_not_make_disjoint_counts_add_up():
    def on(column, value, **promises):
        return Spend(Cost.pure(0.1), Region([{column: Ranges.of([(value, value)])}]), **promises)

    accountant = Accountant(Budget(1), max_rows=20)
    accountant.charge(*(on("ward", ward, row_linear=True) for ward in range(9)), on("sex", 0))
    assert accountant.remaining() == F(4, 5)


def test_a_budget_in_rho_agrees_with_the_conversion_of_dp_accounting():
    theirs = google.rdp.RdpAccountant().compose(google.GaussianDpEvent(1)).get_epsilon(1e-6)
    assert float(Budget(rho=0.5).epsilon) == pytest.approx(theirs, rel=1e-3)
    assert Budget.from_json(Budget(rho=0.5).to_json()) == Budget(rho=0.5)
