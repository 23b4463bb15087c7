"""Private SQL, private bounds, and streams of counting queries."""

from dprelease.releases.queries.methods import METHODS
from dprelease.releases.queries.request import bounds, query
from dprelease.releases.queries.result import Bounds, QueryResult
from dprelease.releases.queries.streams import (
    Count,
    MedianStream,
    ThresholdStream,
    median_mechanism,
    sparse_vector,
)

__all__ = [
    "METHODS",
    "Bounds",
    "Count",
    "MedianStream",
    "QueryResult",
    "ThresholdStream",
    "bounds",
    "median_mechanism",
    "query",
    "sparse_vector",
]
