"""Graph releases as users hold them."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease.printing import printable
from dprelease.release import Release
from dprelease.schema import Schema
from dprelease.schema.values import decode

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def node_labels(schema: Schema, numbers: NDArray[np.int64]) -> pd.Series:
    """The schema's names for nodes that are numbered from 0."""
    column: Any = schema.column(end_names(schema)[0])
    return decode(column, numbers + column.low)


def end_names(schema: Schema) -> list[str]:
    return [schema.column(name).name for name in schema.unit.ends or ()]


def _to_graphml(release: "Graph") -> bytes:
    buffer = io.BytesIO()
    nx.write_graphml(nx.relabel_nodes(release.to_networkx(), lambda n: printable(str(n))), buffer)
    return buffer.getvalue()


class Graph(Release, family="graph"):
    """A synthetic graph. `table` has each undirected edge once, in the schema's two columns."""

    formats: ClassVar[dict[str, Callable[[Any], bytes]]] = {
        **Release.formats,
        ".graphml": _to_graphml,
    }

    def to_networkx(self) -> "nx.Graph":
        """The graph on all the schema's nodes, isolated ones included."""
        graph = nx.empty_graph(node_labels(self.schema, np.arange(self.schema.node_count)).tolist())
        graph.add_edges_from(zip(*(self.table[end].tolist() for end in self.table), strict=True))
        return graph

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.graph.plot import draw_graph

        draw_graph(figure, self)


class GraphStatistic(Release, family="graph-statistic"):
    """A figure about the real graph. `table` ends in `low` and `high`, its interval."""

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.graph.plot import draw_statistic

        draw_statistic(figure, self)
