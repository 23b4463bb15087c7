"""The ways in which diffprivlib's own models lose more than their epsilon are all closed."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from diffprivlib import models as theirs
from sklearn import decomposition, naive_bayes, preprocessing

import dprelease as dp
from dprelease.mechanisms.cost import exact
from dprelease.models import LedgerAccountant, train, vetting
from dprelease.models.request import TrainRequest
from tests.samples import charges

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

NUMBER = {"type": "float", "min": 0, "max": 1}
KIND = {"type": "category", "values": ["b", "a", "rare"]}
X = np.random.default_rng(0).normal([[0.3, 0.4], [0.7, 0.6]] * 300, [0.05, 0.1]).clip(0, 1)
ROWS = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "kind": ["a", "b"] * 300})
Y = np.arange(600) % 2


def register(ledger, rows=ROWS, name="d", **options):
    columns = {column: KIND if column == "kind" else NUMBER for column in rows}
    schema = dp.Schema.from_dict({"unit": "row", "columns": columns})
    return ledger.register(name, rows, schema, dp.Budget(10**6), **options)


def noise_of(model):
    return sum(exact(each["epsilon"]) * each["times"] for each in model.record["noise"])


def test_an_empty_cluster_gets_noise_too(ledger):
    data = register(ledger, ROWS.assign(x=0.0, z=0.0))
    train(data, theirs.KMeans(4), features=["x", "z"], epsilon=0.1, name="m")
    answers = [each for each in ledger.measurements("m") if np.shape(each["answer"]) == (4, 3)]
    assert len(answers) >= 2
    assert all(np.any(line) for each in answers for line in each["answer"])


def test_k_means_on_fifty_features_spends_its_epsilon_and_no_more(ledger):
    rows = pd.DataFrame(np.random.default_rng(0).random((50, 50))).add_prefix("x")
    model = train(register(ledger, rows), theirs.KMeans(2), features=list(rows), epsilon=1)
    assert noise_of(model) == 1


def test_a_forest_does_not_depend_on_the_order_of_rows(ledger):
    forests = [
        train(
            register(ledger, rows, name, public=True),
            theirs.RandomForestClassifier(random_state=0),
            features=["x", "z"],
            target="kind",
            epsilon=1,
        ).estimator
        for name, rows in {"one": ROWS, "other": ROWS.sort_values("kind")}.items()
    ]
    assert (forests[0].predict_proba(X) == forests[1].predict_proba(X)).all()


@pytest.mark.parametrize("kind", [theirs.LogisticRegression, theirs.GaussianNB])
def test_classes_come_from_the_schema(ledger, kind):
    for name, rows in {"two": ROWS, "one": ROWS[::2], "none": ROWS[:0]}.items():
        data = register(ledger, rows, name)
        model = train(data, kind(), features=["x"], target="kind", epsilon=0.01)
        assert model.estimator.classes_.tolist() == ["a", "b", "rare"]
        assert not charges(ledger)[-1]["external"]


@pytest.mark.parametrize(
    "make",
    [
        lambda **o: theirs.LogisticRegression(data_norm=2, **o),
        lambda **o: theirs.GaussianNB(bounds=(0, 1), **o),
    ],
)
def test_one_row_of_your_own_arrays_adds_no_class(ledger, make):
    data = register(ledger, public=True)
    options = {"epsilon": 1, "random_state": 0, "accountant": LedgerAccountant(data)}
    assert make(**options).fit(X, np.append(Y[1:], 2)).classes_.tolist() == [0, 1]
    assert make(**options).fit(X, ROWS["kind"]).classes_.tolist() == ["a", "b", "rare"]
    unlisted = np.where(Y, "high", "low")
    with pytest.raises(dp.InputError, match="classes="):
        make(**options).fit(X, unlisted)
    options["accountant"] = LedgerAccountant(data, classes=["low", "high"])
    assert make(**options | {"epsilon": 100}).fit(X, unlisted).score(X, unlisted) > 0.95


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (theirs.GaussianNB(bounds=(0, 1)), "class_count_"),
        (theirs.StandardScaler(bounds=(0, 1)), "n_samples_seen_"),
        (theirs.PCA(1, bounds=(0, 1), data_norm=2), "n_samples_"),
    ],
)
def test_the_number_of_rows_is_noisy(ledger, model, count):
    accountant = LedgerAccountant(register(ledger, public=True))
    seen = {
        float(
            np.sum(
                getattr(
                    model.set_params(epsilon=0.1, random_state=seed, accountant=accountant).fit(
                        X, Y
                    ),
                    count,
                )
            )
        )
        for seed in range(3)
    }
    assert len(seen) == 3


def test_without_noise_the_models_are_scikit_learns(ledger):
    wide, options = 10 * X - 4, {"epsilon": 10**5, "bounds": (-4, 6)}
    with LedgerAccountant(register(ledger)):
        bayes, scaler = theirs.GaussianNB(**options), theirs.StandardScaler(**options)
        for part in (slice(200), slice(200, None)):
            bayes.partial_fit(wide[part], Y[part], classes=[0, 1])
            scaler.partial_fit(wide[part])
        axes = theirs.PCA(1, data_norm=9, **options)
        assert axes.fit_transform(wide).shape == (600, 1)
        clusters = theirs.KMeans(2, **options)
        labels = clusters.fit_predict(wide)
    pairs = [
        (bayes, naive_bayes.GaussianNB().fit(wide, Y), ["theta_", "var_", "class_prior_"]),
        (scaler, preprocessing.StandardScaler().fit(wide), ["mean_", "scale_"]),
        (axes, decomposition.PCA(1).fit(wide), ["components_", "explained_variance_"]),
    ]
    for ours, exact_model, names in pairs:
        for name in names:
            np.testing.assert_allclose(getattr(ours, name), getattr(exact_model, name), atol=0.02)
    assert abs(np.corrcoef(labels, Y)[0, 1]) > 0.95


@pytest.mark.parametrize(
    "model", [theirs.KMeans(0), theirs.GaussianNB(priors=[1]), theirs.DecisionTreeClassifier(40)]
)
def test_bad_settings_cost_nothing(ledger, model):
    target = None if isinstance(model, theirs.KMeans) else "kind"
    with pytest.raises(dp.InputError):
        train(register(ledger), model, features=["x"], target=target, epsilon=1)
    assert charges(ledger) == []


def test_infinite_bounds_cost_nothing(ledger):
    with LedgerAccountant(register(ledger)), pytest.raises(dp.InputError, match="finite"):
        theirs.GaussianNB(bounds=(-np.inf, np.inf)).fit(X, Y)
    assert charges(ledger) == []


def test_a_pickle_of_k_means_holds_no_exact_figure(ledger):
    model = theirs.KMeans(2, bounds=(0, 1), accountant=LedgerAccountant(register(ledger))).fit(X)
    copy = pickle.loads(pickle.dumps(model))
    assert {"labels_", "inertia_"} <= vars(model).keys() - vars(copy).keys()
    assert (copy.predict(X) == model.labels_).all()


def test_a_model_made_before_the_block_is_said_to_be_unpaid(ledger):
    model = theirs.GaussianNB(bounds=(0, 1))
    with LedgerAccountant(register(ledger)), pytest.warns(dp.PrivacyWarning, match="not pay"):
        model.fit(X, Y)


def test_the_audit_flags_only_models_that_diffprivlib_fitted(ledger, cli, tmp_path):
    def page():
        assert cli("audit", "--html", "audit.html").status == 0
        return (tmp_path / "audit.html").read_text()

    data = register(ledger)
    theirs.KMeans(2, bounds=(0, 1), accountant=LedgerAccountant(data)).fit(X)
    plan = TrainRequest(data=data, estimator=theirs.KMeans(2), features=["x"]).procedure()
    data.release(plan, epsilon=1)
    assert "lost more privacy" not in page()
    data.release(replace(plan, external=True, guarantee=vetting.GUARANTEE), epsilon=1)
    assert "lost more privacy" in page()
