"""The files and messages with which a command hands over a release."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dprelease.cli.console import print_bytes, printable, say
from dprelease.errors import InputError
from dprelease.files import PICTURE_FORMATS, check_target
from dprelease.ledger.history import INTERVALS

if TYPE_CHECKING:
    from dprelease.release import Release

TABLE_FORMATS = (".csv", ".parquet", ".xlsx")


def _shared(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Spending")


OutOption = Annotated[
    Path | None, _shared("Write here, with the record beside it.", metavar="FILE")
]
PlotOption = Annotated[Path | None, _shared("Draw it: PNG, SVG or PDF.", metavar="FILE")]
EntryArgument = Annotated[
    str, typer.Argument(metavar="ENTRY", help="A release's name, or its number in the audit.")
]


def spending(
    *, formats: tuple[str, ...] = (), plots: bool = True
) -> Callable[[Callable[..., "Release"]], Callable[..., None]]:
    """Make a command of `function(data, terms, own options...) -> Release`, without a request.

    `formats` are its further suffixes for `--out`. Paths are checked before the charge.
    """
    from dprelease.cli.families import command_around

    return lambda function: command_around(function, TABLE_FORMATS + formats, plots)


def check_outputs(out: Path | None, plot: Path | None, formats: tuple[str, ...]) -> None:
    if out:
        check_target(out, formats)
    if plot:
        check_target(plot, PICTURE_FORMATS)


def deliver(release: "Release", out: Path | None, plot: Path | None) -> None:
    """Hand over a release, or say what a dry run found."""
    if release.order is not None:
        report_dry_run(release)
        return
    private = "private" in release.record  # computed for the curator, and not stored
    verb = "Already paid for" if release.replayed else "Computed" if private else "Released"
    say(f"{verb}: {release.summary()}.")
    for note in release.record.get("notes", ()):
        if note != INTERVALS:  # true of every release, so left to the record
            say(f"Note: {note}")
    if out is None or out.suffix.lower() == ".csv":
        _warn_of_formulas(release)
    try:
        if out:
            release.save(out)
        else:
            print_bytes(release.to_csv().encode())
        if plot:
            release.plot(plot)
    except InputError as error:
        if private:
            raise
        entry = release.record["entry"]
        raise InputError(
            f"{error} The release is safe in the ledger: dprelease show {entry}"
        ) from None


def _warn_of_formulas(release: "Release") -> None:
    from dprelease.report.pages import holds_formula

    if holds_formula(release.table):
        say(
            "Warning: CSV keeps labels exactly, and a spreadsheet would run some of these as "
            "formulas. For a spreadsheet, write it with --out FILE.xlsx."
        )


def report_dry_run(release: "Release") -> None:
    from dprelease.release.wording import dry_run_lines

    record = release.record
    lines = [f"Dry run, nothing spent: {release.summary()}.", *dry_run_lines(record)]
    print(printable("\n".join(lines)))
    if not record["fits"]:
        say(f"Would be refused: {record['refusal']}")
        raise typer.Exit(3)
