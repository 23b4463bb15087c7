"""A data set's account: its latest terms, its allocations and its totals, as an accountant.

Totals are stored by group, so that a charge does not slow as the history grows. They hold Rényi
divergences at the orders of the budget and its caps. After a limit changes, and in a ledger of
format 1, they are worked out again from the charges on reading, and the next charge stores them.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

import sqlalchemy as sa

from dprelease.accounting import Accountant, Budget, JointSpend, Periods, Region, Spend, Totals
from dprelease.errors import InputError, VerificationFailed
from dprelease.ledger import chain
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import STREAM
from dprelease.ledger.tables import entries, totals
from dprelease.mechanisms.cost import Cost, exact

ROOT = ""  # the allocation of a spend that names none
PROFILE_KINDS = ("register", "update")

Charge: TypeAlias = tuple[Spend, Mapping[str, Any]]  # with the facts of its entry
Priced: TypeAlias = tuple[str, Spend | JointSpend]  # with its allocation

_ROUNDING = Fraction(1, 10**250)


@dataclass
class AccountState:
    """`profile` is the latest `register` or `update` entry. Allocations nest, as `team/study`.

    `mode` replaces the registered one if the first charge chose it. `sums` stands for the spends
    that `earlier` reads from the chain, followed by those `added` since.
    """

    profile: Entry
    allocations: dict[str, Budget] = field(default_factory=dict)
    sums: dict[tuple[str, str], Totals] = field(default_factory=dict)
    mode: str | None = None
    earlier: Callable[[], Iterable[Priced]] = tuple
    added: list[Priced] = field(default_factory=list)
    unsaved: set[tuple[str, str]] = field(default_factory=set)
    _steps: list[Charge] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.profile["dataset"])

    @property
    def budget(self) -> Budget:
        return Budget.from_json(self.profile["budget"] | ({"mode": self.mode} if self.mode else {}))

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
        self.reprice()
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
        if self._steps:
            raise VerificationFailed(f"A plan on {self.name!r} lacks some of its steps.")
        return [level.name for level in self.accountants().values() if not level.within_budget()]

    def check(self, charges: Sequence[Charge]) -> None:
        """Raise `BudgetExceeded`, with the cost of all that was asked, unless they all fit."""
        levels, priced = self.accountants(), list(self.priced(charges))
        levels[ROOT].check(*(spend for _, spend in priced))
        for path in sorted({path for path, _ in priced} - {ROOT}):
            levels[path].charge(*(spend for under, spend in priced if under == path))

    def priced(self, charges: Iterable[Charge]) -> Iterator[Priced]:
        """The spends, with those that share a `joint` price made into one."""
        periods = self.profile["unit"]["periods"]
        together: dict[tuple[str, ...], list[Spend]] = defaultdict(list)
        for spend, facts in charges:
            path = self.known(facts.get("allocation"))
            # A time outside the schema's bounds is refused. Only a stream reads later versions.
            if periods and facts.get("status") != STREAM:
                spend = replace(spend, until=periods["edges"][-1])
            if joint := facts.get("joint"):
                together[path, joint["plan"], joint["epsilon"], joint["delta"]].append(spend)
            else:
                yield path, spend
        for (path, _, epsilon, delta), steps in together.items():
            yield path, JointSpend(tuple(steps), exact(epsilon), exact(delta))

    def add(self, allocation: str | None, spend: Spend | JointSpend) -> None:
        """Count a spend, unchecked."""
        self.added.append((allocation or ROOT, spend))
        self._count([self.added[-1]])

    def replay(self, entry: Entry) -> list[Priced]:
        """Count a stored charge. The steps of a plan are counted together, at the last of them."""
        self.mode = entry.get("mode")
        self._steps.append((spend_of(entry), entry))
        if entry.get("followed_by"):
            return []
        priced, self._steps = list(self.priced(self._steps)), []
        for each in priced:
            self.add(*each)
        return priced

    def reprice(self, *, always: bool = False) -> None:
        """Work the sums out again if they are not at the orders of today's limits."""
        orders = {path: set(self._orders(path)) for path in {path for path, _ in self.sums}}
        if not always and all(s.renyi.keys() == orders[p] for (p, _), s in self.sums.items()):
            return
        before, self.sums = self.sums, {}
        self.unsaved = self.unsaved | before.keys()
        self._count([*self.earlier(), *self.added])
        old, new = (Fraction(sum(t.rho for t in sums.values())) for sums in (before, self.sums))
        if abs(old - new) > _ROUNDING:
            raise VerificationFailed(
                f"The stored totals of {self.name!r} are not those of its entries."
            )

    def _count(self, spends: Sequence[Priced]) -> None:
        orders = {path: self._orders(path) for path in {path for path, _ in spends}}
        for path, spend in spends:
            for group, more in spend.entries(orders[path]):
                key = path, group
                self.sums[key] = self.sums[key] + more if key in self.sums else more
                self.unsaved.add(key)

    def _orders(self, path: str) -> list[str]:
        budget = self.allocations[path] if path else self.budget
        above = self._orders(parent_of(path)) if path else []
        return [*above, budget.order] if budget.order else above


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
    rows, last = _stored_totals(connection, dataset), last_charge(connection, dataset)
    if _seal(rows) != (last.get("totals_sha256") if last else _seal([])):
        raise VerificationFailed(
            f"The stored totals of {dataset!r} are not those that its last charge left. "
            "The ledger is damaged, and nothing can be spent from it."
        )
    for _, allocation, group, sums in rows:
        state.sums[allocation, group] = Totals.from_json(json.loads(sums))
    if last:
        state.mode = last.get("mode")
        state.earlier = partial(_spends_up_to, connection, dataset, last["number"])
        # Format 1 has no `renyi` in its totals, nor the periods that each spend could reach.
        old = profile["unit"]["periods"] and not all('"renyi"' in row[-1] for row in rows)
        state.reprice(always=bool(old))
    return state


