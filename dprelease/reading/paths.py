"""The files that a path stands for: itself, the parts in a folder, or what a pattern matches."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dprelease.errors import InputError
from dprelease.files import matches, note_input
from dprelease.reading.logs import DELTA, Part, delta_parts, log_of, refuse_logged
from dprelease.reading.uncorrected import corrected

COMPRESSED = (".gz", ".bz2", ".zst")
PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson")
STATISTICS = (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
WORKBOOKS = (".xlsx", ".xlsm")

_ADDRESS = re.compile(r"\w\w:/.*@|(password|pwd)\s*=", re.IGNORECASE)  # of a database
_TEXT_PARTS = (".csv", ".tsv", ".json", *JSON_LINES)
_PARQUET_ENDING = re.compile(r"(\.(parquet|pq|parq|snappy|gz|gzip|zstd?|lz4|c\d+))?")


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_path(source: Any) -> Path:
    """A file, a folder, or a pattern such as visits/*.csv that matches something."""
    if not is_path(source):
        raise InputError(f"Data must be a path or a DataFrame, not a {type(source).__name__}.")
    if _ADDRESS.search(str(source)) and not os.path.exists(source):
        raise InputError("A database's URL is like postgresql://user@host/name.")  # not shown
    path = Path(source).expanduser()
    if not os.path.exists(path):
        if not matches(path):
            raise InputError(f"There is no file {source}.")
    elif not (path.is_file() or path.is_dir()):
        raise InputError(f"{source} is not a regular file. Save the data to a file first.")
    return note_input(path)


def ending(path: Path) -> str:
    """The suffix that gives the format, under any compression."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def is_parquet(file: Path) -> bool:
    """Hive writes its parts with no suffix, so a file's first and last bytes count too."""
    if file.suffix.lower() in PARQUET:
        return True
    if not corrected() or file.stat().st_size < 12:
        return False
    with file.open("rb") as content:
        start = content.read(4)
        content.seek(-4, os.SEEK_END)
        return start == content.read() == b"PAR1"


def parts_of(path: Path) -> tuple[list[Part], dict[str, str] | None]:
    """The parts in a fixed order. If a log gives the columns, each with its name in the parts."""
    if path.is_file():
        return [Part(path)], None
    if not path.is_dir():
        return _matched(path), None
    if log_of(path) == DELTA:
        return delta_parts(path)
    return [Part(file, _folder_cells(file.relative_to(path))) for file in _files_in(path)], None


def _matched(pattern: Path) -> list[Part]:
    base = next(folder for folder in pattern.parents if folder.is_dir())
    found = matches(pattern)
    files = {file for each in found if each.is_dir() for file in _files_in(each)}
    files.update(note_input(each) for each in found if each.is_file())
    refuse_logged(base, files)
    return [Part(file, _folder_cells(file.relative_to(base))) for file in sorted(files)]


def _files_in(folder: Path) -> list[Path]:
    """Its Parquet files. Failing those, its text files, if they are laid out as parts."""
    inside = sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(name.startswith((".", "_")) for name in file.relative_to(folder).parts)
    )
    files = list(filter(is_parquet, inside))
    for file in files:
        if not _PARQUET_ENDING.fullmatch(file.suffix.lower()):
            raise InputError(
                f"{file} is Parquet under another name, so it may be a part or a copy of one. "
                "Give it the ending .parquet, or move it out of the folder."
            )
    texts = [file for file in inside if ending(file) in _TEXT_PARTS]
    laid_out = (file.name.startswith("part-") or "=" in file.parent.name for file in texts)
    files = files or (texts if all(laid_out) else [])
    refuse_logged(folder, files)
    if not files:
        raise InputError(
            f"{folder} is a folder with no .parquet files. Name the data file itself, or several "
            f"with a pattern in quotes, such as '{folder / '*.csv'}'."
        )
    return list(map(note_input, files))


def _folder_cells(file: Path) -> dict[str, str]:
    """Folders named `column=value` give that column to the parts inside them."""
    pairs = (name.split("=", 1) for name in file.parts[:-1] if "=" in name)
    return {
        unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for name, value in pairs
    }
