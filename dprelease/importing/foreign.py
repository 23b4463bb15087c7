"""What the readers of all three formats share."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from dprelease.errors import InputError, SchemaError
from dprelease.schema import fold
from dprelease.schema.unit import MAX_ROWS_LIMIT

T = TypeVar("T")

_DESCRIBES = re.compile(
    r"[@$].*|(dc|dct|dcterms|dcat|rdfs|schema|skos|prov):.*|https?://.*|\w+Url|name|title"
    r"|description|example|rdfType|profile|notes|lang|textDirection|csvddfVersion"
)


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, list | dict) else str(value)


def _unless_null(value: Any) -> Any:
    """Map YAML's spellings of null to None, since our loader leaves every scalar as text."""
    return None if value in ("", "~", "null", "Null", "NULL") else _as_text(value)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Optional = Annotated[T | None, BeforeValidator(_unless_null)]
RowLimit = Annotated[int, Field(ge=1, le=MAX_ROWS_LIMIT)]


class Foreign(BaseModel):
    """Part of another tool's document. Keys that it does not declare are kept, to be noted."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="allow")

    def unread(self) -> dict[str, Any]:
        """The settings here that no importer takes. Keys that only describe are not settings."""
        extra = (self.model_extra or {}).items()
        return {key: value for key, value in extra if not _DESCRIBES.fullmatch(key)}


def choose_table(tables: Mapping[str, T], wanted: str | None) -> T:
    """The only table, or the one that is `wanted`: `visits` will do for `clinic.main.visits`."""
    if not tables:
        raise SchemaError("This describes no table.")
    short = re.compile(rf"(.*[./])?{re.escape(fold(wanted or ''))}(\.[ct]sv)?")
    named = [name for name in tables if wanted in (None, name)]
    named = named or [name for name in tables if short.fullmatch(fold(name))]
    if len(named) != 1:
        raise InputError(f"Choose one table with --table (table=), from: {', '.join(tables)}.")
    return tables[named[0]]
