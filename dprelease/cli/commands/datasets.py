"""`init`, `update`, `check` and `allocate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dprelease.accounting import Budget
from dprelease.cli.app import DATA, DatasetName, LedgerOption, app, open_ledger
from dprelease.cli.console import print_table, printable, say
from dprelease.errors import InputError
from dprelease.ledger.status import some, unfinished_lines

if TYPE_CHECKING:
    from dprelease.dataset import Dataset
    from dprelease.runtime.update_effects import UpdateEffects
    from dprelease.schema import Schema

ConfirmOption = Annotated[
    bool, typer.Option("--confirm-public", help="All that a drafted schema says is public.")
]
RhoOption = Annotated[str | None, typer.Option(metavar="R", help="In zCDP, in place of epsilon.")]
SOURCES = (
    "CSV, Parquet, Excel, Stata, SPSS, SAS, JSON Lines, ARFF, GraphML, SQLite or DuckDB; a "
    "database's URL; a Delta table; a pattern in quotes; or a folder of parts or linked tables."
)
PRIVATE = "PRIVATE, for the curator only. These exact figures are not protected:"


@app.command(rich_help_panel=DATA)
def init(
    name: DatasetName,
    data: Annotated[str, typer.Argument(help=SOURCES)],
    schema: Annotated[Path, typer.Option(help="The public schema, in YAML.")],
    epsilon: Annotated[
        str | None, typer.Option(metavar="E", help="The limit for all releases.")
    ] = None,
    rho: RhoOption = None,
    delta: Annotated[str, typer.Option(metavar="D", help="Needed for text keys and zCDP.")] = "0",
    mode: Annotated[str, typer.Option(help="How delta is divided: auto, basic or zcdp.")] = "auto",
    public: Annotated[
        bool, typer.Option("--public", help="Not sensitive: for rehearsals.")
    ] = False,
    confirm_public: ConfirmOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Register a data set under a budget."""
    terms = _load_schema(schema, confirm_public), Budget(epsilon, delta, mode, rho=rho)
    dataset = open_ledger(ledger, create=True).register(name, data, *terms, public=public)
    _announce(dataset, with_findings=True)


