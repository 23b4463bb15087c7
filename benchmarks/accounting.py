"""The time to admit a spend over 100 overlapping regions, and how tight the load is.

Run as `python -m benchmarks.accounting`. It needs no data.
"""

import argparse
import random
import time
from collections import defaultdict
from fractions import Fraction
from unittest import mock

from dprelease.accounting import Accountant, Budget, Region, Spend, Totals, overlap
from dprelease.accounting.values import Ranges
from dprelease.mechanisms.cost import Cost

SHAPES = [(1, 1), (2, 2), (3, 3), (14, 1), (6, 2), (14, 2), (14, 4)]


def random_spends(columns: int, each: int, rng: random.Random) -> list[Spend]:
    """100 spends, each on a random range of `each` of the columns."""

    def span() -> Ranges:
        low, high = sorted(rng.sample(range(100), 2))
        return Ranges.of([(low, high)])

    boxes = [{f"c{c}": span() for c in rng.sample(range(columns), each)} for _ in range(100)]
    return [Spend(Cost.pure(Fraction(rng.randint(1, 20), 10)), Region([box])) for box in boxes]


def check_milliseconds(spends: list[Spend], limit: Fraction) -> float:
    """CPU time to restore all spends but one and check the last, with nothing cached."""
    overlap._heaviest.cache_clear()
    overlap._layout.cache_clear()
    rows = [(spend.group, Totals.of(spend.cost)) for spend in spends[:-1]]
    start = time.process_time()
    accountant = Accountant(Budget(limit))
    for group, totals in rows:
        accountant.restore(group, totals)
    accountant.check(spends[-1])
    return 1000 * (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used")
    parser.parse_args()
    print("columns, per region, plain sum, load, load at 20x work, ms with room, ms at the limit")
    for columns, each in SHAPES:
        spends = random_spends(columns, each, random.Random(1))
        weights: dict[Region, Fraction] = defaultdict(Fraction)
        for spend in spends:
            weights[spend.region] += spend.cost.epsilon or 0
        plain, load = sum(weights.values(), Fraction(0)), overlap.max_overlap(weights)
        with mock.patch.object(overlap, "WORK_LIMIT", 20 * overlap.WORK_LIMIT):
            longer = overlap.max_overlap(weights)
        times = [check_milliseconds(spends, limit) for limit in (plain * 99 / 100, load)]
        print(columns, each, *(f"{float(x):.1f}" for x in (plain, load, longer, *times)), sep=", ")


if __name__ == "__main__":
    main()
