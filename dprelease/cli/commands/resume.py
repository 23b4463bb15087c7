"""`resume`: finishing what was paid for and interrupted."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dprelease.cli.app import SPEND, LedgerOption, app, open_ledger
from dprelease.cli.console import say
from dprelease.cli.spending import OutOption, PlotOption, check_outputs, deliver
from dprelease.errors import InputError, ReleaseLost

if TYPE_CHECKING:
    from dprelease.curator import Ledger
    from dprelease.dataset import Dataset


@app.command(rich_help_panel=SPEND)
def resume(
    entry: Annotated[
        str | None, typer.Argument(help="A release's name or number. Default: all unfinished.")
    ] = None,
    restart: Annotated[
        bool,
        typer.Option("--restart", help="Its rows are gone: spend what it never drew on the new."),
    ] = False,
    out: OutOption = None,
    plot: PlotOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Finish a release that was paid for and interrupted, at no cost."""
    opened = open_ledger(ledger)
    waiting = [each for each in opened.unfinished() if each["resumable"]]
    check_outputs(out, plot, ())
    if entry is None and len(waiting) == 1:
        entry = str(waiting[0]["entry"])
    if entry is not None:
        _one(opened, entry, restart, out, plot)
    elif not waiting:
        say("There is nothing to finish.")
    elif out or plot or restart:
        listed = ", ".join(str(each["entry"]) for each in waiting)
        raise InputError(f"Say which release that is for. Unfinished are: {listed}.")
    else:
        data = {name: opened.dataset(name) for name in {each["dataset"] for each in waiting}}
        done = [_finished(opened, each["entry"], data[each["dataset"]]) for each in waiting]
        if not all(done):
            raise ReleaseLost(f"{done.count(False)} of {len(done)} releases were not finished.")


def _one(ledger: "Ledger", entry: str, restart: bool, out: Path | None, plot: Path | None) -> None:
    release = ledger.resume(entry, restart=restart)
    written = [] if out or plot else ledger.write_files(release)
    if written:
        _tell(release.summary(), written)
    else:
        deliver(release, out, plot)


def _finished(ledger: "Ledger", number: int, data: "Dataset") -> bool:
    try:
        release = ledger.resume(number, data=data)
        written = ledger.write_files(release)
    except (InputError, ReleaseLost) as error:
        say(f"Entry {number}: {error}")
        return False
    _tell(release.summary(), written)
    if not written:
        say(f"  To get it: dprelease show {number}")
    return True


def _tell(summary: str, written: list[Path]) -> None:
    say(f"Finished at no cost: {summary}.")
    for path in written:
        say(f"  Wrote {path}")