@app.command(rich_help_panel=DATA)
def update(
    name: DatasetName,
    data: Annotated[str | None, typer.Argument(help="Default: the registered file.")] = None,
    schema: Annotated[Path | None, typer.Option(help="A newer schema, with the same unit.")] = None,
    epsilon: Annotated[str | None, typer.Option(metavar="E", help="A new limit.")] = None,
    rho: RhoOption = None,
    delta: Annotated[str | None, typer.Option(metavar="D", help="A new limit on delta.")] = None,
    corrected: Annotated[
        bool, typer.Option("--corrected", help="Append-only rows came late, or were changed.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what it would do.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Go on, even if it forfeits.")] = False,
    confirm_public: ConfirmOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Move to a newer file, schema or limit. What was spent stays spent."""
    opened = open_ledger(ledger)
    old = opened.dataset(name).budget.to_json()
    given = {"epsilon": epsilon, "rho": rho, "delta": delta}
    given = {key: value for key, value in given.items() if value is not None}
    if given.keys() - old.keys():
        measure = "rho" if "rho" in old else "epsilon"
        raise InputError(f"The budget of {name!r} is in {measure}, so give --{measure}.")
    newer = _load_schema(schema, confirm_public) if schema else None
    limit = Budget.from_json(old | given) if given else None
    for release in [] if dry_run or yes else opened.finish_before_update(name, data):
        say(f"First finished, at no cost: {release.summary()}.")
    effects = opened.update_effects(name, data, schema=newer, budget=limit, corrected=corrected)
    if dry_run:
        print_table(
            ("budget", "epsilon left", "after the update"),
            [
                (label, *("" if left is None else f"{float(left):g}" for left in pair))
                for label, pair in effects.remaining.items()
            ],
        )
        print(printable(_forfeits(effects) or "It would forfeit nothing."))
        say("Dry run: nothing was changed.")
        return
    if forfeits := _forfeits(effects):
        say(forfeits)
        # A script goes on past a lost saving, as it always has, but not past a lost release.
        if not yes and (effects.unfinished or sys.stdin.isatty()) and not _agreed():
            raise InputError("Nothing was changed. To update anyway, pass --yes.")
    dataset = opened.update(
        name, data, schema=newer, budget=limit, corrected=corrected, finish=False
    )
    _announce(dataset, with_findings=bool(data or schema))
    for line in unfinished_lines(opened.unfinished(name)):
        say(line)


@app.command(rich_help_panel=DATA)
def check(name: DatasetName, ledger: LedgerOption = None) -> None:
    """For the curator only: what the bounds and the row limit cut off."""
    print(printable(_findings(open_ledger(ledger).dataset(name))))


@app.command(rich_help_panel=DATA)
def allocate(
    name: DatasetName,
    allocation: Annotated[str, typer.Argument(help="Such as `team`, or `team/study` under it.")],
    epsilon: Annotated[str | None, typer.Option(metavar="E", help="The cap.")] = None,
    rho: RhoOption = None,
    delta: Annotated[str | None, typer.Option(metavar="D", help="Default: a like share.")] = None,
    ledger: LedgerOption = None,
) -> None:
    """Set a named cap under a budget, for a team or a purpose."""
    opened = open_ledger(ledger)
    cap: Budget | str
    if epsilon is not None and rho is None and delta is None:
        cap = epsilon
    else:
        mode = "auto" if rho else opened.budget(name)["limit"]["mode"]
        cap = Budget(epsilon, delta or 0, mode, rho=rho)
    opened.allocate(name, allocation, cap)
    size = f"rho {rho}" if rho else f"epsilon {epsilon}"
    say(f"Releases with --allocation {allocation} may spend up to {size} of {name!r}.")


def _forfeits(effects: "UpdateEffects") -> str:
    lines = []
    if names := effects.unfinished:
        lines.append(
            f"This may forfeit the paid, unfinished releases {some(names)}. To be sure, first "
            "finish them on the earlier rows: dprelease resume"
        )
    if effects.ends_parallel_composition:
        lines.append(
            "This forfeits what was left on rows outside the selections released so far: a row "
            "may have moved, so later spends add to theirs."
        )
    return "\n".join(lines)


def _agreed() -> bool:
    try:
        return typer.confirm("Update anyway?", err=True)
    except (typer.Abort, OSError):  # nobody is there to answer
        return False


def _load_schema(path: Path, confirm: bool) -> "Schema":
    from dprelease.schema import Schema

    schema = Schema.load(path)
    return schema.confirmed() if confirm else schema


def _announce(dataset: "Dataset", *, with_findings: bool) -> None:
    budget, left = dataset.budget, dataset.remaining().epsilon
    measure = f"rho {left**2 / 2:g}" if budget.rho else f"epsilon {left:g}"
    say(
        f"{dataset.name!r} protects {dataset.schema.unit.describe()}, and has {measure} left of "
        f"{float(budget.rho or budget.epsilon):g}."
    )
    if with_findings:
        say(_findings(dataset))


def _findings(dataset: "Dataset") -> str:
    found = dataset.check()
    lines = [f"{found.rows:,} rows" + (f" of {found.units:,} units" if found.units else "")]
    if found.rows_cut:
        lines.append(
            f"{found.rows_cut:,} rows of {found.units_cut:,} units are over max_rows, and left out"
        )
    for counts, what in (
        (found.clamped, "values clamped to the bounds"),
        (found.unlisted, "unlisted values put under `other`"),
        (found.empty, "empty cells"),
    ):
        lines += [f"{column}: {count:,} {what}" for column, count in counts.items() if count]
    return "\n  ".join([PRIVATE, *lines, *found.remarks])
