"""Tables in memory: pandas and Polars frames, and whatever has the Arrow stream interface."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.reading.cells import cell_text, is_text, plain
from dprelease.reading.source import Batch, Source, batch_rows


def is_spark(source: Any) -> bool:
    return hasattr(source, "sparkSession") and not isinstance(source, pd.DataFrame)


def collected(source: Any) -> Any:
    """A lazy frame or a stream as its rows, since each could give other rows a second time."""
    if isinstance(source, Mapping):
        return {name: collected(table) for name, table in source.items()}
    if isinstance(source, pd.DataFrame | pa.Table) or is_spark(source):
        return source
    if not (hasattr(source, "__arrow_c_stream__") or _is_lazy(source)):
        return source
    try:
        table = pa.table(source.collect() if _is_lazy(source) else source)
    except Exception as error:  # whatever the object's own library raises
        raise InputError(f"Cannot read the {type(source).__name__} as a table: {error}") from None
    if not len(table) and not _is_lazy(source) and not hasattr(source, "columns"):
        raise InputError("The stream gave no rows. It can be read once only, so open it again.")
    return table


def from_arrow(source: Any) -> pd.DataFrame | None:
    """An Arrow or Polars table as a pandas DataFrame over the same memory."""
    if is_spark(source) or not (hasattr(source, "__arrow_c_stream__") or _is_lazy(source)):
        return None
    if not (_is_lazy(source) or hasattr(source, "columns")):
        raise InputError("A stream can be read once only. Give its rows: pyarrow.table(stream)")
    table = collected(source)
    for number, column in enumerate(table.columns):
        if "_view" in str(column.type) or isinstance(column.type, pa.BaseExtensionType):
            cells = pa.chunked_array(map(plain, column.chunks or [column.combine_chunks()]))
            table = table.set_column(number, table.column_names[number], cells)
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def _is_lazy(source: Any) -> bool:
    return "polars" in sys.modules and isinstance(source, sys.modules["polars"].LazyFrame)


def open_frame(frame: pd.DataFrame, decimal: str | None) -> Source:
    """Named levels of the index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)

    def batches(columns: list[int]) -> Iterator[Batch]:
        size = batch_rows(columns)
        for start in range(0, len(frame), size):
            part = frame if len(frame) <= size else frame.iloc[start : start + size]
            cells = [to_arrow(part.iloc[:, column], decimal) for column in columns]
            blank = _blank(part) if all(map(_has_gaps, cells)) else None
            yield Batch(cells, np.arange(start, start + len(part)), blank)

    return Source("The DataFrame", [str(name).strip() for name in frame.columns], batches)


def _has_gaps(cells: pa.Array) -> bool:
    return bool(cells.null_count or (is_text(cells) and pc.index(cells, "").as_py() >= 0))


def _blank(frame: pd.DataFrame) -> NDArray[np.bool_]:
    rows = np.arange(len(frame))
    for _, series in frame.items():
        cells = series.iloc[rows]
        empty = cells.isna().to_numpy(copy=True)
        if cells.dtype.kind in "OUT":
            empty |= cells.astype(object).where(~empty, "").eq("").to_numpy(dtype=bool)
        rows = rows[empty]
    return np.isin(np.arange(len(frame)), rows)


def to_arrow(series: pd.Series, decimal: str | None = None) -> pa.Array:
    """Cells of mixed types become text one by one, so that none decides another's type."""
    held = series.dtype.categories if isinstance(series.dtype, pd.CategoricalDtype) else series
    if not pd.api.types.is_object_dtype(held) or pd.api.types.infer_dtype(held) == "string":
        try:
            cells = pa.array(series, from_pandas=True)
        except (pa.ArrowException, TypeError):
            pass
        else:
            return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return pa.array([cell_text(cell, decimal) or None for cell in series], pa.string())
