"""`dprelease anonymize`."""

from typing import Annotated

import typer

from dprelease import arguments, disclosure
from dprelease.cli import exact
from dprelease.cli.app import OUTSIDE, LedgerOption, PurposeOption, app
from dprelease.cli.console import say
from dprelease.cli.spending import TABLE_FORMATS


@app.command(rich_help_panel=OUTSIDE)
def anonymize(
    data: exact.DataArgument,
    quasi: exact.QuasiOption,
    k: Annotated[int | None, typer.Option("--k", "-k", help="Fewest rows in a class.")] = None,
    diversity: Annotated[
        int | None, typer.Option("--l", "-l", help="Fewest sensitive values in a class.")
    ] = None,
    t: Annotated[
        float | None, typer.Option("--t", "-t", help="Largest distance of a class from the table.")
    ] = None,
    sensitive: exact.SensitiveOption = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLS", help="Further columns to pass on unchanged.")
    ] = None,
    method: Annotated[str, typer.Option(help="mondrian, datafly or incognito.")] = "mondrian",
    hierarchy: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=FILE", help="Lines of a value and its ever coarser names."),
    ] = None,
    suppress: Annotated[
        float, typer.Option(help="The share of rows that datafly and incognito may drop.")
    ] = 0.01,
    categorical: exact.CategoricalOption = None,
    where: exact.WhereOption = None,
    out: exact.TableOption = None,
    purpose: PurposeOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Coarsen a table to a given k, l or t. Not differential privacy.

    Only the columns named by `--quasi`, `--sensitive` and `--keep` are written, with rows shuffled.
    """
    given = exact.Input(data, where, ledger)
    given.check_output(out, TABLE_FORMATS)
    result = disclosure.anonymize(
        given.data,
        arguments.names(quasi),
        k=k,
        l=diversity,
        t=t,
        sensitive=arguments.names(sensitive),
        keep=arguments.names(keep),
        method=method,
        hierarchies=arguments.pairs(hierarchy, "--hierarchy", "COL=FILE"),
        suppress=suppress,
        categorical=arguments.names(categorical),
        ledger=given.ledger,
        purpose=purpose,
    )
    say(str(result))
    exact.write_table(result.table, out)
