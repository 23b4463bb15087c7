"""NoiseCut (Lee and Clifton 2014) and Diff-FPM (Shen and Yu 2013), repaired in the same way."""

from fractions import Fraction

import numpy as np

from dprelease.metering import Meter
from dprelease.releases.patterns.task import Found, Task
from dprelease.releases.patterns.trusted.codes import Pattern
from dprelease.releases.patterns.trusted.collection import candidate_supports, joined, supports


def peel(meter: Meter, task: Task, picking: Fraction = Fraction(1, 2)) -> Found:
    """Pick one pattern at a time by permute-and-flip, then measure the supports of all of them.

    The candidates are the public seeds and each pattern whose parents have all been picked, so the
    list follows from earlier answers alone. A record moves a support by 0 or 1, and all of them
    the same way. Each of the k picks takes 1/k of the part for `picking`. The rest measures k
    supports, of sensitivity k.

    As published, NoiseCut's sparse vector does not pay for each pattern that it finds, and
    Diff-FPM stops a Markov chain by a diagnostic that proves no epsilon. Neither is used.
    """
    space, share = task.space, meter.left * picking / task.top
    picked: dict[Pattern, None] = {}
    seeds: list[Pattern] = []
    grown: list[Pattern] = []
    listed, taken = joined([]), np.zeros(0, np.int64)
    while len(picked) < min(task.top, space.seeds + len(grown)):
        at = meter.select(candidate_supports(task.records, listed, taken), share)
        at += int(np.count_nonzero(taken - np.arange(len(taken)) <= at))
        taken = np.sort(np.append(taken, at))
        pattern = space.seed(at) if at < space.seeds else grown[at - space.seeds]
        picked[pattern] = None
        seeds += [pattern] * (at < space.seeds)
        if space.length(pattern) < space.longest:
            longer = dict.fromkeys(space.extensions(pattern, seeds))
            ready = [new for new in longer if all(old in picked for old in space.parents(new))]
            grown += ready
            listed = np.append(listed, joined(ready))
        meter.progress(len(picked), task.top)
    noisy = meter.noise(supports(task.records, joined(picked)), meter.left)
    return Found.measured(list(picked), noisy, task.confidence)
