"""The inputs that a history takes to be public."""

from contextlib import suppress
from typing import Any, NamedTuple

from dprelease.ledger.accounts import PROFILE_KINDS
from dprelease.ledger.chain import Entry


class Assumed(NamedTuple):
    """A public input as `PublicInput.to_json` gives it, and the entries that rest on it."""

    public: dict[str, Any]
    entries: list[Entry]


def inputs_of(entry: Entry) -> list[dict[str, Any]]:
    """An input from before the gate is known by its digest alone, and is marked `unchecked`."""
    if entry["kind"] in PROFILE_KINDS:
        from dprelease.release.public_input import lists_in  # a plain listing loads no pandas

        with suppress(AttributeError, KeyError, TypeError):  # an export may hold any schema
            listed = [public.to_json() for public in lists_in(entry["schema"])]
            return [*listed, *entry.get("public_inputs", ())]
    if entry["kind"] != "charge" or entry.get("external"):
        return []
    if "public_inputs" in entry:
        return list(entry["public_inputs"])
    tables, validation = map(entry["parameters"].get, ("tables", "validation_sha256"))
    found = [("joined table", *pair) for pair in tables.items()] if isinstance(tables, dict) else []
    found += [("validation set", None, validation)] if validation else []
    return [
        {"role": role, "name": name, "sha256": str(digest), "unchecked": True}
        for role, name, digest in found
    ]


def describe(public: dict[str, Any]) -> str:
    """Such as `joined table regions (regions.csv, 12 rows)`."""
    rows = public.get("rows")
    facts = [public.get("file"), None if rows is None else f"{rows:,} row{'s' * (rows != 1)}"]
    said = ", ".join(filter(None, facts))
    return " ".join(filter(None, [public["role"], public.get("name"), said and f"({said})"]))
