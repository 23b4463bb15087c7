"""The history as a table for a spreadsheet."""

import codecs
from typing import Any

import pandas as pd

from dprelease.ledger.chain import Entry
from dprelease.report.audit import wording
from dprelease.report.pages import spreadsheet_csv

COLUMNS = (
    "entry", "when", "who", "dataset", "kind", "what", "name", "purpose", "allocation", "epsilon",
    "delta", "rho", "status", "family", "method", "request", "where", "unit", "guarantee", "noise",
    "error", "hash", "public_inputs", "weight", "table", "max_rows",
)  # fmt: skip


def audit_csv(history: list[Entry]) -> bytes:
    """A row for each entry of `audit()`. Text that looks like a formula stays text."""
    table = pd.DataFrame(map(_row, history), columns=COLUMNS, dtype=object)
    # Without the mark, Excel takes the file for a local code page.
    return codecs.BOM_UTF8 + spreadsheet_csv(table).encode(errors="backslashreplace")


def _row(entry: Entry) -> dict[str, Any]:
    row = entry | {"entry": entry["number"], "what": wording.what(entry)}
    row["public_inputs"] = wording.public_inputs(entry)
    if entry["kind"] == "charge":
        row |= entry["cost"] | {"request": wording.request(entry)}
    elif "unit" in entry:
        row |= {"unit": entry["unit"]["text"], "weight": entry["schema"].get("weight")}
    if "noise" in (outcome := entry.get("outcome") or entry):
        row |= {"noise": wording.noise(outcome), "error": wording.error(outcome)}
    return row
