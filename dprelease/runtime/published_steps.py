"""Noticing that a row may have left a step which a stream has published.

Without a unit column a stream pays once for each row, so it must not meet one in two steps. The
ledger keeps a private digest of what each published step held, and a feed that brings those steps
again must bring them unchanged. A row has no identity beyond its values, so two things stay on the
curator's word: that a feed of only later steps holds only new rows, and that no late row has taken
the very place of one that moved.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sa

from dprelease.engines.base import Engine, Quantity, RowCount
from dprelease.ledger.chain import Entry, sha256
from dprelease.ledger.tables import claimed
from dprelease.predicate import Predicate
from dprelease.schema.axes import Axis


class Cells(NamedTuple):
    """What a stream measures: `quantity` in each step of `time` and each group."""

    time: Any  # an axis whose cells are the steps
    by: Sequence[Axis]
    quantity: Quantity


def digests(
    charge: Entry, engine: Engine, where: Predicate, cells: Cells, column: Any, stop: int
) -> dict[int, str]:
    """PRIVATE: a digest of the exact sums of each step before `stop` that has rows.

    `column` is the time column as it is now, which may end later than the horizon.
    """
    time = replace(cells.time, column=column)
    found = engine.sums(where, [time, *cells.by], [RowCount(), cells.quantity])
    steps = defaultdict(list)
    for step, *cell in zip(*(part.tolist() for part in (*found.cells, *found.sums)), strict=True):
        if step < stop:
            steps[step].append(cell)
    return {
        step: sha256(repr((charge["hash"], step, sorted(held))).encode())
        for step, held in steps.items()
    }


def unchanged(
    connection: sa.Connection, charge: Entry, now: dict[int, str], *, whole: bool
) -> bool:
    """Whether published steps hold what they did. One that was empty had no row to lose.

    Unless the feed claims to be the `whole` data again, it may start at any step.
    """
    before = _kept(connection, charge)
    first = 0 if whole else min(now, default=charge["horizon"])
    return all(now.get(step) == digest for step, digest in before.items() if step >= first)


def keep(connection: sa.Connection, charge: Entry, now: dict[int, str]) -> None:
    """Store the digests of the steps that this feed brought, for the next to be compared with."""
    before, prefix = _kept(connection, charge), _prefix(charge)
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
