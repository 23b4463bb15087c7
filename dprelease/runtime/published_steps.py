"""Noticing that a row may have left a step which a stream has published.

Without a unit column a stream pays once for each row, so it must not meet one in two steps. The
ledger keeps a private digest of what each published step held, and a feed that brings those steps
again must bring them unchanged, or with more rows. A row has no identity beyond its values, so two
things stay on the curator's word: that a feed of only later steps holds only new rows, and that no
late row has come to a step which another row has left.
"""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sa

from dprelease.engines.base import Engine, Quantity, RowCount
from dprelease.errors import PrivacyWarning
from dprelease.ledger.chain import Entry, sha256
from dprelease.ledger.tables import claimed
from dprelease.predicate import Predicate
from dprelease.schema.axes import Axis


class Cells(NamedTuple):
    """What a stream measures: `quantity` in each step of `time` and each group."""

    time: Any  # an axis whose cells are the steps
    by: Sequence[Axis]
    quantity: Quantity


class Held(NamedTuple):
    """PRIVATE: what one step holds."""

    rows: int
    digest: str  # of its exact sums


def digests(
    charge: Entry, engine: Engine, where: Predicate, cells: Cells, column: Any, stop: int
) -> dict[int, Held]:
    """PRIVATE: each step before `stop` that has rows.

    `column` is the time column as it is now, which may end later than the horizon.
    """
    time = replace(cells.time, column=column)
    found = engine.sums(where, [time, *cells.by], [RowCount(), cells.quantity])
    steps = defaultdict(list)
    for step, *cell in zip(*(part.tolist() for part in (*found.cells, *found.sums)), strict=True):
        if step < stop:
            steps[step].append(cell)
    return {
        step: Held(sum(rows for *_, rows, _ in held), _digest(charge, step, sorted(held)))
        for step, held in steps.items()
    }


def lost_no_row(connection: sa.Connection, charge: Entry, now: dict[int, Held], few: int) -> bool:
    """Whether published steps still hold what they did. One that was empty had no row to lose.

    A feed may start at any step, as when each day's file replaces the last. But if the steps before
    it held only `few` rows in all, those may have moved rather than been dropped.
    """
    before, first = _kept(connection, charge), min(now, default=charge["horizon"])

    def had(step: int, counts: range) -> int:
        """The step's earlier number of rows, if it is one of `counts`, or else 0."""
        return next((n for n in counts if before[step].endswith(_digest(charge, step, n))), 0)

    dropped = (had(step, range(1, few + 1)) or few + 1 for step in before if step < first)
    if 0 < sum(dropped) <= few:
        return False
    changed = [
        step
        for step, stored in before.items()
        if step >= first and not (step in now and stored.startswith(now[step].digest))
    ]
    if not all(step in now and had(step, range(now[step].rows - 1, 0, -1)) for step in changed):
        return False
    if changed:
        warnings.warn(
            "Rows came late to steps that are published, and are left out. They would hide a row "
            f"whose {charge['time']!r} was corrected, which would be counted twice. If none was, "
            "say so with --late-rows (late_rows=True). This warning is for the curator only.",
            PrivacyWarning,
            stacklevel=5,
        )
    return True


def keep(connection: sa.Connection, charge: Entry, held: dict[int, Held]) -> None:
    """Store the digests of the steps that this feed brought, for the next to be compared with."""
    before, prefix = _kept(connection, charge), _prefix(charge)
    now = {step: one.digest + _digest(charge, step, one.rows) for step, one in held.items()}
    first = min(now, default=charge["horizon"])
    brought = {step: digest for step, digest in before.items() if step >= first}
    stale = [{"old": f"{prefix}{s} {d}"} for s, d in brought.items() if now.get(s) != d]
    fresh = [{"digest": f"{prefix}{s} {d}"} for s, d in now.items() if before.get(s) != d]
    if stale:
        connection.execute(claimed.delete().where(claimed.c.digest == sa.bindparam("old")), stale)
    if fresh:
        connection.execute(claimed.insert().values(dataset=charge["dataset"]), fresh)


def _kept(connection: sa.Connection, charge: Entry) -> dict[int, str]:
    query = sa.select(claimed.c.digest).where(claimed.c.digest.startswith(_prefix(charge)))
    return {int(step): digest for *_, step, digest in map(str.split, connection.scalars(query))}


def _prefix(charge: Entry) -> str:
    return f"stream {charge['number']} step "


def _digest(charge: Entry, step: int, content: object) -> str:
    return sha256(repr((charge["hash"], step, content)).encode())
