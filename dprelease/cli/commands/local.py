"""`randomize` and `estimate`: local differential privacy."""

from pathlib import Path
from typing import Annotated

import typer

from dprelease.cli.app import OUTSIDE, SPEND, LedgerOption, PurposeOption, app
from dprelease.cli.console import print_bytes, say
from dprelease.cli.exact import Input
from dprelease.cli.spending import TABLE_FORMATS
from dprelease.errors import InputError
from dprelease.files import record_beside


@app.command(rich_help_panel=SPEND)
def randomize(
    data: Annotated[str, typer.Argument(help="A data set's name, or a file with --schema.")],
    epsilon: Annotated[str, typer.Option(metavar="E", help="For a whole row.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The reports, with the record beside.")],
    column: Annotated[
        list[str] | None, typer.Option(metavar="COL[:BINS]", help="It may repeat. Default: all.")
    ] = None,
    schema: Annotated[Path | None, typer.Option(help="The schema of a file.")] = None,
    purpose: PurposeOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Randomize every row's values (local privacy). It does not hide who took part."""
    from dprelease import local
    from dprelease.owners import budget_holder
    from dprelease.schema import Schema

    source = Input(data, None, ledger)
    source.check_output(out, TABLE_FORMATS)
    if (
        isinstance(source.data, Path)
        and source.ledger
        and (name := budget_holder(source.ledger, data))
    ):
        raise InputError(
            f"{data} holds registered rows. Give their name, {name}, so that this is charged."
        )
    described = Schema.load(schema) if schema else None
    reports = local.randomize(
        source.data, described, epsilon=epsilon, columns=column, purpose=purpose
    )
    reports.save(out)
    say(f"Wrote {reports.summary()}.")


@app.command(rich_help_panel=OUTSIDE)
def estimate(
    reports: Annotated[Path, typer.Argument(help="Rows that `randomize` wrote.")],
    by: Annotated[list[str], typer.Option(metavar="COL", help="Repeat it for a joint table.")],
    record: Annotated[Path | None, typer.Option(help="Default: REPORTS.record.json.")] = None,
    confidence: Annotated[float, typer.Option(help="Of the intervals.")] = 0.95,
) -> None:
    """Estimate counts, with intervals, from randomized rows."""
    import json

    from dprelease import local
    from dprelease.documents import read_text
    from dprelease.formats import to_csv

    record = record or record_beside(reports)
    try:
        agreed = json.loads(read_text(record))
    except (json.JSONDecodeError, RecursionError):
        raise InputError(f"{record} is not the JSON record that `randomize` wrote.") from None
    print_bytes(to_csv(local.estimate(reports, by, record=agreed, confidence=confidence)))
