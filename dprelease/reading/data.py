"""Opening a data set's source as its schema describes it."""

from typing import Any

from dprelease.errors import InputError
from dprelease.reading.baskets import open_baskets
from dprelease.reading.formats import as_path, is_path, open_table
from dprelease.reading.rows import RowReader, source_columns
from dprelease.reading.source import Source, find_columns, record_batches
from dprelease.reading.uncorrected import corrected
from dprelease.schema import Schema, fold


def open_data(source: Any, schema: Schema, *, linked: bool = False) -> Source:
    if schema.file.layout and schema.unit.column and is_path(source):
        return open_baskets(as_path(source), schema.unit.column, schema.file)
    # A row of gaps is a person who answered nothing, if the schema allows it to be one.
    required = not all(column.nullable for column in schema.columns.values())
    skip_empty = required or bool(schema.unit.column or schema.weight)
    wanted = source_columns(schema)

    def is_row(names: list[str], cells: list[str], separator: str) -> bool:
        try:
            columns = find_columns("", names, wanted)
            RowReader(schema, str, separator).read(next(record_batches([cells], columns)))
        except InputError:
            return False
        return True

    categories = (c for c in schema.columns.values() if c.listed and not c.source)
    return open_table(
        source,
        wanted,
        schema.file,
        skip_empty=skip_empty,
        count_empty=not (skip_empty or linked) and corrected(),
        ends=schema.unit.ends,
        is_row=is_row,
        listed={fold(column.name): column.categories for column in categories},
    )
