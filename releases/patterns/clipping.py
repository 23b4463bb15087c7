"""Many supports for the noise of a few, by limiting what one record adds to all of them together.

A record's load is how many of the patterns it holds. One whose load is over the limit adds an equal
part of the limit to each. The limit is chosen privately, and what it cuts off is measured too.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dprelease.metering import Meter, Records
from dprelease.releases.patterns.task import Task
from dprelease.releases.patterns.trusted.clipping import (
    TICKS,
    WATCHED,
    clipped_off,
    clipped_supports,
    holdings,
    limit_scores,
    loads_of,
)
from dprelease.releases.patterns.trusted.codes import Array, Pattern
from dprelease.releases.patterns.trusted.collection import (
    joined,
)

MOST_LIMIT = 2**20
CHOOSING = Fraction(1, 10)
CORRECTING = Fraction(1, 10)
# Raising the limit by 1 adds one noise scale to each count, and restores one record's worth for
# each record that was over it. Most of that loss is corrected, so this many may stay over.
OVER_PER_NOISE = 2
FEW_PATTERNS, MANY_PATTERNS = 30, 100
UNEVEN = 0.4  # how far one pattern's loss strays from the average of its group, as a part of it


def choose_limit(
    meter: Meter, loads: Records[Array], most: int, allowed: float, share: Fraction
) -> int:
    """A limit of up to `most` that about `allowed` records exceed, or at most half of them."""
    most = min(most, MOST_LIMIT)
    steps = np.round(2 ** (np.arange(3 * math.log2(most) + 1) / 3))
    limits = np.unique(np.append(np.minimum(steps, most), most)).astype(np.int64)
    return int(limits[meter.select(limit_scores(loads, limits, int(allowed)), share)])


@dataclass(frozen=True, eq=False)
class Reading:
    """Estimated supports, the variance of their noise, and their relative error from clipping."""

    values: Array
    noise: Array
    doubt: Array


def read_supports(
    meter: Meter,
    task: Task,
    patterns: Sequence[Pattern] | None,
    share: Fraction,
    grouping: Callable[[Array], Array],
) -> Reading:
    """Measure `patterns`, or else all seeds, and scale them up by what their group lost.

    `grouping` sorts the noisy supports into groups. Those in none are scaled like the first.
    """
    held = holdings(task.records, None if patterns is None else joined(patterns))
    count = task.space.seeds if patterns is None else len(patterns)
    most = min(count, task.max_rows) if patterns is None else count
    deciding = min(max(count, FEW_PATTERNS), max(MANY_PATTERNS, 2 * task.top))
    allowed = OVER_PER_NOISE * deciding * task.scale(meter, share)
    limit = choose_limit(meter, loads_of(held), most, allowed, share * CHOOSING)
    correcting = CORRECTING if limit < most else 0
    noisy = meter.noise(clipped_supports(held, limit), share * (1 - CHOOSING - correcting))
    values, noise = noisy.values / TICKS, noisy.variance / TICKS**2
    if not correcting:
        return Reading(values, np.full(count, noise), np.zeros(count))
    groups = grouping(values)
    lost = meter.noise(clipped_off(held, limit, groups), share * correcting)
    sizes = np.bincount(groups + 1)[1:]
    kept = np.maximum(np.bincount(groups + 1, values)[1:], np.sqrt(noise * sizes) + 1e-9)
    loss, unsure = lost.values / TICKS / kept, lost.variance / (TICKS * kept) ** 2
    # Where the loss is measured badly, lean on the most that the choice of limit should cost.
    usual = np.minimum(allowed * limit / kept.sum(), 1) / 2 + 1e-9
    trust = usual**2 / (usual**2 + unsure) if allowed >= 1 else np.zeros(len(kept))
    loss = np.clip(usual + trust * (loss - usual), 0, WATCHED) * (allowed >= 1)
    doubt = np.sqrt((UNEVEN * loss) ** 2 + trust * unsure) / (1 + loss)
    group = np.maximum(groups, 0)
    return Reading(values * (1 + loss[group]), noise * (1 + loss[group]) ** 2, doubt[group])
