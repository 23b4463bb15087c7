"""Every synthetic method, and the private binning of each kind of column."""

from functools import partial

from dprelease.releases.synthetic import METHODS, synthetic
from tests.privacy.case import USER, Case, table_cases
from tests.privacy.neighbours import WORDS

SEX = {"type": "category", "values": ["F", "M"]}
COLUMNS = {"age": {"type": "integer", "min": 0, "max": 9}, "sex": SEX}
FLAGS = dict.fromkeys("abcd", SEX)
TOWNS = {"town": {"type": "text"}, "sex": SEX}
CROWD = [{"town": town, "sex": "F"} for town in WORDS] * 20
WIDE = {
    "pay": {"type": "float", "min": 0, "max": 5000, "nullable": True},
    "at": {"type": "datetime", "min": "2024-01-01", "max": "2024-01-20"},
}
DAYS = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
STAYS = {"arrive": DAYS | {"nullable": True}, "leave": DAYS | {"nullable": True}}
STAY = {"arrive": "2024-03-04", "leave": "2024-03-06"}
PAIR = {name: {"type": "integer", "min": 0, "max": 2} for name in "ab"}
ALIKE = [{"a": value, "b": value} for value in range(3)] * 80  # enough for rules to be sought


def case(name, columns, *, unit="row", delta=0, background=(), **options):
    return Case(
        name=f"synthetic/{name}",
        schema={"unit": unit, "columns": columns},
        release=partial(synthetic, **options),
        delta=delta,
        background=background,
    )


CASES = [
    *(
        each
        for method in METHODS
        for each in table_cases(
            f"synthetic/{method}",
            COLUMNS,
            partial(synthetic, method=method),
            where="sex = 'F'",
            covers=(METHODS, method),
        )
    ),
    # A row unlike a uniform crowd moves a dependence the most.
    case("privbayes/crowd", FLAGS, background=[dict.fromkeys(FLAGS, "F")] * 60, method="privbayes"),
    case("gaussian", FLAGS, delta=1e-6, method="mst"),
    case("gaussian-products", FLAGS, delta=1e-6, method="pca"),
    case(
        "hints",
        COLUMNS,
        marginals=[["age", "sex"]],
        target="sex",
        impossible=["age < 2 AND sex = 'M'"],
    ),
    case("gaussian-users", FLAGS, unit=USER, delta=1e-6),
    case("text", TOWNS, delta=1e-6, method="independent"),
    case("text-users", TOWNS, unit=USER, delta=1e-6, background=CROWD, method="mst"),
    case("text-any-rows", TOWNS, unit={"max_rows": 3}, delta=1e-6, background=CROWD, method="mst"),
    case(
        "binning",
        WIDE,
        unit=USER,
        background=[{"pay": 1234.5, "at": "2024-01-07 09:30:00"}] * 30,
        method="independent",
    ),
    case("gaps", STAYS, unit=USER, background=[STAY] * 30, method="independent"),
    case("rules", PAIR, background=ALIKE, rows=5),
    case("rules-users", PAIR, unit=USER, background=ALIKE, rows=5),
]
