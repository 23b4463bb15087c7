"""The groups of a measurement: listed from public facts, or found with paid, thresholded keys."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dprelease.errors import InputError
from dprelease.metering import Keyed
from dprelease.sql import local
from dprelease.sql.listing import Lister
from dprelease.sql.steps import inlined
from dprelease.sql.tables import ARROW_TYPES
from dprelease.sql.terms import Term

MOST_GROUPS = 1_000_000


class Grouping:
    """`unlisted` are the places of the keys that must be found. `size` counts the other groups."""

    def __init__(self, keys: Sequence[Term], facts: Sequence[Term]) -> None:
        self._keys = keys
        self._parts = Lister(facts).combinations([inlined(key) for key in keys])
        listed = {at for part in self._parts for at in part.places}
        self.unlisted = [at for at in range(len(keys)) if at not in listed]
        self.has_listed = bool(listed)
        self.size = math.prod(len(part.rows) for part in self._parts)
        if self.size > MOST_GROUPS:
            raise InputError(
                f"That is {self.size:,} groups or more, and a query can have "
                f"{MOST_GROUPS:,}. Use bins."
            )
        if not self.size:
            raise InputError("No group can pass the query's conditions. Check its joins and WHERE.")

    def groups(
        self, found: Keyed | None = None, most: int = MOST_GROUPS
    ) -> tuple[pa.Table, np.ndarray]:
        """Every listed group for each key that was found, in order; and each one's noisy count.

        Keys with the least noisy counts are dropped until there are at most `most` groups.
        """
        if not self._keys:
            return pa.table({"none": [0]}), np.zeros(1)
        tables = {f"t{number}": part.rows for number, part in enumerate(self._parts)}
        counts = np.zeros(1) if found is None else found.counts.astype(float)
        kept = np.argsort(-counts, kind="stable")[: most // self.size]
        keys = zip(self.unlisted, found.keys if found else (), strict=True)
        columns = {f"k{at}": pa.array(cells[kept].tolist(), self._type(at)) for at, cells in keys}
        tables["found"] = pa.table(columns | {"n": counts[kept]})
        names = ", ".join(f"k{at}" for at in range(len(self._keys)))
        rows = local.run(f"SELECT {names}, n FROM {', '.join(tables)} ORDER BY {names}", tables)
        held = {f"k{at}": rows[at].cast(self._type(at)) for at in range(len(self._keys))}
        return pa.table(held), rows["n"].to_numpy()

    def _type(self, at: int) -> pa.DataType:
        return ARROW_TYPES.get(self._keys[at].kind, pa.int64())
