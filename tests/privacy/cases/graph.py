from functools import partial

from dprelease import releases
from dprelease.releases.graph import METHODS, STATISTICS
from tests.privacy.case import Case

ENDS = ["a", "b"]
UNITS = {"edge": {"edge": ENDS}, "edges": {"edge": ENDS, "max_rows": 2}, "node": {"node": ENDS}}
# Enough edges beyond the nodes that vary for `auto` and `hrg` to look for communities.
CLIQUE = [{"a": a, "b": b} for b in range(12, 30) for a in range(12, b)]
COMPLETE = [{"a": a, "b": b} for b in range(8) for a in range(b)]


def case(name, unit, release, covers, *, nodes=8, **options):
    node = {"type": "integer", "min": 0, "max": nodes - 1}
    return Case(
        name=f"graph/{name}/{unit}",
        schema={"unit": UNITS[unit], "columns": dict.fromkeys(ENDS, node)},
        release=release,
        covers=covers,
        where="b <> 5" if unit == "edges" else None,
        **options,
    )


def method_case(name, unit, **options):
    return case(name, unit, partial(releases.graph, method=name), (METHODS, name), **options)


def statistic_case(name, unit, *, max_degree=None, **options):
    release = partial(releases.graph_statistic, statistic=name, max_degree=max_degree)
    label = f"{name}-capped" if max_degree else name
    return case(label, unit, release, (STATISTICS, name), **options)


CASES = [
    *(method_case(name, "edge", nodes=30, background=CLIQUE) for name in METHODS),
    method_case("auto", "edges"),
    method_case("auto", "node"),  # `dk` and `dk1` are the same function under this unit
    # With 60 nodes triangles go by the ladder, and with 8 by plain noise.
    *(statistic_case(name, "edge", nodes=60 if name == "triangles" else 8) for name in STATISTICS),
    statistic_case("triangles", "edges"),
    # Only in a complete graph does an edge close a triangle with every other node.
    case(
        "triangles-complete",
        "edge",
        partial(releases.graph_statistic, statistic="triangles"),
        covers=None,
        background=COMPLETE,
    ),
    statistic_case("degree-sequence", "node"),
    statistic_case("edges", "node"),
    statistic_case("degree-histogram", "node", max_degree=3),
    statistic_case("edges", "node", max_degree=3),
]
