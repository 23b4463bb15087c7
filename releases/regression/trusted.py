"""The code of regressions that sees private values is in `dprelease.glm`, which `train` shares."""

from dprelease.glm.trusted import (
    derivatives,
    distance_counts,
    few_clipped,
    level_counts,
    norm_counts,
    outer_sum,
    score_sum,
    term_moments,
)

__all__ = [
    "derivatives",
    "distance_counts",
    "few_clipped",
    "level_counts",
    "norm_counts",
    "outer_sum",
    "score_sum",
    "term_moments",
]
