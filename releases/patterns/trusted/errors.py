"""The largest error among published supports, each divided by a public weight of 1 or more."""

import numpy as np

from dprelease.metering import Sensitivity, statistic
from dprelease.releases.patterns.trusted.codes import Array
from dprelease.releases.patterns.trusted.collection import Collection, split
from dprelease.releases.patterns.trusted.lattice import coordinates

WEIGHT_STEPS = 16  # to a weight of 1
SURROUNDINGS = 3  # cells around a place's box


def _largest(errors: Array, weights: Array) -> Array:
    """If each error moves by at most 1, so does each quotient, rounded up, and their maximum."""
    scaled = errors.astype(object) * WEIGHT_STEPS
    return np.array([(-(-scaled // np.maximum(weights, WEIGHT_STEPS))).max()], np.int64)


@statistic(Sensitivity(l1=1))
def largest_support_error(
    records: Collection, patterns: Array, anchored: bool, estimates: Array, weights: Array
) -> Array:
    """A record adds 0 or 1 to the support of each `joined` pattern, or of each prefix."""
    if not anchored:
        return _largest(np.abs(records.supports(patterns) - estimates), weights)
    starts = [records.starts(pattern) for pattern in split(patterns)]  # type: ignore[attr-defined]
    counts = [np.count_nonzero(records.offsets[at] == 0) for at in starts]  # type: ignore[attr-defined]
    return _largest(np.abs(counts - estimates), weights)


@statistic(Sensitivity(l1=1))
def largest_place_error(
    cells: Array, boxes: Array, least: Array, most: Array, weights: Array
) -> Array:
    """How far the stays in a box fall short of `least`, or those in and around it exceed `most`.

    A box is its first cell's two coordinates, and then its last's. Whether a stay is in one of
    these counts depends on its own cell alone, so it adds 0 or 1 to each.
    """
    occupied, stays = np.unique(cells, return_counts=True)
    places = coordinates(occupied)
    gaps = (np.maximum(box[:2] - places, places - box[2:]).max(axis=1) for box in boxes)
    inside, around = np.array(
        [(stays @ (gap <= 0), stays @ (gap <= SURROUNDINGS)) for gap in gaps]
    ).T
    return _largest(np.maximum(least - inside, around - most), weights)
