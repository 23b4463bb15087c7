"""When FAST samples next: a PID controller on the filter's surprise, from noisy values alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

PROPORTIONAL, INTEGRAL, REMEMBERED = 0.9, 0.1, 5
TOLERATED, ADJUSTMENT = 0.1, 10
AHEAD = 0.1  # of the samples


def follow(sampling: Any, sample: Callable[[int], Floats], groups: int) -> dict[str, Any]:
    """Filter the steps of `sampling`, asking `sample` for the noisy values of a few."""
    from dprelease.releases.series.filters import FilterBank

    variance = max(sampling.noise.variance, 1e-12)
    bank = FilterBank(groups, variance, sampling.state.get("bank", {}), drift=sampling.drift)
    pace = _Pace(**sampling.state.get("pace", {}))
    forecast = sampling.state.get("forecast", np.zeros(groups))
    start, parts = sampling.steps.start, []
    while start < sampling.steps.stop:
        measures = pace.used < sampling.samples and pace.due < sampling.steps.stop
        stop = pace.due + 1 if measures else sampling.steps.stop
        seen = np.full((stop - start, groups), np.nan)
        if measures:
            seen[-1] = sample(pace.due)
        parts.append((*bank.advance(seen, start), seen))
        latest = parts[-1][0][-1]
        if measures:
            surprise = abs(latest - forecast).sum() / max(abs(latest).sum(), 1)
            pace.adjust(float(surprise), sampling.samples, sampling.horizon)
        forecast, start = latest, stop
    values, errors, seen = map(np.concatenate, zip(*parts, strict=True))
    state = {"bank": bank.state, "pace": vars(pace), "forecast": forecast}
    return {"values": values, "errors": errors, "seen": seen, "state": state}


@dataclass
class _Pace:
    used: int = 0
    due: int = 0
    interval: float = 1
    surprises: tuple[float, ...] = ()

    def adjust(self, surprise: float, samples: int, horizon: int) -> None:
        self.used += 1
        self.surprises = (*self.surprises, surprise)[-REMEMBERED:]
        control = PROPORTIONAL * surprise + INTEGRAL * sum(self.surprises) / REMEMBERED
        growth = 1 - math.exp(min(control / TOLERATED - 1, 50))
        self.interval = max(1, self.interval + ADJUSTMENT * growth)
        earliest = (self.used / samples - AHEAD) / (1 - AHEAD) * horizon
        self.due = max(self.due + round(self.interval), math.floor(earliest))
