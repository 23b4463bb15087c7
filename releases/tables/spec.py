"""The document that lists the tables, and the totals that are already public."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from dprelease.documents import explain, read_yaml
from dprelease.errors import InputError
from dprelease.schema import fold

MOST_TABLES = 200
MOST_COLUMNS = 12

SpecSource: TypeAlias = str | PathLike[str] | Mapping[str, Any]
_NAME = re.compile(r"\w([\w .()+-]{0,78}[\w)])?")
_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")  # no file may be so named on Windows


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _columns(given: Any) -> list[Any]:
    """`COL[:BINS]` texts. YAML reads an unquoted `age: 10` as a mapping, which is taken alike."""
    columns: list[Any] = []
    for each in _listed(given):
        if isinstance(each, Mapping):
            for name, bins in each.items():
                spelled = ",".join(map(str, _listed(bins)))
                columns.append(name if bins in (None, "") else f"{name}:{spelled}")
        else:
            columns.append(each)
    return columns


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TableSpec(_Model):
    by: Annotated[list[str], BeforeValidator(_columns)] = Field(max_length=MOST_COLUMNS)
    where: str | None = None
    importance: float = Field(default=1, ge=1e-3, le=1e3)
    title: str | None = None


def _table(given: Any) -> Any:
    return given if isinstance(given, Mapping) else {"by": given}


class Spec(_Model):
    title: str | None = None
    tables: dict[str, Annotated[TableSpec, BeforeValidator(_table)]] = Field(
        min_length=1, max_length=MOST_TABLES
    )
    known: Annotated[list[Any], BeforeValidator(_listed)] = []

    @field_validator("tables")
    @classmethod
    def _check_names(cls, tables: dict[str, TableSpec]) -> dict[str, TableSpec]:
        for name in tables:
            if not _NAME.fullmatch(name) or _DEVICES.fullmatch(fold(name)):
                raise ValueError(
                    f"{name!r:.90} cannot name a file. Use up to 80 letters, digits, spaces, _ "
                    "and -, and put the words for readers under `title`"
                )
        if len(set(map(fold, tables))) < len(tables):
            raise ValueError("names must differ in more than their letter case")
        return tables


def read_spec(source: SpecSource) -> Spec:
    """Files of known totals are looked for beside the document."""
    if not isinstance(source, str | PathLike | Mapping):
        raise InputError("Give the spec as a YAML file, or as a mapping with the key `tables`.")
    fields = source if isinstance(source, Mapping) else read_yaml(Path(source))
    folder = Path() if isinstance(source, Mapping) else Path(source).parent
    try:
        spec = Spec.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"The spec of the tables cannot be used.\n{explain(error)}") from None
    known = [folder / each if isinstance(each, str | PathLike) else each for each in spec.known]
    return spec.model_copy(update={"known": known})
