"""Finding charges in the chain, each with its outcome."""

from typing import Any

import sqlalchemy as sa

from dprelease.errors import InputError
from dprelease.ledger import chain
from dprelease.ledger.chain import Entry
from dprelease.ledger.tables import entries

OUTCOMES = ("result", "lost")
STREAM = "stream"  # the status of a charge that has `feed` entries, and never an outcome
SESSION = "session"  # the status of a charge whose answers end with the process that paid it
PUBLISHED_EXACT = "exact"  # the `published` of a note whose subject has left the curator's hands
INTERVALS = "Intervals cover the noise, not what clamping and row limits cut off."
PUBLIC = "This data set is registered as public: the release is a rehearsal."

_RECORDED = (
    "name", "dataset", "version", "family", "method", "parameters", "where", "guarantee", "unit",
    "cost", "public", "allocation", "purpose", "who", "when", "software",
)  # fmt: skip
_RECORDED_IF_ANY = ("table", "max_rows", "public_inputs", "weight", "joint")


def find_charge(connection: sa.Connection, entry: str | int) -> Entry:
    """The charge with this name or number. The number of its result will do."""
    text = str(entry).strip()
    if (found := charge_called(connection, text)) is None:
        raise InputError(f"The ledger has no release {text!r}. `dprelease audit` lists them.")
    return found


def charge_called(connection: sa.Connection, name: object) -> Entry | None:
    """`find_charge` for a release's `name` as it was given, which may be none or unknown."""
    if not isinstance(name, str) or not (text := name.strip()).isprintable():
        return None
    by_number = text.isdecimal() and len(text) < 10
    found = chain.latest(
        connection, entries.c.number == int(text) if by_number else entries.c.name == text
    )
    if found is not None and found.get("charge"):
        return charge_called(connection, str(found["charge"]))
    return found if found and found["kind"] == "charge" else None


def outcome_of(connection: sa.Connection, charge: Entry) -> Entry | None:
    return outcomes_of(connection, [charge]).get(charge["number"])


def outcomes_of(connection: sa.Connection, charges: list[Entry]) -> dict[int, Entry]:
    """By the number of their charge."""
    following = chain.among(connection, entries.c.charge, [charge["number"] for charge in charges])
    return {entry["charge"]: entry for entry in following if entry["kind"] in OUTCOMES}


def open_charges(connection: sa.Connection, dataset: str) -> list[Entry]:
    """The named charges that have no outcome: streams, and releases that a retry could finish."""
    return _without_outcome(connection, dataset, entries.c.name.is_not(None))


def unfinished_charges(connection: sa.Connection, dataset: str) -> list[Entry]:
    """The releases that are paid for and have no outcome: interrupted, or still running."""
    return [charge for charge in _without_outcome(connection, dataset) if "status" not in charge]


def _without_outcome(
    connection: sa.Connection, dataset: str, *conditions: sa.ColumnElement[bool]
) -> list[Entry]:
    later = entries.alias()
    settled = sa.exists().where(later.c.charge == entries.c.number, later.c.kind.in_(OUTCOMES))
    charges = entries.c.dataset == dataset, entries.c.kind == "charge"
    return chain.select(connection, *charges, ~settled, *conditions)


def is_journalled(charge: Entry) -> bool:
    """Whether an interrupted release can be finished. Format 1 journalled only named ones."""
    return bool(charge.get("name") or charge.get("journalled"))


def key_of(charge: Entry) -> str:
    """What a retry gives as its name, and locks: the name, or else the entry's number."""
    return str(charge.get("name") or charge["number"])


def label_of(charge: Entry) -> str:
    """What follows the word "release" in a sentence."""
    return repr(charge["name"]) if charge.get("name") else str(charge["number"])


def summary_of(charge: Entry) -> dict[str, Any]:
    """A line of `Ledger.unfinished`."""
    facts = {key: charge.get(key) for key in ("name", "dataset", "family", "cost", "who", "when")}
    return {"entry": charge["number"], **facts, "resumable": is_journalled(charge)}


def unfinished_in(history: list[Entry]) -> list[dict[str, Any]]:
    """As `Ledger.unfinished`, from the entries of an audit."""
    charges = (entry for entry in history if entry["kind"] == "charge")
    return [summary_of(charge) for charge in charges if charge["status"] == "unfinished"]


def record_of(charge: Entry, result: Entry | None = None) -> dict[str, Any]:
    """The public record of a release. It follows from the entries, so it is the same each time."""
    record = {"entry": charge.get("number")} | {key: charge.get(key) for key in _RECORDED}
    record |= {key: charge[key] for key in _RECORDED_IF_ANY if charge.get(key)}
    if "max_rows" in record:  # the unit's text ends with the schema's limit, which did not apply
        record["unit"] = str(record["unit"]).partition(" (at most ")[0]
    details = dict(result["details"]) if result else {}
    record |= details.pop("resolved", {})  # what depended on a bound that the release paid for
    notes = [*details.pop("notes", []), INTERVALS, *([PUBLIC] if charge["public"] else [])]
    record |= {key: value for key, value in details.items() if key not in record}
    if result:
        record |= {
            "noise": result["noise"],
            "output": result["output"],
            "ledger_hash": result["hash"],
        }
    return record | {"notes": notes}


def columns_of(profile: Entry) -> dict[str, dict[str, Any]]:
    """Each column in a stored schema, in order. Those of linked tables are called TABLE.NAME."""
    schema = profile["schema"]
    columns = {name: schema["columns"][name] for name in profile["column_order"]}
    for table, *names in profile.get("table_order", ()):
        columns |= {f"{table}.{name}": schema["tables"][table]["columns"][name] for name in names}
    return columns


def with_outcomes(history: list[Entry]) -> list[Entry]:
    """The entries, with each charge's `status` and `outcome` in place of the outcome's own line."""
    outcomes = {entry["charge"]: entry for entry in history if entry["kind"] in OUTCOMES}

    def told(entry: Entry) -> Entry:
        if entry["kind"] != "charge":
            return entry
        outcome = outcomes.get(entry["number"])
        if outcome is None:
            return entry | {"status": entry.get("status", "unfinished"), "outcome": None}
        return entry | {
            "status": "done" if outcome["kind"] == "result" else "lost",
            "outcome": outcome,
        }

    return [told(entry) for entry in history if entry["kind"] not in OUTCOMES]
