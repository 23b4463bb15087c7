"""The way to measure survival curves."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.scanning import Blocks
from dprelease.family import method
from dprelease.metering import Meter, Records, Sensitivity
from dprelease.releases.survival.curve import Bins, product_limit
from dprelease.releases.survival.study import Study
from dprelease.releases.survival.trusted import exits_by_bin

_SURVEY_SHARE = Fraction(1, 12)
_SURVEYS = 2
_FIRST_BINS = 16
_MOST_CELLS = 2**18


@method(None)
def adaptive(meter: Meter, blocks: Records[Blocks], study: Study) -> list[Bins]:
    """Noisy counts of events and censorings, in bins that two cheap looks place where curves fall.

    A row is in one cell of each of the three histograms, so each has the sensitivity of a count.
    Groups hold different rows, so share each histogram's epsilon.
    """
    final = meter.left - _SURVEYS * _SURVEY_SHARE
    noise = meter.allowance.noise(Sensitivity(l1=blocks.max_contribution), final).variance ** 0.5
    first = np.unique(np.linspace(-1, study.steps - 1, _FIRST_BINS + 1)[1:].clip(0).astype(int))
    ends, most = [first] * study.groups, _MOST_CELLS // study.groups
    for _ in range(_SURVEYS):
        seen = _measure(meter, blocks, study, ends, _SURVEY_SHARE)
        ends = [_placed(bins, noise, most) for bins in seen]
    return _measure(meter, blocks, study, ends, final)


def _measure(
    meter: Meter, blocks: Records[Blocks], study: Study, ends: list[NDArray[Any]], share: Fraction
) -> list[Bins]:
    noisy = meter.noise(exits_by_bin(blocks, study, ends), share)
    parts = np.split(noisy.values.astype(float), np.cumsum([len(each) for each in ends])[:-1])
    return [
        Bins(each, part[:, 0], part[:, 1], noisy.variance)
        for each, part in zip(ends, parts, strict=True)
    ]


def _placed(bins: Bins, noise: float, most: int) -> NDArray[Any]:
    """Bins over which the curve falls, and people leave, by about equal amounts.

    With D events in B bins, the curve strays from its line within a bin by about √(D/B) people,
    and the noise adds up to about √B times its own size. The two balance where B is √D / noise.
    """
    steps, blur = int(bins.ends[-1]) + 1, math.sqrt(bins.variance)
    events, everyone = max(bins.events.sum(), 1), max((bins.events + bins.censored).sum(), 1)
    count = int(
        min(max(1.5 * math.sqrt(events), 0.15 * math.sqrt(everyone)) / max(noise, 1e-9) + 2, most)
    )
    if count >= steps:
        return np.arange(steps)
    survival, at_risk, _ = product_limit(bins)
    # What one event takes off the curve, down to where few are left.
    worth = np.append(1, survival[:-1]).clip(0.05, 1) / np.where(
        np.isinf(at_risk), 0, at_risk
    ).clip(everyone / 8)
    falls, leavers = (
        (part - blur / 2).clip(0) + blur / 20 for part in (bins.events, bins.events + bins.censored)
    )
    mass = np.cumsum(3 * falls * worth / (falls @ worth) + leavers / leavers.sum())
    cuts = np.interp(
        np.linspace(0, mass[-1], count + 1)[1:], np.append(0, mass), np.append(-1, bins.ends)
    )
    return np.unique(np.append(np.rint(cuts).clip(0), steps - 1).astype(np.int64))


METHODS = {"adaptive": adaptive}
