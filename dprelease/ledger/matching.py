"""Which release a published file came from.

The chain has the hash of each result as CSV and as Parquet. Any other file is read back into a
table, whose CSV is hashed: so a match always means the same cells in the same order, and no others.
"""

import codecs
import io
import json
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dprelease import formats
from dprelease.errors import InputError
from dprelease.ledger.chain import Entry, sha256
from dprelease.ledger.history import STREAM, record_of

MOST_BYTES = 2**31
IDENTICAL = "byte for byte"
OTHER_LINE_ENDINGS = "apart from line endings or a byte order mark"
SAME_CELLS = "cell for cell"
SAME_FIELDS = "field for field"
SAME_TERMS = "in its request and cost alone"

_QUOTED_OR_LINE_END = re.compile(rb'("[^"]*+")|\r\n?')
_UNREADABLE = (
    ArithmeticError, AttributeError, LookupError, OSError, RecursionError, SyntaxError, TypeError,
    ValueError, pa.ArrowException, zipfile.BadZipFile,
)  # fmt: skip


@dataclass(frozen=True)
class Match:
    """`charge` is the release's entry. `feed` is the entry, if the file is one feed of a stream.

    `part` names one of a release's several files. `step` is what derived the file, such as "tidy".
    """

    charge: Entry
    how: str
    feed: Entry | None = None
    part: str | None = None
    step: str | None = None


class Recipe(NamedTuple):
    """How a table was derived from a release."""

    charge: int
    csv_sha256: str
    rows: int
    step: str
    options: dict[str, Any]


class StoredReleases(NamedTuple):
    fetch: Callable[[int], Any]  # a release, by its entry's number
    suffixes: Callable[[str], Collection[str]]  # the files that a family can be saved as
    recipes: Sequence[Recipe]
    follow: Callable[[Any, str, dict[str, Any]], Any]  # from a release, a step and its options


def match(
    history: list[Entry], path: str | PathLike[str], stored: StoredReleases | None = None
) -> list[Match]:
    """With the `stored` releases at hand, files that no hash covers are compared too."""
    content, suffix = _read(Path(path)), Path(path).suffix.lower()
    if suffix == ".json":
        return _match_record(history, content)
    table = _table(content, suffix)
    digests = {sha256(same): how for how, same in _spellings(content, suffix, table)}
    digests[sha256(content)] = IDENTICAL
    found = []
    for entry in history:
        if entry["kind"] in ("result", "feed"):
            hashes = (entry["output"][key] for key in ("parquet_sha256", "csv_sha256"))
            if how := next(filter(None, map(digests.get, hashes)), None):
                feed = entry if entry["kind"] == "feed" else None
                found.append(Match(history[entry["charge"] - 1], how, feed))
            found += [
                Match(history[entry["charge"] - 1], digests[digest], part=name)
                for name, digest in entry.get("details", {}).get("files", {}).items()
                if digest in digests
            ]
    if found or stored is None:
        return found
    found = [
        Match(charge, how)
        for charge in _unhashed(history, suffix, table, stored)
        if (how := _compare(stored.fetch(charge["number"]), content, suffix, digests))
    ]
    for recipe in () if found else stored.recipes:
        if recipe.csv_sha256 in digests or (table is not None and len(table) == recipe.rows):
            with suppress(*_UNREADABLE):  # a recipe is not in the chain, so may have been edited
                derived = stored.follow(stored.fetch(recipe.charge), recipe.step, recipe.options)
                if how := _compare(derived, content, suffix, digests):
                    found.append(Match(history[recipe.charge - 1], how, step=recipe.step))
    return found


def _match_record(history: list[Entry], content: bytes) -> list[Match]:
    """The record of a table that was derived, as by `tidy`, has its own errors and notes."""
    with suppress(*_UNREADABLE):
        record = json.loads(content)
        charge = history[record["entry"] - 1]
        results = [e for e in history if e["kind"] == "result" and e["charge"] == charge["number"]]
        own = record_of(charge, *results)
        if record == own:
            return [Match(charge, SAME_FIELDS, part="the record")]
        if all(record[key] == own[key] for key in record_of(charge).keys() - {"notes"}):
            return [Match(charge, SAME_TERMS, part="the record")]
    return []


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES or not path.is_file():
            raise InputError(f"Name a file of at most {MOST_BYTES >> 30} GB; not {path}.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _spellings(
    content: bytes, suffix: str, table: pd.DataFrame | None
) -> Iterator[tuple[str, bytes]]:
    """The file as dprelease would have written it in CSV."""
    if table is not None:
        with suppress(*_UNREADABLE):
            yield SAME_CELLS, formats.to_csv(table)
    elif suffix not in _READERS:
        text = content.removeprefix(codecs.BOM_UTF8)
        if b"\r" in text:  # a line break inside quotes is part of a label, and stays as it is
            text = _QUOTED_OR_LINE_END.sub(lambda found: found[1] or b"\n", text)
        yield OTHER_LINE_ENDINGS, text.rstrip(b"\n") + b"\n"


