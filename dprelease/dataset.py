"""A protected data set: the handle that release functions take."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, Unpack, cast

import pandas as pd

from dprelease.accounting import Budget, Spend
from dprelease.accounting.accountant import Priced
from dprelease.engines.base import Findings
from dprelease.errors import InputError
from dprelease.ledger import accounts, chain
from dprelease.ledger.status import float_at_most
from dprelease.mechanisms.cost import Cost, exact, exact_text
from dprelease.predicate import Predicate, parse_predicate
from dprelease.release import Procedure, Terms
from dprelease.release.procedure import R
from dprelease.release.public_input import PublicInput
from dprelease.runtime import gate, spending
from dprelease.runtime.order import Order, plain
from dprelease.runtime.snapshot import Snapshot
from dprelease.schema import Schema
from dprelease.schema.values import decode


class Remaining(Fraction):
    """An exact amount that can be passed on as `epsilon=`."""

    @property
    def epsilon(self) -> float:
        """The same as a float, rounded down."""
        return float_at_most(self)

    def __repr__(self) -> str:
        return exact_text(Fraction(self))

    __str__ = __repr__


class Dataset:
    """Get one from `Ledger.register` or `Ledger.dataset`. It has no length: that is private."""

    def __init__(self, snapshot: Snapshot, predicate: Predicate = Predicate.ALWAYS) -> None:
        self.snapshot = snapshot
        self.predicate = predicate

    def __repr__(self) -> str:
        where = f" where {self.predicate.text}" if self.predicate.text else ""
        return f"<Dataset {self.name!r}{where}, protecting {self.schema.unit.describe()}>"

    @property
    def name(self) -> str:
        return self.snapshot.name

    @property
    def schema(self) -> Schema:
        return self.snapshot.schema

    @property
    def path(self) -> Path | None:
        """The registered file, if there is one."""
        return self.snapshot.path

    @property
    def budget(self) -> Budget:
        return Budget.from_json(self.snapshot.profile["budget"])

    @property
    def public(self) -> bool:
        return bool(self.snapshot.profile["public"])

    def where(self, predicate: str | Predicate) -> "Dataset":
        """The rows that match. Releases on selections that cannot overlap share one epsilon."""
        if isinstance(predicate, str) and not predicate.strip():
            raise InputError("The predicate is empty. To use every row, leave it out.")
        if not isinstance(predicate, Predicate):
            predicate = parse_predicate(predicate, self.schema)
        return Dataset(self.snapshot, self.predicate & predicate)

    def remaining(self, *, allocation: str | None = None) -> Remaining:
        """The epsilon of the largest pure release that fits on these rows now, rounded down."""
        with self.snapshot.store.reading() as connection:
            current = accounts.read_account(connection, self.name)
        region, epoch = self.predicate.region(), current.profile["epoch"]
        return Remaining(current.accountant(allocation).remaining(region, version=epoch))

    def release(self, plan: Procedure[R], **terms: Unpack[Terms]) -> R:
        """Charge for `plan`, run it and store the result. Every family comes through here."""
        order = Order(self.snapshot, self.predicate, plan, terms)
        if terms.get("dry_run"):
            return spending.preview(order)
        return cast(R, spending.fulfil(self.snapshot.store, [order])[0])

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
    ) -> int:
        """Pay for a mechanism that runs outside dprelease, before it draws its noise.

        The cost is taken on trust, for a whole unit, and over the whole data set whatever `where`
        selects. The audit marks it as external. Returns the entry's number.
        """
        priced: Any = getattr(cost, "cost", cost)
        spend = Spend(priced, version=self.snapshot.profile["epoch"])
        facts = {
            "family": "external",
            "status": "external",
            "external": True,
            "method": chain.checked_name(method, "a method"),
            "parameters": plain(parameters or {}),
            "guarantee": chain.checked_text(guarantee, "guarantee"),
            "purpose": chain.checked_text(purpose, "purpose"),
            "allocation": allocation,
        }
        with self.snapshot.store.writing() as connection:
            return int(
                accounts.charge(connection, self.snapshot.account(connection), spend, facts)[
                    "number"
                ]
            )

    def note(self, activity: str, *, purpose: str | None = None) -> int:
        """Record something done outside the guarantee: what was done, never what was found."""
        with self.snapshot.store.writing() as connection:
            return accounts.note(connection, self.name, activity, purpose)

    def check(self) -> Findings:
        """PRIVATE, for the curator: what the bounds and the row limit cut off."""
        return self.snapshot.engine().findings()

    def private_rows(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """PRIVATE, for the curator's own tools: the rows as releases see them, typed and cut.

        The index is each row's position in the source. A weight comes as a further column. Nothing
        computed from this is protected, so `note` what is done with it.
        """
        chosen = [self.schema.column(name) for name in columns or self.schema.columns]
        rows = self.snapshot.engine().records(self.predicate, [column.name for column in chosen])
        frame = pd.DataFrame(
            {c.name: decode(c, rows.columns[c.name], rows.nulls.get(c.name)) for c in chosen}
        )
        if self.schema.weight:
            frame[self.schema.weight] = rows.weight
        return frame.set_axis(rows.position).sort_index()
