"""The command groups, and the options that many commands share."""

import os
from typing import Annotated

import typer

from dprelease import __version__
from dprelease.cli.groups import AUDIT as AUDIT
from dprelease.cli.groups import DATA as DATA
from dprelease.cli.groups import OUTSIDE as OUTSIDE
from dprelease.cli.groups import SPEND as SPEND
from dprelease.cli.groups import Commands, group
from dprelease.curator import Ledger

# A pretty traceback shows local variables, which may be private rows.
app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
release_app = group("release", "Publish from a data set, and pay for it.")
app.add_typer(release_app, rich_help_panel=SPEND)

DatasetName = Annotated[str, typer.Argument(metavar="NAME", help="The data set.")]
LedgerOption = Annotated[
    str | None,
    typer.Option(
        "--ledger",
        metavar="PATH_OR_URL",
        help="The ledger. Default: DPRELEASE_LEDGER, or else ./dprelease.db.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PurposeOption = Annotated[str | None, typer.Option(help="Why, for the auditor.")]

_before_command: dict[str, str | None] = {}


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"dprelease {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    ledger: LedgerOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Publish from sensitive data under differential privacy, and prove what was spent.

    Start with `dprelease demo`. Exit status: 0 done, 2 bad input, 3 refused by the budget,
    4 verification failed, 1 anything else.
    """
    _before_command["ledger"] = ledger


def ledger_location(given: str | None) -> str:
    return (
        given
        or _before_command.get("ledger")
        or os.environ.get("DPRELEASE_LEDGER")
        or "dprelease.db"
    )


def open_ledger(given: str | None, *, create: bool = False) -> Ledger:
    return Ledger(ledger_location(given), create=create)
