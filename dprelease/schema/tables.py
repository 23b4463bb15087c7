"""What describes one table: its columns, its file and, among linked tables, its key and parent."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from dprelease.schema.columns import Column, Model, Text, fold

MAX_COLUMNS = 2_000
TYPES = ("integer", "float", "category", "datetime", "date", "text")


class FileOptions(Model):
    """How the data file is written, for what the reader cannot tell by itself."""

    separator: Annotated[str, Field(pattern=r"^[\t -!#-~]$")] | None = None
    header: tuple[Text, ...] = ()  # the column names, for a file that has none
    layout: Literal["fimi", "spmf", "items"] | None = None  # one basket or sequence to a line
    quotes: Literal["strict", "none"] | None = None  # how " is read in CSV and its kin
    decimal: Literal[".", ","] | None = None
    percent: Annotated[Literal["1", "100"], BeforeValidator(str)] | None = None  # what 100% is
    sheet: Text | None = None
    table: Text | None = None  # in a database
    missing: tuple[Text, ...] = ()  # further spellings of an empty cell, in every column

    @field_validator("separator", mode="before")
    @classmethod
    def _read_separator(cls, text: Any) -> Any:
        names = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
        return names.get(text.lower(), text) if isinstance(text, str) else text


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class Described(Model):
    """The keys that a one-table schema shares with each of several linked tables."""

    columns: dict[str, Annotated[Column, Field(discriminator="type")]] = Field(
        default={}, max_length=MAX_COLUMNS
    )
    file: FileOptions = FileOptions()
    survey_weight: Text | None = None  # the column of how many people a respondent stands for
    impossible: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()  # predicates

    def find(self, name: str | None) -> Column | None:
        """The column called `name` in any letter case, if it is listed."""
        if name is None or name in self.columns:
            return self.columns.get(name or "")
        wanted = fold(str(name))
        return next((c for c in self.columns.values() if fold(c.name) == wanted), None)

    @model_validator(mode="before")
    @classmethod
    def _name_columns(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or not isinstance(fields.get("columns"), Mapping):
            return fields
        weight = fold(str(fields["weight"])) if fields.get("weight") else None
        named = {
            str(name).strip(): _named(str(name).strip(), spec)
            for name, spec in fields["columns"].items()
            if fold(str(name)) != weight
        }
        if len(named) < sum(fold(str(name)) != weight for name in fields["columns"]):
            raise ValueError("columns: names must be distinct, whatever their outer spaces")
        return {**fields, "columns": named}

    @field_validator("columns")
    @classmethod
    def _check_names(cls, columns: dict[str, Column]) -> dict[str, Column]:
        check_distinct(list(columns))
        return columns

    @model_validator(mode="after")
    def _check_survey_keys(self) -> Self:
        weight: Any = self.find(self.survey_weight)
        if self.survey_weight is not None and not (
            weight and weight.numeric and weight.bounded and not weight.nullable
        ):
            raise ValueError(
                f"`survey_weight` needs {self.survey_weight!r} under `columns`, as a number with "
                "`min` and `max` that is not nullable"
            )
        if weight and (weight.low < 0 or weight.high <= 0):
            raise ValueError("`survey_weight` needs a `min` of 0 or more, and a `max` above 0")
        if not all(self.impossible):
            raise ValueError("`impossible` holds an empty predicate")
        return self


class Parent(Model):
    table: Text
    by: Text | None = None  # the child's column that holds the parent's key; by default, its name

    @model_validator(mode="before")
    @classmethod
    def _read_name(cls, value: Any) -> Any:
        return {"table": value} if isinstance(value, str) else value


class LinkedTable(Described):
    key: Text | None = None
    parent: Parent | None = None
    public: bool = False

    @model_validator(mode="before")
    @classmethod
    def _read_empty(cls, value: Any) -> Any:
        return {} if value in ("", None) else value

    @field_validator("key", mode="before")
    @classmethod
    def _check_single_key(cls, key: Any) -> Any:
        if isinstance(key, list | tuple):
            raise ValueError("a key is one column. Leave it out if no table has this one as parent")
        return key

    @model_validator(mode="after")
    def _check_file(self) -> Self:
        if self.file.layout:
            raise ValueError("`file.layout` is for a schema of one table")
        return self


def check_distinct(names: list[str]) -> None:
    folded = set(map(fold, names))
    if "" in folded or len(folded) < len(names):
        raise ValueError("names must be distinct in any letter case, and not empty")


def _named(name: str, spec: Any) -> Any:
    if isinstance(spec, Column):
        return spec.model_copy(update={"name": name})
    if not isinstance(spec, Mapping):
        raise ValueError(f"columns.{name}: describe it as in {{type: integer, min: 0, max: 100}}")
    kind = fold(str(spec.get("type", "")))
    if kind not in TYPES:
        raise ValueError(f"columns.{name}: `type` must be one of {', '.join(TYPES)}")
    return {**spec, "name": name, "type": kind}
