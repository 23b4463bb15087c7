"""StructureFirst (Xu et al. 2013), scored by absolute deviation: squared error has no bound."""

import math

from dprelease.family import method
from dprelease.metering.meter import cells
from dprelease.releases.histogram.line import Line
from dprelease.releases.histogram.task import Estimate, Task, Traits
from dprelease.releases.histogram.trusted import boundaries

_MOST_PLACES = 4096  # where a cut may fall
_MOST_BUCKETS = 1024
_STRETCH = 4  # the longest bucket, in mean lengths


@method(Traits(most_cells=2**20))
def structurefirst(task: Task) -> Estimate:
    """A set number of buckets, whose boundaries are chosen privately one by one.

    There is a bucket for every ten cells, or more if a noisy total affords them. Half of the rest
    of the budget draws the boundaries, at sensitivity 1, and half measures the buckets.
    """
    meter, line = task.meter, Line(task)
    step = math.ceil(task.size / _MOST_PLACES)
    places = math.ceil(task.size / step)
    afforded = math.sqrt(task.noisy_total() / task.deviation(meter.left))
    buckets = min(math.ceil(max(places / 10, afforded)), places, _MOST_BUCKETS)
    longest = math.ceil(_STRETCH * places / buckets)
    edges = meter.measure(boundaries, cells(line.counts), meter.left / 2, buckets, longest, step)
    return line.measure_buckets(edges)
