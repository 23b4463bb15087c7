"""How near a release came to the true most frequent patterns."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dprelease.releases.patterns.result import Patterns
from dprelease.releases.patterns.trusted.codes import Array
from dprelease.releases.patterns.trusted.lattice import METRES_PER_DEGREE

SAME_PLACE = 2  # radii between two centres


class Score(NamedTuple):
    found: float  # the share of the true top, where a tie for last place counts
    error: float  # the median relative error of the supports that `truth` has
    coverage: float  # the share of those whose interval holds the true support


def true_supports(release: Patterns, truth: pd.DataFrame) -> Array:
    """The support in `truth` of each released pattern, or NaN where it is not listed.

    `truth` is a table like the release's, exact, and long enough to hold any ties for last place.
    A place stands for the nearest true one within two radii that no better place stands for.
    """
    table = release.table
    if release.kind != "places":
        supports = truth.set_index("pattern")["support"]
        return np.asarray(supports.reindex(table["pattern"]).to_numpy(float))
    reach = SAME_PLACE * release.record["parameters"]["radius"] / METRES_PER_DEGREE
    found, free = np.full(len(table), np.nan), np.ones(len(truth), bool)
    for at, (x, y) in enumerate(table[["x", "y"]].to_numpy()):
        gaps = np.hypot((truth["x"] - x) * np.cos(np.radians(y)), truth["y"] - y).to_numpy()
        near = np.flatnonzero(free & (gaps <= reach))
        if len(near):
            nearest = near[gaps[near].argmin()]
            found[at], free[nearest] = truth["support"].iloc[nearest], False
    return found


def score(release: Patterns, truth: pd.DataFrame) -> Score:
    top = truth["support"].nlargest(release.record["parameters"]["top"])
    supports = true_supports(release, truth)
    found = np.count_nonzero(supports >= top.min()) / len(top) if len(top) else np.nan
    listed, exact = release.table[supports > 0], supports[supports > 0]
    errors = (listed["support"] - exact).abs() / exact
    inside = (listed["low"] <= exact) & (exact <= listed["high"])
    return Score(float(found), float(errors.median()), float(inside.mean()))
