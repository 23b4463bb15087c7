"""Parquet files, alone or as the parts of a table."""

from collections.abc import Container, Iterator
from importlib import import_module

import pyarrow as pa
import pyarrow.parquet as pq

from dprelease.errors import InputError
from dprelease.reading.logs import Part
from dprelease.reading.source import Source, batch_rows, numbered
from dprelease.reading.uncorrected import corrected
from dprelease.schema import fold


def open_parquet(
    label: str, parts: list[Part], logged: dict[str, str] | None, categories: Container[str]
) -> Source:
    """`logged` is the columns by a table's log, each with its name in the parts.

    The `categories`, by folded name, keep the codes in which Parquet stores them, which is quicker.
    """
    import_module("pandas.core.arrays.arrow.extension_types")  # or a period is a bare number
    names = list(logged or ())
    if logged is None:
        with pa.OSFile(str(parts[0].path)) as first:
            names = list(dict.fromkeys([*pq.read_schema(first).names, *parts[0].fixed]))

    def blocks(columns: list[int]) -> Iterator[list[pa.Array]]:
        wanted = [names[column] for column in columns]
        for part in parts:
            yield from _blocks(part, wanted, logged, categories, batch_rows(columns))

    return Source(label, [name.strip() for name in names], lambda c: numbered(blocks(c)))


def _blocks(
    part: Part,
    wanted: list[str],
    logged: dict[str, str] | None,
    categories: Container[str],
    size: int,
) -> Iterator[list[pa.Array]]:
    with pa.OSFile(str(part.path)) as file:
        unit = "us" if corrected() else None  # in nanoseconds, 9999 wraps round to 1816
        metadata = pq.read_metadata(file)
        held = metadata.schema.to_arrow_schema()
        inner = {name: logged[name] if logged else name for name in wanted}
        stored = {name: inner[name] for name in wanted if inner[name] in held.names}
        texts = {field.name for field in held if field.type == pa.string()}
        reader = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=[c for n, c in stored.items() if fold(n) in categories and c in texts],
            pre_buffer=False,
            buffer_size=2**20,
            coerce_int96_timestamp_unit=unit,
        )
        instants = _instants(reader)
        # In a Delta table, a column is empty in the parts that are older than it.
        if logged is None and (absent := set(wanted).difference(stored, part.fixed)):
            raise InputError(f"{part.path} lacks the column {min(absent)!r} of the other parts.")
        start = 0
        for block in reader.iter_batches(size, columns=[*stored.values()], use_threads=False):
            count = len(block)
            if part.kept is not None:
                block = block.filter(part.live(start, count))
            start += count
            cells = {name: block[inner] for name, inner in stored.items()}
            for name in (name for name in stored if stored[name] in instants):
                cells[name] = cells[name].view(pa.timestamp("us", "UTC"))
            yield [
                cells[name] if name in cells else pa.repeat(part.fixed.get(name, ""), len(block))
                for name in wanted
            ]


def _instants(reader: pq.ParquetFile) -> set[str]:
    """Spark and Hive write an instant as INT96, in UTC. Arrow, if asked to, notes its own types."""
    if not corrected() or b"ARROW:schema" in (reader.metadata.metadata or {}):
        return set()
    return {column.path for column in reader.schema if column.physical_type == "INT96"}
