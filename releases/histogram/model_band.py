"""The band that format 1 stored with `auto` on ranges, so that those releases still answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.releases.common.confidence import LAPLACE_REACH
from dprelease.releases.histogram.intervals import Array, Errors, Selection
from dprelease.releases.inference.adaptive import Posterior


@dataclass(frozen=True, eq=False)
class ModelBand(Errors, kind="posterior"):
    posterior: dict[str, Any]

    def bounds(self, estimate: Array, selection: Selection, _: float) -> tuple[Array, Array]:
        variances = Posterior.from_state(self.posterior).variances(selection)
        reach = (LAPLACE_REACH * np.sqrt(variances)).round(6)
        return np.maximum(estimate - reach, 0), estimate + reach
