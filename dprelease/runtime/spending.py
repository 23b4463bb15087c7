"""Carrying out orders: charge first, then measure, then store, and only then hand out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, cast

import pandas as pd
import sqlalchemy as sa

from dprelease.accounting import Spend, Totals
from dprelease.errors import BudgetExceeded, InputError, NameTaken, ReleaseLost
from dprelease.ledger import accounts, chain, known_files
from dprelease.ledger.accounts import AccountState
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import STREAM, outcome_of, record_of
from dprelease.ledger.status import float_at_most
from dprelease.ledger.store import Store
from dprelease.ledger.tables import entries
from dprelease.metering import Allowance, Rows
from dprelease.reading.formats import is_path
from dprelease.release import Output, Release
from dprelease.release.procedure import R
from dprelease.release.terms import warn_if_large
from dprelease.release.wording import unweighted_note
from dprelease.runtime import comparison, old_queries, results
from dprelease.runtime.journal import Misfit, StoredJournal
from dprelease.runtime.order import Order, plain

Orders = Sequence[Order[Any]]

MOST_LOCKS = 16
_NAMES_AT_ONCE = 500  # within any database's limit on the parameters of a statement


def fulfil(store: Store, orders: Orders) -> list[Release]:
    """Charge all of `orders` or none, then run each. What a name has paid for is not paid again."""
    names = _names(orders)
    # Each lock is an open file or a connection, so a long batch holds one at a time. `pay` still
    # keeps two batches from paying for the same step.
    long = len(names) > MOST_LOCKS
    with ExitStack() as held:
        for name in names[:1] if long else names:
            held.enter_context(store.holding(name))
        with store.reading() as connection:
            charges = earlier_charges(connection, orders)
            if any(found.get("status") == STREAM for found in charges.values()):
                raise NameTaken("That name belongs to a stream, which can only be fed.")
            settled = {o for o, found in charges.items() if outcome_of(connection, found)}
            unpaid = [order for order in orders if order not in charges]
            # An old handle must not give a release up as lost.
            by_account(connection, [order for order in charges if order not in settled])
            check(connection, unpaid)  # so that a refusal does not wait for the data to load
        rows = {order: order.rows() for order in orders if order not in settled}
        for order in unpaid:
            if order.plan.rehearse:
                order.plan.rehearse(rows[order])
        charges |= zip(unpaid, pay(store, unpaid), strict=True)
        for order in rows:
            if long and order.name:
                held.close()
                held.enter_context(store.holding(order.name))
                with store.reading() as connection:
                    if outcome_of(connection, charges[order]):
                        continue
            _run(store, order, charges[order], rows[order])
    new = set(unpaid)
    with store.reading() as connection:
        return [results.fetch(connection, charges[o], replayed=o not in new) for o in orders]


def pay(store: Store, orders: Orders, **facts: Any) -> list[Entry]:
    """Commit the charges, all or none."""
    if not orders:
        return []
    for order in orders:
        warn_if_large(order.allowance.cost.epsilon)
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
    named: dict[str | None, Entry] = {}
    for start in range(0, len(names), _NAMES_AT_ONCE):
        found = chain.select(connection, entries.c.name.in_(names[start : start + _NAMES_AT_ONCE]))
        named |= {entry["name"]: entry for entry in found}
    charges = {order: named[order.name] for order in orders if order.name in named}
    for order, charge in charges.items():
        if charge.get("request") != order.facts()["request"]:
            raise NameTaken(
                f"The name {order.name!r} belongs to entry {charge['number']}, which asked for "
                "something else. Nothing was spent. Choose another name, or `show` that release."
            )
    return charges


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


def _names(orders: Orders) -> list[str]:
    """Sorted, so that two batches cannot each wait for a name that the other holds."""
    counts = Counter(order.name for order in orders if order.name)
    for name, count in counts.items():
        if count > 1:
            raise InputError(f"Two releases are both called {name!r}.")
    return sorted(counts)


def _run(store: Store, order: Order[Any], charge: Entry, rows: Rows) -> None:
    # On the terms of the charge, which may be those of an earlier version of this software.
    charged, row_linear = Allowance.from_json(charge["allowance"]), charge["spend"]["row_linear"]
    journal = None
    if order.name:  # only a name can be retried
        bound = None
        if charge["family"] == "query":
            sql, columns = charge["parameters"]["sql"], order.snapshot.schema.columns
            bound = partial(old_queries.never_drawn, sql, columns)
        with store.reading() as connection:
            same_data = comparison.has_rows_of(connection, charge, order.snapshot)
        journal = StoredJournal(
            store, charge["number"], charged, may_measure=same_data, bound_undrawn=bound
        )

    def attempt(rows: Rows) -> tuple[Output, list[dict[str, str]]]:
        allowance = journal.allowance if journal else charged
        meter = order.meter(allowance, journal, row_linear=row_linear)
        output = order.plan.run(meter, rows.bind(meter))
        if rows.schema.survey_weight and not order.plan.result.weighted:
            notes = [*output.details.get("notes", ()), unweighted_note(rows.schema.survey_weight)]
            output = replace(output, details=output.details | {"notes": notes})
        return output, meter.used

    try:
        # The same words can select other rows under another version of this software.
        if not accounts.spend_of(charge).region.covers(order.spend().region):
            raise ReleaseLost("it would now read rows that its charge did not pay for")
        try:
            output, used = attempt(rows)
        except Misfit:
            output, used = attempt(order.rows())
    except ReleaseLost as error:
        with store.writing() as connection:
            facts = {"charge": charge["number"], "reason": str(error)}
            chain.append(connection, charge["dataset"], "lost", facts)
    else:
        if journal and journal.start:
            output = _noting_restart(output, charge, journal)
        results.keep(store, charge, output, used)


def _noting_restart(output: Output, charge: Entry, journal: StoredJournal) -> Output:
    share = journal.given.main
    ran_on = f"the {float(share):.1%} of its charge that was never drawn"
    note = (
        "The method changed after this release was interrupted. It was run again on "
        f"{ran_on if share else 'what was left of its charge, and on the earlier answers'}. "
        f"`Ledger.measurements({charge['number']})` shows the earlier measurements too."
    )
    restarted = {"undrawn_share": str(share), "undrawn_share_for_keys": str(journal.given.keys)}
    notes = [*output.details.get("notes", ()), note]
    return replace(output, details=output.details | {"restarted": restarted, "notes": notes})
