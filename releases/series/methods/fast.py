"""FAST (Fan and Xiong 2014): measure few steps, and forecast the rest with a Kalman filter.

A PID controller samples more often while the filter is being surprised. It sees only noisy values.
Under heavy noise it would spend every sample at once, so it may run only a little ahead of time.
"""

import numpy as np

from dprelease.family import Method
from dprelease.releases.common.margins import reach
from dprelease.releases.series.task import Band, Estimate, Task, Traits
from dprelease.releases.series.trusted import sampling, sampling_noise


def run(task: Task) -> Estimate:
    samples, sums = task.options["samples"], task.window()
    plan = {"samples": samples, "horizon": task.horizon, "steps": task.steps}
    plan |= {"drift": task.options.get("drift"), "state": task.state}
    epsilon = task.meter.allowance.epsilon(task.meter.left)
    noise = sampling_noise(epsilon, sums.sensitivity, task.per_step, samples)
    followed = task.meter.measure(sampling, sums, 1, task.per_step, **plan)
    values = task.floored(followed["values"])
    seen = followed.get("seen", np.full_like(values, np.nan))  # format 1 did not journal them
    margin = np.where(np.isnan(seen), np.inf, noise.error_bound(task.confidence))
    model_margin = followed["errors"] * reach(noise, task.confidence)
    note = (
        f"{followed['state']['pace']['used']} steps were measured, of at most {samples}. The "
        "others are forecasts, which only model_low and model_high bound."
    )
    band = Band(values, np.nan_to_num(seen), margin, model_margin)
    return Estimate(band, state=followed["state"], notes=[note])


METHOD = Method(
    run,
    Traits(live=run, options=("samples", "drift"), pure=True),
    "Few steps measured, chosen by feedback; a Kalman filter forecasts the rest.",
)
