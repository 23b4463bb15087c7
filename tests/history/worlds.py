"""Running one script of commands on neighbouring data sets, and comparing what an auditor gets.

The second run is handed the first's noisy answers, and the clock stands still. So the two exports
must be equal to the byte, hashes included: nothing is masked.
"""

import contextlib
import copy
import io
import os
import shlex
import sys
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
import yaml

import dprelease as dp
from dprelease.cli import main
from dprelease.ledger import chain
from dprelease.metering import Journal
from dprelease.report.audit import audit_page
from dprelease.runtime.journal import StoredJournal


class Told(AssertionError):
    """The history differs between neighbours."""


class World:
    """A folder with a ledger. `present(version)` says whether the extra unit is in a version."""

    def __init__(self, present):
        self.present = present
        self.commands = []

    @property
    def ledger(self):
        return dp.Ledger("dprelease.db")

    def rows(self, version, background, extra):
        return pd.DataFrame([*background, *(extra if self.present(version) else [])])

    def write(self, path, version, background, extra):
        self.rows(version, background, extra).to_csv(path, index=False)

    def document(self, path, **fields):
        Path(path).write_text(yaml.safe_dump(fields, sort_keys=False))

    def __call__(self, command, *, may_fail=False):
        """Run a command line, and give what it printed."""
        self.commands.append(command)
        out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main(shlex.split(command))
        assert status == 0 or may_fail, f"{command}: {err.getvalue()}"
        out.seek(0)
        return out.read()

    def published(self):
        evidence = self.ledger.evidence()
        evidence.save("export.json")
        budgets = [self.ledger.budget(name) for name in evidence.datasets()]
        return Path("export.json").read_text().splitlines()[1:], audit_page(evidence), budgets


class _StillClock(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime(2024, 6, 1, tzinfo=UTC)


def never(version):
    return False


def always(version):
    return True


def later(version):
    return version > 0


def earlier(version):
    return version == 0


def compare(script, folder, *presences):
    """Run `script` without the extra unit, then with each presence. Gives the first `World`."""
    answers, results, worlds = [], [], []
    for number, present in enumerate((never, *presences)):
        with pytest.MonkeyPatch.context() as patch:
            os.mkdir(home := folder / f"world{number}")
            patch.chdir(home)
            patch.delenv("DPRELEASE_LEDGER", raising=False)
            patch.setattr(chain, "datetime", _StillClock)
            patch.setattr(sys.modules[audit_page.__module__], "datetime", _StillClock)
            _share_answers(patch, answers, replay=number > 0)
            script(world := World(present))
            worlds.append(world)
            results.append(world.published())
        (export, page, budgets), first = results[-1], results[0]
        for ours, theirs in zip(first[0], export, strict=False):
            if ours != theirs:
                raise Told(f"With the unit present {present.__name__}:\n{ours}\n{theirs}")
        if (export, page, budgets) != first:
            raise Told(f"With the unit present {present.__name__}, the page or a budget differs.")
    return worlds[0]


def _share_answers(patch, answers, *, replay):
    given = iter(list(answers))

    def shared(draw):
        answer = draw()
        if replay:
            return copy.deepcopy(next(given))
        answers.append(copy.deepcopy(answer))
        return answer

    for journal in (Journal, StoredJournal):

        def answer(self, question, draw, real=journal.answer):
            return real(self, question, lambda: shared(draw))

        patch.setattr(journal, "answer", answer)
