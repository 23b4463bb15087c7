"""`auto`: measure many supports at once, and spend each round on those that are still in doubt."""

import math
from fractions import Fraction

import numpy as np

from dprelease.metering import Meter
from dprelease.releases.patterns.beliefs import Beliefs, Outlook
from dprelease.releases.patterns.clipping import read_supports
from dprelease.releases.patterns.itemsets import MOST_BASIS, Itemsets, subsets, superset_sums
from dprelease.releases.patterns.methods.peeling import peel
from dprelease.releases.patterns.methods.two_phase import prefix_tree
from dprelease.releases.patterns.sequences import Runs
from dprelease.releases.patterns.shapes import Shapes
from dprelease.releases.patterns.shrinkage import screen
from dprelease.releases.patterns.task import Found, Task
from dprelease.releases.patterns.trusted.codes import Array, Pattern, best
from dprelease.releases.patterns.trusted.collection import joined
from dprelease.releases.patterns.trusted.itemsets import basis_cells

SEEDING = Fraction(1, 4)
PICKING = Fraction(2, 3)
SEEDS_PER_TOP = 3
BASIS_SHARE = Fraction(3, 5)  # of what is left, if a basis holds all of the top
LEAST_ROUNDS, MOST_ROUNDS = 2, 6
IN_DOUBT = 2.0  # standard deviations from the bar
ROUGH = 0.1  # a support with more relative error than this is measured again, even if it is safe
LONG_SHOTS = 1.0  # the support of unlikely candidates, as a part of that of the doubtful ones
MOST_PER_TOP = 20


def auto(meter: Meter, task: Task) -> Found:
    """Screen the seeds, then in a few rounds measure the patterns that may be in or out of the top.

    Each round is three measurements, whose sensitivities `clipping` proves: a limit, the supports
    under it, and what it cut off. Itemsets may also count the cells of one basis (sensitivity 1).
    Every candidate, basis and share is a function of earlier noisy answers, and the meter holds
    the sum of the shares to 1. Where noise is below one record anyway, picking patterns one at a
    time is used instead, since that becomes exact. So it is for subgraphs, wherever a pick can
    beat chance: the frequent ones have more edges than a few rounds can reach.
    """
    if isinstance(task.space, Runs) and task.space.anchored:
        return prefix_tree(meter, task)
    if 2 * task.top * task.scale(meter, meter.left) <= 1:
        return peel(meter, task)
    if isinstance(task.space, Shapes) and _can_pick(meter, task):
        return peel(meter, task, PICKING)
    beliefs = Beliefs(task)
    _screen_seeds(meter, task, beliefs)
    outlook = beliefs.outlook()
    for least in (0.06, 0.6) if isinstance(task.space, Itemsets) else ():
        if _count_basis(meter, task, beliefs, outlook, least):
            outlook = beliefs.outlook()
    # More rounds reach longer patterns, and are affordable where the bar is far above the noise.
    clearance = outlook.bar / (task.top * task.scale(meter, task.left(meter)))
    rounds = min(max(round(math.log2(1 + clearance)), LEAST_ROUNDS), MOST_ROUNDS)
    for left in range(rounds, 0, -1):
        _measure_doubtful(meter, task, beliefs, outlook, task.left(meter) / left, explore=left > 1)
        outlook = beliefs.outlook()
        meter.progress(rounds - left + 1, rounds)
    chosen = best(outlook.means, task.top)
    patterns = [outlook.patterns[at] for at in chosen]
    return Found.estimated(patterns, outlook.means[chosen], beliefs.doubts(outlook)[chosen])


def _can_pick(meter: Meter, task: Task) -> bool:
    """Whether a pattern that every record holds would beat all the candidates that none does."""
    scale = task.top * task.scale(meter, meter.left * PICKING)
    return task.total >= scale * math.log(task.space.seeds + task.top)


def _screen_seeds(meter: Meter, task: Task, beliefs: Beliefs) -> None:
    def leaders(values: Array) -> Array:
        groups = np.full(len(values), -1)
        groups[best(values, 2 * task.top)] = 0
        return groups

    reading = read_supports(meter, task, None, task.left(meter) * SEEDING, leaders)
    ceilings = np.broadcast_to(task.ceiling, task.space.seeds)
    keep = SEEDS_PER_TOP * task.top + 10
    seeds, means, variances = screen(reading.values, reading.noise, ceilings, keep)
    patterns = [task.space.seed(seed) for seed in seeds.tolist()]
    beliefs.add(patterns, means, variances + (reading.doubt[seeds] * means) ** 2)


def _count_basis(
    meter: Meter, task: Task, beliefs: Beliefs, outlook: Outlook, least: float
) -> bool:
    """Count every combination of the leading items, if they make up `least` of the top.

    A basket may hold most of these itemsets, but is in only one combination.
    """
    leaders = [outlook.patterns[at] for at in best(outlook.means, math.ceil(1.5 * task.top))]
    items = list(dict.fromkeys(item for found in leaders if len(found) > 1 for item in found))
    held = [
        sum(len(found) > 1 and set(found) <= set(items[:size]) for found in leaders)
        for size in range(min(len(items), MOST_BASIS) + 1)
    ]
    # An item doubles the cells, so it must bring its part of the itemsets.
    size = int(np.argmax(np.array(held) / 1.06 ** np.arange(len(held))))
    part = Fraction(held[size] + size, len(leaders))
    if size < 3 or part < least:
        return False
    basis = tuple(sorted(items[:size]))
    share = task.left(meter) * BASIS_SHARE * min(part, Fraction(1))
    noisy = meter.noise(basis_cells(task.records, joined([basis])), share)
    # The cells stay raw: shrinking each would bias their sums by far more than it saves in noise.
    means = superset_sums(noisy.values)[1:]
    variances = superset_sums(np.full(len(noisy.values), noisy.variance))[1:]
    beliefs.add(subsets(basis)[1:], means, variances)
    return True


def _measure_doubtful(
    meter: Meter, task: Task, beliefs: Beliefs, outlook: Outlook, share: Fraction, *, explore: bool
) -> None:
    means, errors = outlook.means, np.sqrt(outlook.variances) + 1e-9
    distances = np.abs(means - outlook.bar) / errors
    rough = (means >= outlook.bar) & ((errors > ROUGH * means) | ~outlook.measured)
    distances[rough] = 0
    order = np.argsort(distances, kind="stable")
    count = max(np.count_nonzero(distances <= IN_DOUBT), 1)
    count = min(count, 3 * task.top)
    chosen, rest = order[:count], order[count:]
    if explore:
        rest = rest[~outlook.measured[rest]][: MOST_PER_TOP * task.top]
        room = LONG_SHOTS * max(means[chosen].sum(), outlook.bar * task.top / 2)
        chosen = np.append(chosen, rest[np.cumsum(means[rest]) <= room])
    patterns: list[Pattern] = [outlook.patterns[at] for at in chosen]
    lengths = np.minimum([task.space.length(pattern) for pattern in patterns], 3)
    groups = np.unique(lengths, return_inverse=True)[1]
    reading = read_supports(meter, task, patterns, share, lambda _: groups)
    sizes = np.maximum(means[chosen], (means[chosen] + reading.values) / 2)
    beliefs.add(patterns, reading.values, reading.noise + (reading.doubt * sizes) ** 2)
