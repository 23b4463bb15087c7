"""Carrying out orders: charge first, then measure, then store, and only then hand out."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

import pandas as pd
import sqlalchemy as sa

from dprelease.accounting import Spend, Totals
from dprelease.errors import BudgetExceeded, InputError, NameTaken, ReleaseLost
from dprelease.ledger import accounts, chain, known_files
from dprelease.ledger.accounts import AccountState
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import STREAM, key_of, outcomes_of, record_of
from dprelease.ledger.status import MOST_LISTED, float_at_most
from dprelease.ledger.store import Store
from dprelease.ledger.tables import entries
from dprelease.metering import Rows
from dprelease.reading.formats import is_path
from dprelease.release import Release
from dprelease.release.procedure import R
from dprelease.release.terms import warn_if_large
from dprelease.runtime import calls, receipts, results
from dprelease.runtime.carrying_out import carry_out
from dprelease.runtime.order import NUMBERS_ARE_TAKEN, Order, plain
from dprelease.runtime.origins import Undecided

Orders = Sequence[Order[Any]]
Deliver = Callable[[Order[Any], Release], None]

MOST_LOCKS = 16


def fulfil(
    store: Store, orders: Orders, deliver: Deliver | None = None, *, salvage: bool = False
) -> list[Release]:
    """Charge all of `orders` or none, then run each. What a name has paid for is not paid again.

    `deliver` is given each release as soon as it is stored. A lost one does not stop the rest.
    `salvage` is as for `carry_out`.
    """
    keys = _keys(orders)
    released: dict[Order[Any], Release] = {}
    lost: list[ReleaseLost] = []

    def hand_out(ready: Orders, *, replayed: bool) -> None:
        with store.reading() as connection:
            fetched = results.fetch_each(connection, [charges[o] for o in ready], replayed=replayed)
        for order, found in zip(ready, fetched, strict=True):
            if isinstance(found, ReleaseLost):
                lost.append(found)
                receipts.note(store, [charges[order]], "lost")
                continue
            released[order] = found
            if order in rows:
                receipts.note(store, [charges[order]], "stored")
            if deliver:
                deliver(order, found)

    with receipts.kept(), store.staying_open(), _Locks(store) as locks:
        # Each lock is an open file or a connection, so a long batch holds one at a time. `pay`
        # still keeps two batches from paying for the same step.
        for key in keys[:1] if len(keys) > MOST_LOCKS else keys:
            if not key.isdecimal():  # which may be no entry's
                locks.take(key)
        with store.reading() as connection:
            charges = earlier_charges(connection, orders)
            if any(found.get("status") == STREAM for found in charges.values()):
                raise NameTaken("That name belongs to a stream, which can only be fed.")
            outcomes = outcomes_of(connection, list(charges.values()))
            settled = [o for o, found in charges.items() if found["number"] in outcomes]
            begun = [o for o, found in charges.items() if found["number"] not in outcomes]
            unpaid = [order for order in orders if order not in charges]
            by_account(connection, begun)  # an old handle must not give a release up as lost
            check(connection, unpaid)  # so that a refusal does not wait for the data to load
        rows: dict[Order[Any], Rows] = {}
        hand_out(settled, replayed=True)
        receipts.note(store, [charges[order] for order in begun], "unfinished")
        waiting = {*begun, *unpaid}
        rows = {order: order.rows() for order in orders if order in waiting}
        for order in unpaid:
            if order.plan.rehearse:
                order.plan.rehearse(rows[order])
        earlier = set(charges)
        charges |= zip(unpaid, pay(store, unpaid, locks), strict=True)
        for order in rows:
            locks.move_to(key_of(charges[order]))
            try:
                carry_out(store, order, charges[order], rows[order], salvage=salvage)
            except Undecided as refusal:
                lost.append(refusal)
                receipts.note(store, [charges[order]], "lost")
            else:
                store.discard_lock(key_of(charges[order]))
                hand_out([order], replayed=order in earlier)
        if lost:
            kind = Undecided if any(isinstance(each, Undecided) for each in lost) else ReleaseLost
            raise kind("\n".join(map(str, lost[:MOST_LISTED])))
    return [released[order] for order in orders]


class _Locks(ExitStack["bool | None"]):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._held: set[str] = set()

    def take(self, key: str) -> None:
        self.enter_context(self._store.holding(key))
        self._held.add(key)

    def move_to(self, key: str) -> None:
        """Wait for `key` while holding no other, so that no two batches wait for each other."""
        if key not in self._held:
            self.close()
            self._held.clear()
            self.take(key)


def pay(store: Store, orders: Orders, locks: _Locks | None = None, **facts: Any) -> list[Entry]:
    """Commit the charges, all or none. With `locks` they are releases, which will be journalled."""
    if not orders:
        return []
    for order in orders:
        warn_if_large(order.allowance.cost.epsilon)
    made = ((order, make()) for order in orders if locks and (make := order.terms.get("call")))
    typed = {order: calls.to_bytes(call, order.files) for order, call in made if call}
    facts |= {"journalled": True} if locks else {}
    with store.writing() as connection:
        for order in earlier_charges(connection, orders):
            raise NameTaken(
                f"Another run has just paid for {order.name!r}. Nothing was spent. Run this again, "
                "and it will use that release."
            )
        paid: dict[Order[Any], Entry] = {}
        for state, wanted in by_account(connection, orders):
            charges = [(order.spend(), order.facts() | facts) for order in wanted]
            paid |= zip(wanted, accounts.charge_all(connection, state, charges), strict=True)
            given = (public.source for order in wanted for public in order.plan.public_inputs)
            paths = [Path(each).expanduser() for each in given if is_path(each)]
            known_files.note(store, connection, state.name, [("input", path) for path in paths])
        if locks:
            calls.keep(connection, [(paid[o]["number"], o.step, call) for o, call in typed.items()])
            # Nobody else knows this number yet, and a lock that cannot be made then costs nothing.
            for order in [order for order in orders if order.name is None][:1]:
                locks.take(key_of(paid[order]))
            receipts.note(store, paid.values(), "charging")
    if locks:
        receipts.note(store, paid.values(), "unfinished")
    return [paid[order] for order in orders]


def by_account(connection: sa.Connection, orders: Orders) -> list[tuple[AccountState, Orders]]:
    """Each data set's account, with its orders. A handle that is out of date is refused."""
    snapshots = {id(order.snapshot): order.snapshot for order in orders}.values()
    states = {snapshot.name: snapshot.account(connection) for snapshot in snapshots}
    return [(states[name], [o for o in orders if o.snapshot.name == name]) for name in states]


