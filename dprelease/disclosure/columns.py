"""Columns as integer codes, which is all that the measures and algorithms look at."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease import schema
from dprelease.errors import InputError
from dprelease.reading.cells import as_text, cell_text, loosely
from dprelease.reading.frames import to_arrow
from dprelease.reading.survey import guess_reader, respell
from dprelease.reading.values import GAPS, BadRow, ColumnReader

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Kind = Literal["number", "date", "category"]

_ORDERED: tuple[Kind, ...] = ("number", "date")
_GAPS = GAPS | {"?"}


@dataclass(frozen=True)
class Column:
    """A column's distinct values, and which of them each row holds.

    Numbers and dates are in rising order, categories in falling frequency. The empty value, if
    any row has it, is one value like the others; among numbers and dates it comes last.
    """

    name: str
    kind: Kind
    codes: Ints
    labels: list[str]
    magnitudes: Floats  # of each number or date; NaN for the empty value and for categories
    reader: ColumnReader | None = None  # for numbers or dates that are not written plainly

    @property
    def ordered(self) -> bool:
        return self.kind != "category"

    @property
    def size(self) -> int:
        return len(self.labels)

    def plain(self, text: str) -> str:
        """`text` as the labels spell it, if it is written like the column's cells."""
        with suppress(BadRow):
            return (self.reader and respell(self.reader, [text])[0]) or text
        return text

    def span(self, low: Ints, high: Ints) -> Floats:
        """The share of the column's range between two codes: 1 if just one of them is empty."""
        widths = (self.magnitudes[high] - self.magnitudes[low]) / self._range
        return np.where(low == high, 0.0, np.nan_to_num(widths, nan=1.0))

    def share(self, distinct: Ints) -> Floats:
        """The information loss of merging `distinct` categories: 0 for one, 1 for all."""
        return (distinct - 1) / max(self.size - 1, 1)

    def interval(self, low: int, high: int) -> str:
        if low == high:
            return self.labels[low]
        return f"[{self.labels[low]}, {self.labels[high]}]" if self.labels[high] else "*"

    @cached_property
    def _range(self) -> float:
        return float(np.nanmax(self.magnitudes) - np.nanmin(self.magnitudes)) or 1.0


def fold(text: object) -> str:
    """As `schema.fold`, for a DataFrame's column names too, which need not be text."""
    return schema.fold(str(text))


def find_columns(table: pd.DataFrame, names: str | Iterable[str]) -> list[str]:
    """The table's own spelling of each name, without repeats."""
    found = []
    for name in [names] if isinstance(names, str) else names:
        matches = [column for column in table.columns if fold(column) == fold(name)]
        if not matches:
            known = ", ".join(map(str, table.columns))
            raise InputError(f"There is no column {name!r}. Choose from: {known}.")
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are called {name!r}. Rename all but one.")
        found.append(matches[0])
    return list(dict.fromkeys(found))


def encode(table: pd.DataFrame, names: Sequence[str], categorical: Collection[str]) -> list[Column]:
    """Read each column as numbers or dates if all its values are, unless it is `categorical`.

    All names are in the table's own spelling, as `find_columns` gives them.
    """
    return [_encode(table[name], name, name in categorical) for name in names]


def magnitudes_of(texts: pd.Series, kind: Kind) -> pd.Series:
    """Each text as a number or a date, and null where it is not one."""
    if kind == "date":
        return pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True)
    numbers = pd.to_numeric(texts, errors="coerce")
    return numbers.where(np.isfinite(numbers))


def _encode(cells: pd.Series, name: str, categorical: bool) -> Column:
    text_of_row, distinct = _factorize(cells)
    texts = pd.Series([cell_text(cell).strip() for cell in distinct], dtype="string")
    folded = texts.str.lower()
    if (wide := folded.str.contains("[^ -~]")).any():
        folded[wide] = folded[wide].map(loosely)
    filled = texts.mask(folded.isin(_GAPS))
    if not (categorical or cells.dtype == "category" or filled.isna().all()):
        if reader := _guess(name, filled.dropna().tolist()):
            return _ordered(name, filled, text_of_row, reader)
        _warn_of_strays(name, filled.dropna())
    merged = _factorize(folded)[0]
    ranks = np.argsort(np.argsort(-np.bincount(merged[text_of_row]), kind="stable"))[merged]
    labels = _first_spellings(texts, ranks)
    return Column(name, "category", ranks[text_of_row], labels, np.full(len(labels), np.nan))


def _guess(name: str, texts: list[str]) -> ColumnReader | None:
    try:
        return guess_reader(name, texts)
    except InputError as error:
        raise InputError(
            f"{error} Or register the file with a schema that gives its format, or name the "
            "column as categorical."
        ) from None


def _ordered(name: str, texts: pd.Series, text_of_row: Ints, reader: ColumnReader) -> Column:
    kind: Kind = "number" if reader.column.type == "float" else "date"
    values = magnitudes_of(texts, kind)
    plain = values.count() == texts.count()
    if not plain:
        texts = pd.Series(respell(reader, texts.fillna("").tolist()), dtype="string")
        values = magnitudes_of(texts.mask(texts == ""), kind)
    ranks, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
    if kind == "date":
        distinct = (distinct - distinct[0]).total_seconds()
    labels = _first_spellings(texts.fillna(""), ranks)
    magnitudes = distinct.to_numpy(float, na_value=np.nan)
    return Column(name, kind, ranks[text_of_row], labels, magnitudes, None if plain else reader)


def _factorize(cells: pd.Series) -> tuple[Ints, list[object]]:
    """Text goes through Arrow, since some versions of pandas compare it only up to a NUL."""
    if pd.api.types.is_string_dtype(cells.dtype) or cells.dtype in ("float32", "Float32"):
        encoded = as_text(to_arrow(cells)).dictionary_encode()
        return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary.to_pylist()
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return codes, distinct.tolist()


def _warn_of_strays(name: str, texts: pd.Series) -> None:
    for kind in _ORDERED:
        strays = texts[magnitudes_of(texts, kind).isna()]
        if 0 < len(strays) < len(texts) / 2:
            warnings.warn(
                f"{name!r} is read as categories, because {strays.iloc[0]!r} is not a {kind}. "
                "Correct or empty such cells, or name the column as categorical.",
                stacklevel=2,
            )
            return


def _first_spellings(texts: pd.Series, ranks: Ints) -> list[str]:
    return list(texts.iloc[np.unique(ranks, return_index=True)[1]].tolist())
