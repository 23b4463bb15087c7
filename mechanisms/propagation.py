"""Private label propagation: each node in turn joins the group with most of its neighbours."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms.base import Parameters
from dprelease.mechanisms.compiling import compiled
from dprelease.mechanisms.cost import Cost
from dprelease.mechanisms.randomness import Randomness
from dprelease.mechanisms.samplers import geometric

Ints: TypeAlias = NDArray[np.int64]

_NOISE_SCALE = 512  # fixed, so that scores fit int64 at any ε; the weight of a vote follows ε
_HEAVIEST_VOTE = 2**24
_DRAWS_AT_ONCE = 2**20


@dataclass(frozen=True, kw_only=True, eq=False)
class Ballot:
    """The public rules of one pass. Nodes are numbered from 0."""

    order: Ints
    """Every node once."""
    groups: int
    start: Ints | None = None
    """Each node's group before the pass. Without it, a node has none until its turn."""
    weights: Ints | None = None
    """Public estimates of the degrees. With them, a group's score is lowered by `balance` times
    the neighbours that the node would have there by chance, so no group swallows the rest."""
    balance: float = 0.7


@dataclass(frozen=True, kw_only=True)
class LabelPropagation(Parameters):
    """One pass over the nodes. The input is an array of distinct undirected edges, one per row.

    At its turn a node scores each group: `vote` for each neighbour now in it, plus a term that
    depends only on the ballot and on earlier choices, plus geometric noise of scale s. It joins the
    best. Only the choices are output.

    Proof: fix the earlier choices. One more edge raises one of the node's scores by `vote`. Given
    the other groups' noise, a group wins when its own noise reaches some threshold, which the edge
    moves by at most `vote`; a geometric tail changes by at most e^(vote/s) over that distance.
    Without `start`, only the later end of an edge can see it, so the whole pass costs vote/s per
    edge. With `start`, both ends do, and it costs twice that. `vote` is rounded down so that
    `sensitivity` edges cost at most ε.
    """

    epsilon: Fraction
    sensitivity: int
    ballot: Ballot

    def __post_init__(self) -> None:
        self._positive("epsilon")
        self._whole("sensitivity")

    @property
    def cost(self) -> Cost:
        return Cost.pure(self.epsilon)

    def describe(self) -> dict[str, str]:
        return {
            "name": "label-propagation",
            "epsilon": str(self.epsilon),
            "sensitivity": str(self.sensitivity),
            "groups": str(self.ballot.groups),
        }

    def __call__(self, values: Ints, randomness: Randomness | None = None) -> Ints:
        """Each node's group."""
        randomness = randomness or Randomness()
        ballot, nodes = self.ballot, len(self.ballot.order)
        labels = np.full(nodes, -1) if ballot.start is None else ballot.start.copy()
        weights = np.zeros(nodes, np.int64) if ballot.weights is None else ballot.weights
        volumes = np.bincount(labels + 1, weights, ballot.groups + 1)[1:]
        readers = 1 if ballot.start is None else 2
        vote = min(_NOISE_SCALE * self.epsilon // (readers * self.sensitivity), _HEAVIEST_VOTE)
        crowding = vote * ballot.balance / max(int(weights.sum()), 1)
        starts, neighbours = neighbour_lists(values, nodes)
        batch = max(1, _DRAWS_AT_ONCE // ballot.groups)
        for first in range(0, nodes, batch):
            turns = ballot.order[first : first + batch]
            noise = geometric(Fraction(_NOISE_SCALE), len(turns) * ballot.groups, randomness)
            scores = noise.reshape(len(turns), ballot.groups)
            _take_turns(starts, neighbours, turns, scores, vote, crowding, weights, volumes, labels)
        return labels


def neighbour_lists(edges: Ints, nodes: int) -> tuple[Ints, Ints]:
    """Node v's neighbours, in rising order, are `neighbours[starts[v] : starts[v + 1]]`."""
    left, right = edges.T
    arcs = np.sort(np.concatenate([left * nodes + right, right * nodes + left]))
    return np.searchsorted(arcs, np.arange(nodes + 1) * nodes), arcs % nodes


@compiled
def _take_turns(
    starts: Ints,
    neighbours: Ints,
    turns: Ints,
    scores: Ints,
    vote: int,
    crowding: float,
    weights: Ints,
    volumes: NDArray[np.float64],
    labels: Ints,
) -> None:
    for turn in range(len(turns)):
        node, score = turns[turn], scores[turn]
        if labels[node] >= 0:
            volumes[labels[node]] -= weights[node]
        for slot in range(starts[node], starts[node + 1]):
            if labels[neighbours[slot]] >= 0:
                score[labels[neighbours[slot]]] += vote
        best = 0
        for group in range(len(volumes)):
            score[group] -= int(crowding * weights[node] * volumes[group])
            if score[group] > score[best]:
                best = group
        labels[node] = best
        volumes[best] += weights[node]
