"""Intervals hold where selection, clipping and truncation bias the supports."""

import numpy as np
import pandas as pd
import pytest

from dprelease import releases
from tests.releases.patterns import test_itemsets, test_places, test_subgraphs

RUNS = 10


def coverage(data, kind, truth, **options):
    held = []
    for seed in range(RUNS):
        release = releases.patterns(data, kind, seed=seed, **options)
        exact = pd.Series(map(truth, release.patterns), dtype=float)
        held += list(exact.between(release.table["low"], release.table["high"]))
    assert held
    return np.mean(held)


@pytest.mark.parametrize("method", ["auto", "privbasis", "noisecut"])
@pytest.mark.parametrize("epsilon", [0.05, 1])
def test_itemsets_that_only_large_baskets_hold(register, method, epsilon):
    held = test_itemsets.shopping(1500)
    held.iloc[:150, 18:] = True
    data = register(test_itemsets.rows_of(held), test_itemsets.LISTED)
    asked = {"method": method, "epsilon": epsilon, "top": 15}
    assert coverage(data, "itemsets", lambda items: held[items].all(axis=1).sum(), **asked) >= 0.89


@pytest.mark.parametrize(
    ("match", "options"),
    [("substrings", {"method": "two-phase", "truncate": 3}), ("substrings", {}), ("prefixes", {})],
)
def test_runs_that_come_late(register, match, options):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("abcd"), 12)) for _ in range(400)]
    rows = [(who, at, item) for who, text in enumerate(texts) for at, item in enumerate(text)]
    columns = {"position": {"type": "integer"}, "item": {"type": "category", "values": [*"abcd"]}}
    data = register(pd.DataFrame(rows, columns=["who", *columns]), columns)
    holds = str.startswith if match == "prefixes" else str.__contains__

    def truth(run):
        return sum(holds(text, "".join(run)) for text in texts)

    assert coverage(data, "sequences", truth, match=match, top=10, epsilon=1, **options) >= 0.89


def test_subgraphs_of_too_few_graphs(register):
    chain = [(at, at + 1, "C", "C") for at in range(4)]
    data = register(test_subgraphs.long_table([chain] * 100), test_subgraphs.COLUMNS)
    held = test_subgraphs.shapes_in(chain, 4)

    def truth(edges):
        return 100 * (test_subgraphs.spelling(edges) in held)

    assert coverage(data, "subgraphs", truth, top=20, max_length=4, epsilon=0.2) >= 0.89


@pytest.mark.parametrize("method", ["auto", "quadtree", "ild"])
def test_a_place_with_faint_outskirts(register, method):
    spots = np.random.default_rng(0).normal(test_places.PARK, [0.003, 0.002], (900, 2))
    data = register(test_places.tracks(*([(spot, 30)] for spot in spots)), test_places.TOWN)
    asked = {"method": method, "epsilon": 2, "top": 1}
    assert coverage(data, "places", lambda _: len(spots), **asked) >= 0.89


def test_a_place_that_noise_splits_in_two(register):
    spots = [(10.05, 50.05 + cell * 200 / 111_195) for cell in [0] * 300 + [1] + [2] * 200]
    data = register(test_places.tracks(*([(spot, 30)] for spot in spots)), test_places.TOWN)
    assert coverage(data, "places", lambda _: len(spots), epsilon=2, top=2) >= 0.89


@pytest.mark.parametrize("method", ["auto", "noisecut"])
def test_more_confidence_is_wider_and_is_recorded(register, method):
    data = register(test_itemsets.rows_of(test_itemsets.shopping(500)), test_itemsets.LISTED)
    usual, sure = (
        releases.patterns(data, top=5, method=method, epsilon=1, seed=0, **options).record["error"]
        for options in ({}, {"confidence": 0.999})
    )
    assert (usual["confidence"], sure["confidence"]) == (0.95, 0.999)
    assert sure["bound"] > usual["bound"]
