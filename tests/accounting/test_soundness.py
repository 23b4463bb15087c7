"""The arguments that are our own, put to a search, and totals beside two other libraries."""

import math
from fractions import Fraction as F
from functools import cache

import numpy as np
import pytest
from scipy.special import ndtr

from dprelease.accounting import Accountant, Budget, JointSpend, Spend
from dprelease.accounting.joint import distribution
from dprelease.mechanisms.cost import Cost, epsilon_for, rho_for


def gaussian_delta(epsilon, rho):
    """The exact delta of Gaussian noise at any epsilon, negative ones too."""
    mu = math.sqrt(2 * rho)
    return ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon) * ndtr(-mu / 2 - epsilon / mu)


def largest(admits, high):
    low = 0.0
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if admits(middle) else (low, middle)
    return low


def worst_delta(budget, step, sizes, admits):
    """The real delta that the best adaptive analyst reaches, by dynamic programming.

    The analyst runs randomized response at multiples of `step`, each chosen from the answers so
    far, and may end with the largest Gaussian release and outright leak that are still admitted.
    """
    epsilon, delta = float(budget.epsilon), float(budget.delta)

    @cache
    def spent(counts):
        pairs = zip(sizes, counts, strict=True)
        return sum([Cost.pure(size * step) for size, n in pairs for _ in range(n)], Cost())

    @cache
    def allowed(counts):
        return admits(spent(counts))

    @cache
    def endings(counts):
        def fits(cost):
            return admits(spent(counts) + cost)

        def leak(amount):
            return Cost.approximate("1e-30", amount) if amount else Cost()

        alone = largest(lambda d: fits(leak(d)), delta)
        rho = largest(lambda r: fits(Cost.concentrated(r)), float(rho_for(epsilon, delta)))
        found = [(0, alone)]
        if rho:
            found.append((rho, largest(lambda d: fits(Cost.concentrated(rho) + leak(d)), delta)))
        left = budget.epsilon - spent(counts).epsilon
        if left > 0 and alone and fits(Cost.gaussian(left, alone)):
            found.append((float(rho_for(left, alone)), 0))
        return found

    @cache
    def best(counts, loss):
        slack = epsilon - loss * float(step)
        options = [
            leak + (1 - leak) * (gaussian_delta(slack, rho) if rho else max(0, -math.expm1(slack)))
            for rho, leak in endings(counts)
        ]
        for index, size in enumerate(sizes):
            more = tuple(n + (i == index) for i, n in enumerate(counts))
            if allowed(more):
                truthful = 1 / (1 + math.exp(-size * step))
                up, down = best(more, loss + size), best(more, loss - size)
                options.append(truthful * up + (1 - truthful) * down)
        return max(options)

    return best((0,) * len(sizes), 0)


@pytest.mark.parametrize(
    ("budget", "step", "sizes"),
    [
        (Budget(1, 1e-6), F(1, 10), (1, 5)),
        (Budget(1, 1e-6), F(1, 40), (1,)),
        (Budget(0.5, 1e-2), F(1, 20), (1, 3)),
        (Budget(3, 1e-3, "zcdp"), F(1, 4), (1, 2)),
        (Budget(1, 1e-3, "basic"), F(1, 4), (1, 2)),
        (Budget(1, 1e-2, "zcdp"), F(1, 8), (1, 4)),
    ],
    ids=str,
)
def test_the_worst_adaptive_analyst_stays_within_delta(budget, step, sizes):
    reached = worst_delta(budget, step, sizes, Accountant(budget).fits)
    assert 0.45 * budget.delta < reached <= budget.delta * 1.000001


def test_the_search_breaks_a_rule_that_lets_each_filter_use_all_of_delta():
    budget = Budget(1, 1e-6)
    linear, zcdp = Accountant(Budget(1, 1e-6, "basic")), Accountant(Budget(1, 2e-6, "zcdp"))
    reached = worst_delta(budget, F(1, 10), (1, 5), lambda c: linear.fits(c) or zcdp.fits(c))
    assert reached > 1.1 * budget.delta


