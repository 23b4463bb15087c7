"""NoiseFirst (Xu, Zhang, Xiao, Yang and Yu 2013)."""

import math

import numpy as np

from dprelease.family import method
from dprelease.releases.histogram.intervals import FlatErrors, SmoothedErrors
from dprelease.releases.histogram.line import Line
from dprelease.releases.histogram.task import Array, Estimate, Task, Traits


@method(Traits(most_cells=2**18))
def noisefirst(task: Task) -> Estimate:
    """Flat noise, then the mean of neighbours that differ by no more than noise would.

    One measurement of sensitivity 1. The buckets, and their number, come from noisy values alone.
    """
    noisy, line = task.meter.noise(task.counts, task.meter.left), Line(task)
    values = noisy.values.ravel()[line.order].astype(float)
    penalty = noisy.variance * (2 + math.log(task.size))
    means, squares, costs = values, np.zeros(task.size), []
    for power in range(task.size.bit_length()):
        costs.append(squares + penalty)
        half = 2**power
        gaps = means[half:] - means[:-half]
        squares = squares[half:] + squares[:-half] + half / 2 * gaps**2
        means = means[:-half] + gaps / 2
    edges = _cheapest_edges(costs)
    lengths = np.diff(edges)
    cells = line.table(np.repeat(np.add.reduceat(values, edges[:-1]) / lengths, lengths))
    errors = SmoothedErrors.of(noisy.values, FlatErrors.of(noisy.noise, task.confidence))
    return Estimate(cells, errors, {"buckets": len(lengths)})


def _cheapest_edges(costs: list[Array]) -> Array:
    """The partition of least cost, where `costs[k][start]` is that of a bucket of 2^k cells."""
    options = [(2**power, row.tolist()) for power, row in enumerate(costs)]
    best, taken = [0], [0]
    for stop in range(1, len(costs[0]) + 1):
        least, choice = best[-1] + options[0][1][stop - 1], 1
        for length, row in options[1 : stop.bit_length()]:
            cost = best[stop - length] + row[stop - length]
            if cost <= least:
                least, choice = cost, length
        best.append(least)
        taken.append(choice)
    edges = [len(costs[0])]
    while edges[-1]:
        edges.append(edges[-1] - taken[edges[-1]])
    return np.array(edges[::-1])
