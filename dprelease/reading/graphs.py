"""networkx graphs and GraphML files, as tables of edges."""

import gzip
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dprelease.errors import InputError
from dprelease.reading.uncorrected import corrected

Edge = tuple[Any, Any, dict[str, Any]]


def is_graph(source: Any) -> bool:
    if isinstance(source, Path):
        return source.name.lower().endswith((".graphml", ".graphml.gz"))
    return "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph)


def edge_frame(source: Any, ends: Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each edge: its two ends, then its attributes."""
    one, other = ends or ("source", "target")
    if isinstance(source, Path):
        edges, declared = _read_graphml(source)
    else:
        edges = source.edges(data=True)
        declared = source.graph.get("edge_default", {}) if corrected() else {}
    rows = [{**declared, **attributes, one: u, other: v} for u, v, attributes in edges]
    names = dict.fromkeys([one, other, *declared, *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(names), dtype=object)


def _read_graphml(path: Path) -> tuple[list[Edge], dict[str, Any]]:
    """The edges of all its graphs, and the attributes that it declares for them, with defaults.

    networkx drops nested graphs, and lets the order of the nodes decide which end comes first.
    """
    from xml.etree import ElementTree

    try:
        if not corrected():
            import networkx as nx

            with warnings.catch_warnings(action="ignore"):  # they would tell of single elements
                return list(nx.read_graphml(path).edges(data=True)), {}
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            root = ElementTree.parse(file).getroot()
        if root.find("{*}graph") is None or root.find(".//{*}hyperedge") is not None:
            raise ValueError("it needs a graph, whose edges each join two nodes")
        names = {key.get("id"): key.get("attr.name", "") for key in root.findall("{*}key")}
        declared = {
            names[key.get("id")]: key.findtext("{*}default")
            for key in root.findall("{*}key")
            if key.get("for", "all") in ("edge", "all") and names[key.get("id")]
        }
        return list(_edges(root, names)), declared
    except Exception as error:  # XML, gzip and networkx share no narrower class
        raise InputError(f"{path} is not valid GraphML: {error}") from None


def _edges(root: Any, names: dict[str | None, str]) -> Iterator[Edge]:
    for edge in root.iterfind(".//{*}edge"):
        given = {"id": edge.get("id"), "label": edge.findtext(".//{*}EdgeLabel")}  # as yEd has it
        attributes = {name: text for name, text in given.items() if text}
        attributes |= {names[data.get("key")]: data.text for data in edge.findall("{*}data")}
        attributes.pop("", None)
        yield edge.attrib["source"], edge.attrib["target"], attributes
