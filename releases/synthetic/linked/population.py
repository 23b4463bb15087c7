"""Made-up units as they grow, a table at a time from the top."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.releases.synthetic.hints import rows_at
from dprelease.releases.synthetic.linked import arrays
from dprelease.releases.synthetic.linked.link import Slots
from dprelease.releases.synthetic.linked.tree import Tree, label
from dprelease.releases.synthetic.trusted.domain import Ints
from dprelease.schema.links import UNIT_DOMAIN
from dprelease.schema.values import decode


@dataclass(eq=False)
class Level:
    """One table's rows, in the order of their parents. `of_units` is how many units they cover."""

    rows: Table
    parents: Ints
    units: Ints
    of_units: int

    def keep(self, kept: Ints) -> None:
        self.rows = rows_at(self.rows, kept)
        self.parents, self.units = self.parents[kept], self.units[kept]


class Population:
    def __init__(self, tree: Tree, units: int) -> None:
        self.tree = tree
        each = np.arange(units)
        self.levels = {0: Level(arrays.table({}, {}, units), each, each, units)}

    def open(self, node: int, most_rows: int) -> Level:
        """The node's level, with a slot for each child of as many units as `most_rows` allows."""
        if node not in self.levels:
            parent = self.tree.nodes[node].parent or 0
            above = self.levels[parent]
            sizes = above.rows.columns[label(parent, node)]
            over = np.flatnonzero(np.cumsum(sizes) > most_rows)
            covered = max(1, int(above.units[over[0]])) if len(over) else above.of_units
            parents = np.repeat(np.arange(len(sizes)), sizes * (above.units < covered))
            empty = arrays.table({}, {}, len(parents))
            self.levels[node] = Level(empty, parents, above.units[parents], covered)
        return self.levels[node]

    def slots(self, node: int, start: int, stop: int) -> Slots:
        """Some of the node's slots, with every column that they and their ancestors have so far."""
        level, places, parts = self.levels[node], np.arange(start, stop), []
        for at in reversed(self.tree.lineage(node)):
            parts.append(rows_at(self.levels[at].rows, places))
            places = self.levels[at].parents[places]
        return Slots(arrays.beside(*parts), level.parents[start:stop], level.units[start:stop])

    def frames(self) -> dict[str, pd.DataFrame]:
        """Each private table, with its identifiers first. Keys count up from 1."""
        tree = self.tree
        if not tree.schema.tables:
            parents, (unit, *names) = self.levels[1].parents, tree.headers()[""]
            made = {n: v.take(parents).reset_index(drop=True) for n, v in self._decoded(0).items()}
            made |= self._decoded(1)
            return {"": pd.DataFrame({unit: parents + 1} | {n: made[n] for n in names}, copy=False)}
        frames, keys = {}, {0: np.arange(self.levels[0].of_units) + 1}
        for at, node in enumerate(tree.nodes):
            if node.table:
                level, by = self.levels[at], tree.schema.links[node.table].by
                above = keys[node.parent or 0][level.parents]
                keys[at] = above if node.single else np.arange(len(above)) + 1
                numbers = {node.table: keys[at], by.domain: above, UNIT_DOMAIN: level.units + 1}
                named = {name: numbers[each.domain] for name, each in tree.identifiers(at).items()}
                frames[node.table] = pd.DataFrame(named | self._decoded(at), copy=False)
        return frames

    def _decoded(self, node: int) -> dict[str, pd.Series]:
        """The arrays are given up, so that a table is not held twice."""
        rows = self.levels[node].rows
        names = {column.name: label(node, column.name) for column in self.tree.nodes[node].columns}
        return {
            c.name: decode(c, rows.columns.pop(names[c.name]), rows.nulls[names[c.name]])
            for c in self.tree.nodes[node].columns
        }
