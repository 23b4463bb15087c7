"""A protected data set: the handle that release functions take."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack, cast

import pandas as pd
import pyarrow as pa

from dprelease.accounting import Budget, Spend
from dprelease.accounting.accountant import Priced
from dprelease.engines.base import Engine, Findings
from dprelease.engines.selection import unit_sizes
from dprelease.errors import InputError
from dprelease.ledger import accounts, chain, external
from dprelease.ledger.history import charge_called
from dprelease.mechanisms.cost import Cost, exact
from dprelease.predicate import Predicate, parse_predicate
from dprelease.release import Procedure, Terms
from dprelease.release.procedure import R
from dprelease.release.public_input import PublicInput
from dprelease.release.terms import Remaining as Remaining
from dprelease.runtime import gate, resuming, spending
from dprelease.runtime.found_bound import with_found_bound, with_given_bound
from dprelease.runtime.order import Order, plain
from dprelease.runtime.scope import AUTO, Limit, Scope
from dprelease.runtime.snapshot import Snapshot
from dprelease.schema import Schema
from dprelease.schema.relations import relations
from dprelease.schema.values import decode


class Dataset:
    """Get one from `Ledger.register` or `Ledger.dataset`. It has no length: that is private."""

    def __init__(
        self,
        snapshot: Snapshot,
        predicate: Predicate = Predicate.ALWAYS,
        scope: Scope | None = None,
    ) -> None:
        self.snapshot = snapshot
        self.predicate = predicate
        self.scope = scope or Scope()

    def __repr__(self) -> str:
        table = f", table {self.table_name!r}" if self.table_name else ""
        where = f" where {self.predicate.text}" if self.predicate.text else ""
        return f"<Dataset {self.name!r}{table}{where}, protecting {self.schema.unit.describe()}>"

    @property
    def name(self) -> str:
        return self.snapshot.name

    @cached_property
    def schema(self) -> Schema:
        """After `table` or `bounded`, that of the rows which they give."""
        return self.scope.schema(self.snapshot.schema)

    @property
    def table_name(self) -> str | None:
        """What `table` was given."""
        return self.scope.table

    @property
    def max_rows(self) -> Limit:
        """What `bounded` was given."""
        return self.scope.max_rows

    @property
    def path(self) -> Path | None:
        """The registered file, if there is one."""
        return self.snapshot.path

    @property
    def budget(self) -> Budget:
        return self.snapshot.budget

    @property
    def public(self) -> bool:
        return bool(self.snapshot.profile["public"])

    def where(self, predicate: str | Predicate) -> "Dataset":
        """The rows that match. Releases on selections that cannot overlap share one epsilon."""
        if isinstance(predicate, str) and not predicate.strip():
            raise InputError("The predicate is empty. To use every row, leave it out.")
        if not isinstance(predicate, Predicate):
            self.schema.require_one_table()
            predicate = parse_predicate(predicate, self.schema)
        return type(self)(self.snapshot, self.predicate & predicate, self.scope)

    def table(self, name: str) -> "Dataset":
        """One of several linked tables, with the columns of its ancestors; or a view."""
        if self.table_name or self.predicate.text:
            raise InputError("Choose the table first, and once: data.table(name).where(...).")
        scope = replace(self.scope, table=self.snapshot.schema.table_name(name))
        scope.schema(self.snapshot.schema)  # so that a fault in it shows here
        return Dataset(self.snapshot, scope=scope)

    def bounded(self, max_rows: int | str) -> "Dataset":
        """At most `max_rows` of each unit's selected rows, in place of the schema's limit.

        With "auto", each release pays a share of its epsilon to find the number.
        """
        scope = self.scope.bounded(self.snapshot.schema, max_rows)
        return type(self)(self.snapshot, self.predicate, scope)

    def remaining(self, *, allocation: str | None = None) -> Remaining:
        """The epsilon of the largest pure release that fits on these rows now, rounded down."""
        with self.snapshot.store.reading() as connection:
            current = accounts.read_account(connection, self.name)
        region, epoch = self.predicate.region(), current.profile["epoch"]
        if self.scope.pays_by_unit(self.snapshot.schema):
            region = self.scope.units_touched(self.snapshot.schema, self.predicate)
        return Remaining(current.accountant(allocation).remaining(region, version=epoch))

    def release(
        self, plan: Procedure[R] | Callable[["Dataset"], Procedure[R]], **terms: Unpack[Terms]
    ) -> R:
        """Charge for `plan`, run it and store the result. Every family comes through here.

        A function is given these rows as one table with a `max_rows`. If that must be paid for,
        it is called once to check the request, and again with the bound that was found.
        """
        terms = self.as_first_asked(resuming.as_repeated(terms))
        procedure = plan if isinstance(plan, Procedure) else self._procedure(plan)
        order = Order(self.snapshot, self.predicate, procedure, terms, self.scope)
        if terms.get("dry_run"):
            return self._preview(order)
        (made,) = spending.fulfil(self.snapshot.store, [order], salvage=resuming.is_repeating())
        return cast(R, made)

    def as_first_asked(self, terms: Terms) -> Terms:
        """A repeat that asks for all that remains means what remained the first time."""
        if not isinstance(terms.get("epsilon"), Remaining):
            return terms
        with self.snapshot.store.reading() as connection:
            charge = charge_called(connection, terms.get("name"))
        if charge is None or "allowance" not in charge:
            return terms
        spent = charge.get("all_remaining") or accounts.spend_of(charge).cost.epsilon
        return {**terms, "epsilon": Remaining(exact(spent))} if spent else terms

    def _preview(self, order: Order[R]) -> R:
        return spending.preview(order)

    def _procedure(self, build: Callable[["Dataset"], Procedure[R]]) -> Procedure[R]:
        self.schema.require_one_table()
        limit = self.scope.limit(self.snapshot.schema)
        if limit == AUTO:
            return with_found_bound(lambda bound: build(self.bounded(bound)))
        return (
            with_given_bound(build(self), limit)
            if limit and self.max_rows == limit
            else build(self)
        )

    def public_rows(self, name: str) -> pa.Table:
        """A `public: true` table as engines hold it, with the columns c0, c1 and so on."""
        table = relations(self.snapshot.schema).get(name)
        if table is None or not table.public:
            raise InputError(f"The schema has no public table {name!r}.")
        stored = ", ".join(str(field.stored) for field in table.fields.values())
        return self.snapshot.engine().aggregate(f"SELECT {stored} FROM {table.sql}")

    def public_input(self, source: Any, role: str, name: str | None = None) -> PublicInput:
        """Check a file or DataFrame that a release takes to be public, and describe it.

        Rows of any private data set in the ledger are refused. The description belongs in the
        procedure's `public_inputs`.
        """
        return gate.admit(self.snapshot, source, role, name)

    def offers_delta(self, terms: Terms) -> bool:
        """Whether a method that works either way should use Gaussian noise on these terms."""
        if terms.get("rho") is not None:
            return True
        delta = terms.get("delta")
        return bool(self.budget.delta if delta is None else exact(delta))

    def charge(
        self,
        cost: Cost | Priced,
        *,
        method: str,
        parameters: dict[str, Any] | None = None,
        guarantee: str = "rests on a mechanism outside dprelease",
        purpose: str | None = None,
        allocation: str | None = None,
        name: str | None = None,
    ) -> int:
        """Pay for a mechanism that runs outside dprelease, before it draws its noise.

        The cost is taken on trust, for a whole unit, and over the whole data set whatever `where`
        selects. The audit marks it as external. Returns the entry's number.

        With a `name`, the same call again is free. It pays for one run only: keep that run's
        result, since one with fresh noise needs a new name.
        """
        given: Any = getattr(cost, "cost", cost)
        priced = Spend(given).cost
        facts = {
            "method": chain.checked_name(method, "a method"),
            "parameters": plain(parameters or {}),
            "guarantee": chain.checked_text(guarantee, "guarantee"),
            "purpose": chain.checked_text(purpose, "purpose"),
            "allocation": allocation,
        }
        with self.snapshot.store.writing() as connection:
            state = self.snapshot.account(connection)
            return external.charge(connection, state, priced, facts, name, priced.to_json())

    def note(self, activity: str, *, purpose: str | None = None) -> int:
        """Record something done outside the guarantee: what was done, never what was found."""
        with self.snapshot.store.writing() as connection:
            return accounts.note(connection, self.name, activity, purpose)

    def check(self) -> Findings:
        """PRIVATE, for the curator: what the bounds and the row limit cut off."""
        found, limit = self.snapshot.engine().findings(), self.schema.unit.max_rows
        if self.scope == Scope() or self.schema.tables:
            return found
        source = self.scope.source(self.snapshot)
        sizes, units = unit_sizes(source, self.predicate if self.max_rows else Predicate.ALWAYS)
        over = (sizes - (limit or sizes)).clip(0)
        return replace(
            found,
            rows=int(sizes @ units),
            units=int(units.sum()),
            rows_cut=int(over @ units),
            units_cut=int(units[over > 0].sum()),
        )

    @cached_property
    def private_engine(self) -> Engine:
        """PRIVATE, for the curator's own tools: the rows as releases see them, before `where`."""
        self.schema.require_one_table()
        return self.scope.engine(self.snapshot, self.predicate)

    def private_rows(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """PRIVATE, for the curator's own tools: the rows as releases see them, typed and cut.

        The index is each row's position in the source. A weight comes as a further column. Nothing
        computed from this is protected, so `note` what is done with it.
        """
        self.schema.require_one_table()
        chosen = [self.schema.column(name) for name in columns or self.schema.columns]
        rows = self.private_engine.records(self.predicate, [column.name for column in chosen])
        frame = pd.DataFrame(
            {c.name: decode(c, rows.columns[c.name], rows.nulls.get(c.name)) for c in chosen}
        )
        if self.schema.weight:
            frame[self.schema.weight] = rows.weight
        return frame.set_axis(rows.position).sort_index()
