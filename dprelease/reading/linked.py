"""Finding and reading each table of a linked data set."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dprelease.errors import InputError
from dprelease.reading import databases
from dprelease.reading.data import open_data
from dprelease.reading.formats import as_path, explaining_failures, is_path
from dprelease.reading.paths import COMPRESSED, JSON_LINES, PARQUET, STATISTICS, WORKBOOKS
from dprelease.reading.rows import RowReader, TypedRows, source_columns
from dprelease.reading.source import Batch, Source
from dprelease.schema import CategoryColumn, Column, IntegerColumn, Schema, TextColumn, Unit, fold
from dprelease.schema.links import Identifier

_TABLES = (".csv", ".tsv", ".tab", ".arff", *PARQUET, *JSON_LINES, *STATISTICS, *WORKBOOKS)
_LESS_LIKELY = (".txt", ".dat", ".data", ".tbl", ".psv", ".json")  # drugs.txt may list values
_PLAIN_INTEGER = r"^(0|[1-9][0-9]{0,17})$"


def table_sources(data: Any, schema: Schema) -> dict[str, Any]:
    """What to open for each table: its own file or frame, or the workbook or database of all."""
    if isinstance(data, Mapping):
        offered, place = {str(name): [source] for name, source in data.items()}, "The mapping"
    elif holds_tables(data):
        return dict.fromkeys(schema.tables, data)
    elif is_path(data) and as_path(data).is_dir():
        offered, place = dict(files_by_table(as_path(data))), str(data)
    else:
        raise InputError(
            "A schema with `tables` needs a folder with a file for each table, a workbook, a "
            "SQLite or DuckDB file, a database's URL, or a mapping from names to DataFrames."
        )
    sources = {}
    for name, table in schema.tables.items():
        wanted = fold(table.file.table or name)
        found = [one for key, some in offered.items() if fold(key) == wanted for one in some]
        if not found:
            raise InputError(
                f"{place} has nothing for the table {name!r}. It has: "
                f"{', '.join(offered) or 'no table'}. Name each after its table in the schema."
            )
        if len(found) > 1:
            both = " and ".join(Path(one).name for one in found if is_path(one)) or "two frames"
            raise InputError(f"{place} has {both} for the table {name!r}. Keep one.")
        sources[name] = found[0]
    return sources


def holds_tables(data: Any) -> bool:
    """Whether `data` is one workbook or database, as opposed to a source for each table."""
    with explaining_failures(data):
        if databases.is_database(data):
            return True
    return is_path(data) and as_path(data).suffix.lower() in WORKBOOKS


def files_by_table(folder: Path) -> dict[str, list[Path]]:
    """The files and sub-folders that could be tables, by their names without endings."""
    likely: dict[str, list[Path]] = {}
    others: dict[str, list[Path]] = {}
    with explaining_failures(folder):
        for path in sorted(p for p in folder.iterdir() if not p.name.startswith((".", "_", "~$"))):
            bare = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
            if bare.suffix.lower() in _TABLES:
                likely.setdefault(bare.stem, []).append(path)
            elif bare.suffix.lower() in _LESS_LIKELY or os.path.isdir(path):
                others.setdefault(bare.stem, []).append(path)
    taken = set(map(fold, likely))
    return likely | {name: paths for name, paths in others.items() if fold(name) not in taken}


def open_linked(source: Any, schema: Schema, name: str) -> Source:
    """One of the sources that `table_sources` gave."""
    alone = schema.alone(name)
    if databases.is_database(source):
        return databases.open_database(source, alone.file.table, alone.file.decimal)
    if (
        is_path(source)
        and fold(Path(source).stem) == fold(name)
        and not _names_sheets(source, name)
    ):
        file = alone.file.model_copy(update={"sheet": schema.tables[name].file.sheet})
        alone = alone.model_copy(update={"file": file})  # a workbook of its own, in a folder
    table = open_data(source, alone, linked=True)
    return table if is_path(source) else replace(table, label=f"The DataFrame {name!r}")


def sheet_names(path: Any, *, hidden: bool = True) -> list[str]:
    from dprelease.reading.workbook import sheet_titles

    with explaining_failures(path):
        return sheet_titles(as_path(path), hidden=hidden)


def _names_sheets(path: Any, name: str) -> bool:
    return holds_tables(path) and fold(name) in map(fold, sheet_names(path))


def linked_columns(schema: Schema, name: str) -> list[str]:
    """The columns that a table's source must have, each once."""
    parts = [schema.alone(name), *_identifier_schemas(schema, name)]
    return list({fold(c): c for part in parts for c in source_columns(part)}.values())


class LinkedRowReader:
    """Types batches whose cells are those of `linked_columns`."""

    def __init__(
        self, schema: Schema, name: str, place: Callable[[int], str], separator: str | None
    ) -> None:
        numbers = {fold(column): i for i, column in enumerate(linked_columns(schema, name))}
        self._readers = [
            (RowReader(part, place, separator), [numbers[fold(c)] for c in source_columns(part)])
            for part in (schema.alone(name), *_identifier_schemas(schema, name))
        ]

    def read(self, batch: Batch) -> tuple[TypedRows, list[pa.Array]]:
        """The rows, and each identifier: as integers where that loses nothing, or else as text."""
        rows, *named = (
            reader.read(replace(batch, cells=[batch.cells[number] for number in numbers]))
            for reader, numbers in self._readers
        )
        return rows, [_compact(part.unit) for part in named]


def _compact(identifiers: pa.Array) -> pa.Array:
    if identifiers.type == pa.int64():
        return identifiers
    plain = pc.match_substring_regex(identifiers, _PLAIN_INTEGER).false_count == 0
    return identifiers.cast(pa.int64() if plain else pa.string())


def _identifier_schemas(schema: Schema, name: str) -> list[Schema]:
    """For each identifier of a table, a schema that reads it as its unit."""
    identifiers = schema.links[name].identifiers if name in schema.links else ()
    return [
        Schema.model_construct(
            unit=Unit(column=identifier.column),
            columns=_typed_like_its_domain(schema, name, identifier),
            file=schema.alone(name).file,
        )
        for identifier in identifiers
    ]


def _typed_like_its_domain(schema: Schema, name: str, identifier: Identifier) -> dict[str, Column]:
    """If one table lists it as an integer, then 007 is 7 in all: or one unit would be two."""
    types = {
        column.type
        for table, link in schema.links.items()
        for other in link.identifiers
        if other.domain == identifier.domain and (column := schema.tables[table].find(other.column))
    }
    own = schema.tables[name].find(identifier.column)
    kept = own.model_dump(include={"missing", "source", "prefix", "lookup"}) if own else {}
    kept |= {"name": identifier.column, "nullable": True}
    if "integer" in types:
        return {identifier.column: IntegerColumn(type="integer", **kept)}
    if "category" in types:
        return {
            identifier.column: CategoryColumn(type="category", values=("-",), other="-", **kept)
        }
    return {identifier.column: TextColumn(type="text", **kept)} if own else {}
