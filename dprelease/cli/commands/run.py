"""`run`: a plan of many releases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dprelease.cli.app import SPEND, LedgerOption, app, open_ledger
from dprelease.cli.console import print_table, printable, say
from dprelease.errors import InputError

if TYPE_CHECKING:
    from dprelease.curator import Ledger
    from dprelease.plans.pricing import PlanCost

PREVIEW_ROWS = 5


@app.command(rich_help_panel=SPEND)
def run(
    plan: Annotated[Path, typer.Argument(metavar="PLAN.yaml")],
    period: Annotated[
        str | None, typer.Option(help="Only this year, month or day: 2024-03.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Price and rehearse it.")] = False,
    rehearse_on: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Public rows. Default: made-up ones.")
    ] = None,
    ledger: LedgerOption = None,
) -> None:
    """Run many releases, admitted as a whole or not at all. Running it again is free."""
    from dprelease import plans
    from dprelease.release.wording import describe_cost

    if dry_run:
        _dry_run(open_ledger(ledger), plan, period, rehearse_on)
        return
    if rehearse_on:
        raise InputError("--rehearse-on goes with --dry-run. Nothing was spent.")
    released = plans.run(open_ledger(ledger), plan, period=period)
    rows = [
        (
            r.record["entry"],
            r.record["name"],
            describe_cost(r.record["cost"]),
            "earlier" if r.replayed else "now",
            r.record["version"],
        )
        for r in released
    ]
    print_table(("entry", "name", "cost", "paid", "data version"), rows)
    say("Each result is in the ledger: dprelease show ENTRY")


def _dry_run(ledger: "Ledger", plan: Path, period: str | None, rows: Path | None) -> None:
    from dprelease import plans
    from dprelease.release.wording import describe_cost, expected_error_lines

    price = plans.price(ledger, plan, period=period)
    rehearsed = plans.rehearse(ledger, plan, period=period, rows=rows)
    for step, rehearsal in zip(price.steps, rehearsed, strict=True):
        record = step.record
        paid = " (already paid)" * record["already_paid"]
        lines = [
            f"{record['name']}: {record['family']} by {record['method']}",
            f"Cost: {describe_cost(record['cost'])}{paid}",
            *expected_error_lines(record),
            f"Rehearsal on {rows or 'made-up rows'}, {len(rehearsal.table):,} rows:",
            *rehearsal.to_csv().splitlines()[: PREVIEW_ROWS + 1],
        ]
        print(printable("\n  ".join(lines)), end="\n\n")
    for name, cost in price.costs.items():
        print(printable(_gain(name, cost)))
    for name, left in price.remaining.items():
        print(
            printable(
                f"Dry run, nothing spent. The plan fits, and would leave {name!r} epsilon {left:g}."
            )
        )


def _gain(name: str, cost: "PlanCost") -> str:
    delta = f" and delta {cost.delta:.6g}" if cost.delta else ""
    text = f"As a whole, the plan costs {name!r} epsilon {cost.epsilon:.6g}{delta}."
    if cost.separately > cost.epsilon:
        text += f" One by one, its steps would add up to {cost.separately:.6g}."
    if cost.scale > 1:
        text += (
            f" So each step that shares the plan's epsilon gets {cost.scale:.3g} times its share, "
            f"and about {1 - 1 / cost.scale:.0%} less noise."
        )
    return text
