"""What ties one group of columns to its ancestors and among siblings. All of it is public."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from dprelease.engines.base import Table
from dprelease.releases.synthetic.hints import rows_at
from dprelease.releases.synthetic.linked.anchor import Anchor
from dprelease.releases.synthetic.linked.assignment import Assignment, Goal, Pair, Term
from dprelease.releases.synthetic.linked.views import View
from dprelease.releases.synthetic.trusted.domain import Floats, Ints
from dprelease.releases.synthetic.trusted.links import Feature

_SWEEPS, _UNGUIDED = range(14, 60), 6
_FEW = 50  # rows in a cell, whose tilt is then only half believed


class Slots(NamedTuple):
    """Places for rows, with their ancestors' columns. Parents and units are numbered rising."""

    context: Table
    parents: Ints
    units: Ints

    def weights(self, max_rows: int) -> Floats:
        """Each slot's chance to be among the `max_rows` that its unit would show a measurement."""
        return np.asarray(np.minimum(1, max_rows / np.bincount(self.units)[self.units]))

    def part(self, start: int, stop: int) -> "Slots":
        some = np.arange(start, stop)
        return Slots(rows_at(self.context, some), self.parents[some], self.units[some])


class Placed(NamedTuple):
    """Rows in slots: at random, or by the anchor."""

    rows: Table
    assignment: Assignment
    aims: Ints | None


@dataclass(eq=False)
class Link:
    """`features` are the ancestors', and from `own` on the rows'."""

    features: Sequence[Feature]
    own: int
    max_rows: int
    anchors: Sequence[Anchor] = ()
    tilts: Sequence[Floats] = ()  # for each of the rows' features, a factor by cell
    targets: dict[Term, Floats] = field(default_factory=dict)
    potentials: dict[Pair, Floats] = field(default_factory=dict)

    def correct(self, rows: Table, weights: Floats) -> None:
        """Undo the bias of a bound on each unit's rows, which favours those of small units.

        The part's model is of the rows under these `weights`. So find the tilts after which the
        assigned `rows`, so weighted, have the histograms that they now have unweighted.
        """
        coded = [(feature.codes(rows), feature.size) for feature in self.features[self.own :]]
        tilts, weights = [np.ones(size) for _, size in coded], weights / weights.mean()
        for _ in range(3):
            for tilt, (codes, size) in zip(tilts, coded, strict=True):
                wanted, found = (np.bincount(codes, each, size) + _FEW for each in (None, weights))
                tilt *= wanted / found
                weights = weights * (wanted / found)[codes]
        self.tilts = tilts

    def tilted(self, spare: Table, count: int, random: np.random.Generator) -> Table:
        """`count` of the `spare` rows: a systematic sample, with chances that follow the tilts."""
        chances = np.ones(len(spare))
        for tilt, feature in zip(self.tilts, self.features[self.own :], strict=True):
            chances *= tilt[feature.codes(spare)]
        ends = np.cumsum(chances)
        chosen = np.searchsorted(ends, (np.arange(count) + random.random()) * ends[-1] / count)
        return rows_at(spare, random.permutation(chosen.clip(max=len(spare) - 1)))

    def place(self, slots: Slots, rows: Table, random: np.random.Generator) -> Placed:
        aims, strata = None, np.zeros(len(rows), dtype=np.int64)
        if self.anchors:
            aims = self.anchors[0].aims(slots.context, rows, random)
            order, strata = self.anchors[0].match(aims, rows, random)
            rows = rows_at(rows, order)
        codes = np.empty((len(rows), len(self.features)), dtype=np.uint8)
        for number, feature in enumerate(self.features):
            codes[:, number] = feature.codes(slots.context if number < self.own else rows)
        cells = max(feature.size for feature in self.features)
        weights = slots.weights(self.max_rows)
        return Placed(
            rows, Assignment(codes, self.own, slots.parents, weights, strata, cells), aims
        )

    def assign(
        self, slots: Slots, rows: Table, random: np.random.Generator
    ) -> tuple[Table, Ints | None]:
        """The rows in the order of the slots, and the first anchor's aim for each."""
        rows, assignment, aims = self.place(slots, rows, random)
        goals = [Goal(term, target) for term, target in self.targets.items()]
        assignment.pursue(goals, dict(self.potentials), _SWEEPS, random, unguided=_UNGUIDED)
        return rows_at(rows, assignment.rows), aims

    def to_plain(self) -> dict[str, Any]:
        fields = dataclasses.astuple
        return {
            "features": list(map(fields, self.features)),
            "own": self.own,
            "max_rows": self.max_rows,
            "anchors": list(map(fields, self.anchors)),
            "tilts": list(self.tilts),
            "targets": [(*fields(term), target) for term, target in self.targets.items()],
            "potentials": list(self.potentials.items()),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        return cls(
            [Feature(*feature) for feature in plain["features"]],
            plain["own"],
            plain["max_rows"],
            [Anchor(*anchor) for anchor in plain["anchors"]],
            plain["tilts"],
            {Term(View(*one), View(*other)): target for one, other, target in plain["targets"]},
            dict(plain["potentials"]),
        )
