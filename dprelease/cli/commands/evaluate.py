"""`evaluate`: a stored release beside the real rows."""

from pathlib import Path
from typing import Annotated

import typer

from dprelease.arguments import named_files
from dprelease.cli.app import OUTSIDE, JsonOption, LedgerOption, PurposeOption, app, open_ledger
from dprelease.cli.console import print_json, printable, progress_bar, say
from dprelease.cli.spending import EntryArgument
from dprelease.files import check_target


@app.command(rich_help_panel=OUTSIDE)
def evaluate(
    entry: EntryArgument,
    html: Annotated[
        Path | None,
        typer.Option(
            "--html",
            "--out",
            metavar="FILE",
            help="The page. Default: evaluation-NUMBER.private.html, or none with --json.",
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="What a synthetic table should predict.")
    ] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]FILE", help="A query's public tables again.")
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A valuation's validation rows again.")
    ] = None,
    as_json: JsonOption = False,
    purpose: PurposeOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Compare a stored release with the real rows, on a page that is not for publication."""
    from dprelease.report import evaluation
    from dprelease.report.evaluation.result import PAGE_FORMATS

    opened = open_ledger(ledger)
    release = opened.show(entry)
    if html is None and not as_json:
        html = Path(f"evaluation-{release.record['entry']}.private.html")
    if html:
        check_target(html, PAGE_FORMATS)
    with progress_bar("Evaluating") as progress:
        found = evaluation.evaluate(
            opened.dataset(release.record["dataset"]),
            release,
            target=target,
            tables=named_files(table) if table else None,
            validation=validation,
            purpose=purpose,
            progress=progress,
        )
    if html:
        found.save(html)
        say(f"Wrote {html}, a private file: guard it like the data.")
    if as_json:
        print_json(found.to_json())
    else:
        print(printable(str(found)))
