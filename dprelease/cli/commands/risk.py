"""`dprelease risk`."""

from typing import Annotated

import typer

from dprelease import arguments, disclosure
from dprelease.cli import exact
from dprelease.cli.app import OUTSIDE, LedgerOption, PurposeOption, app
from dprelease.cli.console import say
from dprelease.cli.spending import TABLE_FORMATS


@app.command(rich_help_panel=OUTSIDE)
def risk(
    data: exact.DataArgument,
    quasi: exact.QuasiOption,
    sensitive: exact.SensitiveOption = None,
    threshold: Annotated[float, typer.Option(help="Count the rows with a risk above this.")] = 0.2,
    categorical: exact.CategoricalOption = None,
    where: exact.WhereOption = None,
    out: exact.TableOption = None,
    purpose: PurposeOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Measure k, l, t and the risk of re-identification. Not differential privacy."""
    given = exact.Input(data, where, ledger)
    given.check_output(out, TABLE_FORMATS)
    found = disclosure.risk(
        given.data,
        arguments.names(quasi),
        sensitive=arguments.names(sensitive),
        threshold=threshold,
        categorical=arguments.names(categorical),
        ledger=given.ledger,
        purpose=purpose,
    )
    say(str(found))
    exact.write_table(found.table, out)
