"""`budget`: what is spent and what is left."""

from typing import Any

from dprelease.cli.app import AUDIT, DatasetName, JsonOption, LedgerOption, app, open_ledger
from dprelease.cli.console import print_json, print_table, printable
from dprelease.ledger.status import advice, percent


@app.command(rich_help_panel=AUDIT)
def budget(name: DatasetName, as_json: JsonOption = False, ledger: LedgerOption = None) -> None:
    """Show the limit, what is spent and what remains."""
    status = open_ledger(ledger).budget(name)
    if as_json:
        print_json(status)
        return
    print(printable(f"{name!r} protects {status['unit']}.\n"))
    levels = {name: status} | {f"{name}/{path}": cap for path, cap in status["allocations"].items()}
    header = ("budget", "limit", "delta", "used", "largest release that fits")
    print_table(header, [_row(label, level) for label, level in levels.items()])
    print(printable("\n" + "\n".join(advice(status))))
    if local := status["local"]["epsilon"]:
        print(f"\nRandomized response has used epsilon {_number(local)}, in an account of its own.")
    if "periods" in status:
        losses = [(loss["period"], loss) for loss in status["periods"] if loss["epsilon"] != 0]
        print()
        print_table(
            ("period from", "epsilon", "delta"),
            [
                (label, _number(loss["epsilon"]), _number(loss["delta"]))
                for label, loss in (*losses, ("lifetime", status["lifetime"]))
            ],
        )


def _row(label: str, level: dict[str, Any]) -> list[str]:
    limit, left = level["limit"], level["remaining"]
    measure = "rho" if "rho" in limit else "epsilon"
    return [
        label,
        f"{measure} {_number(limit[measure])}",
        _number(limit.get("rho_delta", limit["delta"])),
        percent(level["used"]),
        f"{measure} {_number(left[measure])}",
    ]


def _number(amount: float | None) -> str:
    return "unbounded" if amount is None else f"{amount:.12g}"
