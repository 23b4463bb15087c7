"""How the data file is written, as Frictionless and CSVW describe it."""

import re
from typing import Any

from dprelease.importing.draft import Draft

# What each setting may be, for the file to be read here as the other tool reads it.
_USUAL = {
    "quoteChar": '"',
    "doubleQuote": "true",
    "encoding": r"utf-?8(-sig)?|(us-)?ascii",
    "lineTerminators?": r"[\r\n]+",
    "headerRowCount": "[01]",
    "headerRows": "1",
    "skipRows|skipColumns|headerColumnCount": "0",
    "skipInitialSpace|trim": "true",
    "caseSensitiveHeader": "false",
    "commentChar|commentPrefix|commentRows|escapeChar": "",
}
_COMMENTS = "A comment below the header would be read as a row, so delete any."
_QUOTES = 'Only " encloses a cell here, and is doubled inside one. Save the data that way.'
_HEADER = "The header is one line here, and every line below it is a row. Delete the others."
_INSTEAD = {
    "quoteChar|doubleQuote|escapeChar": _QUOTES,
    "comment.*": _COMMENTS,
    "header.*": _HEADER,
    "encoding": "Save the data as UTF-8.",
    "skipRows": "Lines above a header are skipped anyway. With no header, delete them.",
    "skipInitialSpace|trim": "Outer spaces never count here.",
    "skipBlankRows": "A row of empty cells counts here if every column is nullable.",
}


def read_settings(draft: Draft, settings: dict[str, Any]) -> None:
    """Carry over each of a dialect's `settings`, or say what happens instead."""
    for key, given in settings.items():
        parts = given if isinstance(given, list | tuple) else [given]
        texts = ["" if part is None else str(part).lower() for part in parts]
        usual = _looked_up(_USUAL, key)
        if key == "quoteChar" and texts == [""]:
            draft.file["quotes"] = "none"
        elif key in ("sheetName", "table") and isinstance(given, str):
            draft.file[key.removesuffix("Name")] = given
        elif usual is None or not all(re.fullmatch(usual, text) for text in texts):
            instead = _looked_up(_INSTEAD, key) or ""
            draft.note(f"The file's {key!r} of {given!r} is not imported. {instead}".strip())


def _looked_up(table: dict[str, str], key: str) -> str | None:
    return next((text for keys, text in table.items() if re.fullmatch(keys, key)), None)
