from itertools import combinations
from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import beta
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

from dprelease import valuation
from dprelease.valuation.games import FunctionGame
from dprelease.valuation.strides import Strides
from tests.valuation.reference import labelled

SCORES = np.random.default_rng(0).normal(size=32)


def utility(members):
    return SCORES[sum(1 << member for member in members)]


@pytest.mark.parametrize(
    ("options", "weight"),
    [
        ({"method": "banzhaf"}, lambda size: 1 / 16),
        ({"method": "beta", "alpha": 4}, lambda size: beta(size + 1, 8 - size) / beta(4, 1)),
        ({"method": "beta", "alpha": 1}, lambda size: 1 / 5 / comb(4, size)),
    ],
)
def test_a_semivalue_equals_its_definition_and_sampling_tends_to_it(options, weight):
    expected = [
        sum(
            weight(size) * (utility((*others, player)) - utility(others))
            for size in range(5)
            for others in combinations({*range(5)} - {player}, size)
        )
        for player in range(5)
    ]
    assert_allclose(valuation.of_game(utility, players=5, **options).values, expected)
    sampled = valuation.of_game(utility, players=5, permutations=400, workers=1, **options)
    assert (np.abs(sampled.values - expected) < 4 * sampled.std_errors).all()


def test_classwise_values_add_up_to_the_accuracy_within_each_class():
    (features, labels), (held, wanted) = labelled(24), labelled(60, seed=1)
    model = GaussianNB(var_smoothing=0.1)
    found = valuation.of_arrays(
        (features, labels),
        validation=(held, wanted),
        method="classwise",
        model=model,
        permutations=5,
    )
    right = model.fit(features, labels).predict(held) == wanted
    assert_allclose(np.bincount(labels, found.values), np.bincount(wanted, right) / 60)


@pytest.mark.parametrize("classes", [0, 2])
def test_data_oob_finds_spoilt_labels_and_groups(classes):
    features, labels = labelled(80, classes=classes)
    spoilt = np.arange(80) < 10
    train = features, np.where(spoilt, 1 - labels if classes else 15 - 2 * labels, labels)
    asked = {"validation": train, "method": "oob", "permutations": 30}
    rows = valuation.of_arrays(train, **asked).values
    assert roc_auc_score(spoilt, -rows) > 0.75
    groups = valuation.of_arrays(train, groups=spoilt, **asked).values
    assert_allclose(groups, [rows[10:].mean(), rows[:10].mean()])


def test_runs_of_players_have_the_mean_of_whole_orders():
    """The score is the members' mean worth, for which the values have a closed form."""
    worth, random = np.linspace(-1, 1, 40), np.random.default_rng(0)
    game = FunctionGame(lambda members: sum(worth[list(members)]) / max(len(members), 1), 40)
    strides = Strides(game, np.ones(40, dtype=bool), worth)
    found = np.mean([strides(random) for _ in range(600)], axis=0)
    harmonic = np.sum(1 / np.arange(1, 41))
    expected = worth * (1 + (harmonic - 1) * 40 / 39) / 40
    assert found @ worth / (expected @ worth) == pytest.approx(1, abs=0.02)
    assert found.sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("kind", "classes"), [(LogisticRegression, 2), (Ridge, 0)])
def test_our_solver_gives_the_values_of_the_estimator_itself(kind, classes):
    asked = {"validation": labelled(50, classes=classes, seed=1), "groups": np.arange(30) ** 2 % 7}
    asked["scoring"] = "neg_brier_score" if classes else "r2"
    ours, theirs = (
        valuation.of_arrays(labelled(30, classes=classes), model=model(), **asked).values
        for model in (kind, type("Unrecognised", (kind,), {}))
    )
    assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "classes"), [(None, 0), (None, 3), (LogisticRegression(), 2), (LinearRegression(), 0)]
)
def test_loo_by_one_step_equals_refitting(model, classes, monkeypatch):
    def values(refitted):
        monkeypatch.setattr("dprelease.valuation.methods.loo._MOST_REFITTED", refitted)
        return valuation.of_arrays(
            labelled(200, classes=classes),
            validation=labelled(50, classes=classes, seed=1),
            method="loo",
            model=model,
            scoring="neg_brier_score" if classes else "r2",
        ).values

    stepped, refitted = values(40), values(200)
    assert np.linalg.norm(stepped - refitted) < (0.02 if classes else 1e-4) * np.linalg.norm(
        refitted
    )
