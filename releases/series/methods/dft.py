"""The first k Fourier coefficients (Rastogi and Nath 2010), by an exact integer transform."""

import numpy as np

from dprelease.family import Method
from dprelease.releases.common.margins import reach
from dprelease.releases.series.task import Band, Estimate, Floats, Task, Traits
from dprelease.releases.series.trusted import AMPLITUDE, LEVEL, fourier


def run(task: Task) -> Estimate:
    count, steps = task.options["coefficients"], task.horizon
    noisy = task.meter.noise(fourier(task.window(), count, steps, task.groups), 1)
    values = noisy.values.astype(float)
    spectrum = np.concatenate([values[:1] / LEVEL, (values[1::2] - 1j * values[2::2]) / AMPLITUDE])
    errors = reach(noisy.noise, task.confidence)

    def margin(weights: Floats) -> float:
        squares = 1 / LEVEL**2 + 4 * (weights[1:] ** 2).sum() / AMPLITUDE**2
        return float(errors * np.sqrt(noisy.variance * squares) / steps)

    slow, slow_margin = np.fft.irfft(spectrum, steps, axis=0), margin(np.ones(count))
    if 2 * count - 1 == steps:  # no frequency is left out
        return Estimate(Band(slow, slow, slow_margin))
    note = (
        f"model_low and model_high are for the first {count} frequencies. Faster changes were not "
        "measured, so low and high are wide."
    )
    if not task.non_negative:
        return Estimate(Band(slow, slow, np.inf, slow_margin), notes=[note])
    # Fejér's kernel is never negative, and is `count` at its centre. So a step is at most the
    # series' convolution with it, over `count`.
    fejer = 1 - np.arange(count) / count
    most = np.fft.irfft(spectrum * fejer[:, None], steps, axis=0) + margin(fejer)
    half = np.maximum(most, 0) * steps / count / 2
    return Estimate(Band(slow, half, half, slow_margin), notes=[note])


METHOD = Method(
    run,
    Traits(options=("coefficients",)),
    "Noise on the first Fourier coefficients: the slow part of the series.",
)
