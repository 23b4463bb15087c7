"""DAWA (Li, Hay, Miklau and Wang 2014)."""

from fractions import Fraction

from dprelease.family import method
from dprelease.metering.meter import cells
from dprelease.releases.histogram.line import Line
from dprelease.releases.histogram.task import Estimate, Task, Traits
from dprelease.releases.histogram.trusted import noisy_partition

PARTITION_SHARE = Fraction(1, 4)


@method(Traits(most_cells=2**20))
def dawa(task: Task) -> Estimate:
    """Nearly even buckets, measured through a tree that is weighted for the workload.

    A quarter of the budget buys the partition. The tree's sensitivity is the largest sum of
    weights over one bucket.
    """
    meter, line = task.meter, Line(task)
    edges = meter.measure(noisy_partition, cells(line.counts), meter.left * PARTITION_SHARE)
    return line.measure_buckets(edges)
