"""How much one budget admits, and what a plan costs, beside dp-accounting and OpenDP.

Run as `python -m benchmarks.composition`. It needs no data.
"""

import argparse
import math
import random
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce

import opendp.prelude as opendp
from dp_accounting import GaussianDpEvent, PoissonSampledDpEvent, rdp
from dp_accounting.pld import privacy_loss_distribution as pld

from dprelease.accounting import Accountant, Budget, Spend
from dprelease.accounting.joint import distribution
from dprelease.mechanisms.cost import Cost, exact

DELTA = 1e-6


def costs(epsilons: Sequence[float], sigmas: Sequence[int]) -> list[Cost]:
    gaussians = [Cost.concentrated(Fraction(1, 2 * sigma**2)) for sigma in sigmas]
    return [*map(Cost.pure, epsilons), *gaussians]


def least_budget(history: list[Cost]) -> float:
    def fits(thousandths: int) -> bool:
        return Accountant(Budget(Fraction(thousandths + 1, 1000), DELTA)).fits(*history)

    return (bisect_left(range(20_000), True, key=fits) + 1) / 1000


def as_plan(history: list[Cost], delta: float = DELTA) -> float:
    return float(
        distribution(list(map(Spend, history))).epsilon(lambda _: exact(delta)) or math.inf
    )


def by_dp_accounting(epsilons: Sequence[float], sigmas: Sequence[int], upper: bool) -> float:
    grid = {"pessimistic_estimate": upper, "value_discretization_interval": 2e-5}
    parts = [
        (pld.from_randomized_response(2 / (1 + math.exp(epsilon)), 2, **grid), count)
        for epsilon, count in Counter(epsilons).items()
    ] + [
        (pld.from_gaussian_mechanism(sigma, use_connect_dots=upper, **grid), count)
        for sigma, count in Counter(sigmas).items()
    ]
    composed = reduce(lambda a, b: a.compose(b), (part.self_compose(n) for part, n in parts))
    return float(composed.get_epsilon_for_delta(DELTA))


def by_opendp(epsilons: Sequence[float], sigmas: Sequence[int]) -> float:
    space = opendp.atom_domain(T=int), opendp.absolute_distance(T=int)
    parts = [opendp.c.make_pureDP_to_zCDP(opendp.m.make_laplace(*space, 1 / e)) for e in epsilons]
    parts += [opendp.m.make_gaussian(*space, float(sigma)) for sigma in sigmas]
    composed = opendp.c.make_zCDP_to_approxDP(opendp.c.make_composition(parts))
    return float(composed.map(1).epsilon(DELTA))


def most(fits: Callable[[int], bool]) -> int:
    return bisect_left(range(1, 1024), True, key=lambda count: not fits(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used")
    parser.parse_args()
    opendp.enable_features("contrib")
    draw = random.Random(1)
    histories: dict[str, tuple[list[float], list[int]]] = {
        "One at 0.5, and 50 Gaussian counts with σ = 60": ([0.5], [60] * 50),
        "One at 0.5, and 100 at 0.01": ([0.5] + [0.01] * 100, []),
        "500 at 0.01": ([0.01] * 500, []),
        "1,000, from 0.005 to 0.02": (
            [round(draw.uniform(0.005, 0.02), 4) for _ in range(1000)],
            [],
        ),
    }
    print(
        "history | least budget | OpenDP | plan | dp-accounting's estimates | seconds for the plan"
    )
    for name, history in histories.items():
        start = time.process_time()
        price = as_plan(costs(*history))
        taken = time.process_time() - start
        low, high = (by_dp_accounting(*history, upper) for upper in (False, True))
        print(
            f"| {name} | {least_budget(costs(*history)):.3f} | {by_opendp(*history):.3f} | "
            f"{price:.4f} | {low:.4f} to {high:.4f} | {taken:.2f} |"
        )
    step = Cost.pure(0.01)
    print("steps at 0.01 in (1, 1e-6):")
    print("one by one", most(lambda n: Accountant(Budget(1, DELTA)).fits(step, times=n)))
    for mode, delta in (("auto", DELTA / 2), ("basic", DELTA)):
        print("plan,", mode, most(lambda n, delta=delta: as_plan([step] * n, delta) <= 1))
    print("OpenDP", most(lambda n: by_opendp([0.01] * n, []) <= 1))
    order = Budget(8, 1e-5).order or ""
    theirs = rdp.RdpAccountant([float(order)])
    theirs.compose(PoissonSampledDpEvent(0.004, GaussianDpEvent(1.1)), 15_000)
    ours = Cost.dp_sgd(1.1, 0.004, 15_000).divergence(order)
    print(f"DP-SGD at order {float(order):.2f}: {float(ours):.5f}; theirs {theirs.rdp[0]:.5f}")


if __name__ == "__main__":
    main()
