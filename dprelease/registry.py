"""The one list of release families. It imports none of them until one is asked for."""

import importlib
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Family:
    """Where one kind of release is declared, and what users call it.

    A ledger stores only `name`, so it can never choose a module to import.
    """

    name: str
    package: str
    request_class: str  # in the package's `request` module
    summary: str  # here, so that `dprelease --help` loads no family
    _: KW_ONLY
    command: str | None = None  # such as "release histogram"
    noun: str = ""  # in sentences; by default its name
    title: str = ""  # in plans and in `dprelease methods`; by default its name
    in_plans: bool = True
    has_methods: bool = True  # a table of its own, for `dprelease methods`

    def __post_init__(self) -> None:
        for key in ("noun", "title"):
            object.__setattr__(self, key, getattr(self, key) or self.name)

    def module(self, name: str) -> Any:
        """One of the modules that every family has, such as `plot` or `evaluation`."""
        return importlib.import_module(f"{self.package}.{name}")

    @property
    def request(self) -> Any:
        """Its subclass of `dprelease.family.Request`."""
        return getattr(self.module("request"), self.request_class)


FAMILIES: dict[str, Family] = {}


def add_family(*families: Family) -> None:
    """Make families known to the command line, plans, `show`, `evaluate` and `methods`."""
    FAMILIES.update({family.name: family for family in families})


_RELEASES = "dprelease.releases"

add_family(
    Family(
        "query",
        f"{_RELEASES}.queries",
        "QueryRequest",
        "Answer a SQL query, with an interval for each figure.",
        command="query",
    ),
    Family(
        "query-bounds",
        f"{_RELEASES}.queries",
        "BoundsRequest",
        "Find `min` and `max` privately, for numbers whose schema has none.",
        command="bounds",
        noun="bounds",
        has_methods=False,
        in_plans=False,
    ),
    Family(
        "histogram",
        f"{_RELEASES}.histogram",
        "HistogramRequest",
        "Noisy counts over one or more columns.",
        command="release histogram",
    ),
    Family(
        "tables",
        f"{_RELEASES}.tables",
        "TablesRequest",
        "A set of tables that add up, as CSV files or one workbook.",
        command="release tables",
        noun="table set",
    ),
    Family(
        "spatial",
        f"{_RELEASES}.spatial",
        "SpatialRequest",
        "A map of noisy counts in boxes.",
        command="release spatial",
        noun="map",
    ),
    Family(
        "series",
        f"{_RELEASES}.series",
        "SeriesRequest",
        "Noisy counts or sums for each step of time.",
        command="release series",
    ),
    Family(
        "series-stream",
        f"{_RELEASES}.series",
        "StreamRequest",
        "Pay for every step of a horizon, to publish them one at a time.",
        command="stream open",
        noun="stream",
        has_methods=False,
        in_plans=False,
    ),
    Family(
        "graph",
        f"{_RELEASES}.graph",
        "GraphRequest",
        "A synthetic graph on the schema's nodes, or one figure about the real graph.",
        command="release graph",
        noun="synthetic graph",
    ),
    Family(
        "graph-statistic",
        f"{_RELEASES}.graph",
        "GraphStatisticRequest",
        "One figure about a graph.",
        noun="graph statistic",
    ),
    Family(
        "patterns",
        f"{_RELEASES}.patterns",
        "PatternsRequest",
        "The most frequent itemsets, sequences, subgraphs or places.",
        command="release patterns",
    ),
    Family(
        "synthetic",
        f"{_RELEASES}.synthetic",
        "SyntheticRequest",
        "A table of made-up rows that resembles the real one.",
        command="release synthetic",
        noun="synthetic table",
    ),
    Family(
        "synthetic-linked",
        f"{_RELEASES}.synthetic",
        "LinkedRequest",
        "Made-up linked tables, whose keys join.",
        noun="synthetic database",
        has_methods=False,
        in_plans=False,
    ),
    Family(
        "regression",
        f"{_RELEASES}.regression",
        "RegressionRequest",
        "A linear, logistic or Poisson fit, with standard errors.",
        command="release regression",
    ),
    Family(
        "survival",
        f"{_RELEASES}.survival",
        "SurvivalRequest",
        "Kaplan–Meier curves by group, with bands and medians.",
        command="release survival",
        noun="survival curve",
    ),
    Family(
        "valuation",
        "dprelease.valuation",
        "ValueRequest",
        "What each row or source is worth to a model (Data Shapley).",
        command="value",
        title="value",
    ),
    Family(
        "model",
        "dprelease.models",
        "TrainRequest",
        "A fitted model.",
        title="models",
        in_plans=False,
    ),
)
