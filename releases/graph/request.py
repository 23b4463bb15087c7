"""Check a request against the public schema, and hand it to the data set to be charged and run."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import pandas as pd

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.family import METHOD, Flag, Request, Whole, option, release_function
from dprelease.metering import Allowance, Meter, Rows
from dprelease.release import Output, Procedure, choose
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.options import CONFIDENCE_LEVEL, Confidence
from dprelease.releases.graph.methods import METHODS
from dprelease.releases.graph.methods.statistics import STATISTICS, Options
from dprelease.releases.graph.network import MAX_NODES, Network
from dprelease.releases.graph.result import Graph, GraphStatistic, end_names, node_labels
from dprelease.releases.graph.trusted.structure import simple_edges
from dprelease.schema import Schema

T = TypeVar("T")

MAX_EIGENVALUES = 50
_DEFAULT_EIGENVALUES = 5
_STATISTIC = "One of edges, degree-histogram, degree-sequence, triangles and eigenvalues."
_TOP = f"How many of the largest eigenvalues. Default: {_DEFAULT_EIGENVALUES}."
_NODE_NOTE = (
    "Under node privacy only the edge count and the degree distribution follow the data. "
    "Degrees and neighbours are given to the nodes at random."
)


class _NetworkRequest(Request[T]):
    max_degree: Annotated[int | None, Whole(1, MAX_NODES)] = option(
        "Node privacy's cap on degrees. Default: a private choice.", default=None
    )

    def check_network(self, name: str, most_nodes: int = MAX_NODES) -> None:
        schema = self.data.schema
        if not 2 <= schema.node_count <= most_nodes:
            raise InputError(
                f"{name} takes from 2 to {most_nodes:,} nodes, and the schema lists "
                f"{schema.node_count:,}. If identifiers are scattered over a wide range, list "
                "them as a category's values."
            )
        if self.max_degree is not None and not schema.unit.node:
            raise InputError(
                "max_degree is for a node unit. Edge privacy needs no cap: leave it out."
            )
        by_node = [key for key, method in self.methods.items() if "node" in method.units]
        if schema.unit.node and name not in by_node:
            raise InputError(
                f"{name} protects single edges, and this data set protects all the edges of a "
                f"node. Nothing was spent. Choose from: {', '.join(by_node)}."
            )


class GraphRequest(_NetworkRequest[Graph]):
    """A synthetic graph on the schema's nodes. A node unit takes auto, dk and dk1 only.

    Examples
    --------
    >>> releases.graph(friends, epsilon=1).to_networkx()
    """

    result = Graph
    methods = METHODS

    method: str = option(METHOD, default="auto", flag=Flag("M"))

    @classmethod
    def for_command(cls) -> type["GraphCommand"]:
        return GraphCommand

    def procedure(self) -> Procedure[Graph]:
        schema = self.data.schema
        name, method = choose(METHODS, self.method)
        self.check_network(name, method.traits.max_nodes)
        synthesize = (schema.unit.node and method.traits.by_node) or method.run
        ends = end_names(schema)

        def run(meter: Meter, rows: Rows) -> Output:
            pairs = synthesize(meter, Network.of(rows, self.max_degree))
            edges = simple_edges(pairs, schema.node_count)
            table = {end: node_labels(schema, edges[:, i]) for i, end in enumerate(ends)}
            notes = [_NODE_NOTE] if schema.unit.node else []
            details = {"nodes": schema.node_count, "edges": len(edges), "notes": notes}
            return Output(pd.DataFrame(table), details)

        return Procedure(
            result=Graph,
            method=name,
            parameters=self.parameters(max_degree=self.max_degree),
            columns=ends,
            run=run,
            row_linear=not schema.unit.node,
            needs_records=True,
        )


class GraphStatisticRequest(_NetworkRequest[GraphStatistic]):
    """One figure about the graph, with its interval. A node unit takes the first three only.

    Examples
    --------
    >>> releases.graph_statistic(friends, "triangles", epsilon=0.5).table
    """

    result = GraphStatistic
    methods = STATISTICS
    evaluation = "compare_statistic"

    statistic: str = option(_STATISTIC, kw_only=False, recorded=False)  # it is the `method`
    top: Annotated[int | None, Whole(1, MAX_EIGENVALUES)] = option(_TOP, default=None)
    confidence: Confidence = option(CONFIDENCE_LEVEL, default=CONFIDENCE)

    def procedure(self) -> Procedure[GraphStatistic]:
        schema = self.data.schema
        name, method = choose(STATISTICS, self.statistic.replace("_", "-"), "statistic")
        self.check_network(name)
        options = Options(self.confidence, _checked_top(schema, name, self.top))

        def run(meter: Meter, rows: Rows) -> Output:
            output = method.run(meter, Network.of(rows, self.max_degree), options)
            return Output(output.table, output.details | {"confidence": self.confidence})

        def expected_error(allowance: Allowance) -> dict[str, Any]:
            if schema.unit.node or method.traits.error_bound is None:
                return {}
            return {"bound": method.traits.error_bound(allowance, schema.max_rows, options)}

        return Procedure(
            result=GraphStatistic,
            method=name,
            parameters=self.parameters(
                top=options.top or None, max_degree=self.max_degree, confidence=self.confidence
            ),
            columns=[*method.traits.columns, "low", "high"],
            run=run,
            expected_error=expected_error,
            row_linear=not schema.unit.node,
            needs_records=True,
        )


graph = release_function("graph", GraphRequest)
graph_statistic = release_function("graph_statistic", GraphStatisticRequest)


class GraphCommand(GraphRequest):
    """One command serves both requests."""

    statistic: str | None = option(f"Release a figure instead. {_STATISTIC}", default=None)
    top: int | None = option(_TOP, default=None)
    confidence: float | None = option(f"{CONFIDENCE_LEVEL} Default: {CONFIDENCE}.", default=None)

    def check_output(self, path: Path) -> None:
        (Graph if self.statistic is None else GraphStatistic).check_output(path)

    def release(self) -> Any:
        if self.statistic is None:
            if self.top is not None or self.confidence is not None:
                raise InputError("--top and --confidence go with --statistic.")
            return super().release()
        if self.method.strip().lower() != "auto":
            raise InputError("--method makes a graph and --statistic a figure. Give one of them.")
        given = {key: getattr(self, key) for key in self.model_fields_set - {"method"}}
        return GraphStatisticRequest.of(given).release()


def _checked_top(schema: Schema, name: str, top: int | None) -> int:
    if name == "eigenvalues":
        most = min(MAX_EIGENVALUES, schema.node_count)
        return min(_DEFAULT_EIGENVALUES, most) if top is None else whole_number(top, "top", 1, most)
    if top is not None:
        raise InputError(f"top is the number of eigenvalues. Leave it out for {name}.")
    return 0
