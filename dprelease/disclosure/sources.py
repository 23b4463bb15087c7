"""Where exact rows come from, and the ledger's note that they were used."""

import textwrap
import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease import reading
from dprelease.curator import Ledger
from dprelease.dataset import Dataset
from dprelease.errors import InputError, PrivacyWarning
from dprelease.ledger.chain import MAX_TEXT
from dprelease.owners import owners
from dprelease.reading.arff import read_arff

NOT_PRIVATE = "NOT differential privacy: this comes from the exact rows, and no budget covers it."
MOST_WEIGHTED_ROWS = 20_000_000

Data: TypeAlias = Dataset | pd.DataFrame | str | PathLike[str]


class Source:
    """A table, and the registered data sets that it belongs to."""

    def __init__(self, data: Data, ledger: Ledger | None, purpose: str | None) -> None:
        self._purpose = purpose
        self._weights = None
        if isinstance(data, Dataset):
            self.table, self._owners = _registered_rows(data), [data]
            if weight := data.schema.weight:
                self._weights = self.table.pop(weight).to_numpy()
        else:
            self.table = _plain_rows(data)
            self._owners = list(map(ledger.dataset, owners(ledger, data))) if ledger else []

    def examine(self, activity: str) -> pd.DataFrame:
        """Note `activity`, then give the rows. Until then, use only the table's column names.

        The note comes first, since whether a tool succeeds tells of the rows too.
        """
        self.note(activity)
        if self._weights is not None:
            self.table, self._weights = _repeated(self.table, self._weights), None
        if self.table.empty:
            raise InputError("The table has no rows, so there is nothing to work on.")
        return self.table

    def warn_if_people_repeat(self) -> None:
        for owner in self._owners:
            if owner.schema.max_rows > 1:
                warnings.warn(
                    f"A unit of {owner.name!r} can have several rows, but k, l and t count rows: "
                    "one person may fill a class alone.",
                    PrivacyWarning,
                    stacklevel=3,
                )

    def note(self, activity: str) -> None:
        """Say what was done, by its arguments alone: the ledger holds nothing that was found."""
        text = textwrap.shorten(f"Not differential privacy: {activity}", MAX_TEXT)
        for owner in self._owners:
            owner.note(text, purpose=self._purpose)


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(str, names))


def shuffled(table: pd.DataFrame) -> pd.DataFrame:
    """The rows in random order. Never seeded, since their order could link them to the source."""
    return table.iloc[np.random.default_rng().permutation(len(table))].reset_index(drop=True)


def _plain_rows(data: pd.DataFrame | str | PathLike[str]) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    is_arff = isinstance(data, str | PathLike) and Path(data).suffix.lower() == ".arff"
    return read_arff(data) if is_arff else reading.read_text_table(data)


def _registered_rows(data: Dataset) -> pd.DataFrame:
    table, schema = data.private_rows(), data.schema
    for name, column in schema.columns.items():
        if not column.ordered:
            table[name] = table[name].astype("category")
    return table


def _repeated(table: pd.DataFrame, weights: NDArray[np.int64]) -> pd.DataFrame:
    if weights.sum(dtype=float) > MOST_WEIGHTED_ROWS:
        raise InputError(
            f"The weights stand for over {MOST_WEIGHTED_ROWS:,} rows, which is the limit here."
        )
    return table.iloc[np.repeat(np.arange(len(table)), weights)]
