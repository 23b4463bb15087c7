"""A synthetic table, or several linked ones, with the model that made them."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dprelease import formats
from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.files import check_target, record_beside, write_whole
from dprelease.metering.meter import Meter, Progress
from dprelease.release import Output, Release
from dprelease.releases.common.folders import is_folder
from dprelease.releases.synthetic.synthesizer import Synthesizer
from dprelease.schema import Column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dprelease.releases.synthetic.linked.model import Model

MOST_ROWS = 10_000_000
MOST_VALUES = 100_000_000  # in memory at once
_HELD_BYTES = 2**30
_BATCH_VALUES = 2**23
_RECORD = "record.json"
_WRITERS = {".csv": formats.csv_of_batches, ".parquet": formats.parquet_of_batches}


def most_rows(columns: int) -> int:
    return min(MOST_ROWS, MOST_VALUES // columns)


class Synthetic(Release, family="synthetic"):
    """`table` holds the made-up rows, and `sample` draws more of them.

    Past 100,000,000 values `table` holds the first rows only. `batches` and `save` give them all.
    """

    def sample(
        self, rows: int | None = None, *, seed: int | None = None, progress: Progress | None = None
    ) -> pd.DataFrame:
        """Fresh rows from the same model, by default as many again. This costs nothing.

        The model is public, so a `seed` is safe here: it only makes the rows repeatable.
        """
        random = _generator(self, seed)
        stored, columns = self.table.shape
        count = whole_number(stored if rows is None else rows, "rows", 1, most_rows(columns))
        report = progress or (lambda done, total: None)
        if "linked" in self.state:
            return _linked_model(self).draw_rows(count, random, lambda done: report(done, 1))
        synthesizer = Synthesizer.from_plain(self.state)
        return synthesizer.draw(count, random, lambda done: report(done, 1))

    def batches(self) -> Iterator[pd.DataFrame]:
        """All the rows: `table`, then any that it had no room for. They are the same each time."""
        yield self.table
        if "further" in self.state:
            yield from _further(Synthesizer.from_plain(self.state), **self.state["further"])

    def to_csv(self) -> str:
        return b"".join(formats.csv_of_batches(self.batches())).decode()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the format that the suffix names, and the record beside it in `.record.json`."""
        path = Path(path)
        if "further" not in self.state:
            super().save(path)
            return
        self.check_output(path)
        if path.suffix.lower() not in _WRITERS:
            raise InputError("These rows are too many for a workbook. Save them as CSV or Parquet.")
        _write_record(self, record_beside(path))
        write_whole(path, _WRITERS[path.suffix.lower()](self.batches()))

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.synthetic.plot import draw

        draw(figure, self)


