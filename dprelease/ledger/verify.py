"""Checking a history from its entries alone, and a ledger's other tables against that history."""

import re
import zlib
from collections.abc import Iterable
from contextlib import suppress

import sqlalchemy as sa

from dprelease.accounting import Budget, JointSpend, Totals
from dprelease.errors import InputError, VerificationFailed
from dprelease.ledger import chain
from dprelease.ledger.accounts import AccountState, read_account, spend_of
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import OUTCOMES, STREAM
from dprelease.ledger.shapes import well_formed
from dprelease.ledger.tables import entries, outputs, totals
from dprelease.mechanisms.cost import Cost

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def verify_ledger(
    connection: sa.Connection, head: str | None = None
) -> tuple[list[Entry], dict[str, AccountState]]:
    """The history and the accounts that follow from it, once the other tables agree with both."""
    history = chain.select(connection)
    replayed = verify_history(history, head)
    for name in {*replayed, *connection.scalars(sa.select(totals.c.dataset))}:
        if name not in replayed or read_account(connection, name).sums != replayed[name].sums:
            raise VerificationFailed(f"The stored totals of {name!r} are not those of its entries.")
    results = [entry for entry in history if "output" in entry]
    for result in results:
        stored_output(connection, result)
    if stray := set(connection.scalars(sa.select(outputs.c.entry))) - {
        r["number"] for r in results
    }:
        raise VerificationFailed(f"An output is stored for entry {min(stray)}, which is gone.")
    return history, replayed


def verify_history(history: list[Entry], head: str | None = None) -> dict[str, AccountState]:
    """Check the chain, price every charge again, and check that no limit was ever passed.

    `head` is the hash of any entry, kept elsewhere: it shows that nothing up to there was cut off.
    """
    if head is not None and not re.fullmatch("[0-9a-f]{64}", head := str(head).strip().lower()):
        raise InputError("A head hash has 64 digits and letters. Give the whole of it.")
    replay = _Replay()
    previous = chain.START
    for number, entry in enumerate(history, start=1):
        try:
            if chain.sha256(chain.canonical(entry).encode()) != entry["hash"]:
                raise VerificationFailed(f"Entry {number} was changed after it was written.")
            if (entry["number"], entry["previous"]) != (number, previous):
                raise VerificationFailed(
                    f"The chain breaks at entry {number}: one is missing, changed or moved."
                )
            if not well_formed(entry):
                raise ValueError
            replay.apply(entry)
        except _MALFORMED:
            raise VerificationFailed(f"Entry {number} is not well formed.") from None
        previous = entry["hash"]
    try:
        _check_limits(replay.accounts.values())
    except _MALFORMED:
        raise VerificationFailed("A budget, unit or allocation is not well formed.") from None
    if head not in {None, chain.START, *(entry["hash"] for entry in history)}:
        raise VerificationFailed(
            "No entry has that head hash: the history was cut short or rewritten."
        )
    return replay.accounts


def stored_output(connection: sa.Connection, result: Entry) -> tuple[bytes, bytes]:
    """The table and state of an entry that has an output, checked against its hashes.

    A feed's table may be compressed, and its state is dropped once a later feed has the next.
    """
    row = connection.execute(outputs.select().filter_by(entry=result["number"])).first()
    content, state = (row.content, row.state) if row else (b"", b"")
    if result["kind"] == "feed":
        with suppress(zlib.error):
            content = zlib.decompress(content)
    later = sa.exists().where(
        entries.c.charge == result["charge"], entries.c.number > result["number"]
    )
    dropped = result["kind"] == "feed" and not state and connection.scalar(sa.select(later))
    hashes = result["output"]
    if chain.sha256(content) != hashes["parquet_sha256"] or not (
        dropped or chain.sha256(state) == hashes["state_sha256"]
    ):
        raise VerificationFailed(
            f"The stored output of entry {result['charge']} is changed or gone."
        )
    return content, state


class _Replay:
    """A history within a limit was within it all along, so limits are checked as they change."""

    def __init__(self) -> None:
        self.accounts: dict[str, AccountState] = {}
        self._open: set[tuple[str, int]] = set()
        self._unfed: dict[int, range] = {}  # the steps that each stream has left

    def apply(self, entry: Entry) -> None:
        name, kind = entry["dataset"], entry["kind"]
        if (kind == "register") == (name in self.accounts):
            raise VerificationFailed(
                f"Entry {entry['number']}: {name!r} is not registered exactly once."
            )
        state = self.accounts.setdefault(name, AccountState(entry))
        if kind in ("update", "allocate"):
            _check_limits([state])
        if kind == "update":
            self._update(state, entry)
        elif kind == "allocate":
            state.allocations[entry["allocation"]] = Budget.from_json(entry["budget"])
        elif kind == "charge":
            self._charge(state, entry)
        elif "charge" in entry and (name, entry["charge"]) not in self._open:
            raise VerificationFailed(f"Entry {entry['number']} is a result without a charge.")
        elif kind == "feed" or entry.get("charge") in self._unfed:
            self._feed(entry)
        if kind in OUTCOMES:
            self._open.remove((name, entry["charge"]))

    def _update(self, state: AccountState, entry: Entry) -> None:
        before, after = (
            (profile["unit"]["text"], profile["public"], profile["budget"]["mode"])
            for profile in (state.profile, entry)
        )
        if before != after:
            raise VerificationFailed(
                f"Entry {entry['number']} changes what was fixed at registration."
            )
        state.profile = entry

    def _charge(self, state: AccountState, entry: Entry) -> None:
        spend = spend_of(entry)
        parts = entry.get("allowance")
        metered = Cost.from_json(parts["main"] + parts["keys"]) if parts else spend.cost
        shown = Totals.of(spend.cost).to_floats()
        if (shown, metered, spend.version) != (entry["cost"], spend.cost, state.profile["epoch"]):
            raise VerificationFailed(
                f"Entry {entry['number']} was not charged what its facts cost."
            )
        allowed = (state.mode,) if state.added else (None, "basic")
        if entry.get("mode") not in allowed:
            raise VerificationFailed(f"Entry {entry['number']} changes the mode after a spend.")
        for _, priced in state.replay(entry):
            if isinstance(priced, JointSpend) and not priced.holds:
                raise VerificationFailed(
                    f"The plan that ends at entry {entry['number']} costs more than it was charged."
                )
        self._open.add((state.name, entry["number"]))
        if entry.get("status") == STREAM:
            self._unfed[entry["number"]] = range(entry["horizon"])

    def _feed(self, entry: Entry) -> None:
        left = self._unfed[entry["charge"]]
        if not left.start == entry["start"] < entry["stop"] <= left.stop:
            raise VerificationFailed(
                f"Entry {entry['number']} does not feed the next steps of its stream."
            )
        self._unfed[entry["charge"]] = range(entry["stop"], left.stop)


def _check_limits(every: Iterable[AccountState]) -> None:
    for state in every:
        for name in state.overspent():
            raise VerificationFailed(f"The entries spend more than the limit of {name!r}.")
