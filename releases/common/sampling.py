"""Made-up values inside the cells of an axis."""

import numpy as np
import pandas as pd

from dprelease.releases.common.labels import at_grain
from dprelease.releases.common.spans import limits
from dprelease.releases.common.trusted import Array
from dprelease.schema.axes import Axis
from dprelease.schema.values import decode

_SECOND = 10**6


def values_in(axis: Axis, cells: Array, random: np.random.Generator) -> pd.Series:
    """A uniform value in each of `cells`, within the column's bounds."""
    if not axis.ordered:
        return axis.labels(cells)
    column, null = axis.column, cells >= axis.bins
    low, high = limits(column)
    bins = np.where(null, 0, cells)
    starts, stops = (np.clip(axis.starts(bins + end), low, high) for end in (0, 1))
    if column.continuous:
        values = random.uniform(starts, stops)
        if column.decimals is not None:
            rounded = values.round(column.decimals)
            values = np.where((starts <= rounded) & (rounded < stops), rounded, values)
        return decode(column, values, null)
    starts = np.minimum(starts, high - 1)
    step = _SECOND if column.temporal else 1
    values = starts + step * random.integers(np.maximum(-((starts - stops) // step), 1))
    return at_grain(column, decode(column, values, null))