def last_charge(connection: sa.Connection, dataset: str) -> Entry | None:
    return chain.latest(connection, entries.c.dataset == dataset, entries.c.kind == "charge")


def _spends_up_to(connection: sa.Connection, dataset: str, number: int) -> list[Priced]:
    first, *rest = chain.select(
        connection,
        entries.c.dataset == dataset,
        entries.c.kind.in_([*PROFILE_KINDS, "allocate", "charge"]),
        entries.c.number <= number,
    )
    state = AccountState(first)
    for entry in rest:
        if entry["kind"] == "charge":
            state.replay(entry)
        elif entry["kind"] == "allocate":
            state.allocations[entry["allocation"]] = Budget.from_json(entry["budget"])
        else:
            state.profile = entry
    return state.added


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
    return charge_all(connection, state, [(spend, facts)])[0]


def charge_all(
    connection: sa.Connection, state: AccountState, charges: Sequence[Charge]
) -> list[Entry]:
    """Admit all or none. Each entry counts those it is `followed_by`; the last has the seal."""
    state.check(charges)
    for each in state.priced(charges):
        state.add(*each)
    _save_totals(connection, state)
    seal = {"totals_sha256": _seal(_stored_totals(connection, state.name))}
    written = []
    for position, (spend, facts) in enumerate(charges, start=1):
        priced = {
            "version": state.profile["version"],
            "unit": state.profile["unit"]["text"],
            "public": state.profile["public"],
            "cost": Totals.of(spend.cost).to_floats(),
            "spend": {
                "facts": spend.cost.to_json(),
                "region": spend.region.to_json(),
                "row_linear": spend.row_linear,
                "whole_units": spend.whole_units,
                "epoch": spend.version,
            },
            **({"mode": state.mode} if state.mode else {}),
            **({"followed_by": more} if (more := len(charges) - position) else seal),
        }
        written.append(chain.append(connection, state.name, "charge", {**facts, **priced}))
    return written


def _save_totals(connection: sa.Connection, state: AccountState) -> None:
    for key in state.unsaved:
        row = {"dataset": state.name, "key": chain.sha256(json.dumps(key).encode())}
        connection.execute(totals.delete().filter_by(**row))
        if key in state.sums:
            sums = json.dumps({"renyi": {}} | state.sums[key].to_json())
            values = {"allocation": key[0], "spend_group": key[1], "sums": sums}
            connection.execute(totals.insert().values(**row, **values))
    state.unsaved = set()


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
