"""A fitted model as plain arrays, so that the ledger stores it without pickling anything."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree._tree import Tree

from dprelease.models import learners
from dprelease.models.learners import Task
from dprelease.models.vetting import NEEDED

_KINDS = {kind.__name__: kind for kind in NEEDED}
_LEARNERS = {
    "GaussianNB": learners.naive_bayes,
    "KMeans": learners.k_means,
    "LogisticRegression": learners.logistic,
    "PCA": learners.principal_components,
    "StandardScaler": learners.scaler,
}


def describe(model: Any) -> dict[str, Any]:
    """Its class and settings."""
    settings = model.get_params(deep=False)
    hidden = ("accountant", "random_state")
    return {
        "kind": type(model).__name__,
        "settings": {k: v for k, v in settings.items() if k not in hidden},
    }


def learn(task: Task) -> dict[str, Any]:
    """Fit `task.model`'s kind of model, and give its stored form."""
    model, size = task.model, len(task.low)
    state = describe(model) | {"learnt": {"n_features_in_": size}}
    if state["kind"] in _LEARNERS:
        state["learnt"] |= _LEARNERS[state["kind"]](task)
        return state
    count = task.features.class_count
    state["learnt"] |= {"n_outputs_": 1, "n_classes_": count, "classes_": task.classes}
    if state["kind"] == "DecisionTreeClassifier":
        return state | {"tree": learners.trees(task, 1)[0]}
    each = {
        "kind": "DecisionTreeClassifier",
        "settings": {"max_depth": model.max_depth},
        "learnt": state["learnt"] | {"classes_": np.arange(count)},
    }
    wanted = model.n_estimators - len(getattr(model, "estimators_", ())) * model.warm_start
    return state | {"trees": [each | {"tree": tree} for tree in learners.trees(task, wanted)]}


def from_state(state: dict[str, Any]) -> Any:
    return fill(_KINDS[state["kind"]](**state["settings"]), state)


def fill(model: Any, state: dict[str, Any]) -> Any:
    """Make `model` the fitted model that `state` describes."""
    vars(model).update(state["learnt"])
    if "tree" in state:
        model.tree_ = Tree(model.n_features_in_, np.array([model.n_classes_]), model.n_outputs_)
        model.tree_.__setstate__(state["tree"])
    if "trees" in state:
        model.estimators_ = [from_state(tree) for tree in state["trees"]]
    return model


def to_table(state: dict[str, Any]) -> pd.DataFrame:
    """The numbers that were learnt, one to a row. Trees are left to the state."""
    rows = [
        (name, ",".join(map(str, index)), float(number))
        for name, value in state["learnt"].items()
        if np.asarray(value).dtype.kind in "iuf"
        for index, number in np.ndenumerate(value)
    ]
    return pd.DataFrame(rows, columns=["attribute", "index", "value"])
