"""P-HP (Ács, Castelluccia and Chen 2012)."""

import numpy as np

from dprelease.family import method
from dprelease.releases.histogram.line import Line
from dprelease.releases.histogram.task import Estimate, Task, Traits
from dprelease.releases.histogram.trusted import cut_scores, partition_scores


@method(Traits(most_cells=2**18))
def php(task: Task) -> Estimate:
    """Buckets from repeated private bisection.

    A quarter of the budget bisects, level by level; a quarter picks one level's partition, or
    single cells; half measures the buckets. Each of these steps has sensitivity 1.
    """
    meter, line = task.meter, Line(task)
    quarter, depth = meter.left / 4, max(1, (task.size - 1).bit_length())
    penalty = min(round(task.deviation(2 * quarter) / 3), 2**60)
    edges = np.array([0, task.size])
    partitions, going = [edges], np.diff(edges) > 1
    for _ in range(depth):
        if not going.any():
            break
        offsets = meter.select_each(cut_scores(line.counts, edges, going, penalty), quarter / depth)
        starts = edges[:-1][going]
        halves = np.concatenate([starts[offsets > 0], (starts + offsets)[offsets > 0]])
        edges = np.union1d(edges, halves)
        going = np.isin(edges[:-1], halves) & (np.diff(edges) > 1)
        partitions.append(edges)
    partitions.append(np.arange(task.size + 1))
    best = meter.select(partition_scores(line.counts, partitions, penalty), quarter)
    return line.measure_buckets(partitions[best])
