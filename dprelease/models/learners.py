"""Each model, fitted under the meter. They give what the estimator's own `fit` would have set.

Every group, leaf and class gets noise whether or not it has rows, and the number of rows is never
used. `low` and `width` turn features in [0, 1] back into those that the estimator will be given.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree._tree import NODE_DTYPE

from dprelease import glm
from dprelease.engines.scanning import Blocks
from dprelease.glm.design import INTERCEPT, NUMBER, Floats
from dprelease.metering import Meter, Records
from dprelease.models import trusted
from dprelease.models.features import Features, OneAgainstRest

State = dict[str, Any]


@dataclass(frozen=True)
class Task:
    model: Any
    meter: Meter
    blocks: Records[Blocks]
    features: Features
    classes: NDArray[Any] | None
    low: Floats
    width: Floats


@dataclass(frozen=True)
class _Groups:
    counts: Floats  # at least 1
    means: Floats
    variances: Floats
    blur: Floats  # the noise in each group's means


def _groups(task: Task, share: Fraction, centres: Floats | None = None) -> _Groups:
    features, size = task.features, len(task.low)
    moments = trusted.group_moments(task.blocks, features, centres, centres is None)
    noisy = task.meter.noise(moments, share)
    values = noisy.values.astype(float) / trusted.STEPS
    counts = np.maximum(values[:, :1] * trusted.STEPS / trusted.count_steps(features), 1)
    blur, origin = math.sqrt(noisy.variance) / trusted.STEPS / counts, trusted.origin(features)
    means = (origin + values[:, 1 : 1 + size] / counts).clip(0, 1)
    variances = means * (1 - means)
    if centres is None:
        numbers = features.kinds == NUMBER
        variances[:, numbers] = values[:, 1 + size :] / 2 / counts - (means[:, numbers] - 0.5) ** 2
    return _Groups(counts[:, 0], means, np.maximum(variances, blur).clip(1e-9, 0.25), blur[:, 0])


def naive_bayes(task: Task) -> State:
    """One measurement of each class's count, sums and squares."""
    groups, priors = _groups(task, task.meter.left), task.model.priors
    return {
        "classes_": task.classes,
        "class_count_": groups.counts,
        "class_prior_": groups.counts / groups.counts.sum() if priors is None else np.array(priors),
        "theta_": task.low + task.width * groups.means,
        "var_": task.width**2 * groups.variances + task.model.var_smoothing,
        "epsilon_": task.model.var_smoothing,
    }


def scaler(task: Task) -> State:
    """One measurement of the count, the sums and the squares."""
    groups, model = _groups(task, task.meter.left), task.model
    variances = task.width**2 * groups.variances[0]
    return {
        "n_samples_seen_": np.int64(round(groups.counts[0])),
        "mean_": task.low + task.width * groups.means[0]
        if model.with_mean or model.with_std
        else None,
        "var_": variances if model.with_std else None,
        "scale_": np.sqrt(variances) if model.with_std else None,
    }


def k_means(task: Task) -> State:
    """Lloyd's algorithm on noisy counts and sums. A cluster that noise hides is moved beside a
    large one, which it then splits.
    """
    meter, clusters, random = task.meter, task.model.n_clusters, task.meter.random
    size, whole = len(task.low), meter.left
    everyone = _groups(task, whole / 10, np.zeros((1, size)))
    # As many rounds as leave a centre's noise near a fiftieth of the range.
    rounds = int(np.clip(0.02 * 9 / (everyone.blur[0] * clusters), 2, 12))
    centres = (everyone.means + random.normal(0, 0.05, (clusters, size))).clip(0, 1)
    for done in range(1, rounds + 1):
        groups = _groups(
            task, meter.left if done == rounds else whole * 9 / (10 * rounds + 10), centres
        )
        seen = (groups.blur < 0.25) & (groups.counts > 1)
        centres = np.where(seen[:, None], groups.means, centres)
        if done < rounds and seen.any():
            large = random.choice(
                clusters, clusters, p=groups.counts * seen / (groups.counts @ seen)
            )
            beside = centres[large] + random.normal(0, 0.02, centres.shape)
            centres = np.where(seen[:, None], centres, beside.clip(0, 1))
    return {"cluster_centers_": task.low + task.width * centres}


