"""Junction trees over scopes, and exact inference on them by passing messages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dprelease.releases.synthetic.trusted.domain import Domain, Floats, Scope, covers, join

# No cell is ever exactly impossible, so no message is zero and every conditional exists.
_LOG_FLOOR = -200.0
_TINY = 1e-150


@dataclass(frozen=True)
class Clique:
    """A node of the tree. It shares `separator` with `parent`, which comes later in the list."""

    scope: Scope
    separator: Scope
    parent: int | None


def triangulate(domain: Domain, scopes: Iterable[Scope]) -> list[Clique]:
    """Cliques that cover `scopes` and every column, by eliminating the cheapest column first.

    A column leaves one level at a time. Only the scopes that need its finest remaining level are
    joined, and their message keeps the column at the next level that another scope needs.
    """
    # By column and level, the scopes that still hold it. For each, the cliques that sent it.
    holders: list[dict[int, set[Scope]]] = [{} for _ in range(len(domain))]
    senders: dict[Scope, list[int]] = {}

    def hold(scope: Scope, cliques: list[int]) -> None:
        senders.setdefault(scope, []).extend(cliques)
        for column, level in scope:
            holders[column].setdefault(level, set()).add(scope)

    def drop(scope: Scope) -> list[int]:
        for column, level in scope:
            holders[column][level].remove(scope)
            if not holders[column][level]:
                del holders[column][level]
        return senders.pop(scope)

    def bucket(column: int) -> set[Scope]:
        return holders[column][max(holders[column])]

    for scope in [*scopes, *(domain.finest([column]) for column in range(len(domain)))]:
        hold(scope, [])
    costs = {column: domain.cells(join(bucket(column))) for column in range(len(domain))}
    found: list[tuple[Scope, Scope]] = []
    parents: dict[int, int] = {}
    while costs:
        column = min(costs, key=costs.__getitem__)
        members = list(bucket(column))
        parents.update((child, len(found)) for member in members for child in drop(member))
        scope = join(members)
        left = tuple((column, level) for level in holders[column])
        separator = join([tuple(pair for pair in scope if pair[0] != column), left])
        hold(separator, [len(found)])
        found.append((scope, separator))
        del costs[column]
        costs.update({other: domain.cells(join(bucket(other))) for other, _ in separator})
    return [Clique(*pair, parents.get(index)) for index, pair in enumerate(found)]


def model_cells(domain: Domain, scopes: Iterable[Scope]) -> int:
    """How many numbers a model with these scopes holds in its cliques."""
    return sum(domain.cells(clique.scope) for clique in triangulate(domain, scopes))


class JunctionTree:
    """Inference for p(x) proportional to exp(sum of one table of potentials per scope).

    Potentials and marginals are the scopes' tables laid end to end, in the order given.
    """

    def __init__(self, domain: Domain, scopes: Sequence[Scope]) -> None:
        self.domain = domain
        self.cliques = triangulate(domain, scopes)
        self._sizes = np.array([domain.cells(clique.scope) for clique in self.cliques])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._links = [
            (
                index,
                clique.parent,
                domain.projection(clique.scope, clique.separator),
                domain.projection(self.cliques[clique.parent].scope, clique.separator),
            )
            for index, clique in enumerate(self.cliques)
            if clique.parent is not None
        ]
        self._gather = self._summing_matrix(scopes)
        self._spread = self._gather.T

    def _summing_matrix(self, scopes: Sequence[Scope]) -> sparse.csr_array:
        """The 0/1 matrix that sums each scope's table out of the smallest clique that covers it."""
        smallest_first = np.argsort(self._sizes).tolist()
        rows, columns, offset = [], [], 0
        for scope in scopes:
            home = next(i for i in smallest_first if covers(self.cliques[i].scope, scope))
            rows.append(offset + self.domain.projection(self.cliques[home].scope, scope))
            columns.append(self._starts[home] + np.arange(self._sizes[home]))
            offset += self.domain.cells(scope)
        where = np.concatenate(rows), np.concatenate(columns)
        return sparse.csr_array((np.ones(len(where[0])), where), (offset, self._sizes.sum()))

    def _calibrate(self, potentials: Floats) -> tuple[Floats, list[Floats]]:
        flat = self._spread @ potentials
        flat -= np.repeat(np.maximum.reduceat(flat, self._starts), self._sizes)
        np.exp(np.maximum(flat, _LOG_FLOOR, out=flat), out=flat)
        tables = [flat[at : at + size] for at, size in zip(self._starts, self._sizes, strict=True)]
        sent = []
        for child, parent, from_child, from_parent in self._links:
            message = np.bincount(from_child, tables[child]) + _TINY
            tables[parent] *= (message / message.max())[from_parent]
            sent.append(message)
        for clique, table in zip(self.cliques, tables, strict=True):
            if clique.parent is None:
                table /= table.sum()
        for child, parent, from_child, from_parent in reversed(self._links):
            tables[child] *= (np.bincount(from_parent, tables[parent]) / sent.pop())[from_child]
        return flat, tables

    def beliefs(self, potentials: Floats) -> list[Floats]:
        """The probabilities of each clique's cells."""
        return self._calibrate(potentials)[1]

    def marginals(self, potentials: Floats) -> Floats:
        """The probabilities of each scope's cells."""
        return np.asarray(self._gather @ self._calibrate(potentials)[0])
