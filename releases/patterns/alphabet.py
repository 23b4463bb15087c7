"""The items or labels that patterns are made of: listed in the schema, or found privately."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from dprelease.engines.base import Limits
from dprelease.errors import InputError
from dprelease.metering import Meter, Rows
from dprelease.releases.patterns.trusted.records import Coding
from dprelease.schema import Column

MOST_LISTED = 2**22
KEYS_PER_EPSILON = 4  # more keys for each unit raise the threshold as fast as they raise counts


@dataclass(frozen=True, eq=False)
class Alphabet:
    column: Column
    coding: Coding

    def label(self, code: int) -> Any:
        if self.coding.found is not None:
            return self.coding.found[code]
        if self.column.listed:
            label = self.column.labels[code]
            return int(label) if self.column.numbered else label
        return self.coding.low + code


def listed_size(column: Column) -> int | None:
    """How many values the schema lists for the column, or None if they must be found."""
    if column.textual:
        return None
    if not column.discrete:
        raise InputError(
            f"Patterns are made of categories, integers or text, and {column.name!r} is "
            f"{column.type}."
        )
    size = column.high - column.low + 1
    return size if size <= MOST_LISTED or column.listed else None


def alphabet(
    meter: Meter, rows: Rows, columns: Sequence[Column], share: Fraction, most: int = MOST_LISTED
) -> Alphabet:
    """The values of columns that share one list, or else the `most` commonest that are found.

    Each column then takes `share` of the budget for keys.
    Keys are thresholded counts of units, so a value that one unit alone holds is found with
    probability at most delta, at any epsilon.
    """
    first = columns[0]
    if first.discrete and (size := listed_size(first)):
        return Alphabet(first, Coding(size, first.low))
    epsilon = (meter.allowance.keys.epsilon or 0) * share
    limits = Limits(groups=min(rows.schema.max_rows, max(2, int(KEYS_PER_EPSILON * epsilon))))
    counts: Counter[Any] = Counter()
    for column in columns:
        (keys,), noisy = meter.keys(rows.keys([column], limits), share)
        counts.update(dict(zip(keys.tolist(), noisy.tolist(), strict=True)))
    del counts[None]
    found = sorted(key for key, _ in counts.most_common(most))
    return Alphabet(first, Coding(len(found), found=np.array(found, dtype=object)))
