"""Check a request against the public schema, and hand it to the data set to be charged and run."""

from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.metering import Allowance, Meter, Rows
from dprelease.release import Output, Procedure, Terms, choose
from dprelease.releases.graph.methods import METHODS
from dprelease.releases.graph.network import MAX_NODES, Network
from dprelease.releases.graph.results import Graph, GraphStatistic, end_names, node_labels
from dprelease.releases.graph.statistics import STATISTICS, Options
from dprelease.releases.graph.structure import simple_edges
from dprelease.schema import Schema

if TYPE_CHECKING:
    from dprelease.dataset import Dataset

MAX_EIGENVALUES = 50
_DEFAULT_EIGENVALUES = 5
_NODE_NOTE = (
    "Under node privacy only the edge count and the degree distribution follow the data. "
    "Degrees and neighbours are given to the nodes at random."
)


def graph(
    data: "Dataset", *, method: str = "auto", max_degree: int | None = None, **terms: Unpack[Terms]
) -> Graph:
    """A synthetic graph on the schema's nodes.

    `method` is auto, dk, dk1, spectral, hrg or privgraph. Under a node unit only the first three
    apply, and `max_degree` may fix the cap on degrees that is otherwise chosen privately.

        releases.graph(friends, epsilon=1).to_networkx()
    """
    schema = data.schema
    name, chosen = choose(METHODS, method)
    max_degree = _checked_network(schema, name, chosen.max_nodes, max_degree)
    synthesize = chosen.by_node if schema.unit.node else chosen.by_edge
    if synthesize is None:
        raise _edge_only(name, [key for key, entry in METHODS.items() if entry.by_node])
    ends = end_names(schema)

    def run(meter: Meter, rows: Rows) -> Output:
        edges = simple_edges(synthesize(meter, Network.of(rows, max_degree)), schema.node_count)
        table = pd.DataFrame({end: node_labels(schema, edges[:, i]) for i, end in enumerate(ends)})
        notes = [_NODE_NOTE] if schema.unit.node else []
        return Output(table, {"nodes": schema.node_count, "edges": len(edges), "notes": notes})

    plan = Procedure(
        result=Graph,
        method=name,
        parameters={"max_degree": max_degree},
        columns=ends,
        run=run,
        row_linear=not schema.unit.node,
        needs_records=True,
    )
    return data.release(plan, **terms)


def graph_statistic(
    data: "Dataset",
    statistic: str,
    *,
    top: int | None = None,
    max_degree: int | None = None,
    confidence: float = 0.95,
    **terms: Unpack[Terms],
) -> GraphStatistic:
    """One figure about the graph, with an interval at this `confidence`.

    `statistic` is edges, degree-histogram, degree-sequence, triangles or eigenvalues (the `top`
    largest, 5 by default). Under a node unit only the first three apply, and `max_degree` may fix
    the cap on degrees that is otherwise chosen privately.

        releases.graph_statistic(friends, "triangles", epsilon=0.5).table
    """
    schema = data.schema
    name, chosen = choose(STATISTICS, str(statistic).replace("_", "-"), "statistic")
    max_degree = _checked_network(schema, name, MAX_NODES, max_degree)
    if schema.unit.node and not chosen.by_node:
        raise _edge_only(name, [key for key, entry in STATISTICS.items() if entry.by_node])
    if not isinstance(confidence, float) or not 0 < confidence <= 0.999999:
        raise InputError("confidence must be above 0 and at most 0.999999, such as 0.95.")
    options = Options(confidence, _checked_top(schema, name, top))

    def run(meter: Meter, rows: Rows) -> Output:
        output = chosen.measure(meter, Network.of(rows, max_degree), options)
        return Output(output.table, output.details | {"confidence": confidence})

    def expected_error(allowance: Allowance) -> dict[str, Any]:
        if schema.unit.node or chosen.error_bound is None:
            return {}
        return {"bound": chosen.error_bound(allowance, schema.max_rows, options)}

    plan = Procedure(
        result=GraphStatistic,
        method=name,
        parameters={"top": options.top or None, "max_degree": max_degree, "confidence": confidence},
        columns=[*chosen.columns, "low", "high"],
        run=run,
        expected_error=expected_error,
        row_linear=not schema.unit.node,
        needs_records=True,
    )
    return data.release(plan, **terms)


def _checked_network(schema: Schema, name: str, most: int, max_degree: int | None) -> int | None:
    if not 2 <= schema.node_count <= most:
        raise InputError(
            f"{name} takes from 2 to {most:,} nodes, and the schema lists {schema.node_count:,}. "
            "If identifiers are scattered over a wide range, list them as a category's values. "
            "That list is published, so take it from a public register, never from the edges."
        )
    if max_degree is None:
        return None
    if not schema.unit.node:
        raise InputError("max_degree is for a node unit. Edge privacy needs no cap: leave it out.")
    return whole_number(max_degree, "max_degree", 1, MAX_NODES)


def _checked_top(schema: Schema, name: str, top: int | None) -> int:
    if name == "eigenvalues":
        most = min(MAX_EIGENVALUES, schema.node_count)
        return min(_DEFAULT_EIGENVALUES, most) if top is None else whole_number(top, "top", 1, most)
    if top is not None:
        raise InputError(f"top is the number of eigenvalues. Leave it out for {name}.")
    return 0


def _edge_only(name: str, others: list[str]) -> InputError:
    return InputError(
        f"{name} protects single edges, and this data set protects all the edges of a node. "
        f"Nothing was spent. Choose from: {', '.join(others)}."
    )
