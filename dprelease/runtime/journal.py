"""The durable journal, which lets a retry finish a release without drawing any noise twice."""

from collections.abc import Callable
from typing import TypeVar, cast

from dprelease.errors import ReleaseLost
from dprelease.ledger.store import Store
from dprelease.ledger.tables import journal
from dprelease.metering import Journal, Question
from dprelease.packing import pack, unpack

T = TypeVar("T")


class StoredJournal(Journal):
    """Replays what an earlier run measured, then commits each new answer before returning it.

    A draw that was never committed was never seen, so drawing it again costs nothing. The primary
    key admits one answer per position, even if two processes were to hold one name.
    """

    def __init__(self, store: Store, charge: int, *, may_measure: bool) -> None:
        self._store = store
        self._charge = charge
        self._may_measure = may_measure
        self._position = 0
        with store.reading() as connection:
            kept = journal.select().filter_by(charge=charge).order_by(journal.c.position)
            self._kept = connection.execute(kept).all()

    def answer(self, question: Question, draw: Callable[[], T]) -> T:
        position = self._position
        self._position += 1
        if position < len(self._kept):
            if self._kept[position].signature != question.signature:
                raise ReleaseLost("it no longer asks for the measurements that were paid for")
            return cast(T, unpack(self._kept[position].answer))
        if not self._may_measure:
            raise ReleaseLost("the data has changed since it was begun")
        answer = pack(draw())
        with self._store.writing() as connection:
            row = {"charge": self._charge, "position": position, "signature": question.signature}
            connection.execute(journal.insert().values(**row, answer=answer))
        return cast(T, unpack(answer))
