"""networkx graphs and GraphML files, as tables of edges."""

import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dprelease.errors import InputError


def is_graph(source: Any) -> bool:
    if isinstance(source, Path):
        return source.name.lower().endswith((".graphml", ".graphml.gz"))
    return "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph)


def edge_frame(source: Any, ends: Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each edge: its two ends, then its attributes."""
    one, other = ends or ("source", "target")
    graph = _read_graphml(source) if isinstance(source, Path) else source
    rows = [{**attributes, one: u, other: v} for u, v, attributes in graph.edges(data=True)]
    names = dict.fromkeys([one, other, *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(names), dtype=object)


def _read_graphml(path: Path) -> Any:
    import networkx as nx

    try:
        with warnings.catch_warnings(action="ignore"):  # they would tell of single elements
            return nx.read_graphml(path)
    except (SyntaxError, ValueError, KeyError, EOFError, nx.NetworkXError) as error:
        raise InputError(f"{path} is not valid GraphML: {error}") from None
