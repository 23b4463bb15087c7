"""The trusted code that the docs list is all the code of ours that runs on private values."""

import importlib
import sys
from pathlib import Path
from random import Random

from docs.generate import READERS, ROOT, TRUSTED_CODE, files_of
from dprelease.mechanisms import Randomness
from tests.privacy.case import all_cases
from tests.privacy.harness import engines_for, order_of, run
from tests.privacy.neighbours import neighbours

OURS = [ROOT / folder for folder in ("dprelease", "mechanisms", "releases", "valuation")]


def test_no_other_code_runs_inside_a_trusted_function(monkeypatch):
    modules = [importlib.import_module(f"dprelease.metering.{n}") for n in ("trusted", "derived")]
    evaluate, entered = modules[0]._evaluate, set()

    def watched(*arguments):
        sys.setprofile(lambda frame, event, _: event == "call" and entered.add(frame.f_code))
        try:
            return evaluate(*arguments)
        finally:
            sys.setprofile(None)

    for module in modules:
        monkeypatch.setattr(module, "_evaluate", watched)
    for case in {
        case.covers and (id(case.covers[0]), case.covers[1]): case for case in all_cases()
    }.values():
        (engine,) = engines_for(case, [neighbours(case, Random(0)).larger])
        run(order_of(case, 1000), engine, Randomness(0))
    listed = set(
        files_of(
            [pattern for patterns in (TRUSTED_CODE | READERS).values() for pattern in patterns]
        )
    )
    ran = {(Path(code.co_filename), code.co_qualname) for code in entered}
    ours = {(path, name) for path, name in ran if any(map(path.is_relative_to, OURS))}
    assert len(ours) > 50
    listed.add(ROOT / "dprelease/checkout.py")  # which any library's late import passes through
    unlisted = sorted(f"{p.relative_to(ROOT)}: {name}" for p, name in ours if p not in listed)
    assert not unlisted, "\n".join(unlisted)