def check(connection: sa.Connection, orders: Orders) -> None:
    """Raise `BudgetExceeded`, with the cost of all that was asked, unless the orders all fit."""
    for state, wanted in by_account(connection, orders):
        state.check([(order.spend(), order.facts()) for order in wanted])


def remaining_after(store: Store, orders: Orders) -> dict[str, float]:
    """What each data set would have left, or `BudgetExceeded`. Nothing is spent."""
    left = {}
    with store.reading() as connection:
        paid = earlier_charges(connection, orders)
        for state, wanted in by_account(connection, orders):
            unpaid = [(order.spend(), order.facts()) for order in wanted if order not in paid]
            state.check(unpaid)
            for priced in state.priced(unpaid):
                state.add(*priced)
            remaining = state.accountant().remaining(version=state.profile["epoch"])
            left[state.name] = float_at_most(remaining)
    return left


def order_of(dry_run: Release) -> Order[Any]:
    if not isinstance(dry_run, Release) or dry_run.order is None:
        raise InputError("This needs releases that were made with dry_run=True.")
    return cast(Order[Any], dry_run.order)


def earlier_charges(connection: sa.Connection, orders: Orders) -> dict[Order[Any], Entry]:
    """The charges that the orders' names already have."""
    names = [order.name for order in orders if order.name]
    named = {entry["name"]: entry for entry in chain.among(connection, entries.c.name, names)}
    charges = {order: named[order.name] for order in orders if order.name in named}
    for order in orders:
        if order.key and not order.name:
            charges[order] = _repeated(connection, order.key, order.facts()["request"])
    for order, charge in charges.items():
        if charge.get("request") != order.facts()["request"]:
            raise NameTaken(
                f"The name {order.name!r} belongs to entry {charge['number']}, which asked for "
                "something else. Nothing was spent. Choose another name, or `show` that release."
            )
    return charges


def _repeated(connection: sa.Connection, number: str, request: str) -> Entry:
    """The release without a name that a retry gives by its number."""
    found = chain.latest(connection, entries.c.number == int(number))
    if found is None or found.get("name") or not found.get("journalled"):
        raise InputError(NUMBERS_ARE_TAKEN)
    if found["request"] != request:
        raise NameTaken(
            f"As a name, a number repeats that entry, and entry {number} asked for something "
            "else. Nothing was spent."
        )
    return found


def preview(order: Order[R]) -> R:
    """A dry run: the price and the expected error, from public facts alone."""
    return previews(order.snapshot.store, [order])[0]


def previews(store: Store, orders: Sequence[Order[R]]) -> list[R]:
    """A dry run of each order, taken alone."""
    with store.reading() as connection:
        paid = earlier_charges(connection, orders)
        accounts = {s.name: (s, s.accountants()) for s, _ in by_account(connection, orders)}

    @cache
    def standing(dataset: str, allocation: str | None, spend: Spend, paid: bool) -> dict[str, Any]:
        state, levels = accounts[dataset]
        accountant, refusal = levels[state.known(allocation)], None
        try:
            accountant.check(*([] if paid else [spend]))
        except BudgetExceeded as error:
            refusal = str(error)
        warn_if_large(spend.cost.epsilon)
        left = accountant.remaining(spend.region, version=spend.version)
        closes = not paid and accountant.closes_renyi_filter(spend)
        return {
            "fits": refusal is None,
            "refusal": refusal,
            "already_paid": paid,
            "remaining": {"epsilon": float_at_most(left)},
            "closes_renyi_filter": closes,
            "closes_route_b": closes,
        }

    expected_error = cache(lambda foresee, allowance: foresee and foresee(allowance))
    return [
        _dry_run(
            o,
            standing(o.snapshot.name, o.terms.get("allocation"), o.spend(), o in paid),
            expected_error(o.plan.expected_error, o.allowance),
        )
        for o in orders
    ]


def _dry_run(order: Order[R], standing: Mapping[str, Any], error: Any) -> R:
    plan, profile = order.plan, order.snapshot.profile
    priced = {"unit": profile["unit"]["text"], "cost": Totals.of(order.allowance.cost).to_floats()}
    record = record_of(
        order.facts() | {key: profile[key] for key in ("dataset", "version", "public")} | priced
    )
    record |= {"dry_run": True, **standing, "expected_error": plain(error)}
    return plan.result(_no_rows(*plan.columns).copy(), record, order.schema, order=order)


@lru_cache
def _no_rows(*columns: str) -> pd.DataFrame:
    return pd.DataFrame(columns=list(columns))


def _keys(orders: Orders) -> list[str]:
    """Sorted, so that two batches cannot each wait for a name that the other holds."""
    counts = Counter(order.key for order in orders if order.key)
    for name, count in counts.items():
        if count > 1:
            raise InputError(f"Two releases are both called {name!r}.")
    return sorted(counts)
