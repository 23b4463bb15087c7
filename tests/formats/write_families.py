"""Stores each of `requests.py`, finished and interrupted, in the folder that it is given.

Run it with the version whose format is to be pinned, into a new folder.
"""

import importlib.util
import os
import shutil
import sqlite3
import sys
from contextlib import chdir, closing, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml

import dprelease as dp
from dprelease import plans
from tests.formats.requests import PLANS, REQUESTS, open_dataset, release


def write_data():
    random = np.random.default_rng(0)

    def whole(most):
        return {"type": "integer", "min": 0, "max": most}

    def real(most):
        return {"type": "float", "min": 0, "max": most}

    def category(values):
        return {"type": "category", "values": list(values)}

    def made_up(column, rows):
        if column["type"] == "float":
            return (random.integers(0, 11, rows) * column["max"] / 10).round(4)
        if column["type"] == "integer":
            return random.integers(0, column["max"] + 1, rows)
        if "min" in column:
            return random.choice(pd.date_range(column["min"], column["max"]).astype(str), rows)
        return random.choice(column.get("values", ["Ely", "York"]), rows)

    days = {"min": "2024-01-01", "max": "2024-01-14"}
    user, ends = {"column": "user", "max_rows": 4}, {"a": whole(11), "b": whole(11)}
    people = {"age": whole(7), "sex": category("FM"), "ward": category("pq"), "x": real(1)}
    people |= {"y": real(1), "day": {"type": "date", **days}, "town": {"type": "text"}}
    atoms = dict.fromkeys(["source_label", "target_label"], category("CO"))
    for name, (unit, columns, rows) in {
        "people": ("row", people, 120),
        "visits": (user, {"item": category("abc"), "position": whole(5)}, 120),
        "friends": ({"edge": ["a", "b"]}, ends, 40),
        "members": ({"node": ["a", "b"]}, ends, 40),
        "molecules": (user, {"source": whole(3), "target": whole(3), **atoms}, 60),
        "tracks": (
            user,
            {"lon": real(0.01), "lat": real(0.01), "time": {"type": "datetime", **days}},
            60,
        ),
    }.items():
        frame = pd.DataFrame({key: made_up(column, rows) for key, column in columns.items()})
        if unit is user:
            frame["user"] = np.arange(rows) // 3
        frame.to_csv(f"{name}.csv", index=False)
        text = yaml.safe_dump({"unit": unit, "columns": columns}, sort_keys=False)
        Path(f"{name}.yaml").write_text(text)
    validation = {key: made_up(people[key], 20) for key in ("age", "x", "sex")}
    pd.DataFrame(validation).to_csv("validation.csv", index=False)


def interrupted(run, after):
    """Stops once `after` measurements are stored, or else just before the result would be."""
    home = "runtime" if importlib.util.find_spec("dprelease.runtime") else "ledger"
    journal = importlib.import_module(f"dprelease.{home}.journal").StoredJournal
    answer, stored = journal.answer, []

    def stopping(self, question, draw):
        value = answer(self, question, draw)
        stored.extend([question] * bool(question.mechanism))
        if len(stored) == after:
            raise KeyboardInterrupt
        return value

    with (
        patch.object(journal, "answer", stopping),
        patch(f"dprelease.{home}.results.keep", side_effect=KeyboardInterrupt),
        suppress(KeyboardInterrupt),
    ):
        run()
    return len(stored)


if __name__ == "__main__":
    os.environ["DPRELEASE_USER"] = "curator"
    Path(sys.argv[1]).mkdir()
    with chdir(sys.argv[1]):
        write_data()
        stored = dp.Ledger("ledger.db")
        for request in REQUESTS:
            release(stored, request, request)
            if (
                interrupted(partial(release, stored, request, f"{request}, all drawn"), after=-1)
                > 1
            ):
                interrupted(partial(release, stored, request, f"{request}, one drawn"), after=1)
        for name, steps in PLANS.items():
            plan = yaml.safe_dump({"dataset": name, "epsilon": 4, "steps": steps}, sort_keys=False)
            Path(f"{name}-plan.yaml").write_text(plan)
            plans.run(stored, f"{name}-plan.yaml", data=open_dataset(stored, name))
        shutil.rmtree("ledger.db.locks")
        with closing(sqlite3.connect("ledger.db")) as connection:
            connection.execute("VACUUM")
