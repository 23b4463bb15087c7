"""Survival curves as users hold them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dprelease.release import Release

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ["time", "survival", "low", "high"]


class Survival(Release, family="survival"):
    """`table` is a step function: a row's figures hold until the next row of its group."""

    @property
    def by(self) -> str | None:
        return self.record["parameters"]["by"]  # type: ignore[no-any-return]

    @property
    def medians(self) -> pd.DataFrame:
        """When each curve, and each edge of its band, falls to a half. NaN if it never does."""
        return medians(self.table, self.by)

    def at(self, times: Any) -> pd.DataFrame:
        """The table at these times, for each group."""
        times, parts = np.atleast_1d(times), []
        for _, curve in curves(self.table, self.by):
            places = np.searchsorted(curve["time"], times, side="right") - 1
            part = curve.iloc[places.clip(0)].assign(time=times).reset_index(drop=True)
            part.loc[places < 0, COLUMNS[1:]] = 1.0
            parts.append(part)
        return pd.concat(parts, ignore_index=True)

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.survival.plot import draw

        draw(self, figure)


def curves(table: pd.DataFrame, by: str | None) -> Iterator[tuple[Any, pd.DataFrame]]:
    yield from table.groupby(by, sort=False, dropna=False, observed=True) if by else [(None, table)]


def medians(table: pd.DataFrame, by: str | None) -> pd.DataFrame:
    rows = [
        [*[group] * bool(by), *(curve["time"][curve[name] <= 0.5].min() for name in COLUMNS[1:])]
        for group, curve in curves(table, by)
    ]
    return pd.DataFrame(rows, columns=[*filter(None, [by]), "median", "low", "high"])


def group_values(column: Any) -> Any:
    """Each group's value, in the order of the schema, and last a null if it is nullable."""
    values: list[Any] = list(column.categories or range(column.low, column.high + 1))
    if column.listed and not column.numbered:
        return pd.array(values + [None] * column.nullable, dtype="string")
    return pd.array([*map(int, values), *[None] * column.nullable], dtype="Int64")
