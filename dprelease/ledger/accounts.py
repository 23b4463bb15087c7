"""A data set's account: its latest terms, its allocations and its totals, as an accountant."""

import json
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import sqlalchemy as sa

from dprelease.accounting import Accountant, Budget, Periods, Region, Spend, Totals
from dprelease.errors import InputError, VerificationFailed
from dprelease.ledger import chain
from dprelease.ledger.chain import Entry
from dprelease.ledger.tables import entries, totals
from dprelease.mechanisms.cost import Cost, exact

ROOT = ""  # the allocation of a spend that names none
PROFILE_KINDS = ("register", "update")


@dataclass
class AccountState:
    """`profile` is the latest `register` or `update` entry. Allocations nest, as `team/study`."""

    profile: Entry
    allocations: dict[str, Budget] = field(default_factory=dict)
    sums: dict[tuple[str, str], Totals] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.profile["dataset"])

    @property
    def budget(self) -> Budget:
        return Budget.from_json(self.profile["budget"])

    def accountants(self) -> dict[str, Accountant]:
        """One for each allocation and one for `ROOT`, holding everything spent."""
        unit = self.profile["unit"]
        root = Accountant(
            self.budget,
            max_rows=unit["max_rows"],
            parallel=unit["parallel"],
            periods=Periods(**unit["periods"]) if unit["periods"] else None,
            name=self.name,
        )
        levels = {ROOT: root}
        for path, cap in sorted(self.allocations.items()):
            levels[path] = levels[parent_of(path)].allocate(f"{self.name}/{path}", cap)
        for (path, group), spent in self.sums.items():
            levels[path].restore(group, spent)
        return levels

    def accountant(self, allocation: str | None = None) -> Accountant:
        return self.accountants()[self.known(allocation)]

    def known(self, allocation: str | None) -> str:
        if allocation and allocation not in self.allocations:
            listed = ", ".join(self.allocations) or "none; `dprelease allocate` makes one"
            raise InputError(f"{self.name!r} has no allocation {allocation!r}. It has: {listed}.")
        return allocation or ROOT

    def overspent(self) -> list[str]:
        """The budgets and caps that the history does not pass."""
        usages = {level.name: level.usage() for level in self.accountants().values()}
        return [
            n for n, use in usages.items() if not (use["route_a"]["open"] or use["route_b"]["open"])
        ]

    def add(self, allocation: str | None, spend: Spend) -> tuple[str, str]:
        key = allocation or ROOT, spend.group
        self.sums[key] = self.sums.get(key, Totals()) + Totals.of(spend.cost)
        return key


def parent_of(allocation: str) -> str:
    return allocation.rpartition("/")[0]


def find_profile(connection: sa.Connection, dataset: str) -> Entry | None:
    return chain.latest(connection, entries.c.dataset == dataset, entries.c.kind.in_(PROFILE_KINDS))


def dataset_names(connection: sa.Connection) -> list[str]:
    registered = sa.select(entries.c.dataset).where(entries.c.kind == "register")
    return list(connection.scalars(registered.order_by(entries.c.number)))


def read_account(connection: sa.Connection, dataset: str) -> AccountState:
    profile = find_profile(connection, dataset)
    if profile is None:
        known = ", ".join(dataset_names(connection)) or "none"
        raise InputError(f"The ledger has no data set {dataset!r}. It has: {known}.")
    state = AccountState(profile)
    for entry in chain.select(
        connection, entries.c.dataset == dataset, entries.c.kind == "allocate"
    ):
        state.allocations[entry["allocation"]] = Budget.from_json(entry["budget"])
    rows = _stored_totals(connection, dataset)
    last = chain.latest(connection, entries.c.dataset == dataset, entries.c.kind == "charge")
    if _seal(rows) != (last.get("totals_sha256") if last else _seal([])):
        raise VerificationFailed(
            f"The stored totals of {dataset!r} are not those that its last charge left. "
            "The ledger is damaged, and nothing can be spent from it."
        )
    for _, allocation, group, sums in rows:
        state.sums[allocation, group] = Totals.from_json(json.loads(sums))
    return state


def _stored_totals(connection: sa.Connection, dataset: str) -> list[tuple[str, ...]]:
    columns = sa.select(totals.c.key, totals.c.allocation, totals.c.spend_group, totals.c.sums)
    return sorted(
        tuple(map(str, r)) for r in connection.execute(columns.filter_by(dataset=dataset))
    )


def _seal(rows: list[tuple[str, ...]]) -> str:
    """Each charge puts this in the chain, so that a damaged total cannot admit a later spend."""
    return chain.sha256(json.dumps(rows).encode())


def charge(
    connection: sa.Connection, state: AccountState, spend: Spend, facts: dict[str, Any]
) -> Entry:
    """Admit `spend` or raise `BudgetExceeded`. Check and charge share the caller's transaction."""
    state.accountant(facts.get("allocation")).check(spend)
    allocation, group = key = state.add(facts.get("allocation"), spend)
    row = {"dataset": state.name, "key": chain.sha256(json.dumps(key).encode())}
    connection.execute(totals.delete().filter_by(**row))
    sums = json.dumps(state.sums[key].to_json())
    connection.execute(
        totals.insert().values(**row, allocation=allocation, spend_group=group, sums=sums)
    )
    priced = {
        "version": state.profile["version"],
        "unit": state.profile["unit"]["text"],
        "public": state.profile["public"],
        "cost": Totals.of(spend.cost).to_floats(),
        "totals_sha256": _seal(_stored_totals(connection, state.name)),
        "spend": {
            "facts": spend.cost.to_json(),
            "region": spend.region.to_json(),
            "row_linear": spend.row_linear,
            "whole_units": spend.whole_units,
            "epoch": spend.version,
        },
    }
    return chain.append(connection, state.name, "charge", facts | priced)


def spend_of(entry: Entry) -> Spend:
    """Price a stored charge again from its facts."""
    stored = entry["spend"]
    return Spend(
        Cost.from_json(stored["facts"]),
        Region.from_json(stored["region"]),
        stored["row_linear"],
        stored["whole_units"],
        stored["epoch"],
    )


def note(
    connection: sa.Connection, dataset: str, activity: str, purpose: str | None, **more: str
) -> int:
    """Record something done outside the guarantee, and return the entry's number."""
    if not chain.checked_text(activity, "activity"):
        raise InputError("Say what was done with the data.")
    facts = {"activity": activity, "purpose": chain.checked_text(purpose, "purpose"), **more}
    return int(
        chain.append(connection, read_account(connection, dataset).name, "note", facts)["number"]
    )


def local_spend(connection: sa.Connection, dataset: str) -> Fraction:
    """The epsilon of all randomized response so far, which is no part of the central budget."""
    notes = chain.select(connection, entries.c.dataset == dataset, entries.c.kind == "note")
    return sum((exact(entry.get("local_epsilon", 0)) for entry in notes), Fraction(0))
