"""The ledger as users hold it. Modules that load numpy are imported only where they are used."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dprelease.accounting import Budget
from dprelease.errors import InputError
from dprelease.ledger import chain, external, known_files
from dprelease.ledger.accounts import (
    dataset_names,
    last_charge,
    local_spend,
    note,
    parent_of,
    read_account,
)
from dprelease.ledger.backends import MEMORY
from dprelease.ledger.evidence import Evidence
from dprelease.ledger.history import (
    PUBLISHED_EXACT,
    find_charge,
    outcome_of,
    summary_of,
    unfinished_charges,
    with_outcomes,
)
from dprelease.ledger.status import repeats, some, status
from dprelease.ledger.store import Location, Store
from dprelease.ledger.tables import entries
from dprelease.ledger.verify import verify_ledger
from dprelease.mechanisms.cost import Number, exact

if TYPE_CHECKING:
    from dprelease.dataset import Dataset
    from dprelease.ledger.matching import Match
    from dprelease.release import Release
    from dprelease.runtime.order import Order
    from dprelease.runtime.update_effects import UpdateEffects
    from dprelease.schema import Schema


class Ledger:
    """Budgets that hold across processes, machines and crashes.

    `location` is the path of a SQLite file or a postgresql:// URL. ":memory:" gives a ledger
    that keeps nothing, for tests and trials.
    """

    def __init__(self, location: Location = "dprelease.db", *, create: bool = True) -> None:
        self._store = Store(location, create=create)
        known_files.protect(self._store)

    def __repr__(self) -> str:
        return f"Ledger({self.location!r})"

    @property
    def location(self) -> str:
        """The path or URL, without any password."""
        return self._store.label

    def register(
        self, name: str, data: Any, schema: "Schema", budget: Budget, *, public: bool = False
    ) -> "Dataset":
        """Put `data` (a path, a DataFrame or a graph) under `budget`.

        The same name, schema and budget reopen the data set with its spend intact, and leave no
        entry. Other rows replace the old ones, unless that needs an `update`, which the error then
        says. `public` data needs no protection, and accepts a noise seed.
        """
        from dprelease.dataset import Dataset
        from dprelease.runtime.registration import register

        name = chain.checked_name(name, "a data set")
        return Dataset(register(self._store, name, data, schema, budget, bool(public)))

    def update(
        self,
        name: str,
        data: Any = None,
        *,
        schema: "Schema | None" = None,
        budget: Budget | None = None,
        corrected: bool = False,
        finish: bool = True,
    ) -> "Dataset":
        """Move to newer rows, a newer schema or another limit. What was spent stays spent.

        Unless only `budget` is given, this makes a new version, whether or not any row differs.
        `corrected` says that `append_only` data has late, corrected or removed rows, so that later
        spends add to earlier ones.

        If the newer rows are not in the registered file, and that is still there, interrupted
        releases are first finished on it. `finish=False` leaves them.
        """
        from dprelease.dataset import Dataset
        from dprelease.runtime.registration import update

        if finish:
            self.finish_before_update(name, data)
        if finish and self.unfinished(name):
            terms: dict[str, Any] = {"schema": schema, "budget": budget, "corrected": corrected}
            if at_stake := self.update_effects(name, data, **terms).unfinished:
                warnings.warn(
                    f"For the curator only: this update may forfeit the paid, unfinished releases "
                    f"{some(at_stake)}. Try `resume` on each.",
                    stacklevel=2,
                )
        return Dataset(update(self._store, name, data, schema, budget, corrected=bool(corrected)))

    def finish_before_update(self, name: str, data: Any) -> list["Release"]:
        """The first step of `update`: the interrupted releases that it finishes."""
        from dprelease.runtime.resuming import before_update

        return before_update(self.dataset(name), data) if data is not None else []

    def update_effects(
        self,
        name: str,
        data: Any = None,
        *,
        schema: "Schema | None" = None,
        budget: Budget | None = None,
        corrected: bool = False,
    ) -> "UpdateEffects":
        """What `update` would do to each budget and to unfinished releases. Changes nothing."""
        from dprelease.runtime.snapshot import Snapshot
        from dprelease.runtime.update_effects import update_effects

        newer = corrected or budget is None or data is not None or schema is not None
        before = Snapshot.open(self._store, name)
        return update_effects(before, data, schema, budget, new_version=newer, corrected=corrected)

    def dataset(self, name: str) -> "Dataset":
        """A registered data set. Its file is read when a release first needs it."""
        from dprelease.dataset import Dataset
        from dprelease.runtime.snapshot import Snapshot

        return Dataset(Snapshot.open(self._store, name))

    def datasets(self) -> list[str]:
        with self._store.reading() as connection:
            return dataset_names(connection)

    def allocate(self, name: str, allocation: str, budget: Budget | Number) -> None:
        """Set a cap under the budget of `name`, or under another cap, as in `team/study`.

        A bare epsilon takes a like share of the delta above it. A cap reserves nothing.
        """
        path = chain.checked_name(allocation, "an allocation")
        if not all(path.split("/")):
            raise InputError("Name an allocation as `team`, or as `team/study` under `team`.")
        with self._store.writing() as connection:
            state = read_account(connection, name)
            above = state.accountant(parent_of(path)).budget
            cap = budget if isinstance(budget, Budget) else above.portion(budget)
            if replace(state, allocations=state.allocations | {path: cap}).overspent():
                raise InputError(f"{path!r} has already spent more than that. Nothing was changed.")
            if state.allocations.get(path) != cap:
                chain.append(
                    connection, name, "allocate", {"allocation": path, "budget": cap.to_json()}
                )

    def budget(self, name: str) -> dict[str, Any]:
        """The limit, what is spent and what remains: overall, by allocation and by period."""
        with self._store.reading() as connection:
            local = {"epsilon": float(local_spend(connection, name))}
            state = read_account(connection, name)
            last = last_charge(connection, name)
            return status(state) | {
                "local": local,
                "last": last and repeats(state, last),
                "unfinished": list(map(summary_of, unfinished_charges(connection, name))),
            }

    def unfinished(self, name: str | None = None) -> list[dict[str, Any]]:
        """The releases that are paid for and have no result: interrupted, or still running.

        Each has its `entry`, `name`, `dataset`, `family`, `cost`, `who` and `when`. It is
        `resumable` unless version 0.1.0 made it without a name.
        """
        with self._store.reading() as connection:
            names = [read_account(connection, name).name] if name else dataset_names(connection)
            found = [charge for each in names for charge in unfinished_charges(connection, each)]
        return [summary_of(charge) for charge in sorted(found, key=lambda c: c["number"])]

    def release_all(self, dry_runs: Iterable["Release"]) -> list["Release"]:
        """Carry out several dry runs, admitted as a whole or not at all."""
        from dprelease.runtime.spending import fulfil

        return fulfil(self._store, self._orders(dry_runs))

    def remaining_after(self, dry_runs: Iterable["Release"]) -> dict[str, float]:
        """The epsilon that `release_all` would leave each data set, or its `BudgetExceeded`."""
        from dprelease.runtime.spending import remaining_after

        return remaining_after(self._store, self._orders(dry_runs))

    def _orders(self, dry_runs: Iterable["Release"]) -> list["Order[Any]"]:
        from dprelease.runtime.spending import order_of

        orders = [order_of(dry_run) for dry_run in dry_runs]
        foreign = any(order.snapshot.store.address != self._store.address for order in orders)
        if foreign or len(set(orders)) < len(orders):
            raise InputError("Give each dry run once, and only those of this ledger.")
        return orders

    def show(self, entry: str | int) -> "Release":
        """A stored release, by name or number, at no cost."""
        from dprelease.runtime.results import fetch

        known_files.protect(self._store)
        with self._store.reading() as connection:
            return fetch(connection, find_charge(connection, entry), replayed=True)

    def resume(
        self,
        entry: str | int,
        *,
        data: "Dataset | None" = None,
        call: Callable[[], object] | None = None,
        restart: bool = False,
    ) -> "Release":
        """Finish a release that was paid for and interrupted, at no cost, and return it.

        What it had drawn is replayed. `data` is its data set, if that was registered from memory.
        `call` makes the release again, where the ledger cannot: `lambda: model.fit(X, y)`. With
        `restart`, one whose rows were replaced spends what it never drew on the present rows.
        """
        from dprelease.dataset import Dataset
        from dprelease.runtime import resuming

        with self._store.reading() as connection:
            charge = find_charge(connection, entry)
            settled = "status" in charge or outcome_of(connection, charge)
        if settled:
            return self.show(entry)
        resuming.check_resumable(charge)
        snapshot = (data or self.dataset(charge["dataset"])).snapshot
        if (snapshot.store.address, snapshot.name) != (self._store.address, charge["dataset"]):
            raise InputError(f"That release is of {charge['dataset']!r} in {self.location}.")
        if restart:
            resuming.restart(snapshot, charge)
        if call is None:
            return resuming.from_ledger(Dataset(snapshot), charge)
        resuming.by_repeating(self._store, charge, call)
        return self.show(entry)

    def write_files(self, release: "Release") -> list[Path]:
        """Write a release where its command or plan was going to, unless a newer file is there."""
        from dprelease.runtime.resuming import write_files

        return write_files(self._store, release)

    def derive(self, release: "Release", step: str, **options: Any) -> "Release":
        """Derive a table from a stored release at no cost, in a way that `match` can repeat.

        `step` is "tidy", "sample" or "rules", with that method's options, or "answer".
        """
        from dprelease.runtime.derivations import derive

        return derive(self._store, release, step, **options)

    def measurements(self, entry: str | int) -> list[dict[str, Any]]:
        """The noisy answers that a release bought, finished or not, at no cost.

        Each has its `answer`, and the `kind` and `mechanism` of the measurement, which are None
        where version 0.1.0 stored it.
        """
        from dprelease.runtime.journal import measurements

        with self._store.reading() as connection:
            return measurements(connection, find_charge(connection, entry)["number"])

    def note(self, name: str, activity: str, *, purpose: str | None = None) -> int:
        """Record, for the auditor, something done with the data outside the guarantee.

        `activity` says what was done, never what was found. Returns the entry's number.
        """
        with self._store.writing() as connection:
            return note(connection, name, activity, purpose)

    def record_exact(self, name: str, what: str, *, purpose: str | None = None) -> int:
        """Record that something from the data was published without differential privacy.

        `what` names it, as in "the number of patients", and never gives its value.
        """
        with self._store.writing() as connection:
            return note(connection, name, what, purpose, published=PUBLISHED_EXACT)

    def record_release(
        self,
        name: str,
        what: str,
        *,
        epsilon: Number | None = None,
        delta: Number = 0,
        rho: Number | None = None,
        noise_multiplier: Number | None = None,
        sampling_rate: Number | None = None,
        steps: Number | None = None,
        tool: str = "another tool",
        purpose: str | None = None,
        allocation: str | None = None,
        release_name: str | None = None,
    ) -> int:
        """Charge for a differentially private release that was made outside dprelease.

        Give its `epsilon` (and `delta`), its `rho`, or for DP-SGD with Poisson sampling the
        `noise_multiplier`, `sampling_rate` and `steps`. The cost is taken on trust, and must be for
        adding or removing this data set's unit. With a `release_name`, recording it again is free.
        """
        if not (chain.checked_text(what, "description") or "").strip():
            raise InputError("Say what was released.")
        training = noise_multiplier, sampling_rate, steps
        facts = {
            "method": chain.checked_name(tool, "a method"),
            "parameters": {"description": what},
            "guarantee": "rests on a mechanism outside dprelease",
            "purpose": chain.checked_text(purpose, "purpose"),
            "allocation": allocation,
        }
        asked = [None if n is None else str(exact(n)) for n in (epsilon, delta, rho, *training)]
        with self._store.writing() as connection:
            state = read_account(connection, name)
            cost = external.stated_cost(
                state.budget, epsilon=epsilon, delta=delta, rho=rho, training=training
            )
            return external.charge(connection, state, cost, facts, release_name, asked)

    def audit(self, name: str | None = None) -> list[dict[str, Any]]:
        """The history, oldest first. A charge has a `status`, and its `outcome` if it has one."""
        with self._store.reading() as connection:
            only = (
                [] if name is None else [entries.c.dataset == read_account(connection, name).name]
            )
            return with_outcomes(chain.select(connection, *only))

    def move_to(self, location: Location) -> "Ledger":
        """Move everything to an empty ledger, such as one on PostgreSQL, and close this one.

        Two open copies would be two budgets, so this one can then only be read.
        """
        from dprelease.ledger.moving import move

        if location == MEMORY:
            raise InputError("A ledger in memory keeps nothing, so none can move there.")
        target = Ledger(location)
        move(self._store, target._store)
        return target

    def verify(self, *, head: str | None = None) -> dict[str, Any]:
        """Check the chain, totals and outputs, or raise `VerificationFailed`.

        Returns the number of entries and the `head` hash. Keep that elsewhere and pass it later, to
        show that no entry up to it was cut off.
        """
        evidence = self.evidence(head=head)
        return {"entries": len(evidence.entries), "head": evidence.head}

    def evidence(self, *, head: str | None = None) -> Evidence:
        """The whole history, verified as by `verify`: to export, or to make a report from."""
        known_files.protect(self._store)
        with self._store.reading() as connection:
            return Evidence(*verify_ledger(connection, head))

    def match(self, path: str | PathLike[str]) -> list["Match"]:
        """The releases that produced this file, if any. The history is verified first."""
        from dprelease.ledger.matching import StoredReleases, match
        from dprelease.release.result import class_of
        from dprelease.runtime.derivations import follow, stored_recipes

        with self._store.reading() as connection:
            recipes = stored_recipes(connection)
        stored = StoredReleases(self.show, lambda family: class_of(family).formats, recipes, follow)
        return match(self.evidence().entries, path, stored)