@pytest.mark.parametrize("epsilon", ["0.001", "0.1", "1", "30", "1000000"])
@pytest.mark.parametrize("delta", ["0.5", "1e-2", "1e-6", "1e-12"])
def test_part_of_a_units_rows_pay_that_part_of_a_gaussian_epsilon(epsilon, delta):
    for part in (F(1, 1000), F(1, 5), F(1, 2), F(99, 100)):
        assert epsilon_for(part**2 * rho_for(epsilon, delta), delta) <= part * F(epsilon)


def test_totals_agree_with_opendp():
    import opendp.prelude as dp

    dp.enable_features("contrib")
    space = dp.atom_domain(T=int), dp.absolute_distance(T=int)
    laplaces = [dp.m.make_laplace(*space, scale) for scale in (2.0, 5.0, 10.0)]
    pure = Cost.pure(0.5) + Cost.pure(0.2) + Cost.pure(0.1)
    for group in (1, 3):
        theirs = dp.c.make_composition(laplaces).map(group)
        assert float(pure.for_group(group).epsilon) == pytest.approx(theirs)
    mixed = dp.c.make_composition(
        [*map(dp.c.make_pureDP_to_zCDP, laplaces), dp.m.make_gaussian(*space, 4.0)]
    )
    ours = pure + Cost.concentrated(F(1, 32))
    assert float(ours.rho) == pytest.approx(mixed.map(1))
    assert float(ours.for_group(3).rho) == pytest.approx(mixed.map(3))
    profile = dp.c.make_zCDP_to_approxDP(mixed).map(1)
    assert float(epsilon_for(ours.rho, 1e-6)) == pytest.approx(profile.epsilon(1e-6), rel=1e-6)


def test_totals_agree_with_dp_accounting():
    import dp_accounting as google

    accountant, releases = Accountant(Budget(1, 1e-6, "zcdp")), 0
    while accountant.fits(cost := Cost.concentrated(F(1, 2 * 30**2))):
        accountant.charge(cost)
        releases += 1

    def renyi_epsilon(count):
        theirs = google.rdp.RdpAccountant(list(np.arange(2, 100, 0.1)))
        return theirs.compose(google.GaussianDpEvent(30), count).get_epsilon(5e-7)

    assert renyi_epsilon(releases) <= 1 < renyi_epsilon(releases + 1)
    tight = google.pld.PLDAccountant().compose(google.GaussianDpEvent(30), releases)
    assert tight.get_delta(1) < 5e-7
    sampled = google.PoissonSampledDpEvent(0.1, google.LaplaceDpEvent(1))
    theirs = google.pld.PLDAccountant().compose(sampled).get_epsilon(1e-12)
    assert float(Cost.pure(1).subsampled(0.1).epsilon) == pytest.approx(theirs, abs=1e-3)


def test_an_analyst_with_plans_and_leaks_at_any_time_stays_within_delta():
    """Every adaptive order of a few mechanisms, each given by the exact chances of its losses."""
    budget = Budget(1, 0.02)

    def responses(count, size):
        right = 1 / (1 + math.exp(-size / 10))
        return [
            (size * (2 * k - count), math.comb(count, k) * right**k * (1 - right) ** (count - k))
            for k in range(count + 1)
        ]

    steps = (Spend(Cost.pure(0.1)),) * 8
    plan = JointSpend(steps, distribution(steps).epsilon(lambda _: F("0.005")), F("0.005"))
    menu = [
        (Cost.pure(0.1), responses(1, 1), 0),
        (Cost.pure(0.5), responses(1, 5), 0),
        (Cost.approximate(0.2, 0.005), responses(1, 2), 0.005),
        (plan, responses(8, 1), 0),
    ]

    @cache
    def allowed(counts):
        chosen = [spend for (spend, *_), n in zip(menu, counts, strict=True) for _ in range(n)]
        return Accountant(budget).fits(*chosen)

    @cache
    def best(counts, loss):
        options = [max(0, -math.expm1(1 - loss / 10))]
        for index, (_, outcomes, leak) in enumerate(menu):
            if allowed(more := tuple(n + (i == index) for i, n in enumerate(counts))):
                rest = sum(chance * best(more, loss + step) for step, chance in outcomes)
                options.append(leak + (1 - leak) * rest)
        return max(options)

    assert 0.45 * budget.delta < best((0,) * len(menu), 0) <= budget.delta
