"""The noisy table of each measurement, and the result that the rest of the query makes of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dprelease.releases.queries.estimates import Estimate
from dprelease.sql.extents import Extents
from dprelease.sql.results import Measurement, Result
from dprelease.sql.steps import inlined
from dprelease.sql.tables import ARROW_TYPES, readable
from dprelease.sql.terms import Term

# Gives each aggregate for groups that are merged: each measured one into that which it numbers.
Estimates = Callable[[np.ndarray, int], Sequence[Estimate]]
_DTYPES = {pa.string(): pd.StringDtype(), pa.bool_(): pd.BooleanDtype()}


def noisy_table(measurement: Measurement, groups: pa.Table, estimates: Estimates) -> pa.Table:
    """The rows of each grouping set in turn. `groups` are as engines hold them."""
    keys, parts = measurement.keys, []
    for chosen in measurement.sets:
        merged, firsts = _merged(groups, chosen, len(keys))
        columns: dict[str, Any] = {}
        for at, key in enumerate(keys):
            rows = firsts if at in chosen else pa.nulls(len(firsts), pa.int64())
            columns[f"k{at}"] = shown_key(groups[at].take(rows), key)
            columns[f"g{at}"] = np.full(len(firsts), int(at not in chosen))
        for at, (value, low, high) in enumerate(estimates(merged, len(firsts))):
            columns[f"a{at}"] = pa.array(value, from_pandas=True)
            ends = pa.array(np.column_stack([low, high]).astype(float).ravel())
            columns[f"a{at}_interval"] = pa.ListArray.from_arrays(
                np.arange(len(value) + 1, dtype=np.int32) * 2, ends
            )
        parts.append(pa.table(columns))
    table = pa.concat_tables(parts, promote_options="permissive")
    return table.append_column("place", pa.array(np.arange(len(table))))


def made_up(measurement: Measurement) -> pa.Table:
    """One group with figures of the right types, for a rehearsal."""
    samples = {"text": "0", "boolean": False}
    keys = {
        f"k{at}": pa.array([samples.get(key.kind, 0)], ARROW_TYPES.get(key.kind, pa.int64()))
        for at, key in enumerate(measurement.keys)
    }

    def estimates(merged: np.ndarray, size: int) -> list[Estimate]:
        whole = measurement.rows.step.survey_weight is None
        return [
            Estimate(
                *[
                    np.full(
                        size,
                        1000 * math.pi / (at + 1),
                        int if whole and a.kind in ("count", "distinct") else float,
                    )
                ]
                * 3
            )
            for at, a in enumerate(measurement.aggregates)
        ]

    return noisy_table(measurement, pa.table(keys or {"none": [0]}), estimates)


def tabulate(result: Result, found: pa.Table) -> pd.DataFrame:
    """The selected columns, then the ends of each figure's interval."""
    columns = {
        name: _series(cells) for name, cells in zip(result.names, found.columns, strict=False)
    }
    for name, cells in zip(result.figure_names, found.columns[len(result.names) :], strict=True):
        pairs = cells.cast(pa.list_(pa.float64())).fill_null([None, None]).combine_chunks()
        ends = pairs.flatten().to_numpy(zero_copy_only=False).reshape(-1, 2)
        value = columns[name]
        if value.dtype.kind == "f":
            columns[name] = value.where(np.isfinite(value))
        is_whole = value.dtype.kind == "i" and bool(
            (abs(ends) < 2**62).all() and (ends % 1 == 0).all()
        )
        for end, part, far in zip(("low", "high"), ends.T, (-np.inf, np.inf), strict=True):
            part = np.where(np.isnan(part) & value.notna(), far, part)
            columns[f"{name}_{end}"] = pd.Series(part.astype(np.int64) if is_whole else part)
    return pd.DataFrame(columns)


def _merged(groups: pa.Table, chosen: Sequence[int], keys: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's place among the groups of fewer keys, and the first group in each of those."""
    if len(chosen) == keys:
        return (np.arange(len(groups)),) * 2
    if not chosen:
        return np.zeros(len(groups), dtype=np.int64), np.zeros(1, dtype=np.int64)
    merged = numbered(groups.select(list(chosen)), len(groups))
    return merged, np.unique(merged, return_index=True)[1]


def numbered(values: pa.Table, rows: int) -> np.ndarray:
    """Each row's place among the distinct rows, in order, with nulls last."""
    if not values.num_columns:
        return np.zeros(rows, dtype=np.int64)
    frame = values.to_pandas(types_mapper=pd.ArrowDtype)
    return np.asarray(frame.groupby(list(frame), dropna=False).ngroup(), dtype=np.int64)


def shown_key(cells: Any, key: Term) -> Any:
    if key.kind != "float":
        return readable(cells, key)
    extent = Extents()(inlined(key))
    if extent.whole and all(abs(value or 0) < 2**53 for value in cells.to_pylist()):
        return cells.cast(pa.int64())
    # 0.30000000000000004 as 0.3.
    return pa.array(
        [v if v is None else float(f"{v:.15g}") for v in cells.to_pylist()], pa.float64()
    )


def _series(cells: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("us"))
    if pa.types.is_decimal(cells.type):
        numbers = cells.cast(pa.float64())
        small = not cells.type.scale and all(
            abs(value or 0) < 2**62 for value in numbers.to_pylist()
        )
        cells = cells.cast(pa.int64()) if small else numbers
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.int64()).to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype()}.get if cells.null_count else None
        )
    return cells.to_pandas(types_mapper=_DTYPES.get)


def measured_figures(noisy: Mapping[Measurement, pa.Table]) -> pd.DataFrame:
    """The noisy tables as they are, one below another."""
    frames = []
    for measurement, table in noisy.items():
        names = [f"key_{at + 1}" for at in range(len(measurement.keys))]
        figures = [f"{a.name}_{at + 1}" for at, a in enumerate(measurement.aggregates)]
        own = [f"k{at}" for at in range(len(names))] + [f"a{at}" for at in range(len(figures))]
        own += [f"a{at}_interval" for at in range(len(figures))]
        described = Result("", names + figures, [False] * len(names) + [True] * len(figures), {})
        frames.append(tabulate(described, table.select(own)))
    return pd.concat(frames, ignore_index=True)
