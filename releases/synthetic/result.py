"""A synthetic table, with the model that made it."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dprelease import formats
from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.files import record_beside, write_whole
from dprelease.metering.meter import Meter, Progress
from dprelease.release import Output, Release
from dprelease.releases.synthetic.synthesizer import Synthesizer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 10_000_000
MOST_VALUES = 100_000_000  # in memory at once
_BATCH_VALUES = 2**23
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
        if self.order is not None:
            raise InputError("A dry run has no model to sample from.")
        random = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))
        stored, columns = self.table.shape
        count = whole_number(stored if rows is None else rows, "rows", 1, most_rows(columns))
        report = progress or (lambda done, total: None)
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
        record = json.dumps(self.record, indent=2, ensure_ascii=False) + "\n"
        write_whole(record_beside(path), record.encode())
        write_whole(path, _WRITERS[path.suffix.lower()](self.batches()))

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.synthetic.plot import draw

        draw(figure, self)


def drawn(synthesizer: Synthesizer, count: int | None, total: float, meter: Meter) -> Output:
    """`count` rows, or else the noisy `total`. Those past the table's room are kept as a seed."""
    rows = count or min(round(total), MOST_ROWS)
    held = min(rows, most_rows(len(synthesizer.columns)))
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


def digest_of(pieces: Iterable[bytes]) -> str:
    """By which `audit --match` knows a file."""
    hasher = hashlib.sha256()
    for piece in pieces:
        hasher.update(piece)
    return hasher.hexdigest()


def _further(synthesizer: Synthesizer, rows: int, seed: int) -> Iterator[pd.DataFrame]:
    random, step = np.random.default_rng(seed), _BATCH_VALUES // len(synthesizer.columns)
    for start in range(0, rows, step):
        yield synthesizer.draw(min(step, rows - start), random, lambda done: None)
