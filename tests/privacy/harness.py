"""Runs a case's plan straight on a meter, with no ledger, and keeps all that it asked and heard."""

import copy
import json
import tempfile
import time
import warnings
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import dprelease as dp
from dprelease import engines
from dprelease.engines import selection
from dprelease.engines.base import RowCount
from dprelease.errors import PrivacyWarning
from dprelease.mechanisms import Randomness
from dprelease.metering import Journal, Meter, Question, Rows
from dprelease.metering.allowance import Shares
from dprelease.metering.row_bound import WholeUnitRows
from dprelease.packing import digest
from dprelease.schema import Schema
from tests.privacy.neighbours import frame


class Measurement(NamedTuple):
    question: Question
    answer: Any


class Run(NamedTuple):
    output: Any  # or the exception that took its place
    measurements: list[Measurement]


class Diverged(BaseException):
    """A replay asked a new question. A method's `except Exception` must not hide that."""


class Recorder(Journal):
    """Keeps every measurement. Given an earlier run's, it answers from those and draws nothing."""

    def __init__(self, earlier=None):
        self.measurements = []
        self._earlier = earlier

    def answer(self, question, draw):
        assert not question.statistic or question.statistic._meter, "any meter could measure this"
        answer = draw() if self._earlier is None else self._replay(question)
        self.measurements.append(Measurement(question, answer))
        return copy.deepcopy(answer)

    def _replay(self, question):
        position = len(self.measurements)
        if position == len(self._earlier):
            raise Diverged(f"it asked for a further measurement, {name_of(question)}")
        earlier = self._earlier[position]
        if earlier.question.signature != question.signature:
            raise Diverged(f"it asked something else in place of {name_of(earlier.question)}")
        return earlier.answer


class CachedEngine:
    """The real engine on one small table, asked each distinct question once."""

    def __init__(self, engine):
        self._engine = engine
        self._answers = {}
        self.schema, self.dialect, self.session = engine.schema, engine.dialect, engine.session
        self.aggregate = cache(engine.aggregate)

    def derive(self, sql, schema):
        if (key := sql(None)) not in self._answers:
            self._answers[key] = CachedEngine(self._engine.derive(sql, schema))
        return self._answers[key]

    def __getattr__(self, method):
        def cached(where, *arguments):
            key = method, where.text, digest(arguments)
            if key not in self._answers:
                self._answers[key] = getattr(self._engine, method)(where, *arguments)
            return copy.deepcopy(self._answers[key])

        return cached

    def row_count(self, where):
        return int(self.sums(where, [], [RowCount()]).sums[0].sum())


def engines_for(case, tables):
    """An engine for each table. Cases with one schema get the same tables, and share these."""
    schema = json.dumps(case.parsed.to_dict())
    return [_engine(schema, tuple(tuple(row.items()) for row in rows)) for rows in tables]


@lru_cache(maxsize=80)
def _engine(schema, rows):
    parsed = Schema.from_dict(json.loads(schema))
    return CachedEngine(engines.load(frame(parsed, list(map(dict, rows))), parsed))


class _NoEngine:
    has_records = False  # so the gate, which may compare a public input with the rows, does not

    def __getattr__(self, name):
        raise AssertionError("A release function read rows outside its plan.")


def register(case, folder, table):
    """The case's view of `table`, under a new ledger in `folder` with room for a few releases."""
    ledger = dp.Ledger(Path(folder) / "ledger.db")
    budget = dp.Budget(epsilon=10_000, delta=20 * case.delta)
    data = ledger.register("data", table, case.parsed, budget)
    return ledger, data.where(case.where) if case.where else data


def release(case, data, **terms):
    return case.release(data, **terms, **({"delta": case.delta} if case.delta else {}))


@cache
def _without_rows(case):
    folder = tempfile.TemporaryDirectory()
    _, data = register(case, folder.name, frame(case.parsed, case.public_rows))
    if not case.parsed.tables:
        data.snapshot._engine = _NoEngine()
    return data, folder  # the folder lasts as long as the cache holds it


@cache
def order_of(case, epsilon):
    """The plan and its price, from a dry run that has no rows to look at."""
    with warnings.catch_warnings(action="ignore", category=PrivacyWarning):
        return release(case, _without_rows(case)[0], epsilon=epsilon, dry_run=True).order


def run(order, engine, randomness=None, earlier=None, *, halved=False):
    """Run the plan once, with fresh noise or with the answers of the `earlier` measurements.

    `halved` plants a fault: every mechanism gets twice its epsilon, or four times its rho.
    """
    recorder, progress = Recorder(earlier), []
    meter = Meter(
        order.allowance,
        row_linear=order.row_linear,
        journal=recorder,
        randomness=randomness,
        progress=lambda *step: progress.append(step),
    )
    if halved:
        meter._allowance = _doubled(order.allowance)
    try:
        output = order.plan.run(meter, _rows(order, engine).bind(meter))
    except Exception as error:
        return Run(error, recorder.measurements)
    return Run(vars(output) | {"progress": progress}, recorder.measurements)


def _rows(order, engine):
    if order.plan.bounds_units:
        return WholeUnitRows(engine, engine.schema, order.where)
    if order.scope.max_rows:
        engine = selection.bounded(engine, order.where, order.scope.max_rows)
    return Rows(engine, engine.schema, order.where)


@cache
def _doubled(allowance):
    return allowance.part(Shares(main=4 if allowance.gaussian else 2, keys=2))


def outcomes(order, pair, *, runs, seconds, halved=False):
    """What an observer of each engine in `pair` sees in up to `runs` runs, the journal included."""
    randomness, stop = Randomness(seed=0), time.process_time() + seconds
    sides = [], []
    while len(sides[0]) < runs and (len(sides[0]) < 4 or time.process_time() < stop):
        for side, engine in zip(sides, pair, strict=True):
            output, measurements = run(order, engine, randomness, halved=halved)
            side.append({"output": output, "journal": [each.answer for each in measurements]})
    return sides


def name_of(question):
    steps = [str(step[0]) for step in question.statistic.origin] if question.statistic else []
    return " of ".join([question.kind, *reversed(steps)])
