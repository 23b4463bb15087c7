"""The options and the output that all spending commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dprelease.cli.app import DatasetName, LedgerOption, open_ledger
from dprelease.cli.console import print_bytes, printable, progress_bar, say
from dprelease.errors import InputError
from dprelease.files import PICTURE_FORMATS, check_target
from dprelease.ledger.history import INTERVALS

if TYPE_CHECKING:
    from dprelease.release import Release, Terms

TABLE_FORMATS = (".csv", ".parquet", ".xlsx")


def _shared(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Spending")


OutOption = Annotated[
    Path | None, _shared("Write here, with the record beside it.", metavar="FILE")
]
PlotOption = Annotated[Path | None, _shared("Draw it: PNG, SVG or PDF.", metavar="FILE")]
MethodOption = Annotated[str, typer.Option(metavar="M", help="See `dprelease methods`.")]
EntryArgument = Annotated[
    str, typer.Argument(metavar="ENTRY", help="A release's name, or its number in the audit.")
]


def _options(
    dataset: DatasetName,
    epsilon: Annotated[str | None, _shared("What this release may spend.", metavar="E")] = None,
    delta: Annotated[str | None, _shared("For methods that need one.", metavar="D")] = None,
    rho: Annotated[str | None, _shared("A zCDP cost, in place of epsilon.", metavar="R")] = None,
    where: Annotated[str | None, _shared("Only these rows, in SQL.", metavar="PREDICATE")] = None,
    name: Annotated[str | None, _shared("Asking again under it is free.", metavar="N")] = None,
    purpose: Annotated[str | None, _shared("Why, for the auditor.", metavar="TEXT")] = None,
    allocation: Annotated[str | None, _shared("The cap to spend under.", metavar="A")] = None,
    out: OutOption = None,
    plot: PlotOption = None,
    dry_run: Annotated[bool, _shared("Show cost and expected error only.", "--dry-run")] = False,
    seed: Annotated[
        int | None, _shared("Repeatable noise, on public data only.", metavar="S")
    ] = None,
    ledger: LedgerOption = None,
) -> None:
    """Only this signature is used."""


def spending(
    *, formats: tuple[str, ...] = (), plots: bool = True
) -> Callable[[Callable[..., "Release"]], Callable[..., None]]:
    """Make a command of `function(data, terms, own options...) -> Release`.

    `formats` are the family's further suffixes for `--out`. Paths are checked before the charge.
    """

    def decorate(function: Callable[..., "Release"]) -> Callable[..., None]:
        @functools.wraps(function)
        def command(
            *,
            dataset: str,
            where: str | None,
            out: Path | None,
            plot: Path | None,
            ledger: str | None,
            **options: Any,
        ) -> None:
            given: Any = {key: options.pop(key) for key in list(options) if key in shared}
            if plot and not plots:
                raise InputError("This kind of release has no picture. Leave out --plot.")
            check_outputs(out, plot, TABLE_FORMATS + formats)
            data = open_ledger(ledger).dataset(dataset)
            if out and data.snapshot.holds(out):
                raise InputError(f"{out} is the data set's own file. Write somewhere else.")
            with progress_bar("Releasing") as progress:
                terms: Terms = {"progress": progress}
                terms.update(given)
                release = function(data if where is None else data.where(where), terms, **options)
            deliver(release, out, plot)

        shared = inspect.signature(_options).parameters
        own = list(inspect.signature(function).parameters.values())[2:]
        first, *rest = shared.values()
        every = [part.replace(kind=part.KEYWORD_ONLY) for part in (first, *own, *rest)]
        command.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
        command.__annotations__ = {part.name: part.annotation for part in every}
        return command

    return decorate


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
