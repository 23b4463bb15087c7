"""A quick estimate of how much one more scope would enlarge a junction tree."""

from collections.abc import Sequence

import numpy as np

from dprelease.releases.synthetic.graphical.junction import triangulate
from dprelease.releases.synthetic.trusted.domain import Domain, Floats, Scope


class Growth:
    """Prices a scope as carrying each of its columns along the tree to the best meeting place.

    Triangulating anew for each of thousands of candidates would take far longer than the fit.
    """

    def __init__(self, domain: Domain, scopes: Sequence[Scope]) -> None:
        self._domain = domain
        cliques = triangulate(domain, scopes)
        self._sizes = np.array([domain.cells(clique.scope) for clique in cliques], dtype=float)
        self.cells = int(self._sizes.sum())
        self._above = np.eye(len(cliques), dtype=bool)  # each clique and its ancestors
        self._groups = np.ones((len(domain), len(cliques)))  # of each column in each clique
        self._levels = np.full((len(domain), len(cliques)), -1)
        for index, clique in reversed(list(enumerate(cliques))):
            if clique.parent is not None:
                self._above[index] |= self._above[clique.parent]
            for column, level in clique.scope:
                self._groups[column, index] = domain.sizes[column][level]
                self._levels[column, index] = level
        self._carried: dict[tuple[int, int], Floats] = {}

    def estimate(self, scope: Scope) -> float:
        return float(np.min(sum(self._carrying(*pair) for pair in scope)))

    def _carrying(self, column: int, level: int) -> Floats:
        """The cells added by bringing a column, at this level, to each of the cliques."""
        if (column, level) not in self._carried:
            factor = self._domain.sizes[column][level] / self._groups[column]
            added = np.rint(self._sizes * np.maximum(factor - 1, 0))
            home = self._above[np.flatnonzero(self._levels[column] >= level)[-1]]
            shared = self._above & home
            turn = np.where(shared.any(axis=1), added[shared.argmax(axis=1)], 0)
            self._carried[column, level] = (self._above ^ home) @ added + turn
        return self._carried[column, level]
