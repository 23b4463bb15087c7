"""The engine against brute force, on domains small enough to list."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dprelease.releases.synthetic.graphical.growth import Growth
from dprelease.releases.synthetic.graphical.junction import JunctionTree, model_cells
from dprelease.releases.synthetic.graphical.model import GraphicalModel, Marginal
from dprelease.releases.synthetic.graphical.network import draw_cells, stratified
from dprelease.releases.synthetic.trusted.coded import CodedRows
from dprelease.releases.synthetic.trusted.domain import Domain

LADDER = [np.array([1, 0, 0, 1, 0]), np.array([2, 0, 1, 2, 0]), np.arange(5)]
DOMAIN = Domain([LADDER, [np.arange(2)], LADDER, [np.arange(1)], LADDER])
EVERY_ROW = np.array(list(itertools.product(*(range(sizes[-1]) for sizes in DOMAIN.sizes)))).T

scopes = st.dictionaries(st.integers(0, 4), st.integers(0, 2), min_size=1, max_size=3).map(
    lambda levels: tuple((c, n % len(DOMAIN.levels[c])) for c, n in sorted(levels.items()))
)


def joint(chosen, tables):
    logs = sum(t[DOMAIN.locate(EVERY_ROW, s)] for s, t in zip(chosen, tables, strict=True))
    return np.exp(logs) / np.exp(logs).sum()


def margin(probabilities, scope):
    return np.bincount(DOMAIN.locate(EVERY_ROW, scope), probabilities)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(scopes, min_size=1, max_size=7))
def test_marginals_equal_brute_force_with_loops_levels_and_separate_parts(chosen):
    random = np.random.default_rng(0)
    tables = [random.normal(size=DOMAIN.cells(scope)) * 2 for scope in chosen]
    expected = np.concatenate([margin(joint(chosen, tables), scope) for scope in chosen])
    found = JunctionTree(DOMAIN, chosen).marginals(np.concatenate(tables))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_potentials_that_contradict_each_other_still_give_probabilities():
    chosen = [((0, 0), (1, 0)), ((1, 0), (2, 0))]
    potentials = np.array([0, -900, 0, -900, -900, -900, 0, 0], dtype=float)
    found = JunctionTree(DOMAIN, chosen).marginals(potentials)
    np.testing.assert_allclose(found.reshape(2, 4).sum(axis=1), 1)


def test_coarse_scopes_keep_a_loop_of_wide_columns_small():
    wide = [np.arange(1000) // 250, np.arange(1000)]
    loop = [((a, 0), (b, 0)) for a, b in itertools.combinations(range(3), 2)]
    assert model_cells(Domain([wide] * 3), loop) == 3000 + 4**3 + 4**2 + 4


def test_growth_is_nothing_for_a_held_scope_and_most_for_one_that_closes_a_long_loop():
    chain = [((c, 0), (c + 1, 0)) for c in range(7)]
    growth = Growth(Domain([[np.arange(10)]] * 8), chain)
    assert growth.estimate(chain[3]) == 0
    assert 0 < growth.estimate(((0, 0), (2, 0))) < growth.estimate(((0, 0), (7, 0)))


def fitted(chosen, seed):
    random = np.random.default_rng(seed)
    truth = joint(chosen, [random.normal(size=DOMAIN.cells(scope)) for scope in chosen])
    model = GraphicalModel(DOMAIN, 1e6, {})
    for scope in chosen:
        model.observe(Marginal(scope, margin(truth, scope) * 1e6, 1.0))
    return truth, model.fit()


def test_samples_match_the_model_in_measured_and_other_marginals():
    loop = [((0, 2), (1, 0)), ((1, 0), (2, 1)), ((2, 2), (4, 0)), ((0, 1), (4, 1))]
    truth, network = fitted(loop, seed=1)
    sample = CodedRows(DOMAIN, network.sample(100_000, np.random.default_rng(2)))
    for scope in [*loop, DOMAIN.finest([0, 2]), DOMAIN.finest([1, 4])]:
        np.testing.assert_allclose(sample.count(scope) / 100_000, margin(truth, scope), atol=0.002)


def test_columns_that_are_independent_given_a_third_stay_so():
    _, network = fitted([DOMAIN.finest([0, 1]), DOMAIN.finest([1, 2])], seed=3)
    sample = CodedRows(DOMAIN, network.sample(50_000, np.random.default_rng(4)))
    table = sample.count(DOMAIN.finest([0, 1, 2])).reshape(5, 2, 5)
    expected = np.einsum("ab,bc,b->abc", table.sum(2), table.sum(0), 1 / table.sum((0, 2)))
    assert ((table - expected) ** 2 / expected).sum() < 70  # chi-square, 32 degrees: p < 1e-3


def test_repeated_measurements_are_averaged_by_their_precision():
    model = GraphicalModel(DOMAIN, 1000, {})
    model.observe(Marginal(((1, 0),), np.array([200.0, 800]), 1))
    model.observe(Marginal(((1, 0),), np.array([600.0, 400]), 3))
    sample = model.fit().sample(10_000, np.random.default_rng(0))
    assert sample[1].mean() == pytest.approx(0.7, abs=0.01)


def test_stratified_numbers_fill_every_run_and_two_calls_are_unrelated():
    random = np.random.default_rng(5)
    one, other = stratified(8192, random), stratified(8192, random)
    assert (np.sort((one * 16).astype(int).reshape(-1, 16)) == np.arange(16)).all()
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.05
    assert [len(stratified(count, random)) for count in (0, 1, 3)] == [0, 1, 3]


def test_cells_are_drawn_from_their_own_group_even_at_the_ends_of_the_interval():
    weights, group_of = np.array([1.0, 0, 3, 0]), np.array([0, 1, 0, 1])
    uniform = np.array([0, 0.3, 1 - 1e-17, 0, 1 - 1e-17])
    assert draw_cells(weights, group_of, np.array([0, 0, 0, 1, 1]), uniform).tolist() == [
        0,
        2,
        2,
        1,
        3,
    ]


def test_counts_summed_from_a_finer_table_equal_those_counted_directly():
    weights = np.arange(EVERY_ROW.shape[1]) + 2**50
    remembering = CodedRows(DOMAIN, EVERY_ROW, weights)
    remembering.count(DOMAIN.finest([0, 2]))
    coarse = ((0, 1), (2, 0))
    assert (remembering.count(coarse) == CodedRows(DOMAIN, EVERY_ROW, weights).count(coarse)).all()
