"""Every method with its guarantee, and all trusted code, read from where they are declared."""

import dataclasses
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from dprelease import family as contract
from dprelease.errors import InputError
from dprelease.metering import TRUSTED, Sensitivity
from dprelease.release import choose

PURE = "pure DP"
EITHER = "pure DP, or uses delta"
NEEDS_DELTA = "DP, needs delta"
JOINT = "pure DP by group, joint DP by row"
LOCAL = "local DP"
EXTERNAL = "diffprivlib's own DP"
NOT_PRIVATE = "NOT private"

ANY_UNIT = "any"
_WITH_TRUSTED_CODE = ("dprelease.metering", "dprelease.releases", "dprelease.valuation")


@dataclass(frozen=True)
class Method:
    family: str
    method: str
    guarantee: str
    units: str
    summary: str


class Family(NamedTuple):
    """`terms(name, entry)` gives a method's guarantee and the units that it protects."""

    module: str
    table: str | tuple[str, ...] = "METHODS"  # or the names of functions that stand alone
    terms: Callable[[str, Any], tuple[str, str]] = lambda name, entry: (PURE, ANY_UNIT)

    def entries(self) -> Mapping[Any, Any]:
        module = importlib.import_module(f"dprelease.{self.module}")
        if isinstance(self.table, str):
            return dict(getattr(module, self.table))
        return {name: getattr(module, name) for name in self.table}


def _query_terms(name: str, entry: Any) -> tuple[str, str]:
    return {(False,): PURE, (True,): NEEDS_DELTA}.get(entry.gaussian, EITHER), ANY_UNIT


def _series_terms(name: str, entry: Any) -> tuple[str, str]:
    return EITHER if name == "auto" else PURE, ANY_UNIT


def _graph_terms(name: str, entry: Any) -> tuple[str, str]:
    return PURE, "edge, node" if entry.by_node else "edge"


def _always(guarantee: str, units: str = ANY_UNIT) -> Callable[[str, Any], tuple[str, str]]:
    return lambda name, entry: (guarantee, units)


FAMILIES = {
    "query": Family("releases.queries.api", terms=_query_terms),
    "query-tools": Family("releases.queries", ("bounds", "sparse_vector", "median_mechanism")),
    "histogram": Family("releases.histogram.methods"),
    "spatial": Family("releases.spatial.methods"),
    "series": Family("releases.series.methods", terms=_series_terms),
    "graph": Family("releases.graph.methods", terms=_graph_terms),
    "graph-statistic": Family("releases.graph.methods.statistics", "STATISTICS", _graph_terms),
    "patterns": Family("releases.patterns.methods", terms=_always(PURE, "column")),
    "synthetic": Family("releases.synthetic.methods", terms=_always(EITHER)),
    "value": Family("valuation.methods", terms=_always(JOINT)),
    "randomize": Family("local", ("randomize",), _always(LOCAL, "row")),
    "models": Family("models.vetting", "NEEDED", _always(EXTERNAL, "row")),
    "anonymize": Family("disclosure.anonymization", terms=_always(NOT_PRIVATE, "none")),
}


def methods(family: str | None = None) -> list[Method]:
    """Those of one family, or of all that are installed."""
    if family is not None:
        return list(_methods_of(*choose(FAMILIES, family, "family")))
    found: list[Method] = []
    for name, each in FAMILIES.items():
        try:
            found += _methods_of(name, each)
        except InputError as missing_extra:
            found.append(Method(name, "", *each.terms("", None), str(missing_extra)))
    return found


def _methods_of(name: str, family: Family) -> Iterator[Method]:
    for key, entry in family.entries().items():
        if isinstance(entry, contract.Method):  # TRANSITION
            yield Method(name, key, entry.guarantee, entry.units, entry.summary)
            continue
        if isinstance(key, type):
            method, summary = key.__name__, f"{key.__name__}, bounded by the schema."
        else:
            method, summary = key, getattr(entry, "summary", None) or _first_paragraph(entry)
        yield Method(name, method, *family.terms(method, entry), summary)


@dataclass(frozen=True)
class TrustedFunction:
    """`bound` is for one record. `argument` is the start of its docstring, which proves that."""

    function: str
    kind: str
    bound: str
    argument: str


def trusted_functions() -> list[TrustedFunction]:
    """Every function that sees private values on behalf of a method."""
    for name in _WITH_TRUSTED_CODE:
        package = importlib.import_module(name)
        for module in pkgutil.walk_packages(package.__path__, f"{name}."):
            importlib.import_module(module.name)
    return [
        TrustedFunction(name, entry.kind, _spelled(entry.bound), _first_paragraph(entry.function))
        for name, entry in sorted(TRUSTED.items())
        if name.startswith("dprelease.")
    ]


def _spelled(bound: Any) -> str:
    if bound is None:
        return "the mechanism's own cost"
    if callable(bound):
        return f"a function of {', '.join(inspect.signature(bound).parameters)}"
    if not isinstance(bound, Sensitivity):
        return f"stability {bound}"
    declared = dataclasses.asdict(bound)
    monotone = ["monotone"] * declared.pop("monotone")
    return ", ".join([f"{norm} {n}" for norm, n in declared.items() if n is not None] + monotone)


def _first_paragraph(function: Any) -> str:
    return " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
