"""An export verifies with no ledger and no data, and fails once it is tampered with."""

import contextlib
import json

import pytest
import sqlalchemy as sa

import dprelease as dp
from dprelease.ledger import chain, tables
from dprelease.ledger.evidence import Evidence
from dprelease.report.audit import audit_csv, audit_page, registry_entry
from tests.samples import people, register, stepwise

OFFICE = {"curator": "Office", "region": "Norway", "curator_type": "Government"}


@pytest.fixture
def export(ledger, tmp_path):
    people().to_csv(tmp_path / "private-rows.csv", index=False)
    data = register(ledger, data=tmp_path / "private-rows.csv")
    data.release(stepwise(), epsilon=0.25, name="a", purpose="planning é")
    data.where("sex = 'F'").release(stepwise(), epsilon=0.5)
    ledger.record_exact("people", "the number of people")
    ledger.evidence().save(tmp_path / "export.json")
    return tmp_path / "export.json"


def rewrite(path, edit, *, rehash=False):
    document = json.loads(path.read_text())
    edit(document["entries"])
    if rehash:
        previous = chain.START
        for number, entry in enumerate(document["entries"], start=1):
            entry.update(number=number, previous=previous)
            entry["hash"] = previous = chain.sha256(chain.canonical(entry).encode())
        document["head"] = previous
    path.write_text(json.dumps(document, indent=1))


def test_an_export_holds_the_history_and_nothing_of_the_data(ledger, export):
    evidence = Evidence.load(export)
    assert (evidence.audit(), evidence.head) == (ledger.audit(), ledger.verify()["head"])
    assert evidence.accounts["people"].accountant().remaining() == 0.25
    with ledger._store.reading() as connection:
        source = connection.execute(sa.select(tables.sources)).one()
    shared = export.read_bytes() + audit_page(evidence) + audit_csv(evidence.audit())
    shared += registry_entry(evidence, "a", **OFFICE).encode()
    for private in ("private-rows", source.file_digest, source.row_digest):
        assert private.encode() not in shared


@pytest.mark.parametrize(
    "edit",
    [
        lambda entries: entries[1].update(purpose="research"),
        lambda entries: entries[-1].update(who="someone"),
        lambda entries: entries[2]["output"].update(csv_sha256="0" * 64),
        lambda entries: entries.pop(0),
        lambda entries: entries.pop(3),
        lambda entries: entries.pop(),
        lambda entries: entries.clear(),
        lambda entries: entries.insert(1, entries.pop(3)),
        lambda entries: entries.append(entries[-1]),
        lambda entries: entries.append(7),
    ],
)
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_an_edited_removed_or_moved_entry_fails(export, edit):
    rewrite(export, lambda entries: None)
    Evidence.load(export)
    rewrite(export, edit)
    with pytest.raises(dp.VerificationFailed):
        Evidence.load(export)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
class TestOneExport:
    @pytest.mark.parametrize("edit", [list.pop, lambda entries: entries[1].update(who="someone")])
    def test_a_careful_forgery_fails_only_against_a_kept_head(self, export, edit):
        head = Evidence.load(export).head
        rewrite(export, edit, rehash=True)
        Evidence.load(export)
        with pytest.raises(dp.VerificationFailed, match="cut short or rewritten"):
            Evidence.load(export, head=head)

    def test_an_earlier_head_holds_and_a_mistyped_one_is_no_accusation(self, export):
        earlier = Evidence.load(export).entries[2]["hash"]
        assert len(Evidence.load(export, head=f" {earlier.upper()}\n").entries) == 6
        with pytest.raises(dp.InputError, match="64"):
            Evidence.load(export, head=earlier[:12])

    @pytest.mark.parametrize(
        ("edit", "complaint"),
        [
            (lambda entries: entries[3]["cost"].update(epsilon=0.01), "not charged what"),
            (lambda entries: entries[0]["budget"].update(epsilon="0.7"), "more than the limit"),
            (lambda entries: entries[5].update(kind="hidden"), "not well formed"),
            (
                lambda entries: entries.append(
                    entries[0]
                    | {"kind": "update", "changed": [], "appended": False, "public": True}
                ),
                "fixed at registration",
            ),
        ],
    )
    def test_it_is_priced_again(self, export, edit, complaint):
        rewrite(export, edit, rehash=True)
        with pytest.raises(dp.VerificationFailed, match=complaint):
            Evidence.load(export)

    @pytest.mark.parametrize(
        "damage",
        [
            lambda text: text[:-500],
            lambda text: text.replace('"purpose": "p', '"purpose": "fun", "purpose": "p'),
            lambda text: text.replace('"entries": [', '"entries": ' + "[" * 100_000),
        ],
    )
    def test_a_damaged_file_fails(self, export, damage):
        export.write_text(damage(export.read_text()))
        with pytest.raises(dp.VerificationFailed, match="damaged"):
            Evidence.load(export)

    def test_another_file_is_bad_input(self, export):
        export.write_text(export.read_text().replace('"version": 2', '"version": 3', 1))
        for path in (export, export.parent, export.with_name("private-rows.csv"), "absent"):
            with pytest.raises(dp.InputError):
                Evidence.load(path)

    def test_whatever_verifies_can_be_reported_on(self, export):
        original, verified = export.read_text(), 0
        for position in (0, 1, 2, 5):
            for key in json.loads(original)["entries"][position]:
                for value in (None, "x", [{}], {}):
                    export.write_text(original)
                    change = {key: value}
                    rewrite(export, lambda all, p=position, c=change: all[p].update(c), rehash=True)
                    with contextlib.suppress(dp.Error):
                        evidence = Evidence.load(export)
                        verified += 1
                        audit_page(evidence)
                        audit_csv(evidence.audit())
                        registry_entry(evidence, 2, **OFFICE)
        assert verified


def test_an_outside_release_is_charged_and_an_exact_figure_is_only_noted(ledger):
    register(ledger, delta=1e-6)
    ledger.record_exact("people", "the head count", purpose="press")
    assert ledger.budget("people")["spent"]["epsilon"] == 0
    ledger.record_release("people", "mean age", epsilon=0.25, delta=1e-8, tool="OpenDP")
    ledger.record_release("people", "median age", rho=0.001)
    _, note, first, second = ledger.evidence().audit()
    assert (note["activity"], note["published"]) == ("the head count", "exact")
    assert (first["cost"]["delta"], first["method"], first["external"]) == (1e-8, "OpenDP", True)
    assert second["cost"]["rho"] == 0.001
    with pytest.raises(dp.BudgetExceeded):
        ledger.record_release("people", "too much", epsilon=0.75)
    for what, terms in ((" ", {"epsilon": 0.1}), ("x", {}), ("x", {"epsilon": 0.1, "rho": 0.1})):
        with pytest.raises(dp.InputError):
            ledger.record_release("people", what, **terms)
    assert len(ledger.audit()) == 4
