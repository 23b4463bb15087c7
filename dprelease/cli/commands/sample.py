"""`sample`: further rows from a stored release."""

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
    from dprelease.release import Release
    from dprelease.releases.synthetic import Synthetic

    check_outputs(out, None, TABLE_FORMATS)
    release = open_ledger(ledger).show(entry)
    if isinstance(release, Synthetic):
        with progress_bar("Sampling") as progress:
            table = release.sample(rows, seed=seed, progress=progress)
    elif hasattr(release, "sample"):
        table = release.sample(rows, seed=seed)
    else:
        raise InputError(
            f"{entry!r} is a {release.family} release. Rows can be drawn only from a synthetic "
            "table, a histogram or a map."
        )
    # The ledger's hashes and error figures are of the stored table, and do not hold for this one.
    record = {key: part for key, part in release.record.items() if key not in ("output", "error")}
    note = "These rows were drawn from the stored release. They are not the table that it holds."
    record.update(rows=len(table), notes=[note, *record["notes"]])
    deliver(Release(table, record, release.schema, replayed=True), out, None)
