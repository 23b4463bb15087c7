"""Running totals from a binary tree of sums (Dwork et al. 2010; Chan, Shi and Song 2011).

A node is measured once, when its last step arrives, and averaged with the sum of its two children
(Honaker 2015). The total up to step n adds one node for each binary digit 1 of n. A stream stores
the last closed node of each level, and takes open nodes afresh from the history.
"""

import numpy as np

from dprelease.family import Method
from dprelease.releases.common.margins import reach
from dprelease.releases.series.task import Band, Estimate, Task, Traits
from dprelease.releases.series.trusted import closing_nodes


def run(task: Task) -> Estimate:
    start, stop, levels = task.steps.start, task.steps.stop, task.horizon.bit_length()
    noisy = task.meter.noise(closing_nodes(task.sums, start, stop, task.horizon), 1)
    sizes = [(stop >> level) - (start >> level) for level in range(levels)]
    last = np.array(task.state.get("last", np.zeros((levels, task.groups))))
    ends = np.arange(start, stop + 1)
    totals = np.zeros((len(ends), task.groups))
    total_variance, step_variance = np.zeros((2, len(ends)))
    variance, below = noisy.variance, last[:0]
    for level, nodes in enumerate(np.split(noisy.values.astype(float), np.cumsum(sizes)[:-1])):
        if level:
            children = below[1 - (start >> level - 1) % 2 :][: 2 * len(nodes)]
            share = noisy.variance / (noisy.variance + 2 * variance)
            nodes = nodes + share * (children[::2] + children[1::2] - nodes)
            variance = (1 - share) * noisy.variance
        below = np.concatenate([last[level : level + 1], nodes])
        last[level] = below[-1]
        used = (ends >> level) % 2 == 1
        totals[used] += below[(ends[used] >> level) - (start >> level)]
        total_variance += variance * used
        step_variance += variance * (ends % (1 << level) == 0)
    steps, errors = np.diff(totals, axis=0), reach(noisy.noise, task.confidence)
    return Estimate(
        Band(steps, steps, errors * np.sqrt(step_variance[1:, None])),
        totals=Band(totals[1:], totals[1:], errors * np.sqrt(total_variance[1:, None])),
        state={"last": last},
    )


METHOD = Method(
    run,
    Traits(live=run, totals=True, modelled=False),
    "Running totals, whose error grows only with the logarithm of the horizon.",
)
