"""Reading a foreign schema, and telling which kind it is."""

import json
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dprelease.documents import explain, read_text, read_yaml
from dprelease.errors import InputError, SchemaError
from dprelease.importing import csvw, frictionless, smartnoise
from dprelease.importing.draft import Draft, Imported
from dprelease.release import choose

FORMATS: dict[str, Callable[[Mapping[str, Any], str | None], Draft]] = {
    "smartnoise": smartnoise.read,
    "frictionless": frictionless.read,
    "csvw": csvw.read,
}


def import_schema(
    source: str | PathLike[str] | Mapping[str, Any],
    *,
    format: str | None = None,
    table: str | None = None,
    unit: str | None = None,
    max_rows: int | None = None,
) -> Imported:
    """Convert SmartNoise or Lomas YAML, a Frictionless Table Schema, or CSVW metadata.

    The result is a draft. Nothing that the source links to is opened.

    Parameters
    ----------
    source : path or mapping
        The other tool's schema.
    format : str, optional
        One of `FORMATS`. By default it is told from the content.
    table : str, optional
        The table to take, if the source has several.
    unit : str, optional
        "row", or the column that identifies a person, in place of what the source says.
    max_rows : int, optional
        The most rows that one unit keeps.

    Examples
    --------
    >>> from dprelease.importing import import_schema
    >>> age = {"name": "age", "type": "integer", "constraints": {"minimum": 0, "maximum": 99}}
    >>> draft = import_schema({"fields": [age]}, unit="row")
    >>> draft.schema.confirmed().column("age").max
    99
    """
    document = source if isinstance(source, Mapping) else _load(Path(source))
    name, read = choose(FORMATS, format or _recognize(document), "format")
    try:
        draft = read(document, table)
    except ValidationError as error:
        raise SchemaError(f"This cannot be read as {name}.\n{explain(error)}") from None
    return draft.finish(unit, max_rows)


def _load(path: Path) -> Mapping[str, Any]:
    if not path.suffix.lower().startswith(".json"):
        return read_yaml(path)
    text = read_text(path)
    try:
        document = json.loads(text, parse_int=str, parse_float=str)  # as typed, like our YAML
    except (ValueError, RecursionError) as error:
        hint = " If it is data in JSON Lines, name it .jsonl." * ("Extra data" in str(error))
        raise InputError(f"{path} is not valid JSON: {error}.{hint}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return document


def _recognize(document: Mapping[str, Any]) -> str:
    keys = set(map(csvw.term, document))
    if isinstance(document.get("fields"), list) or keys & {"resources", "schema"}:
        return "frictionless"
    if keys & {"tableSchema", "tables", "@context"} or isinstance(document.get("columns"), list):
        return "csvw"
    if "unit" in keys:
        raise InputError("This is a dprelease schema already. Give it to `init`.")
    return "smartnoise"
