"""The uses of diffprivlib 0.6.6 that would not keep to their epsilon, refused before any charge."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from diffprivlib import models

from dprelease.dataset import Dataset
from dprelease.errors import InputError

GUARANTEE = "rests on diffprivlib: public row count and classes, floating-point noise"
OWN_ARRAYS = "the fit is dprelease's, in place of diffprivlib's; its arrays are taken on trust"
MOST_FEATURES = 1000
MOST_LEAF_COUNTS = 2**23

# What each model would otherwise take from the data.
NEEDED: dict[type, tuple[str, ...]] = {
    models.DecisionTreeClassifier: ("bounds", "classes"),
    models.GaussianNB: ("bounds",),
    models.KMeans: ("bounds",),
    models.LogisticRegression: ("data_norm",),
    models.PCA: ("bounds", "data_norm"),
    models.RandomForestClassifier: ("bounds", "classes"),
    models.StandardScaler: ("bounds",),
}


def vet_data(data: Dataset) -> None:
    if data.schema.unit.kind != "row":
        raise InputError(
            f"diffprivlib protects one row, and {data.name!r} protects "
            f"{data.schema.unit.describe()}. Use `train`, which reads the rows itself."
        )


def needed_by(model: Any) -> tuple[str, ...]:
    if isinstance(model, models.LinearRegression):
        raise InputError(
            "diffprivlib's LinearRegression scales the noise on each squared feature by the lower "
            "bound alone, so it adds too little, or none when that is 0. Use "
            "`releases.regression` instead. Nothing was spent."
        )
    if type(model) not in NEEDED:
        known = ", ".join(kind.__name__ for kind in NEEDED)
        raise InputError(f"{type(model).__name__} is not one of these diffprivlib models: {known}.")
    return ("data_norm",) if getattr(model, "centered", False) else NEEDED[type(model)]


def vet_model(model: Any, data: Dataset, features: int, classes: int) -> None:
    """Whatever is wrong with a model's settings, so that nothing fails after the charge."""
    name = type(model).__name__
    for parameter in needed_by(model):
        if getattr(model, parameter) is None:
            raise _from_the_data(name, parameter)
    _vet_seed(model.random_state, data)
    if isinstance(model, models.GaussianNB):
        priors = np.ravel([1 / classes] * classes if model.priors is None else model.priors)
        if len(priors) != classes or priors.min() < 0 or not np.isclose(priors.sum(), 1):
            raise InputError(
                f"`priors` must be {classes} shares, one for each class, that sum to 1."
            )
        return
    try:
        model._validate_params()
    except ValueError as error:
        raise InputError(str(error)) from None
    if hasattr(model, "max_depth"):
        depth, trees = model.max_depth, getattr(model, "n_estimators", 1)
        levels = min(int(depth), 30) if isinstance(depth, Integral) else 30
        if trees * classes << levels > MOST_LEAF_COUNTS:
            raise InputError(
                f"{name} needs a `max_depth` that gives at most {MOST_LEAF_COUNTS:,} counts over "
                "all trees, leaves and classes."
            )
    if isinstance(model, models.PCA | models.LogisticRegression) and features > MOST_FEATURES:
        raise InputError(f"{name} takes at most {MOST_FEATURES:,} features, not {features:,}.")
    if isinstance(model, models.LogisticRegression) and classes < 2:
        raise InputError(f"{name} needs at least two classes.")


def vet_group_bounds(model: Any) -> None:
    """A row that joins a class or cluster moves its sum by the whole value, not by the range."""
    if isinstance(model, models.GaussianNB | models.KMeans):
        lower, upper = model.bounds
        if np.max(lower) > 0 or np.min(upper) < 0:
            raise InputError(
                f"{type(model).__name__} needs bounds that include 0 for each feature. Subtract "
                "the lower bound from the feature, or widen the bounds. Nothing was spent."
            )


def vet_tool(name: str, arguments: Mapping[str, Any], data: Dataset) -> None:
    """`arguments` are those of the function that the user called."""
    if name == "quantile":
        # It replaces missing bounds by the data's before it asks, and leaves no trace of that.
        raise InputError(
            "Use diffprivlib's `percentile`: the bounds of `quantile` cannot be checked."
        )
    if "bounds" in arguments and arguments["bounds"] is None:
        raise _from_the_data(name, "bounds")
    if name not in ("histogram2d", "histogramdd"):
        _vet_values(name, arguments.get("array", arguments.get("sample")), arguments.get("axis"))
    if name.startswith("histogram"):
        if arguments["weights"] is not None:
            raise InputError(f"diffprivlib's {name} does not scale its noise to `weights`.")
        if not _has_public_bins(name, arguments["bins"], arguments["range"]):
            raise _from_the_data(name, "range")
    _vet_seed(arguments.get("random_state"), data)


def _vet_values(name: str, values: Any, axis: Any) -> None:
    """Each answer's noise is scaled for one value from each row, and for no gaps among them."""
    array = np.asarray(values)
    down_columns = array.ndim and np.ravel(axis).tolist() in ([0], [-array.ndim])
    if math.prod(array.shape[1:]) > 1 and not down_columns:
        raise InputError(
            f"{name} would count several values of each row, with noise for one. Give it one "
            "column, or `axis=0`. Nothing was spent."
        )
    if pd.isna(array).any():
        raise InputError(
            f"{name} would add too little noise, or none, to values that hold NaN. Fill those in "
            "with a constant. Nothing was spent."
        )


def _has_public_bins(name: str, bins: Any, spans: Any) -> bool:
    if isinstance(bins, str):
        return False
    per_axis = [bins] if name == "histogram" or not np.iterable(bins) else bins
    if all(np.iterable(edges) for edges in per_axis):
        return True
    return spans is not None and all(span is not None for span in spans)


def _vet_seed(random_state: Any, data: Dataset) -> None:
    # diffprivlib stands numpy's global generator in for "no seed", and then draws securely.
    unseeded = random_state is None or random_state is np.random.mtrand._rand
    if not (unseeded or data.public):
        raise InputError("Whoever knows `random_state` can remove the noise. Leave it out.")


def _from_the_data(name: str, parameter: str) -> InputError:
    return InputError(
        f"{name} needs `{parameter}`, or it would take that from the data. Nothing was spent."
    )
