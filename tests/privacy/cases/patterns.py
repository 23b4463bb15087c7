from functools import partial

from dprelease import releases
from dprelease.releases.patterns import METHODS
from tests.privacy.case import Case

ITEM = {"type": "category", "values": ["a", "b", "c", "d"]}
SMALL = {"type": "integer", "min": 0, "max": 3}
ATOM = {"type": "category", "values": ["C", "O"]}
COLUMNS = {
    "itemsets": {"item": ITEM},
    "sequences": {"item": ITEM, "position": {"type": "integer", "min": 0, "max": 9}},
    "subgraphs": {"source": SMALL, "target": SMALL, "source_label": ATOM, "target_label": ATOM},
    "places": {
        "lon": {"type": "float", "min": 0, "max": 0.01},
        "lat": {"type": "float", "min": 0, "max": 0.01},
        "time": {"type": "datetime", "min": "2024-01-01", "max": "2024-01-02"},
    },
}
NAMED_ATOMS = {name: {"type": "text"} for name in ("source_label", "target_label", "bond")}
# Baskets in which items go together, so that `auto` counts a basis.
SHOPPERS = [{"user": 1000 + user, "item": item} for user in range(150) for item in "abc"]


def at_home(random):
    """Few positions, so that some points in a row make a stay."""
    return {"lon": random.choice([0.001, 0.001, 0.009]), "lat": 0.001}


def case(kind, method, label="", *, more=None, delta=0, background=(), **options):
    columns = COLUMNS[kind] | {"shop": SMALL} | (more or {})
    options = ({"max_stays": 2} if kind == "places" else {}) | options
    return Case(
        name=f"patterns/{kind}/{method}{label}",
        schema={"unit": {"column": "user", "max_rows": 5}, "weight": "weight", "columns": columns},
        release=partial(releases.patterns, kind=kind, method=method, **{"top": 4} | options),
        covers=(METHODS, method),
        where=None if background else "shop <> 1",
        row=at_home if kind == "places" else None,
        delta=delta,
        background=[row | {"shop": 0} for row in background],
    )


CASES = [
    *(case(kind, name) for name, method in METHODS.items() for kind in method.traits),
    *(case("places", name, "/one stay", max_stays=1) for name in ("auto", "ild")),
    case("itemsets", "auto", "/basis", top=7, background=SHOPPERS),
    case("itemsets", "auto", "/customers", basket="shop"),
    case("itemsets", "auto", "/found items", more={"item": {"type": "text"}}, delta=1e-3),
    case("sequences", "auto", "/prefixes", match="prefixes"),
    case("sequences", "two-phase", "/prefixes", match="prefixes"),
    case("subgraphs", "auto", "/found labels", more=NAMED_ATOMS, delta=1e-3, edge_label="bond"),
    case("sequences", "two-phase", "/short", truncate=3, basket="shop", max_baskets=2),
]
