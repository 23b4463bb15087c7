"""The first k Fourier coefficients (Rastogi and Nath 2010), by an exact integer transform."""

import numpy as np

from dprelease.family import Method
from dprelease.releases.series.task import REACH, Band, Estimate, Task, Traits
from dprelease.releases.series.trusted import AMPLITUDE, LEVEL, fourier


def run(task: Task) -> Estimate:
    count, steps = task.options["coefficients"], task.horizon
    noisy = task.meter.noise(fourier(task.window(), count, steps, task.groups), 1)
    values = noisy.values.astype(float)
    spectrum = np.concatenate([values[:1] / LEVEL, (values[1::2] - 1j * values[2::2]) / AMPLITUDE])
    variance = noisy.variance * (1 / LEVEL**2 + 4 * (count - 1) / AMPLITUDE**2) / steps**2
    return Estimate(
        Band(np.fft.irfft(spectrum, steps, axis=0), REACH * variance**0.5),
        notes=[f"Intervals are for the first {count} frequencies: faster changes are left out."],
    )


METHOD = Method(
    run,
    Traits(options=("coefficients",), raw=True),
    "Noise on the first Fourier coefficients: the slow part of the series.",
)
