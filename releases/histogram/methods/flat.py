"""Independent noise on every cell (Dwork, McSherry, Nissim and Smith 2006)."""

from dprelease.family import method
from dprelease.releases.histogram.intervals import FlatErrors
from dprelease.releases.histogram.task import Estimate, Task, Traits


@method(Traits(oblivious=True))
def flat(task: Task) -> Estimate:
    """Raw noisy counts: whole, unbiased and possibly negative.

    A record is in one cell, so the sensitivity is 1.
    """
    noisy = task.meter.noise(task.counts, task.meter.left)
    return Estimate(noisy.values, FlatErrors.of(noisy.noise, task.confidence))
