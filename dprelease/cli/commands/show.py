"""`show`: a stored release again."""

from typing import Annotated

import typer

from dprelease.cli.app import AUDIT, LedgerOption, app, open_ledger
from dprelease.cli.console import print_json
from dprelease.cli.spending import OutOption, PlotOption, check_outputs, deliver


@app.command(rich_help_panel=AUDIT)
def show(
    entry: Annotated[str, typer.Argument(help="A release's name, or its number in the audit.")],
    record: Annotated[bool, typer.Option("--record", help="Print its record instead.")] = False,
    out: OutOption = None,
    plot: PlotOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Get a stored release again, at no cost."""
    release = open_ledger(ledger).show(entry)
    check_outputs(None, plot, ())
    if out:
        release.check_output(out)
    if record:
        print_json(release.record)
    else:
        deliver(release, out, plot)
