"""Figures about a graph, each with an interval that covers its noise."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from dprelease.family import Method
from dprelease.mechanisms.ladder import Ladder
from dprelease.metering import Allowance, Meter, Sensitivity
from dprelease.release import Output
from dprelease.releases.graph.degrees import falling, measure_edges, measure_profile
from dprelease.releases.graph.network import Network
from dprelease.releases.graph.trusted import measures
from dprelease.releases.graph.trusted.spectrum import DIRECT_NODES, EIGENVALUE_STEPS
from dprelease.releases.graph.trusted.structure import Ints, at_least, pairs_among

_WHOLE = Fraction(1)
_SOLVER_NOTE = (
    "The guarantee rests on a random check of the eigenvalue solver, which misses an error with "
    "probability below 1e-31."
)
_WIDTH_SHARE = Fraction(1, 10)
_LADDER_NODES = 15  # over epsilon: with fewer nodes, noise at the global sensitivity is smaller


@dataclass(frozen=True)
class Options:
    confidence: float
    top: int


def edges(meter: Meter, network: Network, options: Options) -> Output:
    """Δ = 1 for an edge, and the cap on degrees for a node."""
    noisy, cap = measure_edges(meter, network, _WHOLE)
    bound = noisy.noise.error_bound(options.confidence)
    table = _one_count("edges", int(noisy.values[0]), bound, pairs_among(network.nodes))
    return Output(table, {"error": {"bound": bound}} | _about_cap(cap))


def degree_sequence(meter: Meter, network: Network, options: Options) -> Output:
    """Δ = 2 for an edge, and twice the cap for a node. All the intervals hold at once."""
    (sequence, low, high), details = _sorted_degrees(meter, network, options)
    ranks = np.arange(1, network.nodes + 1)
    table = pd.DataFrame({"rank": ranks, "degree": sequence, "low": low, "high": high})
    return Output(table, details)


def degree_histogram(meter: Meter, network: Network, options: Options) -> Output:
    """The same measurement as `degree_sequence`, counted by degree up to the largest one found."""
    sequences, details = _sorted_degrees(meter, network, options)
    rows = int(sequences[0][0]) + 1
    best, fewest, most = (np.append(network.nodes, at_least(each, rows)) for each in sequences)
    columns = {
        "degree": np.arange(rows),
        "count": best[:-1] - best[1:],
        "low": np.maximum(fewest[:-1] - most[1:], 0),
        "high": most[:-1] - fewest[1:],
    }
    return Output(pd.DataFrame(columns), details)


def triangles(meter: Meter, network: Network, options: Options) -> Output:
    """The ladder. Its error depends on the private width, so a tenth buys a bound on that."""
    records, nodes = network.records, network.nodes
    if nodes - 2 <= _LADDER_NODES / network.strength(meter):
        noisy = meter.noise(measures.triangle_count(records, nodes), _WHOLE)
        count, bound = int(noisy.values[0]), noisy.noise.error_bound(options.confidence)
    else:
        each = (1 + options.confidence) / 2
        width = meter.noise(measures.ladder_width(records, nodes), _WIDTH_SHARE)
        widest = min(max(int(width.values[0]) + width.noise.error_bound(each), 1), nodes - 2)
        ladder = Ladder(
            epsilon=meter.allowance.epsilon(meter.left), sensitivity=records.max_contribution
        )
        count = meter.measure(
            measures.triangle_ladder, measures.adjacency(records), meter.left, nodes
        )
        bound = ladder.error_bound(each, width=widest)
    table = _one_count("triangles", count, bound, pairs_among(nodes) * (nodes - 2) // 3)
    return Output(table, {"error": {"bound": bound}})


def eigenvalues(meter: Meter, network: Network, options: Options) -> Output:
    """The adjacency matrix's largest. Δ is a little over 2. All the intervals hold at once."""
    noisy = meter.noise(measures.eigenvalues(network.records, network.nodes, options.top), _WHOLE)
    bound = _eigenvalue_bound(meter.allowance, network.records.max_contribution, options)
    values = falling(noisy.values.astype(np.float64)) / EIGENVALUE_STEPS
    columns = {"eigenvalue": values, "low": values - bound, "high": values + bound}
    table = pd.DataFrame(columns).clip(1 - network.nodes, network.nodes - 1)
    table.insert(0, "rank", np.arange(1, options.top + 1))
    notes = [_SOLVER_NOTE] if network.nodes > DIRECT_NODES else []
    return Output(table, {"error": {"bound": bound}, "notes": notes})


def _edge_bound(allowance: Allowance, contribution: int, options: Options) -> float:
    return allowance.noise(Sensitivity(l1=contribution)).error_bound(options.confidence)


def _eigenvalue_bound(allowance: Allowance, contribution: int, options: Options) -> float:
    noise = allowance.noise(measures.eigenvalue_sensitivity(options.top).times(contribution))
    each = 1 - (1 - options.confidence) / options.top
    return (noise.error_bound(each) + 1) / EIGENVALUE_STEPS


def _sorted_degrees(
    meter: Meter, network: Network, options: Options
) -> tuple[tuple[Ints, Ints, Ints], dict[str, Any]]:
    profile = measure_profile(meter, network, _WHOLE)
    sequence, (low, high) = profile.sequence(), profile.envelope(options.confidence)
    details = _about_cap(profile.split if network.by_node else None)
    return (sequence, np.minimum(low, sequence), np.maximum(high, sequence)), details


def _one_count(name: str, count: int, bound: int, most: int) -> pd.DataFrame:
    values = {name: count, "low": count - bound, "high": count + bound}
    return pd.DataFrame({key: [min(max(value, 0), most)] for key, value in values.items()})


def _about_cap(cap: int | None) -> dict[str, Any]:
    if cap is None:
        return {}
    note = f"Degrees were capped at {cap}. Intervals cover noise, not the edges that this cut off."
    return {"max_degree": cap, "notes": [note]}


@dataclass(frozen=True)
class Traits:
    columns: tuple[str, ...]  # `low` and `high` follow them
    # For a dry run under an edge unit, where the bound does not depend on the data.
    error_bound: Callable[[Allowance, int, Options], float] | None = None


_EITHER = "edge, node"

STATISTICS: dict[str, Method[Callable[[Meter, Network, Options], Output], Traits]] = {
    "edges": Method(edges, Traits(("edges",), _edge_bound), "The number of edges.", units=_EITHER),
    "degree-histogram": Method(
        degree_histogram,
        Traits(("degree", "count")),
        "How many nodes have each degree.",
        units=_EITHER,
    ),
    "degree-sequence": Method(
        degree_sequence, Traits(("rank", "degree")), "The degrees, largest first.", units=_EITHER
    ),
    "triangles": Method(
        triangles,
        Traits(("triangles",)),
        "The number of triangles, by the ladder mechanism.",
        units="edge",
    ),
    "eigenvalues": Method(
        eigenvalues,
        Traits(("rank", "eigenvalue"), _eigenvalue_bound),
        "The adjacency matrix's largest eigenvalues.",
        units="edge",
    ),
}
