"""What an `update` would do to the budgets and to unfinished releases.

For the curator only, since it tells whether the source has changed. Nothing of it is recorded.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from dprelease.accounting import Budget, Periods, Region
from dprelease.errors import InputError
from dprelease.ledger.accounts import ROOT, AccountState
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import is_journalled, key_of, unfinished_charges
from dprelease.reading.databases import file_of
from dprelease.runtime import journal, origins
from dprelease.runtime.registration import _profile
from dprelease.runtime.schema_changes import only_extends, same_schema
from dprelease.runtime.selections import has_selections
from dprelease.runtime.snapshot import Snapshot
from dprelease.schema import Schema


@dataclass(frozen=True)
class UpdateEffects:
    remaining: dict[str, tuple[Fraction | None, Fraction]]  # each budget's epsilon: now, and after
    unfinished: list[str]  # paid releases whose undrawn part could no longer be measured
    ends_parallel_composition: bool  # later spends would add to those made on selections


def update_effects(
    before: Snapshot,
    data: Any,
    schema: Schema | None,
    budget: Budget | None,
    *,
    new_version: bool,
    corrected: bool,
) -> UpdateEffects:
    """`new_version` is whether more than a limit is given."""
    with before.store.reading() as connection:
        state = before.account(connection)
        old = state.profile
        schema = schema or before.schema
        new_epoch = new_version and (corrected or not only_extends(before.schema, schema))
        limit = budget or Budget.from_json(old["budget"])
        after = replace(
            state, profile=old | _profile(schema, limit, epoch=old["epoch"] + new_epoch)
        )
        if after.overspent():
            raise InputError(f"{state.name!r} has already spent more than that limit.")
        now, later = _remaining(state), _remaining(after)

        def at_stake(charge: Entry) -> bool:
            if journal.has_measured(connection, charge["number"]):
                return origins.goes_on(connection, charge, before)
            if origins.can_start_afresh(connection, state, charge, after.profile):
                return False
            return origins.goes_on(connection, charge, before) or origins.can_start_afresh(
                connection, state, charge, old
            )

        unfinished = [
            key_of(charge)
            for charge in unfinished_charges(connection, state.name)
            if new_version and is_journalled(charge) and at_stake(charge)
        ]
    if unfinished and not corrected and same_schema(schema, before.schema):
        with suppress(InputError):  # `update` itself says why a source cannot be read
            unfinished = [] if before.has_source(file_of(data)) else unfinished
    return UpdateEffects(
        {label: (now.get(label), left) for label, left in later.items()},
        unfinished,
        new_epoch and has_selections(state),
    )


def _remaining(state: AccountState) -> dict[str, Fraction]:
    """Of the data set, each allocation, and the first of each run of periods that stand alike."""
    levels, epoch, unit = state.accountants(), state.profile["epoch"], state.profile["unit"]
    left = {level.name: level.remaining(version=epoch) for level in levels.values()}
    if unit["periods"]:
        periods = Periods(**unit["periods"])
        for index in levels[ROOT].period_starts():
            region = Region([{periods.column: periods.times(index)}])
            label = f"periods from {unit['period_labels'][index]}"
            left[label] = levels[ROOT].remaining(region, version=epoch)
    return left
