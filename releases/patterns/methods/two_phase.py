"""Two-phase mining of prefixes and substrings (Bonomi and Xiong 2013), and `auto` for prefixes."""

import math
from fractions import Fraction
from typing import cast

import numpy as np

from dprelease.metering import Meter, Noisy
from dprelease.releases.patterns.sequences import Runs
from dprelease.releases.patterns.shrinkage import screen
from dprelease.releases.patterns.task import Found, Task, cutoff
from dprelease.releases.patterns.trusted.codes import Array, Pattern, best
from dprelease.releases.patterns.trusted.collection import joined
from dprelease.releases.patterns.trusted.sequences import child_supports, run_supports

SPARE = 1.5  # candidates that are counted again, for each pattern asked for
MOST_CELLS = 2**23  # at one level of the tree: beyond it, only the best runs are extended
LEVEL_SHARE = Fraction(1, 4)  # of what is left


def two_phase(meter: Meter, task: Task) -> Found:
    """Grow a noisy tree of runs over the whole alphabet, then count its best runs again.

    Only a sequence's first L items are read. So it holds one prefix of length n, or at most
    L − n + 1 substrings: that is the sensitivity of level n. The levels share half of the budget
    equally, and which runs are extended follows from the noisy levels above. The rest recounts the
    candidates, with the sum of those sensitivities over the lengths that occur among them.

    The paper's second phase rests on a transformation whose sensitivity we could not verify. It
    also reads substrings off the prefixes, which misses those that start late, at any epsilon.
    """
    space = cast(Runs, task.space)
    depth = min(space.longest, space.truncate)
    places = (
        np.ones(depth + 1, int) if space.anchored else space.truncate + 1 - np.arange(depth + 1)
    )
    share, keep = task.left(meter) / (2 * depth), math.ceil(SPARE * task.top)
    runs: list[Pattern] = []
    values = np.zeros(0)
    parents: list[Pattern] = [()]
    for length in range(1, depth + 1):
        noisy = _children(meter, task, parents, int(places[length]), share)
        chosen = best(noisy.values, keep)
        # An empty child passes by luck about once in a level. The seeds need not pass.
        luck = noisy.noise.scale * math.log(len(noisy.values)) if length > 1 else -math.inf
        passed = noisy.values[chosen] > luck
        level = _named(parents, chosen, space.seeds)
        runs += level
        values = np.append(values, np.where(passed, noisy.values[chosen], -length))
        bar = max(cutoff(values, task.top), 1)
        parents = [
            run for run, value in zip(level, values[-len(level) :], strict=True) if value >= bar
        ]
        parents = parents[: max(1, MOST_CELLS // space.seeds)]
        if not parents:
            break
    runs = [runs[at] for at in best(values, keep)]
    noisy = meter.noise(run_supports(task.records, joined(runs), places), task.left(meter))
    return Found.measured(runs, noisy, task.confidence)


def prefix_tree(meter: Meter, task: Task) -> Found:
    """The same two phases for prefixes, with more budget near the root and luck discounted.

    A sequence has one prefix of each length, so each level has sensitivity 1, and the recount has
    the number of lengths among its candidates. Shares and candidates follow from earlier answers.
    """
    space, keep = task.space, math.ceil(SPARE * task.top)
    runs: list[Pattern] = []
    means, variances = np.zeros(0), np.zeros(0)
    parents: list[Pattern] = [()]
    ceilings = np.array([task.total])
    for _ in range(space.longest):
        noisy = _children(meter, task, parents, 1, task.left(meter) * LEVEL_SHARE)
        noise = np.broadcast_to(noisy.variance, len(noisy.values))
        chosen, mean, variance = screen(noisy.values, noise, ceilings.repeat(space.seeds), keep)
        level = _named(parents, chosen, space.seeds)
        runs += level
        means, variances = np.append(means, mean), np.append(variances, variance)
        extended = int(np.count_nonzero(mean > max(cutoff(means, task.top), 0.5)))
        extended = min(extended, max(1, MOST_CELLS // space.seeds))
        parents, ceilings = level[:extended], mean[:extended]
        if not parents:
            break
    chosen = best(means, keep)
    runs, means, variances = [runs[at] for at in chosen], means[chosen], variances[chosen]
    places = np.ones(space.longest + 1, int)
    noisy = meter.noise(run_supports(task.records, joined(runs), places), task.left(meter))
    gains = variances / (variances + noisy.variance)
    return Found.estimated(runs, means + gains * (noisy.values - means), gains * noisy.variance)


def _children(
    meter: Meter, task: Task, parents: list[Pattern], places: int, share: Fraction
) -> Noisy:
    return meter.noise(child_supports(task.records, np.array(parents, np.int64), places), share)


def _named(parents: list[Pattern], cells: Array, items: int) -> list[Pattern]:
    return [(*parents[cell // items], cell % items) for cell in cells.tolist()]
