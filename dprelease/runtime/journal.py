"""The durable journal, which lets a retry finish a release without drawing any noise twice."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar, cast

import sqlalchemy as sa

from dprelease.errors import ReleaseLost
from dprelease.ledger.store import Store
from dprelease.ledger.tables import journal
from dprelease.metering import Allowance, Journal, Question
from dprelease.metering.allowance import WHOLE, Shares
from dprelease.packing import label_of, pack, unpack
from dprelease.runtime import calls

T = TypeVar("T")

_ALL = Shares(WHOLE, WHOLE)
_SEED = Question("public seed", {}).signature
_USUAL_SHARES = {Fraction(k, n) for n in (*range(1, 25), 100) for k in range(1, n + 1)}


class Misfit(ReleaseLost):
    """The method no longer asks the journal's questions. Run it again on `journal.allowance`."""


class RowsGone(ReleaseLost):
    """The rows on which the release began have been replaced."""


class Stored(NamedTuple):
    """A journal row. Its `label` is empty in format 1."""

    signature: str
    answer: bytes
    label: dict[str, Any]


class StoredJournal(Journal):
    """Replays what an earlier run measured, then commits each new answer before returning it.

    A draw that was never committed was never seen, so drawing it again costs nothing. The primary
    key admits one answer per position, even if two processes were to hold one name.

    If the method has changed and asks something else, a new *attempt* begins on the shares that
    were never drawn. All attempts together stay within the charge:

    - A sub-budget is a filter, so any measurements whose shares sum to at most 1 fit in it, however
      each was chosen. Whether and where an attempt begins depends only on stored noisy answers.
    - An attempt's meter holds only what was undrawn when it began. Where that is nothing, the
      attempt draws nothing: it can only be given earlier answers, which is post-processing.
    - Each row is committed with its attempt, and with what was undrawn after it. So the last row
      tells both, however often a run was interrupted.
    - A row of format 1 has only its signature: a SHA-256 of the mechanism's exact parameters and
      the statistic's sensitivity, among other things. These fix its cost. So a question with that
      signature, whatever procedure asked it, proves the row's share. A row for which no such
      question is found may have cost anything, and counts as all that was left, unless
      `bound_undrawn` proves more from the answers and from how format 1 divided the charge.
    """

    def __init__(
        self,
        store: Store,
        charge: int,
        allowance: Allowance,
        *,
        may_measure: Callable[[], bool],
        bound_undrawn: Callable[[list[Any]], Shares] | None = None,
        afresh_at: int = 0,
    ) -> None:
        self._store = store
        self._charge = charge
        self._charged = allowance
        self._may_measure = may_measure
        self._bound_undrawn = bound_undrawn
        with store.reading() as connection:
            self._rows = _rows(connection, charge)
        self.begun_in_format_one = bool(self._rows) and not self._rows[0].label
        last = self._rows[-1].label if self._rows else {}
        self._begin(last.get("start", 0), _shares(last["given"]) if last else _ALL)
        if self.start < afresh_at:  # the rows before that position measured other data
            self._begin(len(self._rows), _shares(last["undrawn"]) if last else Shares())

    def _begin(self, start: int, given: Shares) -> None:
        self.start = self._position = start  # the number of rows of earlier attempts
        self.given = self._undrawn = given  # this attempt's shares of the charge
        self._earlier = self._rows[:start]

    @property
    def allowance(self) -> Allowance:
        """This attempt's. A drawn sub-budget keeps its size, so that its answers can be reused."""
        if self.given == _ALL:
            return self._charged
        return self._charged.part(Shares(*(share or WHOLE for share in self.given)))

    def unread(self) -> list[str]:
        return [row.signature for row in self._rows[self._position :] if not row.label]

    def answer(self, question: Question, draw: Callable[[], T]) -> T:
        if question.mechanism:
            reusing = not (self.given.keys if question.kind == "keys" else self.given.main)
        else:
            reusing = any(row.signature == _SEED for row in self._earlier)
        if reusing:
            return cast(T, unpack(self._reused(question).answer))
        if self._position == len(self._rows):
            self._commit(question, draw)
        elif self._rows[self._position].signature != question.signature:
            self._begin(len(self._rows), self._never_drawn(question))
            raise Misfit("it no longer asks for the measurements that were paid for")
        self._undrawn = self._undrawn_after(question)
        self._position += 1
        return cast(T, unpack(self._rows[self._position - 1].answer))

    def _undrawn_after(self, question: Question) -> Shares:
        pairs = zip(self.given, question.drawn, strict=True)
        return Shares(*(given * (1 - drawn) for given, drawn in pairs))

    def _commit(self, question: Question, draw: Callable[[], Any]) -> None:
        if question.mechanism and not self._may_measure():
            raise RowsGone("the data has changed since it was begun")
        label = {
            "kind": question.kind,
            "mechanism": question.mechanism,
            "start": self.start,
            "given": list(map(str, self.given)),
            "undrawn": list(map(str, self._undrawn_after(question))),
        }
        row = Stored(question.signature, pack(draw(), label), label)
        with self._store.writing() as connection:
            place = {"charge": self._charge, "position": self._position}
            connection.execute(
                journal.insert().values(**place, signature=row.signature, answer=row.answer)
            )
        self._rows.append(row)

    def _reused(self, question: Question) -> Stored:
        for index, row in enumerate(self._earlier):
            if row.signature == question.signature:
                return self._earlier.pop(index)
        raise ReleaseLost(
            "it no longer asks for the measurements that were paid for, and they may have used the "
            "whole charge. `Ledger.measurements` shows them"
        )

    def _never_drawn(self, asked: Question) -> Shares:
        if last := self._rows[-1].label:
            return _shares(last["undrawn"])
        known = {_SEED: Fraction(0)} | dict(self._at_other_shares(asked))
        unmatched = [row.signature for row in self._rows[self._position :]]
        if not known.keys() >= set(unmatched):
            answers = [unpack(row.answer) for row in self._rows if row.signature != _SEED]
            return self._bound_undrawn(answers) if self._bound_undrawn else Shares()
        drawn = sum(known[signature] for signature in unmatched)
        return self._undrawn._replace(main=max(Fraction(0), self._undrawn.main - drawn))

    def _at_other_shares(self, asked: Question) -> Iterator[tuple[str, Fraction]]:
        """What this question's signature was, if the method only divided its charge otherwise."""
        if asked.statistic is None or asked.kind not in ("noise", "select"):
            return
        bound = asked.statistic.sensitivity
        for share in _USUAL_SHARES:
            mechanism = (
                self._charged.noise(bound, share)
                if asked.kind == "noise"
                else self._charged.selector(bound.bound("linf"), bound.monotone, share)
            )
            yield Question(asked.kind, mechanism.describe(), asked.statistic).signature, share


def measurements(connection: sa.Connection, charge: int) -> list[dict[str, Any]]:
    """Every noisy answer that a charge bought, in order. Format 1 kept no kind or mechanism."""
    return [
        {
            "kind": row.label.get("kind"),
            "mechanism": row.label.get("mechanism"),
            "answer": unpack(row.answer),
        }
        for row in _rows(connection, charge)
        if row.signature != _SEED
    ]


def has_measured(connection: sa.Connection, charge: int) -> bool:
    measured = sa.exists().where(*_answers_of(charge), journal.c.signature != _SEED)
    return bool(connection.scalar(sa.select(measured)))


def length(connection: sa.Connection, charge: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(*_answers_of(charge))) or 0


def _answers_of(charge: int) -> tuple[sa.ColumnElement[bool], ...]:
    return journal.c.charge == charge, journal.c.position > calls.POSITION


def _rows(connection: sa.Connection, charge: int) -> list[Stored]:
    rows = connection.execute(journal.select().where(*_answers_of(charge)).order_by("position"))
    return [Stored(row.signature, row.answer, label_of(row.answer)) for row in rows]


def _shares(texts: list[str]) -> Shares:
    return Shares(*map(Fraction, texts))
