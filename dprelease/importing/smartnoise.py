"""SmartNoise SQL metadata, and the flat dialect that Lomas made of it."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from dprelease.errors import SchemaError
from dprelease.importing.draft import Draft
from dprelease.importing.fields import Field, Kind
from dprelease.importing.foreign import Foreign, Optional, RowLimit, Text, choose_table

_KINDS: dict[str, Kind] = {
    "int": "integer",
    "float": "float",
    "string": "text",
    "boolean": "boolean",
    "datetime": "datetime",
}
_SAFEGUARDS = {
    "sample_max_ids": "a unit's rows are always cut to its limit",
    "censor_dims": "values that are not listed always pass a noisy threshold",
    "clamp_columns": "values are always clamped to their bounds",
}


class _Column(Foreign):
    type: Text = "unknown"
    lower: Optional[str] = None
    upper: Optional[str] = None
    sensitivity: Optional[str] = None
    nullable: Optional[bool] = None
    missing_value: Optional[str] = None
    private_id: bool = False
    categories: list[Text | None] | None = None
    max_influenced_partitions: Optional[str] = None
    max_partition_contributions: Optional[str] = None


class _Options(Foreign):
    row_privacy: bool = False
    max_ids: RowLimit = 1
    rows: Optional[str] = None
    rows_exact: Optional[str] = None
    sample_max_ids: bool = True
    censor_dims: bool = True
    clamp_columns: bool = True
    clamp_counts: bool = False
    use_dpsu: bool = False


def read(document: Mapping[str, Any], table: str | None) -> Draft:
    lomas = bool({"max_ids", "row_privacy", "rows"} & document.keys()) and "columns" in document
    if lomas:
        settings, described = {"censor_dims": False, **document}, document["columns"]
    else:
        # Options stand beside the columns, and a column may have an option's name.
        chosen = choose_table(_tables(document), table)
        described = {str(k): part for k, part in chosen.items() if isinstance(part, Mapping)}
        settings = {key: part for key, part in chosen.items() if not isinstance(part, Mapping)}
    options = _Options.model_validate(settings)
    draft = Draft("Lomas metadata" if lomas else "SmartNoise metadata")
    for name, column in TypeAdapter(dict[str, _Column]).validate_python(described).items():
        _add(draft, name, column, nullable=not lomas)
    if draft.identifiers or options.row_privacy:
        draft.max_rows = options.max_ids
    if draft.identifiers and options.row_privacy:
        draft.note("`row_privacy` is set beside a `private_id`. The identifier is the safer unit.")
    _note_options(draft, options)
    draft.note_unread(key for key in options.unread() if key != "columns")
    return draft


def _tables(document: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    tables = {
        ".".join(str(name) for name in (collection, schema, table) if name): described
        for collection, schemas in _parts(document)
        for schema, within in _parts(schemas)
        for table, described in _parts(within)
        if _parts(described)
    }
    if not tables:
        raise SchemaError(
            "This is no schema that can be imported. SmartNoise metadata nests a collection, a "
            "schema, a table and its columns; Frictionless has `fields`; CSVW has `tableSchema`."
        )
    return tables


def _parts(level: Mapping[str, Any]) -> list[tuple[str, Mapping[str, Any]]]:
    return [(key, part) for key, part in level.items() if isinstance(part, Mapping)]


def _add(draft: Draft, name: str, column: _Column, *, nullable: bool) -> None:
    if column.private_id:
        draft.identifiers.append(name)
        return
    if (kind := _KINDS.get(column.type.lower())) is None:
        draft.leave_out(name, f"its type is {column.type!r}")
        return
    if column.sensitivity:
        draft.note(f"{name!r}: `sensitivity` is not imported. Noise follows from the bounds alone.")
    if column.max_influenced_partitions or column.max_partition_contributions:
        draft.note_group_limits(name)
    draft.note_unread(column.unread(), name)
    draft.fields.append(
        Field(
            name,
            kind,
            nullable=nullable if column.nullable is None else column.nullable,
            at_least=[column.lower],
            at_most=[column.upper],
            values=column.categories,
            replacement=column.missing_value,
        )
    )


def _note_options(draft: Draft, options: _Options) -> None:
    for option, instead in _SAFEGUARDS.items():
        if not getattr(options, option):
            draft.note(f"`{option}` is off in the source, but here {instead}.")
    for option in ("clamp_counts", "use_dpsu"):
        if getattr(options, option):
            draft.note(f"`{option}` is not imported: it is about a release, not about the data.")
    if options.rows or options.rows_exact:
        draft.note_size()
