"""A distribution with too many relations for a junction tree, held as made-up rows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dprelease.releases.synthetic.graphical import kernels
from dprelease.releases.synthetic.graphical.network import Conditional, draw_cells
from dprelease.releases.synthetic.graphical.thinning import thinned
from dprelease.releases.synthetic.trusted.coded import CodedRows
from dprelease.releases.synthetic.trusted.domain import Codes, Domain, Floats, Ints, Scope

_TICKETS = 4  # for each code, on average, in the lottery that proposes one
_LEAST_MOVED = 2**14
_FITTING_PASSES = 3
_RIDGE = 20.0  # rows: smaller cells are left much as they fall
_THINNED_BELOW = 2**16  # rows: more have little sampling error as they are
_MOST_HALVINGS = 3
_MOST_THINNED_ROWS, _MOST_THINNED_VALUES = 250_000, 6_000_000


def systematic(weights: Floats, count: int, random: np.random.Generator) -> Ints:
    """`count` rising positions, each as often as its weight asks, to within one."""
    ends = np.cumsum(weights)
    points = (np.arange(count) + random.random()) * (ends[-1] / count)
    return np.asarray(np.searchsorted(ends[:-1], points, side="right"))


class Chains:
    """Rows that Metropolis steps move, with the cell of each in every scope.

    The steps keep p(x), proportional to exp(sum of one table of potentials per scope), as it is.
    """

    def __init__(self, domain: Domain, codes: Codes) -> None:
        self.domain = domain
        self.codes = np.ascontiguousarray(codes, dtype=np.uint32)
        self.cells: Codes = np.zeros((0, codes.shape[1]), dtype=np.uint16)
        self.scopes: list[Scope] = []
        self.starts = np.zeros(1, dtype=np.int64)
        self._offsets: list[dict[int, Ints]] = [{} for _ in range(len(domain))]

    def extend(self, scopes: Sequence[Scope]) -> None:
        if not scopes:
            return
        sizes = [self.domain.cells(scope) for scope in scopes]
        kind = np.promote_types(self.cells.dtype, np.min_scalar_type(max(sizes) - 1))
        located = [self.domain.locate(self.codes, scope).astype(kind) for scope in scopes]
        self.cells = np.vstack([self.cells, *located])
        self.starts = np.append(self.starts, self.starts[-1] + np.cumsum(sizes))
        for scope, stride in zip(scopes, sizes, strict=True):
            for column, level in scope:
                stride //= self.domain.sizes[column][level]
                self._offsets[column][len(self.scopes)] = stride * self.domain.levels[column][level]
            self.scopes.append(scope)

    def part(self, index: int) -> slice:
        """Where a scope's table lies among all of them, laid end to end."""
        return slice(*self.starts[index : index + 2])

    def keep(self, rows: Ints) -> None:
        self.codes, self.cells = self.codes.take(rows, axis=1), self.cells.take(rows, axis=1)

    def sweep(self, potentials: Floats, random: np.random.Generator) -> None:
        """Offer every row a new code in each column, rare codes more often than they occur."""
        count = self.codes.shape[1]
        for column, offsets in enumerate(self._offsets):
            size = self.domain.sizes[column][-1]
            roots = np.sqrt(np.bincount(self.codes[column], minlength=size))
            tickets = 1 + (roots * (_TICKETS * size / roots.sum())).astype(np.int64)
            lottery = np.repeat(np.arange(size, dtype=np.uint32), tickets)
            proposed, bias = lottery[random.integers(len(lottery), size=count)], np.log(tickets)
            margins = random.standard_exponential(count)
            margins += bias.take(self.codes[column]) - bias.take(proposed)
            kernels.metropolis(
                self.cells,
                self.codes[column],
                proposed,
                margins,
                np.array(list(offsets)),
                np.array(list(offsets.values())),
                self.starts,
                potentials,
            )


@dataclass(frozen=True)
class Pool:
    """Made-up rows of equal weight, and the potentials of the distribution that they follow."""

    domain: Domain
    codes: Codes
    potentials: Mapping[Scope, Floats]
    afterwards: Sequence[Conditional] = ()

    def then(self, steps: Sequence[Conditional]) -> "Pool":
        """This, with some columns drawn anew at the end."""
        return replace(self, afterwards=[*self.afterwards, *steps])

    def sample(self, count: int, random: np.random.Generator) -> Codes:
        """`count` rows in no particular order, thinned from more where that is worth its time."""
        room = min(_MOST_THINNED_ROWS, _MOST_THINNED_VALUES // len(self.domain))
        halvings = sum(count << k + 1 <= room for k in range(_MOST_HALVINGS))
        halvings *= count < _THINNED_BELOW
        codes = self._fresh(count << halvings, random)
        codes = thinned(self.domain, codes, halvings, random) if halvings else codes
        codes = codes.astype(np.int32)
        for step in self.afterwards:
            group_of = self.domain.projection(step.scope, step.given)
            groups = self.domain.locate(codes, step.given)
            cells = draw_cells(step.weights, group_of, groups, random.random(count))
            step.write(self.domain, codes, cells)
        return codes

    def _fresh(self, count: int, random: np.random.Generator) -> Codes:
        """Rows of the pool, moved on by one sweep so that they are no copies.

        The potentials are only near those of the pool, so the moves also shift its marginals a
        little. Proportional fitting brings them back.
        """
        size = max(count, _LEAST_MOVED)
        picked = np.resize(random.permutation(self.codes.shape[1]), size)
        chains = Chains(self.domain, self.codes.take(picked, axis=1))
        chains.extend(list(self.potentials))
        chains.sweep(np.concatenate(list(self.potentials.values())), random)
        weights, targets = np.ones(size), self._shares * size
        tables = chains.starts, np.zeros(len(targets)), targets, np.full(len(targets), _RIDGE)
        for _ in range(_FITTING_PASSES):
            order = np.arange(len(chains.scopes))[::-1].copy()
            kernels.rescale(chains.cells, weights, order, *tables, 0.5)
        return chains.codes.take(random.permutation(systematic(weights, count, random)), axis=1)

    @cached_property
    def _shares(self) -> Floats:
        counts = CodedRows(self.domain, self.codes).counts(list(self.potentials))
        return np.asarray(np.concatenate(counts) / self.codes.shape[1])
