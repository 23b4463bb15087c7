"""The headline figures of any release of counts."""

import numpy as np

from dprelease.evaluation.comparison import Measure, ratio
from dprelease.evaluation.subject import Array


def count_measures(real: Array, released: Array, size: int, part: str) -> list[Measure]:
    error = np.abs(released - real)
    return [
        Measure("real_total", "Real rows", float(real.sum())),
        Measure("released_total", "Released total", float(released.sum())),
        Measure("mean_error", f"Mean error of a {part}", float(error.sum() / size)),
        Measure("largest_error", "Largest error", float(error.max(initial=0))),
        Measure("relative_error", "All errors, of the total", ratio(error.sum(), real.sum()), True),
    ]


def uncounted(everyone: float, counted: float, why: str) -> list[str]:
    left = round(everyone - counted)
    return [f"{left:,} further real rows are {why}. They do not count as error."] if left else []
