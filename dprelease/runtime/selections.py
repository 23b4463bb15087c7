"""Which spends count on rows staying where they are."""

from collections.abc import Iterable
from functools import reduce
from operator import and_

from dprelease.accounting import Periods, Region
from dprelease.accounting.spend import read_group
from dprelease.ledger.accounts import AccountState, spend_of
from dprelease.ledger.chain import Entry


def has_selections(state: AccountState) -> bool:
    """Whether a spend of this epoch read only some of the rows that a unit could have.

    Any other spend adds to all that follow it, wherever rows move. So does one on whole periods of
    a per-period unit, since a row that leaves its period becomes part of another unit.
    """
    return bool(_selections(state, _regions(state, state.profile["epoch"])))


def covers_later_rows(state: AccountState, charge: Entry, epoch: int) -> bool:
    """Whether `charge` would also pay for its release on the rows of `epoch`.

    In its own epoch it would, as for any spend made now. Epochs add up, so otherwise it must have
    been counted in full in its own: because it is no selection, or because all the selections
    there share a cell, so that their costs were added.
    """
    spend = spend_of(charge)
    if spend.version == epoch or not _selections(state, [spend.region]):
        return True
    every = _selections(state, _regions(state, spend.version))
    common = reduce(and_, every, Region.EVERYTHING)  # which may be too large, hence `covers`
    return bool(common) and all(region.covers(common) for region in every)


def _regions(state: AccountState, epoch: int) -> set[Region]:
    groups = (read_group(group) for _, group in state.sums)
    return {group.region for group in groups if group.version == epoch}


def _selections(state: AccountState, regions: Iterable[Region]) -> list[Region]:
    unit = state.profile["unit"]
    if unit["periods"]:
        periods = Periods(**unit["periods"])
        regions = {
            periods.within(region, max(run.start, 0))
            for region in regions
            for run, _ in periods.split({}, region)
            if run.stop > 0 and run.start < len(periods)
        }
    partial = (r for r in regions if unit["parallel"] and r and r != Region.EVERYTHING)
    return sorted(partial, key=lambda region: region.key)
