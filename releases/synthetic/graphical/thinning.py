"""Keeping a part of some made-up rows that has the marginals of them all."""

import itertools

import numpy as np

from dprelease.releases.synthetic.graphical import kernels
from dprelease.releases.synthetic.trusted.domain import Codes, Domain

_MOST_PAIRS = 300
_PAIR_CELLS = 1024
_PASSES = 4


def thinned(domain: Domain, codes: Codes, halvings: int, random: np.random.Generator) -> Codes:
    """One row in 2**halvings. Each is as likely as any other, since either half may be kept."""
    pairs = list(itertools.combinations(range(len(domain)), 2))
    some = [pairs[index] for index in random.permutation(len(pairs))[:_MOST_PAIRS]]
    scopes = [domain.finest([column]) for column in range(len(domain))]
    scopes += [domain.within(domain.finest(pair), _PAIR_CELLS) for pair in some]
    starts = np.cumsum([0, *map(domain.cells, scopes)])
    # In blocks, which are quick to transpose.
    cells = np.empty((codes.shape[1], len(scopes)), dtype=np.uint32)
    for start in range(0, len(cells), 2**13):
        block = codes[:, start : start + 2**13].astype(np.intp)
        located = np.array([domain.locate(block, scope) for scope in scopes])
        cells[start : start + 2**13] = located.T + starts[:-1]
    kept = np.arange(len(cells))
    for _ in range(halvings):
        signs = random.choice([-1, 1], len(kept) // 2)
        kernels.balance(cells, kept, starts[-1], signs, _PASSES)
        kept = kept[2 * np.arange(len(signs)) + (signs < 0)]
    return codes[:, kept]
