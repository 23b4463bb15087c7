"""Private values beside exact ones, on data that a fixed, linear summary gets wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import dprelease as dp
from dprelease import valuation

pytestmark = pytest.mark.filterwarnings("ignore::dprelease.PrivacyWarning")

REAL = {"type": "float", "min": -9, "max": 9}
COLOUR = {"type": "category", "values": ["red", "green", "blue"]}


def made(rows, rule, seed, flips=(0,)):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.uniform(-1, 1, rows), "b": random.uniform(-1, 1, rows)})
    frame["colour"] = random.choice(COLOUR["values"], rows)
    frame["source"] = np.arange(rows) % len(flips)
    return frame.assign(y=(rule(frame) ^ (random.random(rows) < np.take(flips, frame.source))) * 1)


def linear(frame):
    return frame.a + frame.b / 2 + (frame.colour == "red") > 0.3


def crossed(frame):
    return frame.a * frame.b > 0


@pytest.fixture
def valuer(ledger):
    def of(train, validation, **changed):
        def whole(name):
            return {"type": "integer", "min": 0, "max": int(train[name].max())}

        columns = {
            "a": REAL,
            "b": REAL,
            "colour": COLOUR,
            "source": whole("source"),
            "y": whole("y"),
        }
        schema = dp.Schema(unit="row", columns=columns | changed)
        data = ledger.register("d", train, schema, dp.Budget(epsilon=10**6), public=True)

        def value(epsilon=None, by="source", seed=0, **options):
            terms = {"epsilon": epsilon, "seed": seed} if epsilon else {"not_private": True}
            asked = {"target": "y", "validation": validation, "by": by, "workers": 1}
            return valuation.value(data, **asked, **terms, **options)

        value.data = data
        return value

    return of


def test_values_tend_to_those_of_the_users_own_model(valuer):
    value = valuer(made(600, linear, 0, [0, 0.2, 0.4]), made(200, linear, 1))
    for model in (LogisticRegression(max_iter=200), KNeighborsClassifier()):
        exact, paid = (value(epsilon, model=model).table for epsilon in (None, 1000))
        assert_allclose(paid["value"], exact["value"], atol=0.02 * np.ptp(exact["value"]))
    assert (value(1, model=LogisticRegression()).table["std_error"] > paid["std_error"]).all()


@pytest.mark.parametrize("model", [None, DecisionTreeClassifier(min_samples_leaf=15)])
def test_an_interaction_is_ranked_and_its_intervals_hold(valuer, model):
    value = valuer(made(3200, crossed, 0, [0, 0.15, 0.3, 0.45]), made(300, crossed, 1))
    exact, paid = (value(epsilon, model=model).table for epsilon in (None, 1))
    assert spearmanr(paid["value"], exact["value"]).statistic >= 0.79
    assert paid["value"][0] > 0
    assert exact["value"].between(paid["model_low"], paid["model_high"]).all()


def test_a_source_of_copies_is_not_the_best(valuer):
    train = made(1500, linear, 0, [0, 0.05, 0.1])
    train = train.iloc[np.where(train.source, train.index, train.index % 30)]
    value = valuer(train, made(300, linear, 1))
    for epsilon in (None, 1):
        assert value(epsilon, model=LogisticRegression()).table["value"].argmin() == 0


@pytest.mark.parametrize("rare_label", [1, 2])
def test_a_clean_rare_class_is_worth_having(valuer, rare_label):
    def with_rare(rows, seed):
        frame = made(rows, lambda frame: (frame.a > 0) & (rare_label == 2), seed, [0] * 3)
        rare = np.arange(rows) < 0.03 * rows
        frame.loc[rare, ["y", "source"]] = rare_label, 3
        return frame.assign(b=frame.b + 4 * rare)

    value = valuer(
        with_rare(2000, 0),
        with_rare(400, 1),
        y={"type": "category", "values": [*range(rare_label + 1)]},
    )
    for epsilon in (None, 1):
        assert value(epsilon).table["value"][3] > 0
        assert (value(epsilon, by=None).table.nsmallest(40, "value")["row"] < 60).sum() <= 8


def test_low_and_high_close_only_on_the_very_rows(valuer):
    def whole(frame):
        return frame.assign(a=(100 * frame.a).round().astype(int), b=(frame.b > 0) * 1)

    integer = {"type": "integer", "min": -100, "max": 100}
    train, validation = whole(made(200, linear, 0, [0, 0.3])), whole(made(40, linear, 1))
    value = valuer(train, validation, a=integer, b=integer)
    exact, rough, fine = (value(epsilon).table for epsilon in (None, 1, 1000))
    assert np.isinf(rough["low"]).all()
    assert exact["value"].between(fine["low"], fine["high"]).all()
    assert (fine["high"] - fine["low"] < 1e-6).all()


def by_name(last):
    steps = [("numbers", StandardScaler(), ["a", "b"]), ("words", OneHotEncoder(), ["colour"])]
    return make_pipeline(ColumnTransformer(steps), last)


@pytest.mark.parametrize(
    "model",
    [
        by_name(LogisticRegression()),
        by_name(Ridge()),
        make_pipeline(FunctionTransformer(lambda frame: frame[["a"]]), LogisticRegression()),
    ],
)
def test_a_pipeline_takes_columns_by_name(valuer, model):
    train, validation = made(120, linear, 0, [0, 0.5]), made(40, linear, 1)
    train.loc[train.source == 0, "colour"] = "red"  # so that the encoder meets new categories
    numeric = {"y": REAL} if isinstance(model[-1], Ridge) else {}
    value = valuer(train, validation, **numeric)
    exact, paid = (value(epsilon, model=model) for epsilon in (None, 1000))
    assert_allclose(paid.table["value"], exact.table["value"], atol=1e-3)
    assert "notes" not in exact.record
    assert "close to the rows themselves" in " ".join(paid.record["notes"])
    if len(model[0].get_params()) > 20 and not numeric:
        train, held = ((frame[["a", "b", "colour"]], frame.y) for frame in (train, validation))
        own = valuation.of_arrays(train, validation=held, groups=np.arange(120) % 2, model=model)
        assert_allclose(own.values, exact.table["value"])


def test_a_pipeline_that_fails_on_an_empty_cell_is_refused_before_the_charge(valuer):
    value = valuer(made(20, linear, 0), made(20, linear, 1), a=REAL | {"nullable": True})
    with pytest.raises(dp.InputError, match="lets 'a' be empty"):
        value(1, model=by_name(LogisticRegression()))
    assert value.data.remaining() == 10**6


def test_a_source_too_small_for_the_model_fails_nothing(valuer):
    train = made(100, linear, 0, [0, 0]).assign(source=[0] * 97 + [1] * 3)
    train.loc[97:, "y"] = [0, 1, 1]
    value = valuer(train, made(40, linear, 1))
    exact, paid = (value(epsilon, model=KNeighborsClassifier()) for epsilon in (None, 1000))
    assert_allclose(paid.table["value"], exact.table["value"], atol=1e-3)
    rough = value(1, model=LogisticRegression()).table
    assert rough["model_low"][1] < value(model=LogisticRegression()).table["value"][1]
    assert rough["std_error"][1] > 0.03
    assert "these groups alone: 1." in " ".join(paid.record["notes"])


def test_data_oob_has_no_private_form(valuer):
    value = valuer(made(30, linear, 0), made(20, linear, 1))
    with pytest.raises(dp.InputError, match="no private form"):
        value(1, method="oob")
    assert len(value(method="oob", by=None, permutations=5).table) == 30


@pytest.mark.parametrize("max_rows", [4, "auto"])
def test_sources_may_be_a_column_of_a_parent_table(ledger, max_rows):
    visits = made(400, linear, 0, [0, 0.5]).assign(patient=np.arange(400) % 100)
    patients = visits[["patient", "source"]].drop_duplicates()
    two = {"type": "integer", "min": 0, "max": 1}
    tables = {
        "patients": {"key": "patient", "columns": {"source": two}},
        "visits": {"columns": {"a": REAL, "b": REAL, "y": two}},
    }
    schema = dp.Schema.from_dict({"unit": {"column": "patient"}, "tables": tables})
    frames = {"patients": patients, "visits": visits.drop(columns=["source", "colour"])}
    data = ledger.register("d", frames, schema, dp.Budget(epsilon=10**4), public=True)
    asked = {"target": "y", "validation": made(40, linear, 1)[["a", "b", "y"]], "by": "source"}
    exact = valuation.value(data.table("visits"), not_private=True, **asked).table
    paid = valuation.value(data.table("visits"), epsilon=4000, max_rows=max_rows, seed=0, **asked)
    assert_allclose(paid.table["value"], exact["value"], atol=0.01)


def test_a_model_that_brings_data_of_its_own_is_refused_before_the_charge(valuer):
    train = made(30, linear, 0)
    value, fitted = valuer(train, made(20, linear, 1)), StandardScaler().fit(np.eye(5))

    def listing(*colours):
        encoder = ColumnTransformer([("words", OneHotEncoder(categories=[colours]), ["colour"])])
        return make_pipeline(encoder, LogisticRegression())

    steps = (
        FrozenEstimator(fitted),
        *map(FunctionTransformer, (fitted.transform, lambda x: x / fitted.scale_)),
    )
    for step in steps:
        with pytest.raises(dp.InputError, match="already fitted"):
            value(1, model=make_pipeline(step, LogisticRegression()))
    with pytest.raises(dp.InputError, match="parameters are published"):
        value(1, model=listing("red", "Alice's own"))
    assert value.data.remaining() == 10**6
    value(1, model=listing(*COLOUR["values"]).fit(train, train.y), scoring=make_scorer(f1_score))
