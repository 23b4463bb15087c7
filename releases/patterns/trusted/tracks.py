"""Where tracks stand still."""

import math

import numpy as np

from dprelease.mechanisms.compiling import compiled
from dprelease.releases.patterns.trusted.codes import Array


@compiled
def stay_points(
    units: Array, times: Array, x: Array, y: Array, radius: float, least: float
) -> tuple[Array, Array, Array]:
    """The unit, duration and mean position of each stay, in the order of the points.

    A visit runs from a point to the last one of its unit before the track leaves `radius` degrees
    of arc around it, and the next visit starts there. A visit of `least` time or more is a stay.
    """
    owners, lengths = np.empty((2, len(units)), np.int64)
    points = np.empty((len(units), 2))
    found = first = 0
    while first < len(units):
        narrowing = math.cos(math.radians(y[first]))
        last, count, east, north = first, 1, 0.0, 0.0
        for at in range(first + 1, len(units)):
            across, up = x[at] - x[first], y[at] - y[first]
            if units[at] != units[first] or math.hypot(across * narrowing, up) > radius:
                break
            if times[at] != times[last] or x[at] != x[last] or y[at] != y[last]:
                count, east, north = count + 1, east + across, north + up
            last = at
        if times[last] - times[first] >= least:
            owners[found], lengths[found] = units[first], times[last] - times[first]
            points[found] = x[first] + east / count, y[first] + north / count
            found += 1
        first = last + 1
    return owners[:found], lengths[:found], points[:found]