class LinkedSynthetic(Release, family="synthetic-linked"):
    """`tables` has each private table by its name, parents first. `table` is the first of them."""

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        if self.order is not None:
            raise InputError("A dry run has no tables.")
        stored = self.state["tables"]
        return {
            name: formats.from_parquet(stored[name].tobytes()) if name in stored else self.table
            for name in self.schema.links
        }

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def sample(
        self, rows: int | None = None, *, seed: int | None = None, progress: Progress | None = None
    ) -> dict[str, pd.DataFrame]:
        """Fresh tables for `rows` units, by default as many again. This costs nothing."""
        random, model = _generator(self, seed), _linked_model(self)
        wanted = self.record["units"] if rows is None else rows
        report = progress or (lambda done, total: None)
        units = whole_number(wanted, "rows", 1, model.most_units)
        return model.draw(units, random, lambda done: report(done, 1))

    def derived(self, table: Any, **details: Any) -> Release:
        """What `sample` gives is saved as a folder too."""
        if isinstance(table, pd.DataFrame):
            return super().derived(table, **details)
        (state, described), first = held_tables(table), next(iter(table.values()))
        record = super().derived(first, **details).record | described
        record.pop("units")  # of the stored tables
        return LinkedSynthetic(first, record, self.schema, state, replayed=True)

    @classmethod
    def check_output(cls, path: Path) -> None:
        if not is_folder(path) or (os.path.lexists(path) and not path.is_dir()):
            raise InputError(f"Linked tables are saved as a folder, and {path} is a file's name.")
        check_target(path / _RECORD if path.is_dir() else path)

    def targets(self, path: Path) -> list[Path]:
        return files_in(path, self.schema.links)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a folder with `TABLE.csv` for each table, and `record.json`."""
        if self.order is not None:
            raise InputError("A dry run has nothing to save.")
        path = Path(path)
        self.check_output(path)
        targets = self.targets(path)
        path.mkdir(exist_ok=True)
        _write_record(self, path / _RECORD)
        for target, table in zip(targets, self.tables.values(), strict=True):
            write_whole(target, formats.csv_pieces(table))

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.synthetic.linked.plot import draw

        draw(figure, self)


def files_in(folder: Path, tables: Iterable[str]) -> list[Path]:
    """Where these tables go. A file that cannot or must not be written is refused."""
    names = [f"{table}.csv" for table in tables]
    for name in names:
        if re.search(r"[/\\\0]", name) or len(os.fsencode(name)) > 255:
            raise InputError(f"No file can be called {name!r}. Rename the table in the schema.")
        if folder.is_dir():
            check_target(folder / name)
    return [folder / name for name in names]


def held_tables(tables: Mapping[str, pd.DataFrame]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The state that holds all tables but the first, and what the record says of each."""
    later = list(tables.items())[1:]
    state = {name: np.frombuffer(formats.to_parquet(table), np.uint8) for name, table in later}
    return {"tables": state}, {
        "table_rows": {name: len(table) for name, table in tables.items()},
        "files": {f"{name}.csv": digest_of(formats.csv_pieces(table)) for name, table in later},
    }


def drawn(synthesizer: Synthesizer, count: int | None, total: float, meter: Meter) -> Output:
    """`count` rows, or else the noisy `total`. Those past the table's room are kept as a seed."""
    rows = count or min(round(total), MOST_ROWS)
    held = _rows_held(synthesizer.columns, rows)
    table = synthesizer.draw(held, meter.random, lambda done: meter.progress(0.9 + done / 10, 1))
    notes: list[str] = []
    output = Output(
        table,
        {"rows": rows, "noisy_row_count": round(total), "notes": notes},
        synthesizer.to_plain(),
    )
    if count is None and rows < round(total):
        notes.append("The noisy row count is more than one table holds. Sample further rows.")
    if held < rows:
        further = {"rows": rows - held, "seed": int(meter.random.integers(2**63))}
        output.state["further"] = further
        whole = formats.csv_of_batches(chain([table], _further(synthesizer, **further)))
        output.details["files"] = {"all rows": digest_of(whole)}
        notes.append(
            f"The stored table holds the first {held:,} rows. A saved file has all {rows:,}: the "
            "rest are drawn in batches as it is written."
        )
    return output


def _rows_held(columns: Sequence[Column], rows: int) -> int:
    """All, if they fit in one table. Otherwise its room, or less where labels are long."""
    if rows <= most_rows(len(columns)):
        return rows
    words = (c.labels for c in columns if c.listed and not c.numbered)
    size = 8 * len(columns) + sum(sum(map(len, labels)) / len(labels) for labels in words)
    return min(most_rows(len(columns)), int(_HELD_BYTES / size))


def digest_of(pieces: Iterable[bytes]) -> str:
    """By which `audit --match` knows a file."""
    hasher = hashlib.sha256()
    for piece in pieces:
        hasher.update(piece)
    return hasher.hexdigest()


def _generator(release: Release, seed: int | None) -> np.random.Generator:
    if release.order is not None:
        raise InputError("A dry run has no model to sample from.")
    return np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))


def _linked_model(release: Release) -> "Model":
    from dprelease.releases.synthetic.linked.model import Model

    return Model.from_plain(release.state["linked"], release.schema)


def _write_record(release: Release, path: Path) -> None:
    write_whole(path, (json.dumps(release.record, indent=2, ensure_ascii=False) + "\n").encode())


def _further(synthesizer: Synthesizer, rows: int, seed: int) -> Iterator[pd.DataFrame]:
    random, step = np.random.default_rng(seed), _BATCH_VALUES // len(synthesizer.columns)
    for start in range(0, rows, step):
        yield synthesizer.draw(min(step, rows - start), random, lambda done: None)
