"""The high-pass filter for sparse domains (Cormode, Procopiuc, Srivastava and Tran 2012)."""

import math
from fractions import Fraction

from dprelease.family import method
from dprelease.mechanisms.filtering import MOST_CELLS
from dprelease.releases.common.trusted import high_pass
from dprelease.releases.histogram.task import Estimate, Task, Traits
from dprelease.releases.histogram.trusted import occupied


def threshold(scale: Fraction, size: int) -> int:
    """The least count that at most one of `size` empty cells is expected to reach."""
    return max(1, math.ceil(scale * math.log(size / (1 + math.exp(-1 / scale)))))


@method(Traits(most_cells=MOST_CELLS, sparse=True))
def filtered(task: Task) -> Estimate:
    """Only the cells whose noisy count is large, from a domain that is never listed.

    It is flat noise, of sensitivity 1, and a public threshold that about one empty cell passes.
    """
    meter = task.meter
    least = threshold(task.counts.max_contribution / meter.allowance.epsilon(meter.left), task.size)
    counts = occupied(task.counts, task.shape)
    places, values = meter.measure(high_pass, counts, meter.left, task.size, least)
    return Estimate(values, details={"threshold": least}, places=places)
