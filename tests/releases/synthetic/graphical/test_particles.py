"""The model of weighted rows agrees with the exact one, and thinning keeps marginals."""

import itertools

import numpy as np
import pytest

from dprelease.releases.synthetic.graphical.model import GraphicalModel, Marginal
from dprelease.releases.synthetic.graphical.particles import ParticleModel
from dprelease.releases.synthetic.graphical.pool import Chains
from dprelease.releases.synthetic.graphical.thinning import thinned
from dprelease.releases.synthetic.trusted.coded import CodedRows
from dprelease.releases.synthetic.trusted.domain import Domain

DOMAIN = Domain([[np.array([0, 0, 1, 1]), np.arange(4)]] * 3)
EVERY = np.array(list(itertools.product(range(4), repeat=3))).T
SCOPES = [((0, 1),), ((1, 1),), ((2, 1),), ((0, 1), (1, 0)), ((1, 1), (2, 1)), ((0, 0), (2, 1))]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def distance(codes, exact):
    counts = CodedRows(DOMAIN, codes).count(DOMAIN.finest(range(3)))
    return np.abs(counts / counts.sum() - exact).sum() / 2


def field(random):
    tables = [random.normal(0, 0.7, DOMAIN.cells(scope)) for scope in SCOPES]
    weights = np.exp(sum(t[DOMAIN.locate(EVERY, s)] for s, t in zip(SCOPES, tables, strict=True)))
    return np.concatenate(tables), weights / weights.sum()


def test_sweeps_reach_the_distribution_of_the_potentials(random):
    potentials, exact = field(random)
    chains = Chains(DOMAIN, np.zeros((3, 20_000), dtype=int))
    chains.extend(SCOPES)
    for _ in range(40):
        chains.sweep(potentials, random)
    assert distance(chains.codes, exact) < 0.03
    assert (chains.cells == [DOMAIN.locate(chains.codes, scope) for scope in SCOPES]).all()


def test_exact_marginals_give_back_their_distribution_less_what_is_ruled_out(random):
    _, exact = field(random)
    banned = np.arange(16) == 5
    exact = np.where(banned[DOMAIN.locate(EVERY, SCOPES[4])], 0, exact)
    exact /= exact.sum()
    start = GraphicalModel(DOMAIN, 8000, dict.fromkeys(SCOPES[:3], np.zeros(4)))
    seen = [Marginal(s, np.bincount(DOMAIN.locate(EVERY, s), 8000 * exact), 1e-6) for s in SCOPES]
    for marginal in seen[:4]:
        start.observe(marginal)
    model = ParticleModel(start, random)
    model.rule_out(SCOPES[4], banned)
    for marginal in seen[4:]:
        model.observe(marginal)
    pool = model.fit()
    for count in (8000, 70_000):
        codes = pool.sample(count, random)
        assert codes.shape == (3, count)
        assert distance(codes, exact) < 0.025
        assert not banned[DOMAIN.locate(codes, SCOPES[4])].any()


def test_thinned_rows_have_the_pairs_of_all_the_rows(random):
    codes = random.integers(0, 4, (3, 16_000))
    kept, pair = thinned(DOMAIN, codes, 2, random), DOMAIN.finest([0, 2])
    assert kept.shape == (3, 4000)
    # A random quarter would be out by about 14 in each cell.
    gaps = CodedRows(DOMAIN, kept).count(pair) - CodedRows(DOMAIN, codes).count(pair) / 4
    assert np.abs(gaps).max() < 4
