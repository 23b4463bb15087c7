"""What registration adds to a schema: a database's table, and the columns of public tables."""

from typing import Any

import pyarrow as pa

from dprelease.errors import InputError
from dprelease.reading import databases
from dprelease.reading.formats import explaining_failures
from dprelease.reading.linked import open_linked, table_sources
from dprelease.reading.survey import Survey
from dprelease.schema import Schema, fold

_TYPED = (
    (pa.types.is_integer, "integer"),
    (pa.types.is_floating, "float"),
    (pa.types.is_decimal, "float"),
    (pa.types.is_date, "date"),
)


def completed(schema: Schema, data: Any, name: str) -> Schema:
    """`schema` for the data set `name`. Nothing in the result comes from a private row."""
    fields = schema.to_dict()
    if not schema.tables:
        if schema.file.table or not databases.is_database(data):
            return schema
        named = fold(name) in map(fold, databases.table_names(data))
        file = fields.get("file", {}) | {"table": name}
        return Schema.from_dict(fields | {"file": file}) if named else schema
    for table, source in table_sources(data, schema).items():
        if (described := schema.tables[table]).public and (
            not described.columns or (described.key and not described.find(described.key))
        ):
            wanted = [described.key] if described.columns and described.key else None
            found = _public_columns(source, schema, table, wanted)
            fields["tables"][table]["columns"] = found | fields["tables"][table].get("columns", {})
    return Schema.from_dict(fields)


def _public_columns(
    source: Any, schema: Schema, name: str, wanted: list[str] | None
) -> dict[str, Any]:
    if hasattr(source, "sparkSession") and hasattr(source, "toArrow"):
        source = source.toArrow()
    with explaining_failures(source):
        table = open_linked(source, schema, name)
        names = wanted or [column for column in table.names if column]
        if not names:
            raise InputError(f"{table.label} has no named column.")
        surveys = {column: Survey.start(table.separator) for column in names}
        typed: dict[str, str] = {}
        for batch in table.batches(table.find(names)):
            for column, cells in zip(names, batch.cells, strict=True):
                if kind := next((kind for test, kind in _TYPED if test(cells.type)), None):
                    typed[column] = kind
                else:
                    surveys[column].add(cells)
    specs = {c: {"type": typed[c]} if c in typed else _spec(surveys[c]) for c in names}
    return {column: spec | {"nullable": True} for column, spec in specs.items()}


def _spec(survey: Survey) -> dict[str, Any]:
    """The plainest type that fits every cell under the schema's own file options, or else text."""
    for reading in survey.readings:
        column, style = reading.reader.column, reading.reader.style
        plain = not (style.decimal or style.percent or getattr(column, "format", None))
        if plain and reading.low is not None and not survey.marks:
            dated = column.temporal and reading.whole_days and not survey.offsets
            return {"type": "date" if dated else column.type}
    return {"type": "text"}
