"""The learners that score a subset of attributes.

Each takes a matrix with a column per attribute: numbers as they are (NaN where empty), and
categories as codes from 0, most frequent first.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import dummy, ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dprelease.disclosure.columns import Floats, Ints
from dprelease.errors import InputError

NAIVE_BAYES = "naive-bayes"
_MOST_INDICATORS = 50  # rarer categories share one indicator, which bounds the matrix's width
_LEAF = {"min_samples_leaf": 5}

# name -> (classifier, regressor)
_ESTIMATORS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "tree": (
        partial(tree.DecisionTreeClassifier, max_depth=10, **_LEAF),
        partial(tree.DecisionTreeRegressor, max_depth=10, **_LEAF),
    ),
    "forest": (
        partial(ensemble.RandomForestClassifier, n_estimators=50, **_LEAF),
        partial(ensemble.RandomForestRegressor, n_estimators=50, **_LEAF),
    ),
    "linear": (linear_model.LogisticRegression, linear_model.Ridge),
    "svm": (svm.LinearSVC, svm.LinearSVR),
    "sgd": (linear_model.SGDClassifier, linear_model.SGDRegressor),
    "neighbours": (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor),
    "mlp": (neural_network.MLPClassifier, neural_network.MLPRegressor),
    "baseline": (dummy.DummyClassifier, dummy.DummyRegressor),
}
LEARNERS = (NAIVE_BAYES, *_ESTIMATORS)


class NaiveBayes:
    """Gaussian numbers and add-one smoothed categories together, which scikit-learn lacks.

    `categories` gives each attribute's number of categories, and 0 for a number.
    """

    def __init__(self, categories: Sequence[int]) -> None:
        self._categories = categories

    def fit(self, features: Floats, target: Ints) -> "NaiveBayes":
        sizes = np.bincount(target)
        self.classes_ = np.flatnonzero(sizes)
        labels = np.searchsorted(self.classes_, target)
        self._log_prior = np.log(sizes[self.classes_])
        self._likelihoods = [
            _frequencies(values, labels, count) if count else _bell(values, labels)
            for values, count in zip(features.T, self._categories, strict=True)
        ]
        return self

    def predict_proba(self, features: Floats) -> Floats:
        pairs = zip(self._likelihoods, features.T, strict=True)
        return np.asarray(softmax(self._log_prior + sum(f(values) for f, values in pairs), axis=1))

    def predict(self, features: Floats) -> Ints:
        return np.asarray(self.classes_[self.predict_proba(features).argmax(axis=1)])


def _frequencies(values: Floats, labels: Ints, count: int) -> Callable[[Floats], Floats]:
    classes = labels.max() + 1
    cells = np.bincount(values.astype(int) * classes + labels, minlength=count * classes)
    table = cells.reshape(count, classes) + 1
    logs = np.log(table / table.sum(axis=0))
    return lambda new: logs[new.astype(int)]


def _bell(values: Floats, labels: Ints) -> Callable[[Floats], Floats]:
    known = np.isfinite(values)
    values = np.where(known, values, values[known].mean() if known.any() else 0)
    sizes = np.bincount(labels)
    mean = np.bincount(labels, values) / sizes
    variance = np.bincount(labels, (values - mean[labels]) ** 2) / sizes
    variance += 1e-9 * values.var() or 1  # a class may hold one value only
    return lambda new: np.nan_to_num(
        -((new[:, None] - mean) ** 2 / variance + np.log(variance)) / 2
    )


def make_learner(
    name: str, options: Mapping[str, Any], categories: Sequence[int], regression: bool, seed: int
) -> Any:
    """An unfitted model, given each attribute's number of categories (0 for a number)."""
    if name == NAIVE_BAYES:
        if regression or options:
            raise InputError(f"{name} only classifies, and has no options. Try the learner tree.")
        return NaiveBayes(categories)
    if name not in _ESTIMATORS:
        raise InputError(f"There is no learner {name!r}. Choose from: {', '.join(LEARNERS)}.")
    estimator = _ESTIMATORS[name][regression]()
    known = estimator.get_params()
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"{name} has no option {unknown[0]!r}. Choose from: {', '.join(known)}.")
    estimator.set_params(
        **({"random_state": seed} if "random_state" in known else {}) | dict(options)
    )
    if regression:
        estimator = TransformedTargetRegressor(
            estimator, transformer=StandardScaler(), check_inverse=False
        )
    return make_pipeline(_preparation(categories), estimator)


def _preparation(categories: Sequence[int]) -> Any:
    numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    indicators = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MOST_INDICATORS, sparse_output=False
    )
    is_category = np.array(categories) > 0
    return ColumnTransformer(
        [("numbers", numbers, ~is_category), ("categories", indicators, is_category)]
    )
