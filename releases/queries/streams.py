"""Streams of counting queries. A stream is paid for in full when it is opened.

Its noisy threshold is secret and lives in one process's memory only. So a stream has no name, no
stored result and no retry, and it ends with its process.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import SkipValidation

from dprelease.errors import InputError, MeterError
from dprelease.family import Request, option, release_function
from dprelease.ledger.history import SESSION, record_of
from dprelease.mechanisms import SparseVector
from dprelease.mechanisms.cost import exact
from dprelease.metering import Meter, Records, Rows
from dprelease.predicate import Predicate, parse_predicate
from dprelease.release import Procedure, Release, Terms
from dprelease.releases.queries.candidates import Pool
from dprelease.releases.queries.trusted import distance
from dprelease.runtime import spending
from dprelease.schema import Column, Schema

MOST_ANSWERS = 10_000
MOST_COLUMNS = 50
CANDIDATES = 2048
_FOR_SIZE, _FOR_TESTS, _FOR_HARD = Fraction(1, 20), Fraction(1, 2), Fraction(9, 20)

S = TypeVar("S")
RowsWhere = Callable[[Predicate], Rows]


class Count(NamedTuple):
    """A count with its 95% interval. A `hard` one was measured, and the others were predicted."""

    value: int
    low: int
    high: int
    hard: bool


class _Stream:
    """`remaining` is how many costly answers are left. `record` is the charge's public record."""

    def __init__(
        self, meter: Meter, rows: RowsWhere, share: Fraction, most: int, *, counts: bool = False
    ) -> None:
        self.remaining = most
        self.record: dict[str, Any] = {}
        self._rows, self._schema = rows, rows(Predicate.ALWAYS).schema
        self._lock, self._process = threading.Lock(), os.getpid()
        reach = self._schema.max_rows
        self._above = meter.sparse_vector(share, sensitivity=reach, max_above=most, counts=counts)
        epsilon = meter.allowance.epsilon(share)
        self.margin = SparseVector(
            epsilon=epsilon, sensitivity=reach, max_above=most, monotone=counts
        ).error_bound()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One question at a time, in one process: a copy would spend the same answers twice."""
        if os.getpid() != self._process:
            raise InputError("A stream works only in the process that opened it.")
        with self._lock:
            if not self.remaining:
                raise InputError("This stream has given all that was paid for. Open another.")
            yield

    def __reduce__(self) -> NoReturn:
        raise InputError("A stream holds a secret, so it cannot be copied or stored.")

    def _count(self, where: Predicate) -> Records[NDArray[Any]]:
        return self._rows(where).counts([])


class ThresholdStream(_Stream):
    """From `sparse_vector`. A count over `margin` from the threshold is judged rightly, at 95%."""

    def above(self, where: str, threshold: float) -> bool:
        """Whether at least `threshold` rows match. Only a yes uses up one of `remaining`."""
        predicate, least = parse_predicate(where, self._schema), -(-exact(threshold) // 1)
        with self._turn():
            reached = self._above(self._count(predicate), least)
            self.remaining -= reached
            return reached


class MedianStream(_Stream):
    """From `median_mechanism`."""

    def __init__(
        self, meter: Meter, rows: RowsWhere, pool: Pool, among: Predicate, most: int, tolerance: int
    ) -> None:
        super().__init__(meter, rows, _FOR_TESTS, most)
        self.tolerance = tolerance or self.margin + 1
        self._meter, self._pool, self._among, self._share = meter, pool, among, _FOR_HARD / most
        self._size = max(1, int(meter.noise(self._count(Predicate.ALWAYS), _FOR_SIZE).values))
        self._measured: dict[str, Count] = {}

    def count(self, where: str) -> Count:
        """How many rows match. Only a `hard` answer uses up one of `remaining`."""
        predicate = parse_predicate(where, self._schema)
        if unknown := predicate.columns - self._pool.columns:
            raise InputError(f"This stream was not opened on {', '.join(sorted(unknown))}.")
        if predicate.text in self._measured:
            return self._measured[predicate.text]
        with self._turn():
            guesses = self._size * self._pool.shares(predicate, self._among)
            guess, rows = round(float(np.median(guesses))), self._count(predicate)
            if not self._above(distance(rows, guess), self.tolerance):
                margin = self.tolerance + self.margin
                return Count(guess, max(0, guess - margin), guess + margin, hard=False)
            self.remaining -= 1
            noisy = self._meter.noise(rows, self._share)
            value, margin = int(noisy.values), noisy.noise.error_bound()
            self._pool.keep(np.argsort(abs(guesses - value))[: (len(guesses) + 1) // 2])
            self._measured[predicate.text] = Count(value, value - margin, value + margin, hard=True)
            return self._measured[predicate.text]


class _StreamRequest(Request[S]):
    """A stream is charged for as a release is, but has no procedure to run."""

    evaluation = None

    def _open(
        self, method: str, parameters: dict[str, Any]
    ) -> tuple[Meter, RowsWhere, dict[str, Any]]:
        """Commit the charge, and give the meter and the rows that it paid for."""
        if self.name is not None or self.dry_run:
            raise InputError("A stream is never stored, so it takes no name and has no dry run.")
        self.data.schema.require_one_table()
        if not self.data.schema.unit.bounded:
            raise InputError(
                "A stream cannot pay to find a unit's bound. Give `max_rows` a number."
            )
        plan = Procedure(
            result=_Opened,
            method=method,
            parameters=parameters,
            columns=[],
            run=_cannot_run,
            row_linear=False,
        )
        priced: Terms = {**self.terms, "dry_run": True}
        order: Any = self.data.release(plan, **priced).order
        order.rows()  # so that data that cannot be read costs nothing
        (entry,) = spending.pay(order.snapshot.store, [order], status=SESSION)
        meter = order.meter(order.allowance)
        return (
            meter,
            lambda where: replace(order, where=order.where & where).rows().bind(meter),
            record_of(entry),
        )


class SparseVectorRequest(_StreamRequest[ThresholdStream]):
    """Pay once to ask any number of "are there this many?", until `max_above` are answered yes.

    A unit moves each count by at most its row limit, which is what the noise is scaled to. A stream
    is never stored, so `name` and `dry_run` are refused.

    Examples
    --------
    >>> stream = releases.sparse_vector(people, epsilon=0.5, max_above=3)
    >>> stream.above("age > 80", 100)
    """

    result: ClassVar[Any] = ThresholdStream

    max_above: SkipValidation[int] = option("How many answers may be yes.", default=1, flag=None)

    def release(self) -> ThresholdStream:
        most = _whole(self.max_above, "max_above", MOST_ANSWERS)
        meter, rows, record = self._open("sparse vector", {"max_above": most})
        stream = ThresholdStream(meter, rows, Fraction(1), most, counts=True)
        stream.record = record
        return stream


class MedianMechanismRequest(_StreamRequest[MedianStream]):
    """Pay once for counts over `columns`, until `max_hard` could not be predicted.

    A count is predicted by the median of made-up data sets, scaled to a noisy size (5% of epsilon).
    A sparse vector (50%) tests whether that is off by `tolerance` rows. If so the count is measured
    (45%, shared), and the worse half of the pool is dropped (after Roth and Roughgarden 2010). A
    stream is never stored, so `name` and `dry_run` are refused.

    Examples
    --------
    >>> counts = releases.median_mechanism(people, ["age", "sex"], epsilon=1)
    >>> counts.count("age < 30")
    """

    result: ClassVar[Any] = MedianStream

    columns: SkipValidation[Sequence[str] | None] = option(
        "Those that questions may name. Default: all with bounds or listed values.",
        default=None,
        kw_only=False,
        flag=None,
    )
    max_hard: SkipValidation[int] = option(
        "How many counts may be measured.", default=10, flag=None
    )
    tolerance: SkipValidation[int | None] = option(
        "By how many rows a prediction may be off. Default: just above the test's noise.",
        default=None,
        flag=None,
    )

    def release(self) -> MedianStream:
        most, where = _whole(self.max_hard, "max_hard", MOST_ANSWERS), self.data.predicate
        allowed = 0 if self.tolerance is None else _whole(self.tolerance, "tolerance", 2**62)
        chosen = _modelled(self.data.schema, self.columns)
        names = [column.name for column in chosen]
        among = where if where.columns <= set(names) else Predicate.ALWAYS
        parameters = {"columns": names, "max_hard": most, "tolerance": self.tolerance}
        meter, rows, record = self._open("median mechanism", parameters)
        pool = Pool(chosen, CANDIDATES, meter.random)
        stream = MedianStream(meter, rows, pool, among, most, allowed)
        stream.record = record
        return stream


sparse_vector = release_function("sparse_vector", SparseVectorRequest)
median_mechanism = release_function("median_mechanism", MedianMechanismRequest)


def _modelled(schema: Schema, names: Sequence[str] | None) -> list[Column]:
    chosen = [column for column in schema.columns.values() if column.bounded]
    if names is not None:
        chosen = [schema.column(name) for name in ([names] if isinstance(names, str) else names)]
    if not 1 <= len(chosen) <= MOST_COLUMNS or not all(column.bounded for column in chosen):
        raise InputError(f"Name 1 to {MOST_COLUMNS} columns, each with bounds or listed values.")
    return chosen


def _whole(value: Any, name: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}.")
    return int(value)


class _Opened(Release, family="query-stream"):
    """Gives a stream's charge its family. No such result is ever stored."""


def _cannot_run(meter: Meter, rows: Rows) -> NoReturn:
    raise MeterError("A stream answers its caller, and has no result of its own.")
