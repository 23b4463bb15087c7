"""Making noisy counts fit to print. It reads noisy values only, so it costs no privacy."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.arguments import whole_number
from dprelease.errors import InputError

MOST_SAMPLED = 10**7
_NOT_STORED = "This table was tidied after its release. The ledger holds it as it was released."

Array = NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Tidying:
    """Applied in this order: whole counts, rounding, suppression."""

    whole: bool = False  # non-negative whole counts with the same total
    round_to: int | None = None  # to the nearest multiple
    suppress_below: int | None = None  # smaller counts, and their intervals, are left empty

    def __post_init__(self) -> None:
        if not isinstance(self.whole, bool | np.bool_):
            raise InputError("whole is true or false.")
        for name in ("round_to", "suppress_below"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(getattr(self, name), name, 1))

    def __bool__(self) -> bool:
        return bool(self.to_json())

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in dataclasses.asdict(self).items() if value}

    def notes(self) -> list[str]:
        said = {
            "whole": "Counts were made whole and non-negative, keeping their total.",
            "round_to": f"Counts were rounded to multiples of {self.round_to}.",
            "suppress_below": f"Counts below {self.suppress_below} were left empty.",
        }
        return [said[name] for name in self.to_json()]

    def recorded(self, record: dict[str, Any]) -> dict[str, Any]:
        """A stored release's record, for its table tidied in this way instead."""
        # The ledger's hashes are of the stored table, so they must not vouch for this one.
        kept = {key: value for key, value in record.items() if key != "output"}
        notes = [*self.notes(), _NOT_STORED, *untidied_notes(record)]
        return kept | {"tidying": self.to_json(), "notes": notes}

    def apply(self, table: pd.DataFrame, bounds: tuple[str, str] = ("low", "high")) -> pd.DataFrame:
        """A table whose `count` is tidy. Its intervals, if any, widen to hold the new counts."""
        if not self:
            return table
        counts = table["count"].to_numpy()
        if self.whole:
            counts = whole_counts(counts)
        if self.round_to:
            counts = _integers((counts + self._half_step(counts)) // self.round_to) * self.round_to
        changed = {"count": counts}
        if set(bounds) <= set(table.columns):
            low, high = (table[name].to_numpy() for name in bounds)
            if self.whole or self.round_to:
                low, high = _integers(low // 1), _integers(-(-high // 1))
            low = np.maximum(low, 0) if self.whole else low
            changed |= {bounds[0]: np.minimum(low, counts), bounds[1]: np.maximum(high, counts)}
        if self.suppress_below:
            hidden = counts < self.suppress_below
            changed = {name: _without(values, hidden) for name, values in changed.items()}
        return table.assign(**changed)

    def _half_step(self, counts: Array) -> float:
        step = self.round_to or 1
        return step / 2 if counts.dtype.kind == "f" else step // 2


def untidied_notes(record: dict[str, Any]) -> list[str]:
    """The notes of a record that still hold for its counts as they were before any tidying."""
    stale = [*Tidying(**record.get("tidying") or {}).notes(), _NOT_STORED]
    return [note for note in record["notes"] if note not in stale]


def non_negative(counts: Array, total: float | None = None) -> Array:
    """The nearest counts of 0 or more with this total, by default their own: all are moved
    alike, then clipped.

    Clipping alone would add the noise of every empty cell to the total.
    """
    surplus = 0.0 if total is None else float(counts.sum() - total)
    return np.asarray(np.maximum(counts - _common_cut(counts, surplus), 0))


def _common_cut(counts: Array, surplus: float = 0) -> float:
    rising = np.sort(counts, axis=None).astype(float)
    # Entry i: what each of the others must give up if the i smallest become 0.
    cuts = surplus - np.cumsum(np.append(0.0, rising))[:-1]
    cuts /= np.arange(len(rising), 0, -1)
    return float(cuts[rising >= cuts][0]) if (rising >= cuts).any() else np.inf


def whole_counts(counts: Array) -> Array:
    """`non_negative`, then rounded so that no running total moves by more than a half."""
    lowered = np.minimum(counts, _common_cut(counts))
    floors = counts // 1
    # The small parts are rounded apart from the large ones, which floats might not hold exactly.
    carried = np.diff(np.floor(np.cumsum(counts - floors - lowered) + 0.5), prepend=0)
    return np.asarray(np.maximum(_integers(floors) + _integers(carried), 0))


def sample_cells(counts: Array, rows: int | None, random: np.random.Generator) -> Array:
    """The cells of made-up rows, shuffled: each cell gets its share of `rows`, to within one.

    By default there are as many rows as the counts add up to.
    """
    weights = non_negative(counts)
    if rows is None:
        rows = round(float(weights.sum()))
        if rows > MOST_SAMPLED:
            raise InputError(f"That would be {rows:,} rows. Ask for {MOST_SAMPLED:,} or fewer.")
    rows = whole_number(rows, "rows", 0, MOST_SAMPLED)
    if rows and not len(counts):
        raise InputError("This release has no cells to draw rows from.")
    if not rows:
        return np.zeros(0, dtype=np.int64)
    ends = np.cumsum(weights if weights.any() else np.ones(len(weights)))
    marks = (np.arange(rows) + random.random()) / rows * ends[-1]
    return random.permutation(np.minimum(np.searchsorted(ends, marks, "right"), len(ends) - 1))


def _integers(values: Array) -> Array:
    """Whole values as int64. Beyond its range, floats are all whole anyway."""
    fits = np.abs(values).max(initial=0) < 2**62
    return values.astype(np.int64) if fits else values


def _without(values: Array, hidden: Array) -> Any:
    if values.dtype.kind == "i":
        return pd.arrays.IntegerArray(values, hidden.copy())
    return np.where(hidden, np.nan, values)
