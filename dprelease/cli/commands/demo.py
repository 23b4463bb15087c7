"""`demo`: the whole job on the bundled data, by the commands that a curator would type."""

import contextlib
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from dprelease.cli.app import DATA, app
from dprelease.demo import ADULT, ADULT_SCHEMA, CLINIC_SCHEMA, TABLES
from dprelease.errors import Error, InputError

REFUSED = 3

_OVERSPEND = "release histogram adult --by race --epsilon 0.2"
# What to say, and the command.
_STEPS = [
    (
        "Register 48,842 census records, under a budget of epsilon 1.",
        "init adult adult.csv.gz --schema adult.yaml --epsilon 1",
    ),
    (
        "Ask what a set of tables would cost and how exact it would be. This spends nothing.",
        "release tables adult --spec tables.yaml --epsilon 0.2 --dry-run",
    ),
    (
        "Publish them as a workbook. The tables agree wherever they overlap.",
        "release tables adult --spec tables.yaml --epsilon 0.2 --name tables --out tables.xlsx",
    ),
    (
        "Women and men are different people, so these two releases share one epsilon of 0.2.",
        "release histogram adult --by age --where \"sex = 'Female'\" --epsilon 0.2 "
        "--out women.csv --plot women.png",
    ),
    ("", "release histogram adult --by age --where \"sex = 'Male'\" --epsilon 0.2 --out men.csv"),
    (
        "Make a synthetic table.",
        "release synthetic adult --columns age,workclass,education,sex,income --epsilon 0.5 "
        "--name synthetic --out synthetic.csv",
    ),
    ("Only 0.1 is left, so this is refused whole.", _OVERSPEND),
    (
        "A smaller request still fits.",
        "release histogram adult --by income --method flat --epsilon 0.1 --name income",
    ),
    ("A stored release is free, even now that the budget is spent.", "show income"),
    (
        "Register a made-up clinic: patients, their visits and the visits' prescriptions.",
        "init clinic clinic --schema clinic.yaml --epsilon 2",
    ),
    (
        "Ask in SQL. Each patient is protected with all their rows.",
        'query clinic "SELECT smoker, COUNT(*) AS visits, AVG(cost) AS cost '
        'FROM patients JOIN visits USING (patient) GROUP BY smoker" --epsilon 0.5',
    ),
    (
        "Fit a regression. The data was made with 0.5 for each year of age and 6 for a smoker.",
        'release regression clinic --from patients --formula "pressure ~ age + smoker" --epsilon 1',
    ),
    (
        "Draw survival curves.",
        "release survival clinic --from patients --time years --event died --by smoker "
        "--epsilon 0.4 --out survival.csv --plot survival.png",
    ),
    ("See what is left.", "budget clinic"),
    ("List every release.", "audit"),
    (
        "Verify the ledger, and write the auditor's page.",
        "audit --export evidence.json --html audit.html",
    ),
]


@app.command(rich_help_panel=DATA)
def demo(
    folder: Annotated[
        Path | None, typer.Option(help="A new folder. Default: a temporary one.")
    ] = None,
    files_only: Annotated[
        bool, typer.Option("--files-only", help="Only write the data and schemas there.")
    ] = False,
) -> None:
    """Register a census and a clinic, release until the budget refuses, and audit it."""
    folder = _scratch(folder)
    _write_files(folder)
    print("Data: Adult, by B. Becker and R. Kohavi, UCI Machine Learning Repository, CC BY 4.0.")
    if not files_only:
        _run_steps(folder)
    print(f"The files are in {folder}")
    if not files_only:
        print(f"Open the auditor's page in a browser: {(folder / 'audit.html').as_uri()}")


def _write_files(folder: Path) -> None:
    from dprelease.demo.clinic import clinic_tables
    from dprelease.formats import to_csv

    for source in (ADULT, ADULT_SCHEMA, TABLES, CLINIC_SCHEMA):
        shutil.copy(source, folder)
    (folder / "clinic").mkdir()
    for name, table in clinic_tables().items():
        (folder / "clinic" / f"{name}.csv").write_bytes(to_csv(table))


def _run_steps(folder: Path) -> None:
    from dprelease.cli.entry import main

    with contextlib.chdir(folder), contextlib.redirect_stderr(sys.stdout):
        for story, command in _STEPS:
            print(f"\n# {story}" if story else "", f"$ dprelease {command}", sep="\n")
            expected = REFUSED if command == _OVERSPEND else 0
            if main(["--ledger", "dprelease.db", *shlex.split(command)]) != expected:
                raise Error(f"The demo stopped at: dprelease {command}")
    print()


def _scratch(folder: Path | None) -> Path:
    if folder is None:
        return Path(tempfile.mkdtemp(prefix="dprelease-demo-"))
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Cannot make the new folder {folder}: {error.strerror}.") from None
    return folder.resolve()
