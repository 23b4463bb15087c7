"""Telling what was paid for, when a command or a call fails after its charge.

It is told from memory, since the ledger may be what has failed.
"""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from dprelease import stopping
from dprelease.ledger.backends import MEMORY
from dprelease.ledger.chain import Entry
from dprelease.ledger.status import some
from dprelease.ledger.store import Store

Stage = Literal["charging", "unfinished", "stored", "lost"]


class Receipt(NamedTuple):
    ledger: str
    charge: Entry
    stage: Stage


_receipts: ContextVar[dict[str, Receipt] | None] = ContextVar("receipts", default=None)


@contextmanager
def kept() -> Iterator[None]:
    """Whatever leaves the outermost such block carries notes on what was paid within it."""
    if _receipts.get() is not None:
        yield
        return
    receipts: dict[str, Receipt] = {}
    token = _receipts.set(receipts)
    with stopping.orderly():
        try:
            yield
        except BaseException as error:
            for sentence in _sentences(list(receipts.values())):
                error.add_note(sentence)
            raise
        finally:
            _receipts.reset(token)


def note(store: Store, charges: Iterable[Entry], stage: Stage) -> None:
    if (receipts := _receipts.get()) is not None and store.label != MEMORY:
        receipts.update({charge["hash"]: Receipt(store.label, charge, stage) for charge in charges})


def _sentences(receipts: list[Receipt]) -> Iterator[str]:
    for stage, verb, sentence in (
        ("stored", "show", "Paid for, and safe in the ledger: {}. To get it: {}"),
        ("unfinished", "resume", "Paid for but unfinished: {}. To finish it at no cost: {}"),
        ("charging", "resume", "Perhaps paid for: {}. If so, this finishes it at no cost: {}"),
    ):
        if found := [receipt for receipt in receipts if receipt.stage == stage]:
            command = ["dprelease", verb]
            if len(found) == 1 and stage != "charging":
                command.append(str(found[0].charge["number"]))
            elif stage == "stored":
                command.append("ENTRY")
            if found[0].ledger != "dprelease.db":
                command += ["--ledger", found[0].ledger]
            listed = some([_described(receipt.charge) for receipt in found])
            yield sentence.format(listed, shlex.join(command))


def _described(charge: Entry) -> str:
    from dprelease.release.wording import describe_cost

    name = f"{charge['name']}, " if charge.get("name") else ""
    return f"entry {charge['number']} ({name}{describe_cost(charge['cost'])})"
