"""Whether one table's rows were taken from another's, judged from the text of their cells."""

import hashlib
import math

import numpy as np
import pandas as pd
import pyarrow as pa

from dprelease.engines.hashing import Hashes, mix
from dprelease.reading.cells import as_text
from dprelease.reading.source import Source

_LEAST_ROWS = 10
_LEAST_CHANCE = 0.1  # that a row matches by coincidence, however rare repeats are
_FALSE_ALARM = 1e-9
_SAMPLE = 1000


def row_hashes(table: Source, columns: list[int]) -> Hashes:
    """A hash of each row's cells. Letter case and the spelling of numbers make no difference."""
    parts = [np.zeros(0, np.uint64)]
    for batch in table.batches(columns):
        hashes = np.zeros(len(batch.position), np.uint64)
        for cells in batch.cells:
            hashes = mix(hashes + _cell_hashes(cells))
        parts.append(hashes)
    return np.concatenate(parts)


def differ_in_kind(one: Source, its: list[int], other: Source, theirs: list[int]) -> bool:
    """Whether, by their first rows, some column is all numbers in one and has none in the other.

    That spares hashing every row of two large tables that only have as many columns.
    """

    def shares_of_numbers(table: Source, columns: list[int]) -> list[float]:
        first = next(table.batches(columns), None)
        texts = [as_text(cells[:_SAMPLE]).to_pandas() for cells in first.cells] if first else []
        return [pd.to_numeric(t[t != ""], errors="coerce").notna().mean() for t in texts]

    pairs = zip(shares_of_numbers(one, its), shares_of_numbers(other, theirs), strict=False)
    return any(abs(a - b) == 1 for a, b in pairs)


def content_digest(rows: Hashes) -> str:
    """The same in any order of the rows."""
    return hashlib.sha256(np.sort(rows).astype("<u8").tobytes()).hexdigest()


def taken_from(rows: Hashes, others: Hashes) -> bool:
    """Whether `rows` are all of `others`, or share far more with them than chance explains.

    Two samples of one population share rows too. A fresh row is among `others` about as often as
    one of `others` is repeated there (Good 1953), so matches count only where repeats are rare.
    """
    if min(len(rows), len(others)) < _LEAST_ROWS:
        return False
    if len(rows) == len(others) and np.array_equal(np.sort(rows), np.sort(others)):
        return True
    known, counts = np.unique(others, return_counts=True)
    chance = max(1 - np.count_nonzero(counts == 1) / len(others), _LEAST_CHANCE)
    distinct = np.unique(rows)
    share = float(np.isin(distinct, known, assume_unique=True).mean())
    # Well above `chance`, since the two samples may be of somewhat different populations.
    if 1 - share >= (1 - chance) ** 2 / 2:
        return False
    divergence = share * math.log(share / chance)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - chance))
    return math.exp(-len(distinct) * divergence) < _FALSE_ALARM  # Chernoff's bound


def _cell_hashes(cells: pa.Array) -> Hashes:
    coded = as_text(cells).dictionary_encode()
    text = pd.Series(coded.dictionary.to_pylist(), dtype=object).str.lower()
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    # Whole numbers are compared exactly. The last digits of others depend on who wrote them.
    fraction, exponent = np.frexp(numbers)
    rounded = np.where(numbers == np.rint(numbers), numbers, np.ldexp(fraction.round(9), exponent))
    hashes = np.where(
        np.abs(numbers) < 2**53,
        pd.util.hash_array(rounded + 0.0),
        pd.util.hash_array(text.to_numpy(), categorize=False),
    )
    return np.asarray(hashes[coded.indices.to_numpy()])
