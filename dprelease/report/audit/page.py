"""The audit report: one page that a privacy officer can read unaided."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from dprelease import __version__
from dprelease.disclosure.guarantees import advantage_at, posterior_at, true_positive_at
from dprelease.ledger import wording as budget_wording
from dprelease.ledger.chain import Entry
from dprelease.ledger.evidence import Evidence
from dprelease.ledger.history import unfinished_in
from dprelease.ledger.status import unfinished_lines
from dprelease.report.audit import wording
from dprelease.report.audit.account import Account, Sum
from dprelease.report.audit.charts import attack_chart, spend_chart
from dprelease.report.audit.hazards import hazards
from dprelease.report.audit.terms import terms_in
from dprelease.report.pages import render_page

ROWS_TO_A_PAGE = 20
_BREAKDOWNS: dict[str, Callable[[Entry], str]] = {
    "person": lambda charge: charge["who"],
    "purpose": lambda charge: charge.get("purpose") or "(none given)",
    "allocation": lambda charge: charge.get("allocation") or "(none)",
    "month": lambda charge: charge["when"][:7],
}


class Attack(NamedTuple):
    """The most that any attacker can achieve under one guarantee."""

    epsilon: float
    delta: float
    right: float  # at even odds
    found: float  # the share of members, while accusing 1% of outsiders
    belief: float | None  # what a suspicion of 1% can become; unbounded with a delta

    @classmethod
    def under(cls, epsilon: float, delta: float) -> "Attack":
        right = (1 + advantage_at(epsilon, delta)) / 2
        belief = None if delta else posterior_at(epsilon, 0.01)
        return cls(epsilon, delta, right, true_positive_at(epsilon, 0.01, delta), belief)


def audit_page(evidence: Evidence, name: str | None = None) -> bytes:
    """One self-contained HTML page, about one data set or all of them."""
    history, histories = evidence.audit(name), defaultdict(list)
    for entry in history:
        histories[entry["dataset"]].append(entry)
    accounts = [Account(evidence.accounts[key], part) for key, part in histories.items()]
    feeds = defaultdict(list)
    for feed in (entry for entry in history if entry["kind"] == "feed"):
        feeds[feed["charge"]].append(feed)
    page = render_page(
        "audit.html",
        title="Privacy audit" + (f" of {name}" if name else ""),
        evidence=evidence,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC by dprelease {__version__}",
        sections=list(map(_section, accounts)),
        charges=[entry for entry in history if entry["kind"] == "charge"],
        in_total={number for account in accounts for number in account.in_total},
        feeds=dict(feeds),
        unfinished=unfinished_lines(unfinished_in(history)),
        terms=terms_in(history),
        page_rows=ROWS_TO_A_PAGE,
        say=wording,
        budget=budget_wording,
    )
    return page.encode(errors="backslashreplace")


def _section(account: Account) -> dict[str, Any]:
    status = account.status
    limit = status["limit"]["epsilon"], status["limit"]["delta"]
    attacks = {"spent": Attack.under(*account.loss_so_far), "limit": Attack.under(*limit)}
    lifetime = status.get("lifetime")
    if lifetime and lifetime["epsilon"] is not None:
        attacks["lifetime"] = Attack.under(lifetime["epsilon"], lifetime["delta"])
    finite = account.sum(account.charges).epsilon is not None
    breakdowns = {key: account.by(label, account.charges) for key, label in _BREAKDOWNS.items()}
    shares = status["usage"]["renyi_filter"]["limits"] is not None
    return {
        "account": account,
        "name": account.state.name,
        "status": status,
        "hazards": hazards(account),
        "attacks": attacks,
        "attack_chart": attack_chart({key: attack[:2] for key, attack in attacks.items()}),
        "spend_chart": spend_chart(account.timeline(), shares=shares) if account.charges else None,
        "spend_axis": "Used" if shares else "Epsilon",
        "measure": "epsilon" if finite else "rho",
        "breakdowns": {
            key: sums if key == "month" else _largest_first(sums)
            for key, sums in breakdowns.items()
        },
        "compositions": {"epsilon": account.composition("epsilon")}
        | ({"rho": account.composition("rho")} if account.uses_rho else {}),
        "selections": _largest_first(account.by(_selection, account.on_selections)),
    }


def _selection(charge: Entry) -> str:
    where = str(charge.get("where"))
    return f"{where} in {charge['table']}" if charge.get("table") else where


def _largest_first(sums: dict[str, Sum]) -> dict[str, Sum]:
    return dict(sorted(sums.items(), key=lambda item: -(item[1].epsilon or item[1].rho)))
