"""CSV on the Web (W3C, 2015), with the privacy terms of CSVW-EO."""

import re
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BeforeValidator, model_validator
from pydantic.alias_generators import to_camel

from dprelease.errors import SchemaError
from dprelease.importing.dialects import read_settings
from dprelease.importing.draft import Draft
from dprelease.importing.fields import Field, Kind
from dprelease.importing.foreign import Foreign, Optional, RowLimit, Text, Texts, choose_table
from dprelease.schema import fold

# Each integer type with the bounds that it implies, where those are small enough to be of use.
_INTEGERS: dict[str, tuple[str | None, str | None]] = {
    **dict.fromkeys(("integer", "long", "int", "short", "gYear"), (None, None)),
    **dict.fromkeys(
        ("nonNegativeInteger", "unsignedLong", "unsignedInt", "unsignedShort"), ("0", None)
    ),
    "positiveInteger": ("1", None),
    "nonPositiveInteger": (None, "0"),
    "negativeInteger": (None, "-1"),
    "byte": ("-128", "127"),
    "unsignedByte": ("0", "255"),
}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_INTEGERS, "integer"),
    **dict.fromkeys(("decimal", "double", "float", "number"), "float"),
    **dict.fromkeys(("dateTime", "datetime", "dateTimeStamp"), "datetime"),
    **dict.fromkeys(("date", "gYearMonth"), "date"),
    **dict.fromkeys(("string", "normalizedString", "token", "language", "anyURI", "any"), "text"),
    "boolean": "boolean",
}
_TIME_CODES = {
    "yyyy": "%Y", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d", "HH": "%H", "mm": "%M", "ss": "%S",
    "S": "%f", "X": "%z", "x": "%z", "T": "T",
}  # fmt: skip
_INHERITED = ("datatype", "default", "null", "required", "separator")
_PREFIX = re.compile(r"(csvw(-eo|-safe)?|dp):((public|bounds)\.)?")
_ALTERNATIVES = re.compile(r"\^?(?:\(([\w |-]+)\)|([\w |-]+))\$?")


def term(key: object) -> str:
    """A key without the prefix of its vocabulary."""
    return _PREFIX.sub("", str(key), count=1)


