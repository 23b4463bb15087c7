"""U-KF (Fan et al. 2014) with pages as groups, and TEA (Fan et al. 2013) with map cells.

The measurement is that of `laplace`. The filters see only its noisy values.
"""

from dprelease.family import Method
from dprelease.releases.series.task import Estimate, Task, Traits


def run(task: Task) -> Estimate:
    from dprelease.releases.series.filters import FilterBank

    noisy = task.noisy_steps()
    drift = task.options.get("drift")
    bank = FilterBank(task.groups, noisy.variance, task.state, drift=drift)
    values, errors = bank.advance(noisy.values, task.steps.start)
    return Estimate(task.smoothed(noisy, task.floored(values), errors), state=bank.state)


METHOD = Method(
    run,
    Traits(live=run, options=("drift",)),
    "Noise on every step, then a Kalman filter for each group (U-KF, TEA).",
)
