"""An input that the guarantee takes to be public, as the ledger describes it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from dprelease.schema import fold

SCHEMA_ROLES = LOOKUP, NODE_LIST, VALUE_LIST = "lookup", "node list", "list of values"
KNOWN_TOTALS = "table of known totals"  # exact figures of the same data, which a release repeats


@dataclass(frozen=True)
class PublicInput:
    """Get one from `Dataset.public_input`, which refuses private rows."""

    role: str  # such as "joined table"
    name: str | None
    file: str | None  # without its folder; None for a DataFrame, or a list in the schema
    rows: int | None  # None for a file that is not a table
    columns: tuple[str, ...]
    sha256: str  # of a table's cells, whatever their order and format; otherwise of the bytes
    source: Any = field(default=None, repr=False, compare=False)
    lists_units: bool = False  # it is matched to the unit's column, so it is a list of people

    def to_json(self) -> dict[str, Any]:
        described = {key: value for key, value in vars(self).items() if key != "source"}
        return described | {"columns": list(self.columns)}


def lists_in(schema: Mapping[str, Any]) -> Iterator[PublicInput]:
    """The lookups, and the lists of nodes or units, in a schema as `to_dict` gives it."""
    unit = schema["unit"]
    identifier = fold(unit.get("column", ""))
    ends = unit.get("edge") or unit.get("node") or [""]
    for table in (schema, *schema.get("tables", {}).values()):
        for name, column in table.get("columns", {}).items():
            if lookup := column.get("lookup"):
                keyed = identifier in (fold(name), fold(column["from"]))
                yield _listed(LOOKUP, name, lookup, len(lookup), keyed)
            values = column.get("values")
            if fold(name) == fold(ends[0]):
                size = len(values) if values else column["max"] - column["min"] + 1
                yield _listed(
                    NODE_LIST, name, values or [column["min"], column["max"]], size, False
                )
            elif values and fold(name) == identifier:
                yield _listed(VALUE_LIST, name, values, len(values), True)


def _listed(role: str, name: str, content: Any, size: int, lists_units: bool) -> PublicInput:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    return PublicInput(role, name, None, size, (), digest, lists_units=lists_units)
