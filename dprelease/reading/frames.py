"""Sources whose columns already have types: DataFrames, Arrow tables and Parquet."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from dprelease.errors import InputError
from dprelease.files import note_input
from dprelease.reading.cells import cell_text
from dprelease.reading.logs import DELTA, Part, delta_parts, log_of, refuse_logged
from dprelease.reading.source import Batch, Source, batch_rows


def open_frame(frame: pd.DataFrame, decimal: str | None, *, skip_empty: bool) -> Source:
    """Named levels of the index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)

    def batches(columns: list[int]) -> Iterator[Batch]:
        size = batch_rows(columns)
        for start in range(0, len(frame), size):
            part = frame if len(frame) <= size else frame.iloc[start : start + size]
            cells = [to_arrow(part.iloc[:, column], decimal) for column in columns]
            position = np.arange(start, start + len(part))
            if skip_empty and _may_have_empty_rows(cells):
                keep = ~(part.isna() | part.astype(object).eq("")).all(axis=1).to_numpy()
                cells, position = [column.filter(keep) for column in cells], position[keep]
            yield Batch(cells, position)

    return Source("The DataFrame", [str(name).strip() for name in frame.columns], batches)


def _may_have_empty_rows(cells: list[pa.Array]) -> bool:
    return all(column.null_count for column in cells)


def to_arrow(series: pd.Series, decimal: str | None = None) -> pa.Array:
    """Cells of mixed types become text one by one, so that none decides another's type."""
    held = series.dtype.categories if isinstance(series.dtype, pd.CategoricalDtype) else series
    if not pd.api.types.is_object_dtype(held) or pd.api.types.infer_dtype(held) == "string":
        try:
            cells = pa.array(series, from_pandas=True)
        except (pa.ArrowException, TypeError):
            pass
        else:
            if isinstance(cells, pa.ChunkedArray):
                cells = cells.combine_chunks()
            values = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
            if not isinstance(values.type, pa.BaseExtensionType) and values.type != pa.float16():
                return cells
    return pa.array([cell_text(cell, decimal) or None for cell in series], pa.string())


def parquet_files(path: Path) -> list[Path]:
    """The file itself, or the live parts in a folder as Spark and others write them."""
    return [part.path for part in _parts(path)[0]]


def _parts(path: Path) -> tuple[list[Part], list[str] | None]:
    """The parts in a fixed order, and the names of the columns if a log gives them."""
    if not path.is_dir():
        return [Part(path)], None
    if log_of(path) == DELTA:
        return delta_parts(path)
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".parquet", ".pq")
        and file.is_file()
        and not any(name.startswith((".", "_")) for name in file.relative_to(path).parts)
    )
    refuse_logged(path, files)
    if not files:
        raise InputError(f"{path} is a folder with no .parquet files. Name the data file itself.")
    return [Part(note_input(file), _folder_cells(file.relative_to(path))) for file in files], None


def _folder_cells(file: Path) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in file.parts[:-1] if "=" in name)
    return {
        unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for name, value in pairs
    }


def open_parquet(path: Path) -> Source:
    """Folders named `column=value` give that column to the parts inside them."""
    import pyarrow.parquet as pq

    parts, logged = _parts(path)
    names = logged or []
    if logged is None:
        with pa.OSFile(str(parts[0].path)) as first:
            names = list(dict.fromkeys([*pq.read_schema(first).names, *parts[0].fixed]))

    def batches(columns: list[int]) -> Iterator[Batch]:
        wanted, done = [names[column] for column in columns], 0
        for part in parts:
            with pa.OSFile(str(part.path)) as file:
                reader, start = pq.ParquetFile(file, pre_buffer=False, buffer_size=2**20), 0
                stored = [name for name in wanted if name in reader.schema_arrow.names]
                # In a Delta table, a column is empty in the parts that are older than it.
                if logged is None and (absent := set(wanted).difference(stored, part.fixed)):
                    raise InputError(
                        f"{part.path} lacks the column {min(absent)!r} of the other parts."
                    )
                for block in reader.iter_batches(
                    batch_rows(columns), columns=stored, use_threads=False
                ):
                    live = part.live(start, len(block))
                    start, size = start + len(block), int(live.sum())
                    block = block if size == len(block) else block.filter(live)
                    cells = [
                        block[name] if name in stored else pa.repeat(part.fixed.get(name, ""), size)
                        for name in wanted
                    ]
                    yield Batch(cells, np.arange(done, done + size))
                    done += size

    return Source(str(path), [name.strip() for name in names], batches)
