"""Small tables that have no schema: hierarchies, workloads and the like."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.errors import InputError
from dprelease.reading.cells import as_text
from dprelease.reading.formats import explaining_failures, open_table
from dprelease.reading.frames import to_arrow
from dprelease.reading.values import BadRow, ColumnReader
from dprelease.schema import Column, fold
from dprelease.schema.lookups import read_lookup as read_lookup
from dprelease.schema.schema import FileOptions


def read_text_table(source: Any, *, header: bool = True) -> pd.DataFrame:
    """A file or DataFrame with every cell as text without outer spaces; "" where empty.

    Without a `header`, every line that holds anything is a row, and columns are numbered from 0.
    """
    with explaining_failures(source):
        table = open_table(source, (), FileOptions(), skip_empty=False, header=header)
        batches = [batch.cells for batch in table.batches(list(range(len(table.names))))]
        columns = [
            pa.chunked_array([as_text(cells[number]) for cells in batches], pa.string())
            for number in range(len(table.names))
        ]
    frame = pa.table(columns, names=[str(number) for number in range(len(columns))]).to_pandas()
    used = [bool(name or frame.iloc[:, i].ne("").any()) for i, name in enumerate(table.names)]
    frame = frame.set_axis(table.names, axis=1).loc[:, used]
    return frame if header else frame.set_axis(range(frame.shape[1]), axis=1)


def read_values(cells: pd.Series, column: Column) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """`cells` as engines would hold them, but not clamped, and where they are null.

    A category that `column` does not list is −1.
    """
    array = to_arrow(cells)
    reader = ColumnReader(column, missing=frozenset(map(fold, column.missing)))
    try:
        values, null = reader.read(array)
    except BadRow as bad:
        raise InputError(f"Row {bad.row + 1}, {bad.explain(str(cells.name), array)}") from None
    return np.array(values), null
