"""What the audit says of changed limits, and of updates that the first release wrote."""

import dprelease as dp
from dprelease.ledger import chain
from dprelease.report.audit import audit_page
from tests.samples import people, register, stepwise


def page(ledger):
    return audit_page(ledger.evidence()).decode()


def test_a_limit_that_is_lowered_after_a_release_is_flagged(ledger):
    register(ledger, 1)
    ledger.update("people", budget=dp.Budget(0.9))
    assert "limit was lowered" not in page(ledger)
    register(ledger, 0.9).release(stepwise(1), epsilon=0.1)
    ledger.update("people", budget=dp.Budget(0.1))
    assert "limit was lowered" in page(ledger)


def test_older_updates_verify_and_are_named_as_unsafe(ledger, cli):
    register(ledger)
    ledger.update("people", people(41))
    assert "to hand on" not in cli("audit", "--export", "e.json").err + page(ledger)
    older = {key: value for key, value in ledger.audit()[-1].items() if key != "declared"}
    with ledger._store.writing() as connection:
        chain.append(connection, "people", "update", older | {"changed": ["schema"], "version": 3})
    exported = cli("audit", "--export", "e.json")
    assert (exported.status, "unsafe to hand on: entry 3." in exported.err) == (0, True)
    assert "Unsafe to hand on: entry 3." in page(ledger)
