"""The largest error among published supports, each divided by a public weight of 1 or more."""

import numpy as np

from dprelease.metering import Sensitivity, statistic
from dprelease.releases.patterns.trusted.codes import Array
from dprelease.releases.patterns.trusted.collection import Collection, split
from dprelease.releases.patterns.trusted.lattice import coordinates

WEIGHT_STEPS = 16  # to a weight of 1
SURROUNDINGS = 3  # cells around a place's box


def _largest(counts: Array, estimates: Array, weights: Array) -> Array:
    """If each count moves by at most 1, so does each quotient, rounded up, and their maximum."""
    gaps = np.abs(counts.astype(object) - estimates.astype(object)) * WEIGHT_STEPS
    return np.array([(-(-gaps // np.maximum(weights, WEIGHT_STEPS))).max()], np.int64)


@statistic(Sensitivity(l1=1))
def largest_support_error(
    records: Collection, patterns: Array, anchored: bool, estimates: Array, weights: Array
) -> Array:
    """A record adds 0 or 1 to the support of each `joined` pattern, or of each prefix."""
    if not anchored:
        return _largest(records.supports(patterns), estimates, weights)
    starts = [records.starts(pattern) for pattern in split(patterns)]  # type: ignore[attr-defined]
    counts = [np.count_nonzero(records.offsets[at] == 0) for at in starts]  # type: ignore[attr-defined]
    return _largest(np.array(counts), estimates, weights)


@statistic(Sensitivity(l1=1))
def largest_place_error(cells: Array, boxes: Array, estimates: Array, weights: Array) -> Array:
    """Against the stays in each box, and those with the stays around it that no box is nearer to.

    A box is its first cell's two coordinates, and then its last's. Whether a stay is in one of
    these counts depends on its own cell alone, so it adds 0 or 1 to each.
    """
    occupied, stays = np.unique(cells, return_counts=True)
    places = coordinates(occupied)
    nearest, least = np.zeros(len(stays), np.int64), np.full(len(stays), SURROUNDINGS + 1)
    inside = np.zeros(len(boxes), np.int64)
    for number, box in enumerate(boxes):
        gaps = np.maximum(box[:2] - places, places - box[2:]).max(axis=1)
        inside[number] = stays[gaps <= 0].sum()
        nearest[gaps < least] = number
        least = np.minimum(least, gaps)
    around = np.zeros(len(boxes), np.int64)
    np.add.at(around, nearest, stays * ((least > 0) & (least <= SURROUNDINGS)))
    return _largest(np.array([inside, inside + around]), estimates, weights)
