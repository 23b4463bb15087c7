"""Frictionless Table Schema, versions 1 and 2: alone, or inside a resource or a data package."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from dprelease.errors import SchemaError
from dprelease.importing.dialects import read_settings
from dprelease.importing.draft import Draft
from dprelease.importing.fields import Field, Kind
from dprelease.importing.foreign import Foreign, Optional, Text, Texts, choose_table

_KINDS: dict[str, Kind] = {
    "string": "text",
    "any": "text",
    "integer": "integer",
    "year": "integer",
    "number": "float",
    "boolean": "boolean",
    "date": "date",
    "yearmonth": "date",
    "datetime": "datetime",
}

# Version 2 may write a value as {"value": ..., "label": ...}. Cells hold the value.
_Value = Annotated[
    Text | None, BeforeValidator(lambda item: item.get("value") if isinstance(item, dict) else item)
]


class _Category(Foreign):
    value: Text | None = None
    label: Optional[str] = None


def _as_category(item: Any) -> Any:
    return item if isinstance(item, dict) else {"value": item}


class _Constraints(Foreign):
    required: bool = False
    minimum: Optional[str] = None
    maximum: Optional[str] = None
    exclusive_minimum: Optional[str] = None
    exclusive_maximum: Optional[str] = None
    enum: list[_Value | list[Any]] | None = None  # an array field lists arrays


class _Field(Foreign):
    name: Text
    type: Text = "any"
    format: Text = "default"
    title: Optional[str] = None
    description: Optional[str] = None
    constraints: _Constraints = _Constraints()
    categories: list[Annotated[_Category, BeforeValidator(_as_category)]] | None = None
    missing_values: list[_Value] | None = None
    true_values: Texts = ()
    false_values: Texts = ()
    decimal_char: Optional[str] = None
    group_char: Optional[str] = None


class _Schema(Foreign):
    fields: list[_Field]
    missing_values: tuple[_Value, ...] = ()
    primary_key: Texts = ()
    foreign_keys: tuple[Any, ...] = ()


class _Dialect(Foreign):
    delimiter: Optional[str] = None
    header: bool = True
    null_sequence: Text | None = None


class _Package(Foreign):
    resources: list[dict[str, Any]]


def read(document: Mapping[str, Any], table: str | None) -> Draft:
    resource = {"schema": document} if "fields" in document else document
    if "resources" in resource:
        resources = enumerate(_Package.model_validate(resource).resources, start=1)
        tables = {str(each.get("name", n)): each for n, each in resources if "schema" in each}
        resource = choose_table(tables, table)
    if isinstance(link := resource.get("schema"), str):
        raise SchemaError(f"The schema is kept in {link!r}. Import that file.")
    schema = _Schema.model_validate(resource.get("schema", {}))
    draft = Draft("a Frictionless Table Schema")
    if isinstance(described := resource.get("dialect", {}), str):
        draft.note(f"The dialect in {described!r} was not read. If need be, add it under `file`.")
        described = {}
    dialect = _Dialect.model_validate(described)
    draft.separator = dialect.delimiter
    read_settings(draft, dialect.unread() | {k: resource[k] for k in ["encoding"] if k in resource})
    draft.note_unread(schema.unread())
    draft.header = [] if dialect.header else [field.name for field in schema.fields]
    for field in schema.fields:
        if field.type in _KINDS:
            draft.fields.append(converted := _convert(field, schema, dialect))
            unread = [*field.unread(), *field.constraints.unread()]
            unread += ["format"] * (field.format not in ("default", "any") and not converted.format)
            draft.note_unread(unread, field.name)
        else:
            draft.leave_out(field.name, f"its type is {field.type!r}")
    draft.note_keys(schema.primary_key, foreign=bool(schema.foreign_keys))
    return draft


def _convert(field: _Field, schema: _Schema, dialect: _Dialect) -> Field:
    kind, limits = _KINDS[field.type], field.constraints
    markers = schema.missing_values if field.missing_values is None else field.missing_values
    pattern = field.format.removeprefix("fmt:")
    comma = field.decimal_char == "," or field.group_char == "."
    return Field(
        field.name,
        kind,
        nullable=not (limits.required or field.name in schema.primary_key),
        at_least=[limits.minimum],
        at_most=[limits.maximum],
        above=limits.exclusive_minimum,
        below=limits.exclusive_maximum,
        values=_values(field),
        truth=dict.fromkeys(field.true_values, "true") | dict.fromkeys(field.false_values, "false"),
        markers=[text for text in (*markers, dialect.null_sequence) if text],
        format=pattern if kind in ("date", "datetime") and "%" in pattern else None,
        decimal="," if comma else "." if kind == "float" or field.group_char == "," else None,
        description=field.description,
        label=field.title,
        labels={c.value: c.label for c in field.categories or () if c.value and c.label},
    )


def _values(field: _Field) -> Sequence[str | None]:
    """`categories` gives the order, and `enum` may narrow it."""
    allowed = [value for value in field.constraints.enum or () if isinstance(value, str)]
    listed = [category.value for category in field.categories or ()]
    if not (listed and allowed):
        return listed or allowed
    return list(filter(set(allowed).__contains__, listed))
