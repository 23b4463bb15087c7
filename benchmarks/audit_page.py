"""How long the auditor's page takes to write, open, sort and filter, with thousands of releases."""

import argparse
import time

import pandas as pd

import dprelease as dp
from dprelease import releases
from dprelease.accounting import Spend
from dprelease.ledger import accounts, chain
from dprelease.ledger.evidence import Evidence
from dprelease.ledger.verify import verify_history
from dprelease.report.audit import audit_page
from tests import browser

DATA_SETS, SELECTIONS = 5, 50
EPSILON = "0.0001"

# Each figure includes laying the page out again.
_IN_THE_BROWSER = """
    const timed = action => {
        const start = performance.now();
        action();
        document.body.offsetHeight;
        return performance.now() - start;
    };
    const type = (box, text) => { box.value = text; box.dispatchEvent(new Event("input")); };
    const headings = [...document.querySelectorAll(".releases th")];
    timed(() => {});
    return {
        open: performance.now(),
        sort: Math.max(...headings.map(heading => timed(() => heading.firstChild.click()))),
        filter: timed(() => type(headings[1].lastChild, "77")),
        search: timed(() => type(document.querySelector("#releases .pager input"), "study 3")),
    }"""


def ledger_entries(ledger: dp.Ledger) -> list[chain.Entry]:
    """Unverified, since the repeated results have no stored tables."""
    with ledger._store.reading() as connection:
        return chain.select(connection)


def _facts(entry: chain.Entry) -> chain.Entry:
    stamps = ("number", "dataset", "kind", "when", "who", "previous", "hash", "totals_sha256")
    return {key: value for key, value in entry.items() if key not in stamps}


def history(size: int) -> dp.Ledger:
    """One real release for each data set, whose entries are repeated on overlapping selections."""
    ledger = dp.Ledger(":memory:")
    schema = dp.Schema(unit="row", columns={"age": {"type": "integer", "min": 0, "max": 99}})
    for number in range(DATA_SETS):
        name, rows = f"set{number}", pd.DataFrame({"age": range(number + 1)})
        data = ledger.register(name, rows, schema, dp.Budget(1))
        releases.histogram(data, "age:4", method="flat", epsilon=EPSILON)
        charge, result = (_facts(entry) for entry in ledger_entries(ledger)[-2:])
        parts = [data.where(f"age BETWEEN {low} AND {low + 9}") for low in range(SELECTIONS)]
        charges = [
            (
                Spend(dp.Cost.pure(EPSILON), parts[step % SELECTIONS].predicate.region()),
                charge | {"name": f"ages-{number}-{step}", "purpose": f"study {step % 7}"},
            )
            for step in range(size // DATA_SETS - 1)
        ]
        with ledger._store.writing() as connection:
            state = accounts.read_account(connection, name)
            for entry in accounts.charge_all(connection, state, charges):
                chain.append(connection, name, "result", result | {"charge": entry["number"]})
    return ledger


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=3000)
    entries = ledger_entries(history(parser.parse_args().releases))
    start = time.process_time()
    page = audit_page(Evidence(entries, verify_history(entries, None)))
    print(f"verify and write: {time.process_time() - start:.1f} CPU s, {len(page) / 1e6:.1f} MB")
    for step, milliseconds in browser.evaluate(page.decode(), _IN_THE_BROWSER).items():
        print(f"{step}: {milliseconds:.0f} ms")
