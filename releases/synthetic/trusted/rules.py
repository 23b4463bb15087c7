"""How many rows break each of some candidate rules. Each docstring proves its bound."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dprelease.metering import Sensitivity, statistic
from dprelease.metering.derived import derived
from dprelease.releases.synthetic.trusted.coded import Countable
from dprelease.releases.synthetic.trusted.domain import Ints, Scope


@dataclass(frozen=True, eq=False)
class PairRules:
    """The candidate rules between two columns, all public. A run is a first group and an end.

    A column's *tests* are "in this run" for each of its runs, and then "not in it" for each.
    """

    scope: Scope
    runs: tuple[Ints, Ints]  # for each column, (runs, 2)
    exclusions: Ints  # (rules, 2): a test of each column, which no row passes both of
    opposites: Ints  # (rules, 2): likewise, and no row fails both either
    bands: Ints  # (rules, groups of the first column, 2): the run of the second that it excludes
    deciders: Ints  # 0 or 1: that column's group leaves the other only one

    def __len__(self) -> int:
        return len(self.exclusions) + len(self.opposites) + len(self.bands) + len(self.deciders)

    def breaches(self, table: Ints) -> Ints:
        """The rows of the pair's `table` that break each rule, in the order of the fields."""
        both = _passing(_passing(table, self.runs[0]).T, self.runs[1]).T
        neither = np.roll(both, [len(runs) for runs in self.runs], axis=(0, 1))
        sums, lines = _running(table.T).T, np.arange(len(table))
        return np.concatenate(
            [
                both[*self.exclusions.T],
                both[*self.opposites.T] + neither[*self.opposites.T],
                (sums[lines, self.bands[..., 1]] - sums[lines, self.bands[..., 0]]).sum(axis=1),
                table.sum() - np.array([table.max(1).sum(), table.max(0).sum()])[self.deciders],
            ]
        )


def _running(table: Ints) -> Ints:
    return np.cumsum(np.vstack([0 * table[:1], table]), axis=0)


def _passing(table: Ints, runs: Ints) -> Ints:
    sums = _running(table)
    inside = sums[runs[:, 1]] - sums[runs[:, 0]]
    return np.vstack([inside, sums[-1] - inside])


def all_breaches(rows: Countable, candidates: Sequence[PairRules]) -> Ints:
    tables = zip(candidates, rows.counts([pair.scope for pair in candidates]), strict=True)
    return np.concatenate([p.breaches(t.reshape(rows.domain.shape(p.scope))) for p, t in tables])


@statistic(Sensitivity(linf=1, monotone=True))
def rule_breaches(rows: Countable, candidates: Sequence[PairRules]) -> Ints:
    """The rows that break each rule. One more record raises each count by 0 or 1.

    All but a decider's are counts of a public set of cells: "both" and "neither" are disjoint.
    A decider's is the total, which rises by 1, less the sum of each line's largest cell, which
    rises by 0 or 1, as the record is in one line.
    """
    return all_breaches(rows, candidates)


@derived(lambda bound, among, merits: Sensitivity(linf=bound.linf, monotone=bound.monotone))
def rule_scores(breaches: Ints, among: Ints, merits: Ints) -> Ints:
    """Public merits less the breaches of some rules. Each moves as far as its count, reversed."""
    return merits - breaches[among]


@derived(lambda bound, rule: Sensitivity(l1=bound.linf, monotone=bound.monotone))
def breaches_of(breaches: Ints, rule: int) -> Ints:
    """One rule's count alone, whose whole change is that of one entry."""
    return breaches[[rule]]
