"""The measurement of `laplace`, then trend and seasons that are learnt from its noisy values."""

from dataclasses import replace

import numpy as np

from dprelease.family import Guarantee, Method
from dprelease.mechanisms import Laplace
from dprelease.releases.series.task import Estimate, Task, Traits

LEAST_STEPS = 8
LEAST_VARIANCE = 0.5  # below it most steps carry no noise at all, and smoothing would add some


def run(task: Task) -> Estimate:
    from dprelease.releases.series.denoising import denoise
    from dprelease.releases.series.restoring import keep_peaks, keep_totals, level_around

    noisy = task.noisy_steps()
    measured, deviation = noisy.values.astype(float), noisy.variance**0.5
    if task.horizon < LEAST_STEPS or noisy.variance < LEAST_VARIANCE:
        band = task.measured(noisy)
        if task.horizon >= LEAST_STEPS and task.non_negative and measured.min() < 0:
            band = replace(band, values=keep_totals(measured, measured, non_negative=True))
        return Estimate(band)
    values, errors = denoise(measured, deviation, laplace=isinstance(noisy.noise, Laplace))
    values = keep_peaks(values, measured, level_around(measured), deviation)
    values = keep_totals(values, measured, non_negative=task.non_negative)
    return Estimate(task.smoothed(noisy, values, errors))


def live(task: Task) -> Estimate:
    """Steps may be below 0: raising them would bias a rare group's total, with no way back."""
    from dprelease.releases.series.filters import FilterBank
    from dprelease.releases.series.restoring import NEIGHBOURS, keep_peaks, level_before, repay

    noisy, state = task.noisy_steps(), dict(task.state)
    measured = noisy.values.astype(float)
    recent = state.pop("recent", measured[:1].repeat(NEIGHBOURS, axis=0))
    due = state.pop("due", np.zeros((1, task.groups)))
    bank = FilterBank(task.groups, noisy.variance, state, seasons=task.seasons)
    values, errors = bank.advance(measured, task.steps.start)
    values = keep_peaks(values, measured, level_before(measured, recent), noisy.variance**0.5)
    values, due = repay(values, measured, due)
    state = bank.state | {"recent": np.concatenate([recent, measured])[-NEIGHBOURS:], "due": due}
    return Estimate(task.smoothed(noisy, values, errors), state=state)


METHOD = Method(
    run,
    Traits(live=live),
    "Noise on every step, smoothed by the trend and seasons found in it.",
    Guarantee.EITHER,
)