class _Terms(Foreign):
    @model_validator(mode="before")
    @classmethod
    def _strip_prefixes(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        # Only here does null mean something: that no character quotes.
        return {term(key): v for key, v in given.items() if v is not None or key == "quoteChar"}


class _Facets(_Terms):
    """Constraints on values, which CSVW puts in the datatype and CSVW-EO on the column."""

    format: Text | dict[str, Text] = ""
    minimum: Optional[str] = None
    maximum: Optional[str] = None
    min_inclusive: Optional[str] = None
    max_inclusive: Optional[str] = None
    min_exclusive: Optional[str] = None
    max_exclusive: Optional[str] = None


class _Datatype(_Facets):
    base: Text = "string"


def _as_datatype(given: Any) -> Any:
    return {"base": given} if isinstance(given, str) else given


def _in_every_language(titles: Any) -> Any:
    if not isinstance(titles, dict):
        return titles
    return [
        text for part in titles.values() for text in (part if isinstance(part, list) else [part])
    ]


class _Inherited(_Terms):
    """What a column takes from its schema, table or group, unless it has its own."""

    datatype: Annotated[_Datatype, BeforeValidator(_as_datatype)] = _Datatype()
    default: Text = ""
    null: Texts = ()
    required: bool = False
    separator: Optional[str] = None


class _Predicate(_Terms):
    partition_value: Text | None = None


class _Partition(_Terms):
    predicate: _Predicate = _Predicate()


class _Column(_Inherited, _Facets):
    name: Text = ""
    titles: Annotated[Texts, BeforeValidator(_in_every_language)] = ()
    virtual: bool = False
    suppress_output: bool = False
    privacy_id: bool = False
    key_values: tuple[Text | None, ...] = ()
    public_keys: tuple[Text | None, ...] = ()  # the same, as CSVW-EO's examples spell it
    partitions: tuple[_Partition, ...] = ()
    exhaustive_keys: bool = False
    exhaustive_partitions: bool = False
    invariant_public_keys: bool = True
    max_contributions: Optional[str] = None  # within one group, unlike the table's
    max_groups_per_unit: Optional[str] = None

    @property
    def label(self) -> str:
        return unquote(self.name) or next(iter(self.titles), "")


class _Schema(_Inherited):
    columns: list[_Column]
    primary_key: Texts = ()
    foreign_keys: tuple[Any, ...] = ()


class _Dialect(_Terms):
    delimiter: Optional[str] = None
    header: bool = True
    header_row_count: Optional[int] = None


class _Table(_Inherited):
    url: Text = ""
    table_schema: _Schema | None = None
    dialect: _Dialect | None = None
    privacy_unit: Optional[str] = None
    max_contributions: Optional[RowLimit] = None
    max_length: Optional[str] = None  # a number of rows; in a datatype, the length of a cell
    public_length: Optional[str] = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_links(cls, given: Any) -> Any:
        for key in ("tableSchema", "dialect") if isinstance(given, Mapping) else ():
            if isinstance(given.get(key), str):
                raise ValueError(f"`{key}` is kept in {given[key]!r}. Put its content here.")
        return given


class _Group(_Table):
    tables: tuple[_Table, ...] = ()


def read(document: Mapping[str, Any], table: str | None) -> Draft:
    bare = "columns" in document
    group = _Group.model_validate({**document, "tableSchema": document} if bare else document)
    tables = {each.url or str(n): each for n, each in enumerate(group.tables, start=1)}
    chosen = choose_table(tables, table) if tables else group
    if (schema := chosen.table_schema or group.table_schema) is None:
        raise SchemaError("This table has no `tableSchema`.")
    dialect = chosen.dialect or group.dialect or _Dialect()
    headed = dialect.header if dialect.header_row_count is None else dialect.header_row_count > 0
    draft = Draft("CSVW metadata", separator=dialect.delimiter, max_rows=chosen.max_contributions)
    read_settings(draft, dialect.unread() | {"headerRowCount": dialect.header_row_count or 0})
    levels = [schema] if bare else [group, chosen, schema]
    own = {to_camel(name) for name in _Group.model_fields} if bare else set()  # one level is all
    draft.note_unread(key for level in levels for key in level.unread() if key not in own)
    inherited = {
        key: getattr(level, key)
        for level in (group, chosen, schema)
        for key in level.model_fields_set.intersection(_INHERITED)
    }
    stored = [column for column in schema.columns if not column.virtual]
    for column in stored:
        unset = {key: part for key, part in inherited.items() if key not in column.model_fields_set}
        _add(draft, column.model_copy(update=unset), headed)
    draft.header = (
        [] if headed else [column.label or f"_col.{n}" for n, column in enumerate(stored, 1)]
    )
    _identify(draft, chosen.privacy_unit, [column.label for column in stored if column.privacy_id])
    draft.note_keys(schema.primary_key, foreign=bool(schema.foreign_keys))
    if chosen.max_length or chosen.public_length:
        draft.note_size()
    return draft


def _identify(draft: Draft, unit: str | None, flagged: list[str]) -> None:
    draft.identifiers = [unit] if unit else flagged
    for name in flagged if unit else ():
        if fold(name) != fold(unit or ""):
            draft.fields = [field for field in draft.fields if field.name != name]
            draft.leave_out(name, "it identifies someone, but is not the `privacyUnit`")


def _add(draft: Draft, column: _Column, headed: bool) -> None:
    name, base = column.label, column.datatype.base.removeprefix("xsd:")
    if not name:
        draft.note("A column with neither a name nor a title is left out.")
    elif column.suppress_output and not column.privacy_id:
        draft.leave_out(name, "it has `suppressOutput`")
    elif column.separator:
        draft.leave_out(name, "each of its cells is a list")
    elif base not in _KINDS:
        draft.leave_out(name, f"its type is {base!r}")
    else:
        field = _convert(column, base)
        if headed and column.titles and fold(name) not in map(fold, column.titles):
            field.header = column.titles[0]
        _read_format(draft, field, column.datatype.format or column.format)
        _read_keys(draft, field, column)
        draft.note_unread([*column.unread(), *column.datatype.unread()], name)
        draft.fields.append(field)


def _convert(column: _Column, base: str) -> Field:
    low, high = _INTEGERS.get(base, (None, None))
    facets = column.datatype, column
    return Field(
        column.label,
        _KINDS[base],
        nullable=not column.required,
        at_least=[low, *(bound for f in facets for bound in (f.minimum, f.min_inclusive))],
        at_most=[high, *(bound for f in facets for bound in (f.maximum, f.max_inclusive))],
        above=column.datatype.min_exclusive or column.min_exclusive,
        below=column.datatype.max_exclusive or column.max_exclusive,
        markers=column.null,
        replacement=column.default if column.default not in ("", *column.null) else None,
    )


def _read_format(draft: Draft, field: Field, format: str | dict[str, str]) -> None:
    """Read a `format`: number separators, `Y|N`, a date pattern or a regex, by the type."""
    marks = format if isinstance(format, dict) else {"pattern": format}
    pattern = marks.get("pattern", "")
    if field.kind in ("integer", "float"):
        comma = marks.get("decimalChar") == "," or marks.get("groupChar") == "."
        field.decimal = "," if comma else "." if field.kind == "float" else None
        if "%" in pattern:
            draft.file["percent"] = "1"
    elif field.kind == "boolean" and pattern.count("|") == 1:
        field.truth = dict(zip(pattern.split("|"), ("true", "false"), strict=True))
    elif field.kind == "text" and "|" in pattern and (match := _ALTERNATIVES.fullmatch(pattern)):
        field.values = (match[1] or match[2]).split("|")
    elif field.kind in ("date", "datetime") and pattern:
        try:
            field.format = re.sub(r"([A-Za-z])\1*|'", _time_code, pattern)
        except KeyError:
            draft.note(f"{field.name!r}: the pattern {pattern!r} is not known. Add a `format`.")
    elif pattern:
        draft.note_unread(["format"], field.name)


def _time_code(letters: re.Match[str]) -> str:
    run = letters[0]
    return "" if run == "'" else _TIME_CODES[run[0] if run[0] in "SXx" else run]


def _read_keys(draft: Draft, field: Field, column: _Column) -> None:
    parts = [partition.predicate.partition_value for partition in column.partitions]
    keys = column.key_values or column.public_keys
    if column.privacy_id:
        return
    if not column.invariant_public_keys:
        draft.note(f"{field.name!r}: its keys depend on who is in the data, so are not imported.")
    elif keys or any(parts):
        field.values = keys or parts
        field.exhaustive = column.exhaustive_keys if keys else column.exhaustive_partitions
    elif parts:
        draft.note(f"{field.name!r}: its ranges are not imported. A release chooses its own bins.")
    if column.max_contributions or column.max_groups_per_unit:
        draft.note_group_limits(field.name)
