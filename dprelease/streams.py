"""Streams: one charge for a public horizon of steps, which are then measured in order, once each.

Neighbours differ by one unit, in the data of every feed. Each feed may bring other data, and adds
noise to its own steps at the scale that suits the whole horizon. So the unit's loss is in
proportion to what was counted of it, summed over the feeds, however their data was chosen from
earlier answers (Feldman and Zrnic, 2021). That sum must stay within the unit's limit:

1. Each step is measured once. A feed holds the stream's name, and commits its answer only if it
   begins where the last ended. Nobody sees an answer before that, so one that a crash loses can be
   drawn again. A step that was fed returns its stored answer, and the rows are not even read.
2. If a unit's limit does not span steps (a unit per period, or a cap per step that binds alone),
   bounding contributions within each feed is enough. Without a unit column, a row must also keep
   its time, which `runtime.published_steps` checks.
3. Otherwise the stream needs `history`: the schema is `append_only`, so units keep their first
   rows, and each feed brings all earlier rows again. If it only appends, every row that was kept is
   still kept, so all that was ever counted of a unit is among its kept rows now. The data set's
   epoch shows whether that is so, and any other feed is refused.
4. Late rows look to those checks like any other change, so the curator must vouch that no row was
   removed or altered, which the entry records. That is enough where units keep their first rows by
   the stream's own time: a unit is counted in a step only as far as its earlier rows leave room,
   and those are at least as many as were ever counted. Under any other order it is refused.

A feed's rows become the data set's next version, as by `update`, whether or not they differ. Since
they change, the charge covers the whole domain, whatever `where` selects.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from dprelease.accounting import Budget, Spend
from dprelease.curator import Ledger
from dprelease.engines.base import Engine
from dprelease.errors import DataChanged, InputError, LedgerError, NameTaken, SourceUnavailable
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import STREAM, find_charge
from dprelease.ledger.store import Store
from dprelease.ledger.verify import stored_output
from dprelease.mechanisms import Randomness
from dprelease.metering import Allowance, Meter, Rows
from dprelease.packing import unpack
from dprelease.predicate import parse_predicate
from dprelease.reading.databases import is_url
from dprelease.reading.formats import as_path, is_path, settled
from dprelease.release import Output, Procedure, Release, Terms
from dprelease.runtime import feeds, published_steps, registration, results, spending
from dprelease.runtime.claims import Reading
from dprelease.runtime.order import Order
from dprelease.runtime.published_steps import Cells, Held
from dprelease.runtime.snapshot import Snapshot, schema_at
from dprelease.schema import Schema

if TYPE_CHECKING:
    from dprelease.dataset import Dataset

# Measures these steps and no others, going on from the noisy state that the last feed left.
Advance = Callable[[Meter, Rows, range, dict[str, Any]], Output]


class StreamOrder(Order[Any]):
    def spend(self) -> Spend:
        return Spend(self.allowance.cost, version=self.snapshot.profile["epoch"])


def order_for(data: "Dataset", plan: Procedure[Any], terms: Terms) -> StreamOrder:
    if terms.get("name") is None:
        raise InputError("A stream needs a name, by which its feeds find it.")
    if data.scope.pays_by_unit(data.snapshot.schema):
        raise InputError(
            "A stream needs one table whose schema has `max_rows`, since the same limit must hold "
            "for every feed. It takes neither --from nor --max-rows."
        )
    return StreamOrder(data.snapshot, data.predicate, plan, terms)


@dataclass
class PaidStream:
    store: Store
    charge: Entry
    schema: Schema  # as it was when the stream was opened
    reopened: bool = True
    snapshot: Snapshot | None = None  # holds the rows, if they came from memory
    seed: int | None = None

    @classmethod
    def open(
        cls, order: StreamOrder, *, horizon: int, time: str, reads: list[str], history: bool
    ) -> "PaidStream":
        """Pay, unless this name and request already have. `reads` lists the further columns."""
        store = order.snapshot.store
        with store.holding(order.name or ""):
            with store.reading() as connection:
                earlier = spending.earlier_charges(connection, [order]).get(order)
            if earlier is not None and earlier.get("status") != STREAM:
                raise NameTaken(f"{order.name!r} was released in one go, and is not a stream.")
            facts: dict[str, Any] = {
                "status": STREAM,
                "horizon": horizon,
                "columns": list(order.plan.columns),
                "time": time,
                "reads": sorted({*reads, *order.where.columns} - {time}),
                "history": history,
            }
            charge = earlier or spending.pay(store, [order], **facts)[0]
        with store.reading() as connection:
            schema = schema_at(connection, charge)
        return cls(store, charge, schema, bool(earlier), order.snapshot, order.terms.get("seed"))

    @classmethod
    def find(cls, ledger: Ledger, name: str | int) -> "PaidStream":
        with ledger._store.reading() as connection:
            charge = find_charge(connection, name)
            if charge.get("status") != STREAM:
                raise InputError(f"{name!r} is a release, not a stream. `show` prints it.")
            return cls(ledger._store, charge, schema_at(connection, charge))

    def fed(self) -> int:
        """How many steps are published."""
        with self.store.reading() as connection:
            return _stop(feeds.latest(connection, self.charge))

    def so_far(self) -> Release:
        with self.store.reading() as connection:
            return feeds.fetch_all(connection, self.charge, replayed=self.reopened)

    def feed(
        self, step: int, data: Any, advance: Advance, cells: Cells, *, late_rows: bool
    ) -> Release:
        """Publish every step up to `step` that is still open, or return its first answer."""
        with self.store.holding(self.charge["name"]):
            with self.store.reading() as connection:
                last = feeds.latest(connection, self.charge)
                if step < _stop(last):
                    first = feeds.covering(connection, self.charge, step)
                    return feeds.fetch_one(connection, self.charge, first, replayed=True)
                state = unpack(stored_output(connection, last)[1]) if last else {}
            steps = range(_stop(last), step + 1)
            current = Snapshot.open(self.store, self.charge["dataset"])
            if not self._reads_the_same(current.schema):
                raise DataChanged(
                    f"The schema has changed in what stream {self.charge['name']!r} reads. Restore "
                    "that with `update`, or open another stream. Nothing was published."
                )
            where = parse_predicate(self.charge["where"], current.schema)
            reading = self._read(current, data)
            engine = reading.engine if reading else self._held(current).engine()
            digests = {}
            if not self.charge["history"] and current.schema.unit.column is None:
                time = current.schema.column(self.charge["time"])
                digests = published_steps.digests(
                    self.charge, engine, where, cells, time, steps.stop
                )
            if last is not None:
                self._check_rows(current, engine, digests, last, data is None, late_rows)
            snapshot = self.snapshot = self._take(current, reading, late_rows)
            meter = Meter(
                Allowance.from_json(self.charge["allowance"]),
                row_linear=False,
                randomness=Randomness(None if self.seed is None else int(self.seed) << 32 | step),
            )
            output = advance(meter, Rows(engine, snapshot.schema, where).bind(meter), steps, state)
            facts = {"start": steps.start, "stop": steps.stop, "late_rows": bool(late_rows)}
            facts |= {key: snapshot.profile[key] for key in ("version", "epoch")}
            packed = results.pack_output(self.charge, output, meter.used, **facts)
            with self.store.writing() as connection:
                self._check_next(connection, steps)
                published_steps.keep(connection, self.charge, digests)
                entry = results.append_feed(connection, snapshot.name, packed, last)
        with self.store.reading() as connection:
            return feeds.fetch_one(connection, self.charge, entry, replayed=False)

    def _read(self, current: Snapshot, data: Any) -> Reading | None:
        """`data`, or else the registered file as it is now. None if the rows are in memory."""
        data = current.source if data is None else settled(data)
        if data is None:
            return None
        if is_path(data) and not is_url(data):
            as_path(data)  # which says if there is no such file
        try:
            return Reading(self.store, current.name, data, current.schema, feed=True)
        except SourceUnavailable:
            raise
        except InputError:  # it may quote a cell, and a feed's output goes to a job's log
            pass
        raise InputError(
            f"These rows cannot be read by the schema of {current.name!r}. Nothing was published. "
            f"To see why, which may show private values: dprelease update {current.name} FILE"
        )

    def _held(self, current: Snapshot) -> Snapshot:
        """`current`, with its rows if this process has them."""
        with self.store.reading() as connection, suppress(DataChanged):
            if self.snapshot is not None:
                self.snapshot.account(connection)
                return replace(self.snapshot, profile=current.profile)
        return current

    def _check_rows(
        self,
        current: Snapshot,
        engine: Engine,
        digests: dict[int, Held],
        last: Entry,
        reread: bool,
        late_rows: bool,
    ) -> None:
        """Refuse rows of which a unit might be counted beyond its limit."""
        if late_rows and self._takes_late_rows(current.schema):
            return
        name, time = self.charge["name"], self.charge["time"]
        vouch = (
            f"If rows came late, at a {time!r} that an earlier feed had reached, but none was "
            "removed or altered, say so with --late-rows (late_rows=True). Nothing was published."
        )
        if not self.charge["history"]:
            whole = reread and current.profile["version"] == last["version"]
            with self.store.reading() as connection:
                if published_steps.lost_no_row(
                    connection, self.charge, digests, current.schema.max_rows if whole else 0
                ):
                    return
            raise DataChanged(
                f"The steps that {name!r} has published no longer have the same rows, and a row "
                f"whose {time!r} was corrected would be counted twice. Restore those rows, or open "
                "another stream from this period, which pays again. A file that holds only new "
                f"rows must be named in the feed. {vouch}"
            )
        if current.profile["epoch"] == last["epoch"] and current.is_extended_by(engine):
            return
        problem = f"These rows are not those of the last feed of {name!r} followed by newer ones"
        if self._takes_late_rows(current.schema):
            raise DataChanged(f"{problem}. Each feed must bring the whole history so far. {vouch}")
        raise DataChanged(
            f"{problem}, by {current.schema.append_only!r}. Bring the whole history, unchanged. "
            "Nothing was published."
        )

    def _takes_late_rows(self, schema: Schema) -> bool:
        if not self.charge["history"]:
            return True
        return bool(schema.column(schema.append_only or "").name == self.charge["time"])

    def _take(self, current: Snapshot, reading: Reading | None, late_rows: bool) -> Snapshot:
        """Make the rows the data set's next version, unless they have only ever been in memory."""
        held = self._held(current)
        if reading is None and not current.had_file:
            return held
        budget = Budget.from_json(current.profile["budget"])
        corrected = late_rows and self._takes_late_rows(current.schema)
        added = registration.add_version(current, reading, budget, corrected=corrected)
        return added if reading else replace(held, profile=added.profile)

    def _reads_the_same(self, schema: Schema) -> bool:
        """The time column may end later, and columns that the stream does not read may differ."""
        time, old = self.charge["time"], self.schema
        if any(schema.columns.get(name) != old.columns[name] for name in self.charge["reads"]):
            return False
        before: Any = old.columns[time]
        after: Any = schema.columns.get(time)
        return bool(
            after is not None
            and after.model_dump(exclude={"max"}) == before.model_dump(exclude={"max"})
            and after.high >= before.high
            and schema.weight == old.weight
            and (schema.append_only == old.append_only or not self.charge["history"])
        )

    def _check_next(self, connection: sa.Connection, steps: range) -> None:
        if _stop(feeds.latest(connection, self.charge)) != steps.start:
            raise LedgerError("Another process fed this stream meanwhile. Feed it again.")


def _stop(feed: Entry | None) -> int:
    return feed["stop"] if feed else 0
