"""The measurement of `laplace`, then trend and seasons that are learnt from its noisy values."""

from dprelease.family import Guarantee, Method
from dprelease.mechanisms import Laplace
from dprelease.releases.series.methods import kalman
from dprelease.releases.series.task import REACH, Band, Estimate, Task, Traits

LEAST_STEPS = 8
LEAST_VARIANCE = 0.5  # below it most steps carry no noise at all, and smoothing would add some


def run(task: Task) -> Estimate:
    from dprelease.releases.series.denoising import denoise

    noisy = task.noisy_steps()
    if task.horizon < LEAST_STEPS or noisy.variance < LEAST_VARIANCE:
        return Estimate(Band(noisy.values, noisy.noise.error_bound()))
    laplace = isinstance(noisy.noise, Laplace)
    values, errors = denoise(noisy.values.astype(float), noisy.variance**0.5, laplace=laplace)
    return Estimate(Band(values, REACH * errors))


def live(task: Task) -> Estimate:
    return kalman.run(task, task.seasons)


METHOD = Method(
    run,
    Traits(live=live),
    "Noise on every step, smoothed by the trend and seasons found in it.",
    Guarantee.EITHER,
)
