"""Noise on every step. A row is in one step and group, so the scale is a unit's whole limit."""

from dprelease.family import Method
from dprelease.releases.series.task import Band, Estimate, Task, Traits


def run(task: Task) -> Estimate:
    noisy = task.noisy_steps()
    return Estimate(Band(noisy.values, noisy.noise.error_bound()))


METHOD = Method(run, Traits(live=run, raw=True), "Unbiased noise on every step.")
