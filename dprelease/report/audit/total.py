"""Which releases make up a data set's total: those that the worst-placed unit pays for.

This follows `accounting.load`, which finds only the total's size. Admission relies on nothing here.
"""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

from dprelease.accounting import JointSpend, Region
from dprelease.accounting.joint import union
from dprelease.accounting.load import Units
from dprelease.accounting.overlap import heaviest_regions
from dprelease.accounting.spend import Group, History, Totals, merged, read_group
from dprelease.ledger.accounts import PROFILE_KINDS, AccountState, spend_of
from dprelease.ledger.chain import Entry


def charges_in_total(state: AccountState, history: list[Entry], total: str) -> set[int]:
    """Their numbers. `total` is "epsilon", "rho" or a Rényi order. Of equal sets, any one."""
    units, parallel = state.accountant().units, state.profile["unit"]["parallel"]

    def group_of(key: str) -> Group:
        return read_group(key) if parallel else read_group(key)._replace(region=Region.EVERYTHING)

    spent = merged((group_of(key), totals) for (_, key), totals in state.sums.items())
    counted = _groups_in_total(units, spent, total)
    keys = _groups_of_charges(state, history, jointly=total == "epsilon")
    return {number for number, key in keys if group_of(key) in counted}


def _groups_of_charges(
    state: AccountState, history: list[Entry], *, jointly: bool
) -> Iterator[tuple[int, str]]:
    """Steps that were priced together count, in epsilon, as one spend on all their rows."""
    then, together = AccountState(history[0], state.allocations), defaultdict(list)
    for entry in history:
        if entry["kind"] in PROFILE_KINDS:
            then.profile = entry
        elif entry["kind"] == "charge":
            ((path, priced),) = then.priced([(spend_of(entry), entry)])
            if not isinstance(priced, JointSpend):
                yield entry["number"], priced.group
            elif jointly:
                together[path, entry["joint"]["plan"]].append((entry["number"], priced.steps[0]))
            else:
                yield entry["number"], priced.steps[0].group
    for steps in together.values():
        key = union([step for _, step in steps]).group
        yield from ((number, key) for number, _ in steps)


def _groups_in_total(units: Units, spent: History, total: str) -> set[Group]:
    periods = units.periods
    if periods is None:
        return _heaviest(spent, total, units.max_rows)
    timeless = Units(units.max_rows, None)
    runs = [(run, part) for run, part in periods.split(spent) if run.stop > 0]
    run, part = max(runs, key=lambda pair: timeless.load(pair[1], total) or 0)
    period = max(run.start, 0)
    counted, times = _heaviest(part, total, units.max_rows), periods.times(period)
    return {
        group
        for group in spent
        if group._replace(region=periods.within(group.region, period), until=None) in counted
        and (group.until is None or times.null or times.spans[0][0] < group.until)
    }


def _heaviest(spent: History, total: str, max_rows: int) -> set[Group]:
    """Each version counts, by whichever of the two countings in `load` is the less."""
    versions: dict[int, dict[Group, Totals]] = defaultdict(dict)
    for group, totals in spent.items():
        versions[group.version][group] = totals
    counted: set[Group] = set()
    for version in versions.values():
        amounts = {group: totals[total] or Fraction(0) for group, totals in version.items()}
        weights = {group: group.weight(total, max_rows) for group in version}
        spread = {group for group in version if weights[group] > 1}
        load, light = _overlap({g: amounts[g] for g in version if g not in spread})
        countings = [(load + sum(amounts[group] for group in spread), light | spread)]
        if spread:
            countings.append(_overlap({g: amounts[g] * weights[g] for g in version}))
        counted |= min(countings, key=lambda counting: counting[0])[1]
    return counted


def _overlap(amounts: dict[Group, Fraction]) -> tuple[Fraction, set[Group]]:
    by_region: dict[Region, Fraction] = defaultdict(Fraction)
    for group, amount in amounts.items():
        by_region[group.region] += amount
    regions = heaviest_regions(by_region)
    load = sum((by_region[region] for region in regions), Fraction(0))
    return load, {group for group in amounts if group.region in regions}
