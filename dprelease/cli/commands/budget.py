"""`budget`: what is spent and what is left."""

from pathlib import Path
from typing import Any

from dprelease.cli.app import AUDIT, DatasetName, JsonOption, LedgerOption, app, open_ledger
from dprelease.cli.commands.audit import FromOption
from dprelease.cli.console import print_json, print_table, printable
from dprelease.ledger.evidence import Evidence
from dprelease.ledger.status import advice
from dprelease.ledger.wording import PERIODS, STANDING, levels, period_rows, standing_cells


@app.command(rich_help_panel=AUDIT)
def budget(
    name: DatasetName,
    as_json: JsonOption = False,
    source: FromOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Show the limit, what is spent and what remains."""
    status = open_ledger(ledger).budget(name) if source is None else _exported(source, name)
    if as_json:
        print_json(status)
        return
    print(printable(f"{name!r} protects {status['unit']}.\n"))
    print_table(STANDING, [[key, *standing_cells(level)] for key, level in levels(status).items()])
    print(printable("\n" + "\n".join(advice(status))))
    if "periods" in status:
        print()
        print_table(PERIODS, period_rows(status))


def _exported(source: Path, name: str) -> dict[str, Any]:
    from dprelease.report.audit.account import Account

    evidence = Evidence.load(source)
    history = evidence.audit(name)
    return Account(evidence.accounts[name], history).status
