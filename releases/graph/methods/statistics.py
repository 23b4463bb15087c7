"""Figures about a graph, each with its interval."""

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
_LOSS_SHARE = Fraction(1, 10)
_WIDTH_SHARE = Fraction(1, 10)
_LADDER_NODES = 15  # over epsilon: with fewer nodes, noise at the global sensitivity is smaller


@dataclass(frozen=True)
class Options:
    confidence: float
    top: int


def edges(meter: Meter, network: Network, options: Options) -> Output:
    """Δ = 1 for an edge, and the cap on degrees for a node."""
    share, sure = _before_loss(meter, network, options)
    noisy, cap = measure_edges(meter, network, share)
    bound, lost = noisy.noise.error_bound(sure), _most_lost(meter, network, cap, options)
    most = pairs_among(network.nodes)
    table = _one_count("edges", int(noisy.values[0]), bound, most, lost or 0)
    return Output(table, {"error": {"bound": bound + (lost or 0)}} | _about_cap(cap, lost, bound))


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
    share, sure = _before_loss(meter, network, options)
    profile = measure_profile(meter, network, share)
    sequence, (low, high) = profile.sequence(), profile.envelope(sure)
    cap = profile.split if network.by_node else None
    if lost := _most_lost(meter, network, cap, options):
        high = _uncapped(high, lost)
    return (sequence, np.minimum(low, sequence), np.maximum(high, sequence)), _about_cap(cap, lost)


def _before_loss(meter: Meter, network: Network, options: Options) -> tuple[Fraction, float]:
    """The share and confidence of the main measurement. A cap that we choose is our own bias, so
    the rest of each goes to bounding it. One that the curator gives is like a limit on rows.
    """
    if network.by_node and network.max_degree is None and not meter.resumes_format_one:
        return 1 - _LOSS_SHARE, (1 + options.confidence) / 2
    return _WHOLE, options.confidence


def _most_lost(meter: Meter, network: Network, cap: int | None, options: Options) -> int | None:
    """A bound on the edges that the cap cut off, if a share was left for it. Δ = nodes − 1."""
    if cap is None or not meter.left:
        return None
    if cap >= network.nodes - 1:
        return 0
    noisy = meter.noise(measures.capped_edges_lost(network.records, network.nodes, cap), meter.left)
    bound = int(noisy.values[0]) + noisy.noise.error_bound(options.confidence)
    return min(max(bound, 0), pairs_among(network.nodes))


def _uncapped(high: Ints, lost: int) -> Ints:
    """Upper bounds on the sorted degrees, from those under a cap that cut off `lost` edges.

    At most j nodes lost over 2·lost / (j + 1) each. So the degree of rank r is at most that much
    more than the capped one of rank r − j.
    """
    ranks = np.arange(len(high))
    choices = (ranks * eighths // 8 for eighths in range(9))
    bounds = np.min([high[ranks - j] + 2 * lost // (j + 1) for j in choices], axis=0)
    return np.asarray(np.minimum.accumulate(bounds).clip(max=len(high) - 1))


def _one_count(name: str, count: int, bound: int, most: int, lost: int = 0) -> pd.DataFrame:
    values = {name: count, "low": count - bound, "high": count + bound + lost}
    return pd.DataFrame({key: [min(max(value, 0), most)] for key, value in values.items()})


def _about_cap(cap: int | None, lost: int | None, noise: int | None = None) -> dict[str, Any]:
    if cap is None:
        return {}
    note = f"Degrees were capped at {cap}. "
    if lost is None:
        note += "Intervals cover noise, not the edges that this cut off."
    else:
        note += f"Intervals allow for {lost:,} edges that this may have cut off"
        note += "" if noise is None else f", where noise alone is ±{noise:,}"
        note += ". If a largest degree is public, give it as max_degree for narrow ones."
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
