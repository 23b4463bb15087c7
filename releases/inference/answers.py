"""Answers from a finished release, and the margins that noise puts on them."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dprelease.releases.common.confidence import CONFIDENCE

MODEL_BAND = (
    "This release was made by an earlier version, whose `low` and `high` are a band from a model "
    "of how rows cluster. They can miss peaks and small groups far more often than 5% of the time."
)


class Answer(NamedTuple):
    """A count and its interval, whose ends are None where the method's bias rules one out."""

    estimate: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{self.estimate:,.1f} (no interval: this method's bias is unknown)"
        kind = getattr(self, "kind", "95% interval")
        return f"{self.estimate:,.1f} ({kind} {self.low:,.1f} to {self.high:,.1f})"

    def described(self, confidence: float, from_model: bool) -> "Answer":
        """The same three numbers, printed as what they are."""
        if confidence == CONFIDENCE and not from_model:
            return self
        answer = _Described(*self)
        answer.kind = "model band" if from_model else f"{100 * confidence:g}% interval"
        return answer


class _Described(Answer):
    kind: str


def normal_reach(confidence: float) -> float:
    """In standard deviations."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def laplace_reach(confidence: float) -> float:
    """In standard deviations: enough for one Laplace draw, and for a sum of any number."""
    return max(-math.log1p(-confidence) / math.sqrt(2), normal_reach(confidence))


def margin(variances: Any, confidence: float) -> Any:
    """How far a weighted sum of independent whole draws of noise may be from zero.

    Whole noise comes in lumps, so up to half a row is added while they are coarse. Where there is
    hardly any noise, Chebyshev's inequality gives less.
    """
    deviations = np.sqrt(np.maximum(variances, 0))
    smooth = laplace_reach(confidence) * deviations + 0.5 / (1 + (deviations / 10) ** 2)
    return np.minimum(smooth, deviations / math.sqrt(1 - confidence))


def stated_error(
    table: pd.DataFrame, confidence: float, names: tuple[str, str] = ("low", "high")
) -> dict[str, float] | None:
    """For the record: the median distance from a count to the further end of its interval.

    Half the width would understate the noise, since intervals are cut off at zero.
    """
    if not set(names) <= set(table.columns):
        return None
    counts, low, high = (table[name].to_numpy(float, na_value=np.nan) for name in ("count", *names))
    arms = np.maximum(counts - low, high - counts)[~np.isnan(counts)]
    if not len(arms):
        return None
    return {"confidence": confidence, "bound": round(float(np.median(arms)), 3)}
