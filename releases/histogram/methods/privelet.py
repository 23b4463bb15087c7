"""Privelet (Xiao, Wang and Gehrke 2010)."""

from dprelease.family import method
from dprelease.releases.histogram.products import measure_product
from dprelease.releases.histogram.task import Estimate, Task, Traits
from dprelease.releases.inference.trees import Haar, WeightedTree

_WORTH_A_WAVELET = 512  # on shorter axes, plain cells answer ranges better


@method(Traits(most_cells=2**20, oblivious=True))
def privelet(task: Task) -> Estimate:
    """Noise on Haar wavelet coefficients.

    A record moves the total and one difference on each level: 1 + ⌈log₂ n⌉ in all, multiplied
    across axes. So only the longest ordered axis, and others that are long, are transformed.
    """
    axes = range(len(task.shape))
    longest = max(axes, key=lambda axis: (task.ordered[axis], task.shape[axis]))
    strategies = [
        Haar(size)
        if axis == longest or (task.ordered[axis] and size >= _WORTH_A_WAVELET)
        else WeightedTree.even(size, [])
        for axis, size in enumerate(task.shape)
    ]
    return measure_product(task, strategies)
