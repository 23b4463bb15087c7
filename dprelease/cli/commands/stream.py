"""`stream feed` and `stream next`."""

from pathlib import Path
from typing import Annotated

import typer

from dprelease.cli.app import SPEND, LedgerOption, app, open_ledger
from dprelease.cli.console import say
from dprelease.cli.groups import group
from dprelease.cli.spending import (
    TABLE_FORMATS,
    OutOption,
    PlotOption,
    check_outputs,
    deliver,
)

stream_app = group("stream", "Pay once, then publish a period at a time.")
app.add_typer(stream_app, rich_help_panel=SPEND)

StreamName = Annotated[str, typer.Argument(metavar="STREAM", help="The --name it was opened with.")]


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

    stream = releases.find_stream(open_ledger(ledger), name)
    check_outputs(out, plot, TABLE_FORMATS)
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
