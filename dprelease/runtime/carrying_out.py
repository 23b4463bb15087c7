"""Running an order whose charge is committed, from its journal if it was interrupted."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from dprelease.errors import ReleaseLost
from dprelease.ledger import accounts, chain
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import outcome_of
from dprelease.ledger.store import Store
from dprelease.metering import Allowance, Rows
from dprelease.release import Output
from dprelease.release.wording import unweighted_note
from dprelease.runtime import origins, results
from dprelease.runtime.journal import Misfit, RowsGone, StoredJournal, has_measured, length
from dprelease.runtime.order import Order
from dprelease.runtime.origins import Origin, Undecided
from dprelease.runtime.snapshot import Snapshot


def carry_out(
    store: Store, order: Order[Any], charge: Entry, rows: Rows, *, salvage: bool = False
) -> None:
    """Leave the charge with an outcome, unless it has one. The caller holds its name.

    With `salvage`, a release whose rows are gone starts afresh on these, if its charge allows.
    """
    if (origin := _origin(store, order, charge)) is None:
        return
    journal = _journal(store, order, charge, origin)

    def attempt(rows: Rows) -> tuple[Output, list[dict[str, str]]]:
        meter = order.meter(journal.allowance, journal, row_linear=charge["spend"]["row_linear"])
        return order.plan.run(meter, rows.bind(meter)), meter.used

    try:
        # The same words can select other rows under another version of this software.
        if not accounts.spend_of(charge).region.covers(order.spend().region):
            raise ReleaseLost("it would now read rows that its charge did not pay for")
        try:
            output, used = attempt(rows)
        except Misfit:
            output, used = attempt(order.rows())
    except Undecided:
        raise
    except ReleaseLost as error:
        if salvage and isinstance(error, RowsGone) and restart(order.snapshot, charge):
            carry_out(store, order, charge, order.rows())
        else:
            give_up(store, charge, str(error))
        return
    if rows.schema.survey_weight and not order.plan.result.weighted:
        output = _noting(output, unweighted_note(rows.schema.survey_weight))
    if origin.version != charge["version"]:
        resolved = output.details.get("resolved", {}) | {"version": origin.version}
        note = f"It was paid for on version {charge['version']} of the data, and interrupted."
        output = _noting(output, f"{note} It read version {origin.version}.", resolved=resolved)
    if journal.start:
        output = _noting_restart(output, charge, journal, origin)
    results.keep(store, charge, output, used)


def restart(snapshot: Snapshot, charge: Entry) -> bool:
    """Move a release to these rows, with the share that it never drew. False if it may not."""
    with snapshot.store.writing() as connection:
        position = length(connection, charge["number"])
        return origins.start_afresh(connection, charge, snapshot, position)


def give_up(store: Store, charge: Entry, reason: str) -> None:
    with store.writing() as connection:
        if outcome_of(connection, charge) is None:
            facts = {"charge": charge["number"], "reason": reason}
            chain.append(connection, charge["dataset"], "lost", facts)


def _origin(store: Store, order: Order[Any], charge: Entry) -> Origin | None:
    """None if it has an outcome. A release that has drawn nothing moves to the present rows."""
    with store.reading() as connection:
        if outcome_of(connection, charge):
            return None
        origin = origins.origin_of(connection, charge)
        unmoved = origin == (order.snapshot.profile["version"], 0, None)
        if unmoved or has_measured(connection, charge["number"]):
            return origin
    with store.writing() as connection:
        origins.start_afresh(connection, charge, order.snapshot, 0)
        return origins.origin_of(connection, charge)


def _journal(store: Store, order: Order[Any], charge: Entry, origin: Origin) -> StoredJournal:
    """On the terms of the charge, which may be those of an earlier version of this software."""

    @cache
    def may_measure() -> bool:
        with store.reading() as connection:
            return origins.has_rows_of(connection, charge, order.snapshot)

    bound = None
    if charge["family"] == "query":
        from dprelease.runtime import old_queries  # and with it the SQL parser

        sql, columns = charge["parameters"]["sql"], order.snapshot.schema.columns
        bound = partial(old_queries.never_drawn, sql, columns)
    return StoredJournal(
        store,
        charge["number"],
        Allowance.from_json(charge["allowance"]),
        may_measure=may_measure,
        bound_undrawn=bound,
        afresh_at=origin.position,
    )


def _noting(output: Output, note: str, **details: Any) -> Output:
    notes = [*output.details.get("notes", ()), note]
    return replace(output, details=output.details | details | {"notes": notes})


def _noting_restart(
    output: Output, charge: Entry, journal: StoredJournal, origin: Origin
) -> Output:
    share = journal.given.main
    cause = "data was replaced" if journal.start == origin.position else "method changed"
    ran_on = f"the {float(share):.1%} of its charge that was never drawn"
    note = (
        f"The {cause} after this release was interrupted. It was run again on "
        f"{ran_on if share else 'what was left of its charge, and on the earlier answers'}. "
        f"`Ledger.measurements({charge['number']})` shows the earlier measurements too."
    )
    restarted = {"undrawn_share": str(share), "undrawn_share_for_keys": str(journal.given.keys)}
    return _noting(output, note, restarted=restarted)
