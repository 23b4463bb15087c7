"""Finishing an interrupted release, from the call that the ledger kept or one that is repeated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path
from typing import Any

from dprelease.errors import DataChanged, InputError, NameTaken, ReleaseLost
from dprelease.ledger.accounts import spend_of
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import find_charge, is_journalled, key_of, label_of, outcome_of
from dprelease.ledger.store import Store
from dprelease.reading.databases import file_of, is_url
from dprelease.reading.formats import as_path, is_path
from dprelease.registry import FAMILIES
from dprelease.release import Release, Terms
from dprelease.runtime import calls, carrying_out, origins, results, spending
from dprelease.runtime.calls import Call
from dprelease.runtime.order import Order
from dprelease.runtime.snapshot import Snapshot

_repeated: ContextVar[Entry | None] = ContextVar("repeated", default=None)


class NeedsItsCall(InputError):
    """The ledger alone does not hold enough to finish this release."""


def from_ledger(data: Any, charge: Entry) -> Release:
    """`data` is the whole data set. The request is only priced, so this can never pay."""
    store = data.snapshot.store
    with store.reading() as connection:
        call, _ = calls.stored(connection, charge)
        if outcome_of(connection, charge):
            return results.fetch(connection, charge, replayed=True)
    if call is None and (order := _from_record(data, charge)):
        return spending.fulfil(store, [order], salvage=True)[0]
    if call is None or call.family not in FAMILIES:
        raise _needs(charge, "the ledger does not hold the call that made it")
    if call.missing:
        raise _needs(charge, f"the ledger does not keep the object given as `{call.missing[0]}`")
    try:
        order = _order(data, call, key_of(charge))
    except NameTaken:
        raise _needs(charge, "a file that it reads, or the schema, has changed") from None
    except DataChanged:
        raise
    except InputError as error:
        raise _needs(charge, f"its request cannot be made again ({error})") from None
    return spending.fulfil(store, [order], salvage=True)[0]


def _is_same(newer: Path, path: Path) -> bool:
    return newer.exists() and newer.samefile(path)  # a pattern is no file


def before_update(data: Any, newer: Any) -> list[Release]:
    """Finish what the ledger can, while the registered rows are still beside the `newer` ones.

    The history shows what was finished, so that must not depend on whether a file has changed. A
    file that is named again is not tried, and another that has changed refuses the update.
    """
    snapshot, finished = data.snapshot, []
    path, newer = snapshot.path, file_of(newer)
    if path is None or not path.exists():
        return []
    if is_path(newer) and not is_url(newer) and _is_same(as_path(newer), path):
        return []
    with snapshot.store.reading() as connection:
        begun = origins.begun_on(connection, snapshot.profile)
    for charge in begun:
        try:
            finished.append(from_ledger(data, charge))
        except (DataChanged, origins.Undecided):
            raise DataChanged(
                f"Release {label_of(charge)} is paid for and unfinished, and {path} has changed "
                "since. Restore that file, or update anyway with --yes (finish=False)."
            ) from None
        except (NeedsItsCall, ReleaseLost):
            continue
        write_files(snapshot.store, finished[-1])
    return finished


def write_files(store: Store, release: Release) -> list[Path]:
    """A file that is newer than the charge may be a later run's, and is left alone."""
    with store.reading() as connection:
        charge = find_charge(connection, release.record["entry"])
        out, plot = calls.stored(connection, charge)[1]
    paid = datetime.fromisoformat(charge["when"]).timestamp() + 1  # `when` is rounded down
    written = []
    for path, write in ((out, release.save), (plot, release.plot)):
        if path and path.parent.is_dir() and not (path.exists() and path.stat().st_mtime > paid):
            write(path)
            written.append(path)
    return written


def _from_record(data: Any, charge: Entry) -> Order[Any] | None:
    """Format 1 kept no calls, but many records say all that was typed. The digest tells which."""
    family, cost = FAMILIES.get(charge["family"]), spend_of(charge).cost
    if family is None or cost.epsilon is None or not charge.get("name"):
        return None
    said = charge["parameters"] | {key: charge[key] for key in ("method", "allocation")}
    kept = family.request.kept_fields()
    options = {key: part for key, part in said.items() if key in kept and part not in (None, {})}
    for delta in (None, cost.delta):
        terms = {"epsilon": cost.epsilon, "delta": delta}
        call = Call(family.name, None, None, charge["where"], options | terms, [])
        with suppress(InputError):
            return _order(data, call, charge["name"])
    return None


def _order(data: Any, call: Call, key: str) -> Order[Any]:
    data = data.table(call.table) if call.table else data
    data = data.bounded(call.max_rows) if call.max_rows else data
    data = data.where(call.where) if call.where else data
    request = FAMILIES[call.family].request
    if not call.options.keys() <= request.kept_fields().keys():
        raise InputError("it has options that this version does not keep")
    given = call.options | {"data": data, "name": key, "dry_run": True}
    return spending.order_of(request.of(given).release())


def _needs(charge: Entry, reason: str) -> NeedsItsCall:
    number = charge["number"]
    how = "Run the same command, plan or call again"
    if charge.get("external") or charge["family"] == "model":
        how = f"Repeat the call in Python, as ledger.resume({number}, call=lambda: ...)"
    elif not charge.get("name"):
        how = f'Repeat the command with --name {number}, or the call with name="{number}"'
    return NeedsItsCall(
        f"Release {label_of(charge)} cannot be finished from the ledger alone: {reason}. "
        f"{how}, with the same inputs. That finishes it at no cost."
    )


def by_repeating(store: Store, charge: Entry, call: Callable[[], object]) -> None:
    with _repeating(charge):
        call()
    with store.reading() as connection:
        if outcome_of(connection, charge) is None:
            raise InputError(f"That call did not make release {label_of(charge)}.")


@contextmanager
def _repeating(charge: Entry) -> Iterator[None]:
    token = _repeated.set(charge)
    try:
        yield
    finally:
        _repeated.reset(token)


def is_repeating() -> bool:
    return _repeated.get() is not None


def as_repeated(terms: Terms) -> Terms:
    """Within `by_repeating`, a release is that one or is refused."""
    charge = _repeated.get()
    return terms if charge is None else {**terms, "name": key_of(charge)}


def check_resumable(charge: Entry) -> None:
    if not is_journalled(charge):
        raise ReleaseLost(
            f"Entry {charge['number']} cannot be finished: version 0.1.0 kept no journal of a "
            "release without a name. Its charge stands."
        )


def restart(snapshot: Snapshot, charge: Entry) -> None:
    """Move a release whose rows were replaced to the present ones, or else record it as lost."""
    store = snapshot.store
    with store.holding(key_of(charge)):
        with store.reading() as connection:
            origin = origins.origin_of(connection, charge)
            if origin == (snapshot.profile["version"], 0, None) or outcome_of(connection, charge):
                return
        if not carrying_out.restart(snapshot, charge):
            carrying_out.give_up(store, charge, "its charge does not cover the newer data")
