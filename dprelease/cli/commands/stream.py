"""`stream open`, `stream feed` and `stream next`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from dprelease.cli.app import SPEND, LedgerOption, app, open_ledger
from dprelease.cli.commands import series as shared
from dprelease.cli.console import say
from dprelease.cli.groups import group
from dprelease.cli.spending import (
    TABLE_FORMATS,
    OutOption,
    PlotOption,
    check_outputs,
    deliver,
    spending,
)
from dprelease.errors import InputError

if TYPE_CHECKING:
    from dprelease.dataset import Dataset
    from dprelease.release import Release, Terms

stream_app = group("stream", "Pay once, then publish a period at a time.")
app.add_typer(stream_app, rich_help_panel=SPEND)

StreamName = Annotated[str, typer.Argument(metavar="STREAM", help="The --name it was opened with.")]


@stream_app.command("open")
@spending(plots=False)
def open_(
    data: "Dataset",
    terms: "Terms",
    time: shared.Time,
    every: shared.Every = None,
    start: shared.Start = None,
    end: shared.End = None,
    by: shared.By = None,
    sum: shared.Sum = None,
    per_step: shared.PerStep = None,
    method: shared.Method = "auto",
    samples: shared.Samples = None,
    drift: shared.Drift = None,
) -> "Release":
    """Pay for every step of the horizon. It needs --name."""
    from dprelease import releases

    steps: dict[str, Any] = {"every": every, "start": start, "end": end, "per_step": per_step}
    tuning: dict[str, Any] = {"method": method, "samples": samples, "drift": drift}
    opened = releases.open_stream(data, time, by=by or (), sum=sum, **steps, **tuning, **terms)
    if terms.get("dry_run"):
        return cast("Release", opened)
    rows = "all rows so far" if opened.needs_history else "its own period's rows, or more"
    say(f"Each feed must bring {rows}.")
    return cast("Release", opened.so_far())


@stream_app.command()
def feed(
    name: StreamName,
    period: Annotated[str, typer.Argument(help="A date, time or number in the step that is over.")],
    data: Annotated[Path | None, typer.Argument(help="Default: the data set's file.")] = None,
    catch_up: Annotated[
        bool, typer.Option("--catch-up", help="Also publish skipped steps, from this data.")
    ] = False,
    late_rows: Annotated[
        bool, typer.Option("--late-rows", help="Vouch that no row was removed or altered.")
    ] = False,
    out: OutOption = None,
    plot: PlotOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Publish one period, for good. Feeding it again prints the same. --plot draws all so far."""
    from dprelease import releases

    check_outputs(out, plot, TABLE_FORMATS)
    opened = open_ledger(ledger)
    stream = releases.find_stream(opened, name)
    if out and out.resolve() in (opened.dataset(stream.dataset).path, data and data.resolve()):
        raise InputError(f"{out} is the data set's own file. Write somewhere else.")
    deliver(stream.feed(period, data, catch_up=catch_up, late_rows=late_rows), out, None)
    if plot:
        stream.so_far().plot(plot)


@stream_app.command("next")
def next_(name: StreamName, ledger: LedgerOption = None) -> None:
    """Print the first period that is not yet fed, or nothing once the horizon has ended."""
    from dprelease import releases

    period = releases.find_stream(open_ledger(ledger), name).next_period
    if period is None:
        say("The horizon has ended. To go on, open another stream.")
    else:
        print(period)
