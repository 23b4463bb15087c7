"""Weka's ARFF files, dense or sparse. SciPy's reader takes neither strings nor sparse rows."""

import re
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import pandas as pd

from dprelease.errors import InputError
from dprelease.reading.delimited import lines
from dprelease.reading.formats import as_path, explaining_failures
from dprelease.reading.frames import open_frame
from dprelease.reading.source import Source, Variable

MOST_CELLS = 200_000_000  # a small sparse file can stand for a vast table

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[,{{}}]|[^\s,{{}}%'"][^,{{}}%\t]*+|\S""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(\S.*)", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_PLAIN_TYPES = ("numeric", "real", "integer", "string", "date")


@dataclass(frozen=True)
class _Attribute:
    name: str
    values: tuple[str, ...] = ()  # of a nominal attribute


def open_arff(path: Path) -> Source:
    table, attributes = _read(path)
    variables = {a.name.strip(): Variable(codes=dict.fromkeys(a.values, "")) for a in attributes}
    return replace(open_frame(table, None), label=str(path), variables=variables)


def read_arff(path: str | PathLike[str]) -> pd.DataFrame:
    """The file's cells as text, empty where it says `?`. Nominal attributes are categorical."""
    with explaining_failures(path):
        table, attributes = _read(as_path(path))
    return table.astype({each.name: "category" for each in attributes if each.values})


def _read(path: Path) -> tuple[pd.DataFrame, list[_Attribute]]:
    attributes: list[_Attribute] = []
    rows: list[list[str]] | None = None
    for number, line in enumerate(map(str.strip, lines(path)), 1):
        if not line or line.startswith("%"):
            continue
        try:
            if rows is not None:
                rows.append(_row(line, attributes))
            elif line.lower().startswith("@data"):
                rows = []
            elif not line.lower().startswith("@relation"):
                attributes.append(_attribute(line))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        if rows and len(rows) * len(attributes) > MOST_CELLS:
            raise InputError(f"{path} is past the limit of {MOST_CELLS:,} cells.")
    if rows is None:
        raise InputError(f"{path} has no @data line, so it is not an ARFF file.")
    return pd.DataFrame(rows, columns=[attribute.name for attribute in attributes]), attributes


def _attribute(line: str) -> _Attribute:
    if not (match := _ATTRIBUTE.fullmatch(line)):
        raise InputError("expected `@attribute NAME TYPE` or `@data`.")
    name, kind = _unquote(match[1]), match[2]
    if kind.startswith("{"):
        return _Attribute(name, tuple(_cells(_tokens(kind)[1:-1])))
    if not kind.lower().startswith(_PLAIN_TYPES):
        raise InputError(f"the type of {name!r} must be a {{list}} or {', '.join(_PLAIN_TYPES)}.")
    return _Attribute(name)


def _row(line: str, attributes: list[_Attribute]) -> list[str]:
    if line.startswith("{"):
        return _sparse_row(line, attributes)
    cells = _cells(_tokens(line))
    if len(cells) != len(attributes):
        raise InputError(f"it has {len(cells)} values, but there are {len(attributes)} attributes.")
    return cells


def _sparse_row(line: str, attributes: list[_Attribute]) -> list[str]:
    cells = [attribute.values[0] if attribute.values else "0" for attribute in attributes]
    # A comma after each index makes it a cell of its own; quoted text is passed over.
    spaced = re.sub(rf"{_QUOTED}|([{{,]\s*+\d++)\s", lambda m: f"{m[1]}," if m[1] else m[0], line)
    *inside, closing = _tokens(spaced)[1:] or [""]
    pairs = _cells(inside) if inside else []
    indices = pairs[::2]
    valid = all(i.isdecimal() and len(i) < 10 and int(i) < len(cells) for i in indices)
    if closing != "}" or len(pairs) % 2 or not valid:
        raise InputError("a sparse row is `{INDEX VALUE, ...}`, with attributes counted from 0.")
    for index, value in zip(indices, pairs[1::2], strict=True):
        cells[int(index)] = value
    return cells


def _tokens(line: str) -> list[str]:
    tokens = []
    for match in _TOKEN.finditer(line):
        if match[0] in ("'", '"'):
            raise InputError("a quote is not closed.")
        if not match[0].startswith("%"):
            tokens.append(match[0].strip())
    return tokens


def _cells(tokens: list[str]) -> list[str]:
    """Values part at a comma or a tab, and two commas in a row enclose an empty one."""
    if "{" in tokens or "}" in tokens:
        raise InputError("row weights are not supported, and a value with braces needs quotes.")
    cells = []
    for previous, token in zip([",", *tokens], [*tokens, ","], strict=True):
        if token != ",":
            cells.append("" if token == "?" else _unquote(token))
        elif previous == ",":
            cells.append("")
    return cells


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
