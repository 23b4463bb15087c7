"""A synthetic table, with the model that made it."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.metering.meter import Progress
from dprelease.release import Release
from dprelease.releases.synthetic.synthesizer import Synthesizer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 10_000_000
MOST_VALUES = 100_000_000
_PANELS = 16
_BARS = 12
_MOST_BINS = 40


def most_rows(columns: int) -> int:
    return min(MOST_ROWS, MOST_VALUES // columns)


class Synthetic(Release, family="synthetic"):
    """`table` holds the made-up rows, and `sample` draws more of them."""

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

    def _draw(self, figure: "Figure") -> None:
        names = self.table.columns[:_PANELS]
        across = math.ceil(math.sqrt(len(names)))
        down = math.ceil(len(names) / across)
        figure.set_size_inches(max(6, 3.2 * across), max(4, 2.4 * down))
        figure.suptitle(f"{len(self.table):,} synthetic rows")
        for index, name in enumerate(names, start=1):
            axes = figure.add_subplot(down, across, index, title=name)
            values = self.table[name].dropna()
            if self.schema.column(name).type in ("category", "text"):
                counts = values.value_counts().head(_BARS)[::-1]
                axes.barh(
                    range(len(counts)), counts, tick_label=[f"{v!s:.20}" for v in counts.index]
                )
            elif len(values):
                axes.hist(values, bins=_edges(values))
                axes.tick_params("x", labelrotation=30)
            axes.tick_params(labelsize=7)


def _edges(values: pd.Series) -> Any:
    """Each bar of an integer column holds as many values as the next, or some would stand out."""
    if values.dtype.kind != "i" or values.abs().max() > 2**50:
        return min(_MOST_BINS, values.nunique())
    low, high = int(values.min()), int(values.max())
    step = (high - low) // _MOST_BINS + 1
    return np.arange(low, high + step + 1, step) - 0.5
