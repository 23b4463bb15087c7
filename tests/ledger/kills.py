"""Killing a process at a chosen statement to the ledger, and checking every promise."""

import os
import signal
import sys
import warnings
from itertools import count
from pathlib import Path
from random import Random

import sqlalchemy as sa

import dprelease as dp
from dprelease import plans, releases
from dprelease.cli import main
from dprelease.packing import digest
from dprelease.registry import FAMILIES
from dprelease.runtime import results
from dprelease.runtime.journal import StoredJournal
from dprelease.runtime.resuming import NeedsItsCall
from tests.ledger.interrupting import after_draws
from tests.ledger.workers import PROCESSES
from tests.privacy.case import cases_of, families
from tests.privacy.harness import order_of, release
from tests.privacy.neighbours import frame, neighbours
from tests.samples import charges, people, register

TWO_DRAWS = "SELECT COUNT(*), MEDIAN(age) FROM people"


def case_of(family):
    """The first of the privacy tests' cases that makes this kind of release."""
    package = FAMILIES[family].package
    return next(
        (home, case.name)
        for home in sorted(families(), key=lambda home: not package.endswith(home))
        for case in cases_of(home)
        if order_of(case, 1).plan.result.family == family
    )


class Unnamed:
    """A job: `open` gives its data set in any process, and `work` is what gets killed."""

    steps = 1

    def open(self, ledger):
        return register(ledger, 1000)

    def work(self, ledger, data, folder):
        releases.query(data, TWO_DRAWS, epsilon=1)

    def recover(self, ledger, data, folder):
        for each in ledger.unfinished():
            try:
                ledger.resume(each["entry"], data=data)
            except NeedsItsCall:
                ledger.resume(each["entry"], call=lambda: self.work(ledger, data, folder))
        return ledger


class Plan(Unnamed):
    steps = 3

    def work(self, ledger, data, folder):
        steps = [
            {"release": "query", "sql": TWO_DRAWS, "name": f"{folder.name}-{n}"}
            | {"out": folder / f"{n}.csv"}
            for n in range(self.steps)
        ]
        return plans.run(ledger, {"dataset": "people", "epsilon": 3, "steps": steps}, data=data)

    def recover(self, ledger, data, folder):
        super().recover(ledger, data, folder)
        for n, step in enumerate(self.work(ledger, data, folder)):
            assert (folder / f"{n}.csv").read_text() == step.to_csv()
        return ledger


class Family(Unnamed):
    def __init__(self, case):
        self.home, self.name = case

    @property
    def case(self):
        return next(case for case in cases_of(self.home) if case.name == self.name)

    def open(self, ledger):
        case = self.case
        rows = frame(case.parsed, neighbours(case, Random(0)).larger)
        budget = dp.Budget(1000, min(0.5, 1000 * case.delta))
        data = ledger.register("data", rows, case.parsed, budget)
        return data.where(case.where) if case.where else data

    def work(self, ledger, data, folder):
        release(self.case, data, epsilon=1)


def _victim(work, arguments, statements, pipe):
    """Dies before its statement or commit of that number. Tells of each answer that it is given."""
    warnings.simplefilter("ignore")
    answer, made = StoredJournal.answer, count()

    def telling(journal, question, draw):
        given = answer(journal, question, draw)
        if question.mechanism:
            pipe.send((journal._charge, digest(given)))
        return given

    def step(*_):
        if next(made) == statements:
            os.kill(os.getpid(), signal.SIGKILL)

    def arm():
        for event in ("before_cursor_execute", "commit"):
            sa.event.listen(sa.Engine, event, step)

    StoredJournal.answer = telling
    work(arm, *arguments)
    pipe.send(next(made))


def killed_at(statements, work, *arguments):
    """What the process told: its answers and, if it lived, the number of its statements."""
    receiver, sender = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=_victim, args=(work, arguments, statements, sender))
    process.start()
    sender.close()
    told = []
    try:
        while True:
            told.append(receiver.recv())
    except EOFError:
        process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return told


def _work(arm, job, location, folder):
    data = job.open(ledger := dp.Ledger(location))
    arm()
    job.work(ledger, data, folder)


def _moments(total, kills):
    """One in each of `kills` equal stretches."""
    random = Random(0)
    return [int((n + random.random()) * total / kills) for n in range(kills)]


def kill_releases(job, location, scratch, kills):
    """Returns how many kills left something unfinished."""
    data, interrupted = job.open(ledger := dp.Ledger(location)), 0
    (first := Path(scratch) / "whole").mkdir()
    total = killed_at(-1, _work, job, location, first)[-1]
    for number, moment in enumerate(_moments(total, kills)):
        (folder := Path(scratch) / f"kill{number}").mkdir()
        before = len(charges(ledger))
        told = killed_at(moment, _work, job, location, folder)
        seen = [each for each in told if isinstance(each, tuple)]
        ledger.verify()
        paid = len(charges(ledger)) - before
        assert paid in (0, job.steps), "a plan is charged whole or not at all"
        if paid:
            left, interrupted = data.remaining(), interrupted + bool(ledger.unfinished())
            job.recover(ledger, data, folder)
            assert (data.remaining(), len(charges(ledger))) == (left, before + paid), "it is free"
        assert {entry["status"] for entry in charges(ledger)} == {"done"}
        for entry in dict(seen):
            answers = [answer for charge, answer in seen if charge == entry]
            stored = [digest(each["answer"]) for each in ledger.measurements(entry)]
            assert stored[: len(answers)] == answers, "what was seen is never redrawn"
    ledger.verify()
    return interrupted


def terminated(location, log):
    sys.stderr = open(log, "w", buffering=1)  # noqa: SIM115
    results.keep = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
    main(["query", "people", TWO_DRAWS, "--epsilon", "0.5", "--ledger", location])


def _move(arm, source, target):
    ledger = dp.Ledger(source)
    arm()
    ledger.move_to(target)


def _is_open(location):
    try:
        return bool(dp.Ledger(location, create=False).note("people", "tried"))
    except dp.InputError:
        return False


def kill_moves(new_location, kills):
    """An unfinished release goes from ledger to ledger, and is finished in the last."""
    ledger = dp.Ledger(here := new_location())
    try:
        with after_draws(1):
            releases.query(register(ledger), TWO_DRAWS, epsilon=1)
    except KeyboardInterrupt:
        drawn = repr(ledger.measurements(2))
    total = killed_at(-1, _move, here, here := new_location())[-1]
    for moment in _moments(total, kills):
        killed_at(moment, _move, here, there := new_location())
        if not _is_open(there):
            dp.Ledger(here).move_to(there)
        assert (_is_open(here), _is_open(there)) == (False, True)
        here = there
    ledger = dp.Ledger(here)
    ledger.resume(2, data=register(ledger, data=people()))
    assert repr(ledger.measurements(2)[:1]) == drawn
    assert ledger.budget("people")["remaining"]["epsilon"] == 0
    ledger.verify()
