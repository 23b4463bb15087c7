"""`sample`: further rows from a stored release."""

from dataclasses import replace
from typing import Annotated

import typer

from dprelease.cli.app import OUTSIDE, LedgerOption, app, open_ledger
from dprelease.cli.console import progress_bar
from dprelease.cli.spending import (
    TABLE_FORMATS,
    OutOption,
    check_outputs,
    deliver,
)
from dprelease.errors import InputError


@app.command(rich_help_panel=OUTSIDE)
def sample(
    entry: Annotated[str, typer.Argument(help="A release's name, or its number in the audit.")],
    rows: Annotated[int | None, typer.Option(help="Default: as many as it stands for.")] = None,
    seed: Annotated[int | None, typer.Option(help="Makes the rows repeatable.")] = None,
    out: OutOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Draw made-up rows from a stored synthetic table, histogram or map, at no cost."""
    release = open_ledger(ledger).show(entry)
    if out and release.family == "synthetic-linked":
        release.check_output(out)
    else:
        check_outputs(out, None, TABLE_FORMATS)
    if not hasattr(release, "sample"):
        raise InputError(
            f"{entry!r} is a {release.family} release. Rows can be drawn only from a synthetic "
            "table, a histogram or a map."
        )
    with progress_bar("Sampling") as progress:
        drawn = open_ledger(ledger).derive(
            release, "sample", rows=rows, seed=seed, progress=progress
        )
    note = "These rows were drawn from the stored release. They are not the table that it holds."
    notes = [note, *release.record["notes"]]
    deliver(
        replace(drawn, record=drawn.record | {"rows": len(drawn.table), "notes": notes}), out, None
    )
