import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer, r2_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from dprelease import valuation
from dprelease.errors import Error, InputError
from dprelease.valuation.games import ModelGame
from dprelease.valuation.linear import Regression, with_intercept
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Examples
from tests.valuation.reference import brute_force, labelled


def task_of(rows, classes, weights=None):
    train = Examples(
        *labelled(rows, classes=classes), np.ones(rows) if weights is None else weights
    )
    return Task(train, Examples(*labelled(50, classes=classes, seed=1), np.ones(50)), classes)


def logistic(features, labels, weights=None):
    model = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    return model.fit(with_intercept(features), labels, sample_weight=weights)


@pytest.mark.parametrize("scale", [1, 1000])
def test_many_logistic_fits_at_once_match_scikit_learn(scale):
    features, labels = labelled(60)
    features = features * [1, scale, 1]
    weights = np.tri(60)[5::6] * np.random.default_rng(0).uniform(0.5, 3, 60)
    fits = Regression(True, 1.0).fit(with_intercept(features), labels, weights, np.zeros(4))
    expected = [logistic(features, labels, line).coef_[0] for line in weights]
    assert_allclose(fits, expected, atol=1e-3)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_warm_starts_and_rank_one_updates_equal_fitting_afresh(classes):
    random = np.random.default_rng(0)
    game = ModelGame(task_of(70, classes, random.integers(0, 4, 70).astype(float)), Settings())
    order = random.permutation(70)
    afresh = [game.scores(np.argsort(order)[None] <= place)[0] for place in range(70)]
    assert_allclose(np.concatenate(list(game.walk(order))), afresh, atol=1e-4)


@pytest.mark.parametrize(
    "scoring", ["accuracy", "neg_brier_score", "neg_log_loss", "roc_auc", "f1"]
)
def test_built_in_scores_match_scikit_learn(scoring):
    task = task_of(40, 2)
    model = logistic(task.train.features, task.train.labels)
    held = with_intercept(task.validation.features), task.validation.labels
    found = ModelGame(task, Settings(scoring=scoring)).ends()[1]
    assert found == pytest.approx(get_scorer(scoring)(model, *held), abs=1e-4)


def test_tmc_and_loo_equal_brute_force_with_linear_regression():
    train, validation = labelled(5, classes=0), labelled(20, classes=0, seed=1)
    centre = validation[1].mean()

    def utility(members):
        if not members:
            return 0.0
        chosen = list(members)
        model = Ridge(fit_intercept=False)
        model.fit(with_intercept(train[0][chosen]), train[1][chosen] - centre)
        return r2_score(validation[1], model.predict(with_intercept(validation[0])) + centre)

    def values(**options):
        return valuation.of_arrays(train, validation=validation, **options)

    expected = brute_force(utility, 5)
    assert_allclose(values(method="tmc").values, expected, atol=1e-6)
    sampled = values(method="tmc", permutations=400, tolerance=0, truncation=0)
    assert (np.abs(sampled.values - expected) < 4 * sampled.std_errors).all()
    others = [utility(tuple(np.delete(np.arange(5), row))) for row in range(5)]
    assert_allclose(
        values(method="loo").values, utility((*range(5),)) - np.array(others), atol=1e-6
    )


@pytest.mark.parametrize("model", [None, GaussianNB(var_smoothing=0.1)])
def test_groups_are_efficient_and_symmetric_and_an_empty_one_is_worth_nothing(model):
    (features, labels), validation = labelled(30), labelled(40, seed=1)
    chosen = np.r_[0:10, 0:30]
    found = valuation.of_arrays(
        (features[chosen], labels[chosen]),
        validation=validation,
        groups=np.repeat(["a", "twin", "x", "y"], 10),
        weights=np.repeat([1, 1, 2, 0], 10),
        method="tmc",
        model=model,
    ).values
    rows = Examples(features, labels, np.repeat([2.0, 2.0, 0.0], 10))
    game = ModelGame(Task(rows, Examples(*validation, np.ones(40)), 2), Settings(model=model))
    nobody, everybody = game.ends()
    assert found.sum() == pytest.approx(everybody - nobody, abs=1e-4)
    assert_allclose([found[0] - found[1], found[3]], 0, atol=1e-4)


@pytest.mark.parametrize("method", list(valuation.METHODS))
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_every_method_finds_spoilt_labels(method, classes):
    if method == "classwise" and not classes:
        return
    features, labels = labelled(80, classes=classes)
    spoilt = np.arange(80) < 10
    wrong = (labels + 1) % classes if classes else 5 - 2 * (labels - 5)
    found = valuation.of_arrays(
        (features, np.where(spoilt, wrong, labels)),
        validation=labelled(200, classes=classes, seed=1),
        method=method,
        **({"permutations": 40} if valuation.METHODS[method].sampled else {}),
    )
    assert roc_auc_score(spoilt, -found.values) > (0.7 if method == "classwise" else 0.75)


def test_the_learning_rate_search_beats_a_rate_far_too_low_or_high():
    def total(**options):
        return valuation.of_arrays(
            labelled(60), validation=labelled(99, seed=1), method="gradient", **options
        ).values.sum()

    assert total(permutations=20) > 0.01 + max(
        total(permutations=20, learning_rate=rate) for rate in (1e-3, 100)
    )


def test_a_subset_of_one_class_scores_as_always_saying_that_class():
    validation = np.zeros((4, 1)), [1, 1, 1, 0]
    train = [[0.0], [1.0]], [1, 1]
    found = valuation.of_arrays(train, validation=validation, model=LogisticRegression())
    assert_allclose(found.values, (0.75 - 0.5) / 2)


def test_a_subset_that_lacks_a_class_can_be_scored_by_probabilities():
    found = valuation.of_arrays(
        ([[-2.0], [0.0], [2.0]], [0, 1, 2]),
        validation=labelled(30, classes=3, features=1),
        model=LogisticRegression(),
        scoring="neg_log_loss",
    )
    assert np.isfinite(found.values).all()


def test_an_error_of_the_model_is_never_turned_into_a_score():
    common = {"validation": labelled(9, seed=1), "model": KNeighborsClassifier(3)}
    with pytest.raises(ValueError, match="n_neighbors"):
        valuation.of_arrays(labelled(5), **common)
    assert valuation.of_arrays(labelled(5), min_rows=3, **common).values.any()


def test_a_score_that_is_not_a_number_is_an_error():
    with pytest.raises(Error, match="nan"):
        valuation.of_arrays(labelled(4), validation=labelled(4), scoring=lambda *_: np.nan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "owen"}, "no method"),
        ({"method": "knn", "neighbours": 0}, "neighbours must be"),
        ({"method": "knn", "scoring": "f1"}, "its own model"),
        ({"method": "loo", "permutations": 5}, "samples nothing"),
        ({"method": "gradient", "model": GaussianNB()}, "built-in"),
        ({"model": LinearRegression()}, "needs a classifier"),
        ({"scoring": "r2"}, "is a class"),
        ({"scoring": "best"}, "not a scikit-learn scorer"),
        ({"weights": [1, 1, -1, 1]}, "negative weight"),
        ({"groups": [1, 2]}, "one group for each"),
    ],
)
def test_bad_arguments_say_what_is_wrong(options, message):
    with pytest.raises(InputError, match=message):
        valuation.of_arrays(labelled(4), validation=labelled(4), **options)
