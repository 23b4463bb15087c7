"""Noise on every step. A row is in one step and group, so the scale is a unit's whole limit."""

from dprelease.family import Method
from dprelease.releases.series.task import Estimate, Task, Traits


def run(task: Task) -> Estimate:
    return Estimate(task.measured(task.noisy_steps()))


METHOD = Method(run, Traits(live=run, modelled=False), "Unbiased noise on every step.")
