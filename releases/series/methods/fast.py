"""FAST (Fan and Xiong 2014): measure few steps, and forecast the rest with a Kalman filter.

A PID controller samples more often while the filter is being surprised. It sees only noisy values.
Under heavy noise it would spend every sample at once, so it may run only a little ahead of time.
"""

from dprelease.family import Method
from dprelease.releases.series.task import REACH, Band, Estimate, Task, Traits
from dprelease.releases.series.trusted import sampling


def run(task: Task) -> Estimate:
    samples = task.options["samples"]
    followed = task.meter.measure(
        sampling,
        task.window(),
        1,
        task.per_step,
        samples=samples,
        horizon=task.horizon,
        steps=task.steps,
        drift=task.options.get("drift"),
        state=task.state,
    )
    used = followed["state"]["pace"]["used"]
    return Estimate(
        Band(followed["values"], REACH * followed["errors"]),
        state=followed["state"],
        notes=[f"{used} steps were measured, of at most {samples}. The others are forecasts."],
    )


METHOD = Method(
    run,
    Traits(live=run, options=("samples", "drift"), pure=True),
    "Few steps measured, chosen by feedback; a Kalman filter forecasts the rest.",
)
