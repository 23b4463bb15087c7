"""Streams: one charge for a public horizon of steps, which are then measured in order, once each.

Neighbours differ by one unit, in the data of every feed. Each feed may bring other data, and adds
noise to its own steps at the scale that suits the whole horizon. So the unit's loss is in
proportion to what was counted of it, summed over the feeds, however their data was chosen from
earlier answers (Feldman and Zrnic, 2021). That sum must stay within the unit's limit:

1. Each step is measured once. A feed holds the stream's name, and commits its answer only if it
   begins where the last ended. Nobody sees an answer before that, so one that a crash loses can be
   drawn again. A step that was fed returns its stored answer, and the rows are not even read.
2. If the limit does not span steps (single rows, a unit per period, or a cap per step that binds
   alone), the cut within each feed is enough. It is assumed that a row keeps its time.
3. Otherwise the stream needs `history`: the schema is `append_only`, so units keep their first
   rows, and each feed brings all earlier rows again. If it only appends, every row that was kept is
   still kept, so all that was ever counted of a unit is among its kept rows now. The data set's
   epoch shows whether that is so, and any other feed is refused.
4. Late rows look to that check like any other change, so the curator must vouch that no row was
   removed or altered, which the entry records. That is enough where units keep their first rows by
   the stream's own time: a unit is counted in a step only as far as its earlier rows leave room,
   and those are at least as many as were ever counted. Under any other order it is refused.

A feed's rows become the data set's next version, under all the checks of `update`: rows that have
another budget are refused, and these cannot get one later. Since they change, the charge covers the
whole domain, whatever `where` selects. The same rows make a new version too, or the ledger would
show which periods were empty. With `append_only`, whether a feed only appended is public.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from dprelease.accounting import Spend
from dprelease.curator import Ledger
from dprelease.errors import DataChanged, InputError, LedgerError, NameTaken
from dprelease.ledger import chain
from dprelease.ledger.accounts import read_account
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import STREAM, find_charge
from dprelease.ledger.store import Store
from dprelease.ledger.verify import stored_output
from dprelease.mechanisms import Randomness
from dprelease.metering import Allowance, Meter, Rows
from dprelease.packing import unpack
from dprelease.predicate import parse_predicate
from dprelease.release import Output, Procedure, Release, Terms
from dprelease.runtime import feeds, registration, results, spending
from dprelease.runtime.order import Order
from dprelease.runtime.snapshot import Snapshot, schema_at, stored_schema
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
                earlier = spending.earlier_charge(connection, order)
            if earlier is not None and earlier.get("status") != STREAM:
                raise NameTaken(f"{order.name!r} was released in one go, and is not a stream.")
            facts = {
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

    def feed(self, step: int, data: Any, advance: Advance, *, late_rows: bool) -> Release:
        """Publish every step up to `step` that is still open, or return its first answer."""
        with self.store.holding(self.charge["name"]):
            with self.store.reading() as connection:
                last = feeds.latest(connection, self.charge)
                if step < _stop(last):
                    first = feeds.covering(connection, self.charge, step)
                    return feeds.fetch_one(connection, self.charge, first, replayed=True)
                state = unpack(stored_output(connection, last)[1]) if last else {}
            steps = range(_stop(last), step + 1)
            snapshot = self._take(data, lambda profile: self._admit(profile, last, late_rows))
            where = parse_predicate(self.charge["where"], snapshot.schema)
            meter = Meter(
                Allowance.from_json(self.charge["allowance"]),
                row_linear=False,
                randomness=Randomness(None if self.seed is None else int(self.seed) << 32 | step),
            )
            output = advance(meter, Rows(snapshot.engine(), snapshot.schema, where), steps, state)
            facts = {"start": steps.start, "stop": steps.stop, "late_rows": bool(late_rows)}
            facts |= {key: snapshot.profile[key] for key in ("version", "epoch")}
            packed = results.pack_output(self.charge, output, meter.used, **facts)
            with self.store.writing() as connection:
                self._check_next(connection, steps)
                entry = results.append(connection, snapshot.name, "feed", packed)
        with self.store.reading() as connection:
            return feeds.fetch_one(connection, self.charge, entry, replayed=False)

    def _take(self, data: Any, admit: Callable[[Entry], None]) -> Snapshot:
        """Make `data`, or else the registered file as it is now, the data set's current version."""
        name = self.charge["dataset"]
        with self.store.reading() as connection:
            version = read_account(connection, name).profile["version"]
        current = registration.update(self.store, name, data, None, None, admit)
        unchanged = current.profile["version"] == version
        if data is None and current.path is None:  # nothing was brought
            held = self.snapshot
            return held if held and held.profile["version"] == version else current
        self.snapshot = self._renewed(current) if unchanged else current
        return self.snapshot

    def _renewed(self, snapshot: Snapshot) -> Snapshot:
        """Write the entry that one more row would have caused."""
        appends = snapshot.schema.append_only is not None
        with self.store.writing() as connection:
            profile = snapshot.account(connection).profile
            facts = profile | {
                "version": profile["version"] + 1,
                "epoch": profile["epoch"] + (not appends),
                "changed": ["rows"],
                "appended": appends,
            }
            profile = chain.append(connection, snapshot.name, "update", facts)
        return replace(snapshot, profile=profile)

    def _admit(self, profile: Entry, last: Entry | None, late_rows: bool) -> None:
        name, time = self.charge["name"], self.charge["time"]
        schema = stored_schema(profile)
        if not self._reads_the_same(schema):
            raise DataChanged(
                f"The schema has changed in what stream {name!r} reads. Restore that with "
                "`update`, or open another stream. Nothing was published."
            )
        if not self.charge["history"] or last is None or profile["epoch"] == last["epoch"]:
            return
        problem = f"These rows are not those of the last feed of {name!r} followed by newer ones"
        if schema.column(schema.append_only or "").name != time:
            raise DataChanged(
                f"{problem}, by {schema.append_only!r}. Bring the whole history, unchanged. "
                "Nothing was published."
            )
        if not late_rows:
            raise DataChanged(
                f"{problem}. Each feed must bring the whole history so far. If it does, and has "
                f"gained rows at a {time!r} that the last feed had reached, but none was removed "
                "or altered, say so with --late-rows (late_rows=True). Nothing was published."
            )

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
