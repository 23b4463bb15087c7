"""A plan on one data set, checked and priced but not yet charged."""

import json
import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Generic, Self

import numpy as np

from dprelease import __version__
from dprelease.accounting import Region, Spend
from dprelease.accounting.budget import MOST_EPSILON
from dprelease.errors import InputError
from dprelease.ledger.chain import checked_name, checked_text
from dprelease.mechanisms import Randomness
from dprelease.mechanisms.cost import exact, exact_text, round_down
from dprelease.metering import Allowance, Journal, Meter, Rows
from dprelease.metering.row_bound import WholeUnitRows
from dprelease.metering.survey import SurveyWeight
from dprelease.packing import digest
from dprelease.predicate import Predicate
from dprelease.release.procedure import Procedure, R
from dprelease.release.public_input import lists_in
from dprelease.release.terms import Remaining, Terms, allowance_for
from dprelease.runtime import public_tables
from dprelease.runtime.calls import Files
from dprelease.runtime.scope import Scope
from dprelease.runtime.snapshot import Snapshot
from dprelease.schema import Schema

NUMBERS_ARE_TAKEN = "A release's name cannot be a number: those belong to entries."
MOST_NOISE = 10**13  # so that a noisy count fits in 64 bits, however a method divides its epsilon


@dataclass(frozen=True, eq=False)
class Order(Generic[R]):
    """The meter, the rows and the spend all derive from here, so they cannot disagree."""

    snapshot: Snapshot
    where: Predicate
    plan: Procedure[R]
    terms: Terms
    scope: Scope = field(default_factory=Scope)
    # A plan sets these. They stay out of the request, so that a rerun always finds its charge.
    scale: Fraction = Fraction(1)  # of epsilon
    joint: Mapping[str, str] | None = None  # the price that it shares with other steps
    files: Files | None = None  # where it goes
    step: str | None = None  # a digest of how it is written

    def __post_init__(self) -> None:
        seed = self.terms.get("seed")
        if seed is not None and not self.snapshot.profile["public"]:
            raise InputError(
                "Whoever knows a seed can remove the noise, so seeds are accepted only on a data "
                "set registered as public. Rehearse on made-up rows, never on real ones."
            )
        if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
            raise InputError("A seed is a whole number from 0 up.")
        epsilon = self.allowance.epsilon()
        finds_bound = self.plan.bounds_units and not self.schema.unit.bounded
        records = 1 if finds_bound else self.schema.max_rows
        records *= SurveyWeight.of(self.schema).most_steps if self.plan.result.weighted else 1
        if records > (epsilon or math.inf) * MOST_NOISE:
            raise InputError("The noise would be above 1e13. Raise epsilon, or lower `max_rows`.")
        self.facts()  # every term is checked now, before any charge

    def as_step(self, name: str, files: Files, key: str | None) -> Self:
        """This order under a name, with all that was worked out for it."""
        step = copy(self)
        vars(step).update(terms={**self.terms, "name": name}, files=files, step=key)
        if step.name is None:
            raise InputError(NUMBERS_ARE_TAKEN)
        return step

    @cached_property
    def schema(self) -> Schema:
        return self.scope.schema(self.snapshot.schema)

    @cached_property
    def allowance(self) -> Allowance:
        return self.allowance_at(self.scale)

    def allowance_at(self, scale: Fraction) -> Allowance:
        """With more epsilon at the same delta. Keys leave half of theirs for the plan's price."""
        budget, terms = self.snapshot.budget, self.terms
        if scale != 1:
            epsilon = exact(terms.get("epsilon") or 0)
            delta = exact(terms.get("delta") or budget.default_delta(epsilon))
            epsilon = min(round_down(epsilon * scale), Fraction(MOST_EPSILON))
            terms = {**terms, "epsilon": epsilon, "delta": delta / 2 if self.plan.keys else delta}
        return allowance_for(self.plan, terms, budget)

    @property
    def name(self) -> str | None:
        return None if self.key is None or self.key.isdecimal() else self.key

    @property
    def key(self) -> str | None:
        """Its name, or the number of the entry without a name that it repeats."""
        given = self.terms.get("name")
        key = None if given is None else checked_name(given, "a release")
        if key and key.isdecimal() and (len(key) > 9 or key != str(int(key))):
            raise InputError(NUMBERS_ARE_TAKEN)
        return key

    @cached_property
    def public_inputs(self) -> list[dict[str, Any]]:
        listed = lists_in(self.snapshot.profile["schema"])
        tables = (
            self.snapshot.profile.get("public_inputs", []) if self._reaches_public_tables else []
        )
        return [*(public.to_json() for public in (*self.plan.public_inputs, *listed)), *tables]

    @property
    def _reaches_public_tables(self) -> bool:
        """Only SQL can: a query of the whole data set, or a view."""
        return self.scope.table not in self.snapshot.schema.links

    @property
    def pays_by_unit(self) -> bool:
        """Whether the charge covers all rows of each unit that the selection could touch."""
        return self.plan.bounds_units or self.scope.pays_by_unit(self.snapshot.schema)

    @property
    def row_linear(self) -> bool:
        return self.plan.row_linear and not (self.plan.keys or self.pays_by_unit)

    def spend(self) -> Spend:
        return self._spend

    @cached_property
    def _spend(self) -> Spend:
        schema, epoch = self.snapshot.schema, self.snapshot.profile["epoch"]
        region, whole_units = self.where.region(), self.where.columns <= schema.constant
        if self.pays_by_unit:
            region, whole_units = self.scope.units_touched(schema, self.where), True
        region = Region.EVERYTHING if self.plan.external else region
        return Spend(self.allowance.cost, region, self.row_linear, whole_units, epoch)

    def facts(self) -> dict[str, Any]:
        """What the charge's entry says. `request` is a digest of all that shapes the result."""
        return self._facts | {"name": self.name}

    @cached_property
    def _facts(self) -> dict[str, Any]:
        asked = {
            "family": self.plan.result.family,
            "method": self.plan.method,
            "parameters": plain(self.plan.parameters),
            "where": self.where.text or None,
            "allocation": checked_text(self.terms.get("allocation"), "allocation"),
        }
        scope = {"table": self.scope.table, "max_rows": self.scope.limit(self.snapshot.schema)}
        asked |= {key: value for key, value in scope.items() if value}
        allowance = self.allowance.to_json()
        given = self.terms.get("epsilon"), self.terms.get("delta"), self.terms.get("rho")
        amounts = [exact_text(exact(amount or 0)) for amount in given]
        seed = self.terms.get("seed")
        return asked | {
            "request": digest(
                json.dumps([self.snapshot.name, asked, amounts, plain(seed)], sort_keys=True)
            ),
            "purpose": checked_text(self.terms.get("purpose"), "purpose"),
            "guarantee": self.plan.guarantee if seed is None else "none: the noise was seeded",
            "external": self.plan.external,
            "public_inputs": self.public_inputs,
            "weight": self.snapshot.schema.weight,
            "allowance": allowance,
            "software": f"dprelease {__version__}",
            **({"all_remaining": amounts[0]} if isinstance(given[0], Remaining) else {}),
            **({"joint": self.joint} if self.joint else {}),
        }

    def rows(self) -> Rows:
        if self._reaches_public_tables:
            public_tables.review_again(self.snapshot)
        if self.plan.needs_records and not self.snapshot.engine().has_records:
            raise InputError(
                f"Method {self.plan.method} reads single rows, which stay on the cluster. Choose a "
                "method that works from counts, or register the data from a file."
            )
        if self.plan.bounds_units:
            engine = self.scope.source(self.snapshot)
            return WholeUnitRows(engine, engine.schema, self.where)
        engine = self.scope.engine(self.snapshot, self.where)
        return Rows(engine, engine.schema, self.where)

    def meter(
        self, allowance: Allowance, journal: Journal | None = None, *, row_linear: bool = False
    ) -> Meter:
        return Meter(
            allowance,
            row_linear=row_linear or self.row_linear,
            journal=journal,
            randomness=Randomness(self.terms.get("seed")),
            progress=self.terms.get("progress"),
        )


def plain(value: Any) -> Any:
    """`value` as strict JSON holds it: numpy's numbers as Python's, and no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
