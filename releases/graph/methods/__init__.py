"""The ways to make a synthetic graph. Each returns pairs of node numbers."""

from collections.abc import Callable
from dataclasses import dataclass

from dprelease.family import Method
from dprelease.metering import Meter
from dprelease.releases.graph.methods import auto, dk, hrg, privgraph, spectral
from dprelease.releases.graph.network import MAX_NODES, Network
from dprelease.releases.graph.trusted.structure import Ints

Synthesizer = Callable[[Meter, Network], Ints]


@dataclass(frozen=True)
class Traits:
    by_node: Synthesizer | None  # without one, the method is refused under a node unit
    max_nodes: int


def _method(
    by_edge: Synthesizer,
    summary: str,
    by_node: Synthesizer | None = None,
    max_nodes: int = MAX_NODES,
) -> Method[Synthesizer, Traits]:
    units = "edge, node" if by_node else "edge"
    return Method(by_edge, Traits(by_node, max_nodes), summary, units=units)


METHODS = {
    "auto": _method(
        auto.auto,
        "Keeps degrees, triangles and communities. Under a node unit, an alias of dk1.",
        dk.dk1_by_node,
    ),
    "dk": _method(
        dk.dk2,
        "Keeps degrees, and which degrees join which (dK-2). Under a node unit, an alias of dk1.",
        dk.dk1_by_node,
    ),
    "dk1": _method(dk.dk1, "Keeps the degree distribution alone (dK-1).", dk.dk1_by_node),
    "spectral": _method(spectral.spectral, "Samples a noisy low-rank model.", max_nodes=500_000),
    "hrg": _method(hrg.hrg, "Samples a hierarchical random graph."),
    "privgraph": _method(privgraph.privgraph, "Rebuilds edges within and between communities."),
}
