"""The statistical tester, applied to a case."""

import math
from random import Random

from tests.privacy.harness import engines_for, order_of, outcomes
from tests.privacy.neighbours import neighbours
from tests.privacy.replay import Leak, replay
from tests.privacy.statistical import epsilon_lower_bound

EPSILON = 1

# Runs on each neighbour with which these cases catch halved noise, as `test_cases.py` shows. Any
# other case takes too long or divides its epsilon too finely, and rests on the replay.
RUNS = {
    "metering/laplace/rows": 1000,
    "metering/laplace/users": 1200,
    "metering/select/rows": 1500,
    "metering/keys/rows": 1200,
    "metering/groups": 1200,
    "graph/edges/edge": 1200,
    "histogram/flat/rows": 1200,
}


def audit(case, *, runs, seconds=math.inf, candidates=3, halved=False):
    """A bound on real epsilon, on the hardest of a few pairs of tables, and the runs it took."""
    order = order_of(case, EPSILON)
    pairs = [engines_for(case, neighbours(case, Random(seed))) for seed in range(candidates)]
    hardest = max(pairs, key=lambda pair: _hardness(order, pair))
    left, right = outcomes(order, hardest, runs=runs, seconds=seconds, halved=halved)
    return epsilon_lower_bound(left, right, delta=order.allowance.cost.delta), len(left)


def _hardness(order, pair):
    try:
        return replay(order, *pair).share_lost
    except Leak:
        return float("inf")
