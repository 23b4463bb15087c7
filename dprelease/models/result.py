"""A fitted model as users hold it."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.models import fitted
from dprelease.release import Release
from dprelease.schema import fold


class Model(Release, family="model"):
    """`table` lists what was learnt."""

    @cached_property
    def estimator(self) -> Any:
        """The fitted diffprivlib model."""
        return fitted.from_state(self.state)

    def encode(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        """Rows as `train` gave them to the estimator."""
        names = self.record["parameters"].get("features")
        if names is None:
            raise InputError("This model was fitted on your own arrays. Use its `estimator`.")
        return encoded(rows, [self.schema.column(name) for name in names])

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        return np.asarray(self.estimator.predict(self.encode(rows)))


def encoded(rows: pd.DataFrame, columns: list[Any]) -> NDArray[np.float64]:
    """A null is all zeros."""
    parts = []
    for column in columns:
        if column.name not in rows:
            raise InputError(f"The rows need a column {column.name!r}.")
        cells = rows[column.name]
        if column.listed:
            other = column.codes[fold(column.other)] if column.other else -1
            codes = [
                -1 if pd.isna(cell) else column.codes.get(fold(str(cell)), other) for cell in cells
            ]
            parts.append(np.equal.outer(codes, np.arange(len(column.labels))))
        else:
            numbers = cells.to_numpy(dtype=float, na_value=column.low)
            parts.append(np.clip((numbers - column.low) / (column.high - column.low or 1), 0, 1))
    return np.column_stack(parts).astype(np.float64)
