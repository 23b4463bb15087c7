"""A release as users hold it: a table, and the record of how it was made and paid for."""

import html
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from dprelease import formats
from dprelease.errors import InputError
from dprelease.files import PICTURE_FORMATS, check_target, record_beside, write_whole
from dprelease.printing import printable
from dprelease.registry import FAMILIES
from dprelease.release import pictures, wording
from dprelease.schema import Schema

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLASSES: dict[str, type["Release"]] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Release:
    """All of this is public, so whatever is computed from it costs nothing.

    A family subclasses it, as `class Histogram(Release, family="histogram")`. A dry run has an
    empty table, its price in the record, and the `order` that would carry it out.
    """

    table: pd.DataFrame
    record: dict[str, Any]
    schema: Schema
    state: dict[str, Any] = field(default_factory=dict)
    replayed: bool = False  # fetched from the ledger, not paid for now
    order: Any = None  # of a dry run: the `runtime.order.Order` that would carry it out

    family: ClassVar[str] = "table"
    weighted: ClassVar[bool] = False  # its family honours the schema's `survey_weight`
    formats: ClassVar[dict[str, Callable[[Any], bytes]]] = {
        ".csv": lambda release: formats.to_csv(release.table),
        ".parquet": lambda release: formats.to_parquet(release.table),
        ".xlsx": lambda release: formats.to_excel(release.table),
    }

    def __init_subclass__(cls, family: str) -> None:
        cls.family = family
        _CLASSES[family] = cls

    @classmethod
    def check_output(cls, path: Path) -> None:
        """Refuse a path to which such a release cannot be saved."""
        check_target(path, cls.formats)
        check_target(record_beside(path))

    def targets(self, path: Path) -> list[Path]:
        """The files of figures that saving to `path` would write."""
        return [path]

    def digests(self) -> dict[str, str]:
        """Hashes for the chain, by which an export tells files of the family's own formats."""
        return {}

    def to_csv(self) -> str:
        return self.formats[".csv"](self).decode()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the format that the suffix names, and the record beside it in `.record.json`."""
        if self.order is not None:
            raise InputError("A dry run has nothing to save.")
        path = Path(path)
        self.check_output(path)
        content = self.formats[path.suffix.lower()](self)
        record = json.dumps(self.record, indent=2, ensure_ascii=False) + "\n"
        private = "private" in self.record
        write_whole(record_beside(path), record.encode(errors="backslashreplace"), private=private)
        write_whole(path, content, private=private)

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """A picture of the release, saved to `path` (PNG, SVG or PDF) if one is given."""
        if self.order is not None:
            raise InputError("A dry run has nothing to draw.")
        if path is not None:
            check_target(Path(path), PICTURE_FORMATS)
        figure = pictures.drawn(self._draw)
        if path is not None:
            picture = pictures.encoded(figure, Path(path).suffix[1:].lower())
            write_whole(Path(path), picture, private="private" in self.record)
        return figure

    def derived(self, table: pd.DataFrame, **details: Any) -> "Release":
        """A table that was computed from this release at no cost, under this release's record.

        The ledger's hashes and the error figures are of the stored table, so they are left out.
        """
        record = {key: part for key, part in self.record.items() if key not in ("output", "error")}
        return Release(table, record | details, self.schema, replayed=True)

    @classmethod
    def has_picture(cls) -> bool:
        return cls._draw is not Release._draw

    def _draw(self, figure: "Figure") -> None:
        raise InputError("This kind of release has no picture.")

    def summary(self) -> str:
        """One line: what this is, and what it cost."""
        return wording.describe(self.record)

    def __repr__(self) -> str:
        return printable("\n".join(self._lines() + ([] if self.order else [repr(self.table)])))

    def _repr_html_(self) -> str:
        first, *rest = map(html.escape, self._lines())
        text = "<br>".join([f"<strong>{first}</strong>", *rest]).replace("\n", "<br>")
        if self.order:
            return f"<p>{text}</p>"
        table = self.table.to_html(
            max_rows=20, max_cols=30, index=False, show_dimensions="truncate"
        )
        notes = "<br>".join(map(html.escape, self.record.get("notes", ())))
        return f"<p>{text}</p>{table}<p><small>{notes}</small></p>"

    def _lines(self) -> list[str]:
        record = self.record
        if self.order is None:
            return [self.summary()]
        refusal = [] if record["fits"] else [f"Would be refused: {record['refusal']}"]
        return [
            f"Dry run, nothing spent: {self.summary()}",
            *wording.dry_run_lines(record),
            *refusal,
        ]


def class_of(family: str) -> type[Release]:
    """The class of a stored release. `graph-statistic` lives with `graph`, and so on."""
    home = FAMILIES.get(family) or FAMILIES.get(family.partition("-")[0])
    if family not in _CLASSES and home:
        home.module("result")
    return _CLASSES.get(family, Release)
