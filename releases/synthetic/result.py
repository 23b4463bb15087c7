"""A synthetic table, with the model that made it."""

from typing import TYPE_CHECKING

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
        from dprelease.releases.synthetic.plot import draw

        draw(figure, self)
