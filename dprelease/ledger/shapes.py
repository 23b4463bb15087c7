"""What readers of a verified history may rely on. Anyone can write an export with good hashes."""

from datetime import datetime
from typing import Any

from dprelease.ledger.chain import Entry
from dprelease.ledger.history import SESSION, STREAM, columns_of
from dprelease.mechanisms.cost import exact

_TEXT = str | None
_BUDGET = {"epsilon": _TEXT, "rho": _TEXT, "delta": str, "mode": str}
_COLUMN = {"type": str, "values": list | None}
_PROFILE = {
    "budget": _BUDGET,
    "unit": {"text": str, "kind": str, "max_rows": int, "parallel": bool, "periods": dict | None},
    "schema": {"columns": dict},
    "column_order": [str],
    "public": bool,
    "version": int,
    "epoch": int,
}
_CHARGE = {
    **dict.fromkeys(("family", "method", "unit"), str),
    **dict.fromkeys(("name", "purpose", "where", "allocation", "guarantee", "software"), _TEXT),
    "parameters": dict,
    "table": _TEXT,
    "max_rows": int | _TEXT,
    "public": bool,
}
_PUBLIC_INPUT = {
    **dict.fromkeys(("role", "sha256"), str),
    **dict.fromkeys(("name", "file"), _TEXT),
    "rows": int | None,
    "columns": [str],
    "lists_units": bool,
}
_OUTPUT = {
    "charge": int,
    "details": dict,
    "noise": [{"name": str, "times": int}],
    "output": {"rows": int, "csv_sha256": str, "parquet_sha256": str},
}
_SHAPES: dict[str, dict[str, Any]] = {
    "register": _PROFILE,
    "update": _PROFILE | {"changed": [str], "appended": bool},
    "allocate": {"allocation": str, "budget": _BUDGET},
    "charge": _CHARGE,
    "result": _OUTPUT,
    "feed": _OUTPUT | {"late_rows": bool},
    "lost": {"charge": int, "reason": str},
    "note": {"activity": str, "purpose": _TEXT},
}


def well_formed(entry: Entry) -> bool:
    """May also raise, as any look-up in a malformed entry may."""
    shape = _SHAPES[entry["kind"]] | {"number": int, "dataset": str, "who": str}
    return (
        _fits(entry, shape)
        and datetime.fromisoformat(entry["when"]).tzinfo is not None
        and entry.get("status", "external") in ("external", STREAM, SESSION)
        and _fits(entry.get("public_inputs", []), [_PUBLIC_INPUT])
        and exact(entry.get("local_epsilon", 0)) >= 0
        and ("schema" not in shape or _describes_data(entry))
    )


def _describes_data(profile: Entry) -> bool:
    unit = profile["unit"]
    return (
        profile["schema"]["columns"].keys() == set(profile["column_order"])
        and _fits(profile.get("table_order", []), [[str]])
        and all(_fits(column, _COLUMN) for column in columns_of(profile).values())
        and (not unit["periods"] or len(unit["period_labels"]) == len(unit["periods"]["edges"]) - 1)
    )


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_fits(value.get(k), s) for k, s in shape.items())
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    return isinstance(value, shape)
