"""The fitted model of linked tables: all that is needed to draw them, and all of it public."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.releases.synthetic.hints import rows_at
from dprelease.releases.synthetic.linked import arrays
from dprelease.releases.synthetic.linked.anchor import Anchor, retimed
from dprelease.releases.synthetic.linked.link import Link, Slots
from dprelease.releases.synthetic.linked.population import Population
from dprelease.releases.synthetic.linked.references import Reference, mend
from dprelease.releases.synthetic.linked.tree import Rule, Tree, label
from dprelease.releases.synthetic.result import MOST_ROWS, MOST_VALUES
from dprelease.releases.synthetic.synthesizer import Synthesizer
from dprelease.releases.synthetic.trusted.domain import Ints
from dprelease.schema import Column, Schema

_BATCH = 2**18  # slots that exchange rows
_ATTEMPTS = 40


@dataclass(eq=False)
class Part:
    """A node's own columns, or else its `sizes`: the number of rows that it has in each child."""

    node: int
    sizes: bool
    synthesizer: Synthesizer
    link: Link | None = None

    @property
    def columns(self) -> dict[str, Column]:
        made = self.synthesizer.columns
        return {c.name if self.sizes else label(self.node, c.name): c for c in made}

    def draw(self, tree: Tree, count: int, random: np.random.Generator) -> Table:
        """Rows that belong to no parent yet."""
        link = self.link if count and self.link and self.link.tilts else None
        frame = self.synthesizer.draw(count * (2 if link else 1) or 1, random, lambda done: None)
        rows = arrays.encoded(frame if link else frame[:count], self.columns)
        for name, column in self.columns.items():
            if reference := tree.references.get(name):
                mend(column, reference.keys, rows.columns[name], rows.nulls[name], random)
        return link.tilted(rows, count, random) if link else rows

    def add_to(self, population: Population, random: np.random.Generator) -> None:
        """Give each slot a row. One for which none of the rows keeps the rules is dropped."""
        tree, level = population.tree, population.levels[self.node]
        rules = [rule for rule in tree.rules if rule.node == self.node and not rule.is_local]
        # The synthesizer's own include those that it found, which a moved time must keep too.
        rules += [
            Rule(rule, {name: (self.node, name) for name in rule.columns})
            for rule in self.synthesizer.impossible
        ]
        rules = [] if self.sizes else rules
        cuts = np.searchsorted(level.units, level.units[::_BATCH])
        edges = [0, *np.unique(cuts)[1:].tolist(), len(level.units)]
        batches, possible = [], []
        for start, stop in pairwise(edges):
            slots = population.slots(self.node, start, stop)
            rows = self.draw(tree, stop - start, random)
            if self.link and len(rows):
                rows, aims = self.link.assign(slots, rows, random)
                if aims is not None:
                    self._retime(self.link.anchors, aims, slots, rows, rules, random)
            possible.append(_keep_rules(slots, rows, rules, random))
            batches.append(rows)
        level.rows = arrays.beside(level.rows, arrays.stacked(batches))
        if not (kept := np.concatenate(possible)).all():
            level.keep(np.flatnonzero(kept))

    def _retime(
        self,
        anchors: Sequence[Anchor],
        aims: Ints,
        slots: Slots,
        rows: Table,
        rules: Sequence[Rule],
        random: np.random.Generator,
    ) -> None:
        """Move the rows' times. Where that would break a rule, other gaps are tried."""
        times = [c.model_copy(update={"name": n}) for n, c in self.columns.items() if c.temporal]
        waiting, made = np.arange(len(rows)), arrays.beside(slots.context, rows)
        for _ in range(_ATTEMPTS):
            moved = retimed(anchors, aims, made, times, random)
            broken = _breaks(moved, rules)
            for column in times:
                rows.columns[column.name][waiting[~broken]] = moved.columns[column.name][~broken]
            if not broken.any():
                break
            waiting, made = waiting[broken], rows_at(made, np.flatnonzero(broken))
            aims = anchors[0].aims(made, made, random)


def _breaks(both: Table, rules: Sequence[Rule]) -> Any:
    """`both` has the rows' columns and their ancestors'."""
    broken = np.zeros(len(both), dtype=bool)
    for predicate, places in rules:
        names = {name: label(*place) for name, place in places.items()}
        columns = {name: both.columns[held] for name, held in names.items()}
        broken |= predicate.mask(columns, {name: both.nulls[held] for name, held in names.items()})
    return broken


def _keep_rules(
    slots: Slots, rows: Table, rules: Sequence[Rule], random: np.random.Generator
) -> Any:
    """Replace each row that its ancestors rule out by a copy of another. Says which now fit."""
    broken = _breaks(arrays.beside(slots.context, rows), rules)
    for _ in range(_ATTEMPTS):
        if not len(places := np.flatnonzero(broken)):
            break
        others = rows_at(rows, random.integers(len(rows), size=len(places)))
        fits = ~_breaks(arrays.beside(rows_at(slots.context, places), others), rules)
        for name in rows.columns:
            rows.columns[name][places[fits]] = others.columns[name][fits]
            rows.nulls[name][places[fits]] = others.nulls[name][fits]
        broken[places[fits]] = False
    return ~broken


@dataclass(frozen=True, eq=False)
class Model:
    tree: Tree
    parts: Sequence[Part]  # in the order in which they are drawn
    rows_a_unit: Sequence[float]  # of each node, on average

    @property
    def most_units(self) -> int:
        """So many stay within the limits on a table's rows, and on the values of all."""
        widths = [len(node.columns) + 2 for node in self.tree.nodes]
        values = sum(rows * width for rows, width in zip(self.rows_a_unit, widths, strict=True))
        return max(1, int(min(MOST_ROWS / max(self.rows_a_unit), MOST_VALUES / values)))

    def draw(
        self, units: int, random: np.random.Generator, progress: Callable[[float], None]
    ) -> dict[str, pd.DataFrame]:
        population = Population(self.tree, units)
        for node in range(len(self.tree.nodes)):
            population.open(node, 2 * MOST_ROWS)
            for part in self.parts:
                if part.node == node:
                    part.add_to(population, random)
            progress((node + 1) / len(self.tree.nodes))
        return population.frames()

    def draw_rows(
        self, rows: int, random: np.random.Generator, progress: Callable[[float], None]
    ) -> pd.DataFrame:
        """So many rows of a schema's only table. The last unit may be cut short."""
        units = 10 + int(1.02 * rows / max(self.rows_a_unit[1], 1))
        for attempt in range(3):
            table = self.draw(units * 4**attempt, random, progress)[""]
            if len(table) >= rows:
                break
        return table[:rows]

    def to_plain(self) -> dict[str, Any]:
        tree = self.tree
        return {
            "chosen": list(map(list, tree.chosen)),
            "impossible": list(tree.impossible),
            "references": {name: tuple(each) for name, each in tree.references.items()},
            "parts": [
                (p.node, p.sizes, p.synthesizer.to_plain(), p.link and p.link.to_plain())
                for p in self.parts
            ],
            "rows_a_unit": list(self.rows_a_unit),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], schema: Schema) -> Self:
        references = {name: Reference(*each) for name, each in plain["references"].items()}
        parts = [
            Part(node, sizes, Synthesizer.from_plain(synthesizer), link and Link.from_plain(link))
            for node, sizes, synthesizer, link in plain["parts"]
        ]
        tree = Tree(schema, plain["chosen"], plain["impossible"], references)
        return cls(tree, parts, plain["rows_a_unit"])
