"""`release synthetic`, and `sample` for further rows from a stored release."""

from typing import TYPE_CHECKING, Annotated

import typer

from dprelease.arguments import names
from dprelease.cli.app import OUTSIDE, LedgerOption, app, open_ledger, release_app
from dprelease.cli.console import progress_bar
from dprelease.cli.spending import (
    TABLE_FORMATS,
    OutOption,
    check_outputs,
    deliver,
    spending,
)
from dprelease.errors import InputError

if TYPE_CHECKING:
    from dprelease.dataset import Dataset
    from dprelease.release import Release, Terms


@release_app.command()
@spending()
def synthetic(
    data: "Dataset",
    terms: "Terms",
    rows: Annotated[
        int | None, typer.Option(help="Default: a noisy count of the real rows.")
    ] = None,
    method: Annotated[str, typer.Option(help="See `dprelease methods`.")] = "auto",
    columns: Annotated[
        list[str] | None, typer.Option(metavar="COL,COL", help="Only these. Default: all.")
    ] = None,
    marginal: Annotated[
        list[str] | None,
        typer.Option(metavar="COL,COL", help="Columns whose joint counts matter. It may repeat."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="A column that users will predict.")
    ] = None,
    impossible: Annotated[
        list[str] | None,
        typer.Option(metavar="PREDICATE", help="Rows that cannot occur, in SQL. It may repeat."),
    ] = None,
) -> "Release":
    """A table of made-up rows that resembles the real one."""
    from dprelease import releases

    return releases.synthetic(
        data,
        None if columns is None else names(columns),
        rows=rows,
        method=method,
        marginals=[names([text]) for text in marginal or ()],
        target=target,
        impossible=impossible or (),
        **terms,
    )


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