def _unhashed(
    history: list[Entry], suffix: str, table: pd.DataFrame | None, stored: StoredReleases
) -> Iterator[Entry]:
    """Releases that can be saved as a file of this kind which no hash in the chain covers.

    Those are whole streams, a family's own formats, and workbooks, which keep no time zone.
    """
    for entry in history:
        if entry.get("status") == STREAM:
            yield entry
        elif entry["kind"] == "result" and suffix not in (".csv", ".parquet"):
            charge = history[entry["charge"] - 1]
            rows_fit = table is None or len(table) == entry["output"]["rows"]
            if (rows_fit or "files" in entry["details"]) and suffix in stored.suffixes(
                charge["family"]
            ):
                yield charge


def tables_of(release: Any) -> list[pd.DataFrame]:
    return (
        list(release.tables.values()) if release.family == "synthetic-linked" else [release.table]
    )


def _compare(release: Any, content: bytes, suffix: str, digests: dict[str, str]) -> str | None:
    for each in tables_of(release):
        if how := digests.get(sha256(formats.to_csv(each))):
            return how
    if suffix not in release.formats:
        return None
    written = release.formats[suffix](release)
    if written == content:
        return IDENTICAL
    table = _table(written, suffix)
    for same in () if table is None else (table, table.map(_as_first_written)):
        if how := digests.get(sha256(formats.to_csv(same))):
            return how
    return None


def _as_first_written(value: object) -> object:
    """Workbooks of version 0.1.0 have 16 digits of a float, and nothing for infinity."""
    if not isinstance(value, float):
        return value
    return float(f"{value:.16g}") if math.isfinite(value) else None


def _table(content: bytes, suffix: str) -> pd.DataFrame | None:
    """The cells of a file that is not text, unless it is damaged or holds anything more."""
    with suppress(*_UNREADABLE):
        return _READERS[suffix](content) if suffix in _READERS else None
    return None


def _from_parquet(content: bytes) -> pd.DataFrame | None:
    table = formats.from_parquet(content)
    names = pyarrow.parquet.read_schema(pa.BufferReader(content)).names
    return table if list(table.columns) == names else None  # pandas hides an index column


def _from_excel(content: bytes) -> pd.DataFrame | None:
    import openpyxl
    from openpyxl.utils.escape import unescape

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            return None
    with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl lacks
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    with closing(book):
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # a stated size could hide further cells
            sheets[sheet.title] = [
                tuple(unescape(value) if isinstance(value, str) else value for value in line)
                for line in sheet.iter_rows(values_only=True)
            ]
    if len(sheets) > 1:
        return formats.cells_of(sheets)
    ((header, *rows),) = sheets.values()
    table = pd.DataFrame([row + (None,) * (len(header) - len(row)) for row in rows], columns=header)
    return table.apply(_as_written)


def _as_written(cells: pd.Series) -> pd.Series:
    """A workbook has infinity as text, among numbers."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    return cells.astype(float) if texts and texts <= {"inf", "-inf"} else cells


def _from_geojson(content: bytes) -> pd.DataFrame | None:
    document = json.loads(content)
    rows = []
    for feature in document["features"]:
        (left, low), _, (right, high), *_ = feature["geometry"]["coordinates"][0]
        ring = [[left, low], [right, low], [right, high], [left, high], [left, low]]
        box, counts = {"type": "Polygon", "coordinates": [ring]}, feature["properties"]
        edges = {"x_min": left, "x_max": right, "y_min": low, "y_max": high}
        plain = {"type": "Feature", "geometry": box, "properties": counts}
        if feature != plain or edges.keys() & counts.keys():
            return None
        rows.append(edges | counts)
    return pd.DataFrame(rows) if document.keys() == {"type", "features"} else None


_READERS = {".parquet": _from_parquet, ".xlsx": _from_excel, ".geojson": _from_geojson}
