"""From the values that engines hold back to the values that users know."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.schema import times
from dprelease.schema.columns import Column


def decode(
    column: Column, values: NDArray[Any], null: NDArray[np.bool_] | None = None
) -> pd.Series:
    """`values` as labels, times or numbers, missing wherever `null` is set."""
    has_nulls = null is not None and bool(null.any())
    if column.listed:
        labels = pd.Series(column.labels, dtype="string")
        if column.numbered:
            labels = labels.astype("Int64" if has_nulls else "int64")
        series = labels.take(values if null is None else np.where(null, 0, values))
    elif column.temporal:
        # pandas can show an instant only if it lies in the calendar both in UTC and in its zone.
        firsts, lasts = zip(times.calendar(), times.calendar(column.timezone), strict=True)
        instants = np.asarray(values, dtype=np.int64).clip(max(firsts), min(lasts))
        series = pd.Series(instants.view("datetime64[us]"))
        if column.timezone:
            series = series.dt.tz_localize("UTC").dt.tz_convert(column.timezone)
    elif column.textual:
        series = pd.Series(values, dtype="string")
    elif column.continuous:
        series = pd.Series(values, dtype="float64")
    else:
        series = pd.Series(values, dtype="Int64" if has_nulls else "int64")
    series = series.reset_index(drop=True).rename(column.name)
    return series.mask(null) if has_nulls else series