def principal_components(task: Task) -> State:
    """The eigenvectors of a noisy covariance matrix."""
    meter, model, size = task.meter, task.model, len(task.low)
    groups = _groups(task, meter.left / 4, np.zeros((1, size)))
    count, origin = max(groups.counts[0], 2), trusted.origin(task.features)
    noisy = meter.noise(trusted.feature_products(task.blocks, task.features), meter.left)
    products = np.zeros((size, size))
    products[np.triu_indices(size)] = noisy.values.astype(float) / trusted.STEPS**2 / count
    shift, mean = groups.means[0] - origin, task.low + task.width * groups.means[0]
    spread = ((products + products.T) / 2 - np.outer(shift, shift)) * np.outer(
        task.width, task.width
    )
    if model.centered:
        spread, mean = spread + np.outer(mean, mean), np.zeros(size)
    values, vectors = np.linalg.eigh(spread * count / (count - 1))
    values, vectors = values[::-1].clip(1e-12), vectors.T[::-1]
    vectors *= np.sign(vectors[np.arange(size), np.abs(vectors).argmax(axis=1)])[:, None]
    ratios, wanted = values / values.sum(), model.n_components
    if wanted == "mle":
        from sklearn.decomposition._pca import _infer_dimension

        wanted = _infer_dimension(values, round(count))
    elif wanted is not None and 0 < wanted < 1:
        wanted = np.searchsorted(ratios.cumsum(), wanted) + 1
    kept = size if wanted is None else min(int(wanted), size)
    return {
        "mean_": mean,
        "n_samples_": round(count),
        "n_components_": kept,
        "components_": vectors[:kept],
        "explained_variance_": values[:kept],
        "explained_variance_ratio_": ratios[:kept],
        "singular_values_": np.sqrt(values[:kept] * (count - 1)),
        "noise_variance_": float(values[kept:].mean()) if kept < size else 0.0,
    }


def logistic(task: Task) -> State:
    """The fit of `release regression`, for each class against the rest, with a ridge of 1/C."""
    features, model, count = task.features, task.model, task.features.class_count
    kinds = np.append(INTERCEPT, features.kinds)
    # Each category's first level goes into the intercept, unless there is none.
    first = (kinds >= 0) & (kinds != np.roll(kinds, 1))
    kept = ~first if model.fit_intercept else kinds != INTERCEPT
    # Without an intercept, a feature must keep its own zero.
    shift = np.zeros(len(task.low)) if model.fit_intercept else task.low / task.width
    size = int(kept.sum())
    low = np.concatenate([np.append(0, shift)[kept], [0, 1]])
    shape = glm.Shape("logistic", kinds[kept], low, low + np.append(np.ones(size + 1), 0))
    positives = [1] if count == 2 else range(count)
    lines = np.zeros((len(positives), len(kinds)))
    ridge = np.append(0, 1 / (model.C * task.width**2))[kept]
    for done, (line, positive) in enumerate(zip(lines, positives, strict=True)):
        design = OneAgainstRest(features, kept, positive, shift)
        share = Fraction(1, len(positives) - done)
        line[kept] = glm.fit(task.meter, task.blocks, design, shape, ridge, share).coefficients
    slopes = lines[:, 1:] / task.width
    intercepts = lines[:, 0] - slopes @ task.low * model.fit_intercept
    return {"classes_": task.classes, "coef_": slopes, "intercept_": intercepts}


def trees(task: Task, count: int) -> list[State]:
    """Random splits, and noisy counts of each class in each leaf. Every tree sees every row."""
    random, size, inner = task.meter.random, len(task.low), 2**task.model.max_depth - 1
    splits = random.integers(size, size=(count, inner))
    thresholds = np.zeros((count, inner))
    low, high = np.zeros((count, inner)), np.ones((count, inner))
    for depth in range(task.model.max_depth):
        nodes = above = np.arange(2**depth - 1, 2 ** (depth + 1) - 1)
        for _ in range(depth):  # narrow each node's range by its ancestors' splits
            is_left, above = above % 2 == 1, (above - 1) // 2
            same, cut = splits[:, above] == splits[:, nodes], thresholds[:, above]
            high[:, nodes] = np.minimum(high[:, nodes], np.where(same & is_left, cut, 1))
            low[:, nodes] = np.maximum(low[:, nodes], np.where(same & ~is_left, cut, 0))
        thresholds[:, nodes] = random.uniform(low[:, nodes], high[:, nodes])
    counts = trusted.leaf_counts(task.blocks, task.features, splits, thresholds)
    noisy = task.meter.noise(counts, task.meter.left)
    votes = noisy.values.astype(float).clip(0) + math.sqrt(noisy.variance) / 2  # so noise abstains
    states = []
    for split, threshold, leaves in zip(splits, thresholds, votes, strict=True):
        nodes = np.zeros(2 * inner + 1, dtype=NODE_DTYPE)
        nodes["left_child"], nodes["right_child"] = -1, -1
        nodes["feature"], nodes["threshold"] = -2, -2
        nodes["left_child"][:inner] = 2 * np.arange(inner) + 1
        nodes["right_child"][:inner] = 2 * np.arange(inner) + 2
        nodes["feature"][:inner] = split
        nodes["threshold"][:inner] = task.low[split] + task.width[split] * threshold
        values = np.zeros((len(nodes), 1, leaves.shape[1]))
        values[inner:, 0] = leaves / leaves.sum(axis=1, keepdims=True)
        tree = {"max_depth": task.model.max_depth, "node_count": len(nodes)}
        states.append(tree | {"nodes": nodes, "values": values})
    return states
