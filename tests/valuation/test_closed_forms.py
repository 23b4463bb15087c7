import numpy as np
import pytest
from numpy.testing import assert_allclose

from dprelease import valuation
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Examples
from tests.valuation.reference import brute_force, labelled


def agreement(labels, wanted, all_wanted):
    if all_wanted.dtype.kind == "f":
        return 1 - (labels - wanted) ** 2 / (2 * all_wanted.var())
    return (labels == wanted).astype(float)


def neighbour_game(train, validation, score):
    def utility(members):
        features, labels = train[0][list(members)], train[1][list(members)]
        return np.mean(
            [
                score(np.linalg.norm(features - x, axis=1), agreement(labels, y, validation[1]))
                for x, y in zip(*validation, strict=True)
            ]
        )

    return utility


def k_nearest(k):
    def score(distances, agreements):
        """Examples at one distance share the places that are left."""
        nearer = (distances[:, None] > distances).sum(axis=1)
        tied = (distances[:, None] == distances).sum(axis=1)
        return agreements @ np.clip((k - nearer) / tied, 0, 1) / k

    return score


def within(radius, chance):
    return lambda distances, agreements: (
        agreements[distances <= radius].mean() if (distances <= radius).any() else chance
    )


@pytest.mark.parametrize("k", [1, 2, 5, 8])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("classes", [0, 2])
def test_knn_equals_brute_force_on_five_rows_with_two_validation_rows_in_either_order(
    k, step, classes
):
    train = labelled(5, classes=classes)
    validation = tuple(part[::step] for part in labelled(2, classes=classes, seed=3))
    found = valuation.of_arrays(train, validation=validation, method="knn", neighbours=k)
    expected = brute_force(neighbour_game(train, validation, k_nearest(k)), 5)
    assert_allclose(found.values, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_knn_shares_ties_evenly(seed):
    random = np.random.default_rng(seed)
    train = random.integers(0, 2, (6, 2)), random.integers(0, 2, 6)
    validation = random.integers(0, 2, (3, 2)), np.array([0, 1, 1])
    found = valuation.of_arrays(train, validation=validation, method="knn", neighbours=2)
    expected = brute_force(neighbour_game(train, validation, k_nearest(2)), 6)
    assert_allclose(found.values, expected, atol=1e-12)


@pytest.mark.parametrize(("classes", "chance"), [(0, 0), (2, 1 / 2), (3, 1 / 3)])
@pytest.mark.parametrize("radius", [0.8, 1.6, 9])
def test_tknn_equals_brute_force(classes, chance, radius):
    train, validation = labelled(6, classes=classes), labelled(9, classes=classes, seed=3)
    found = valuation.of_arrays(train, validation=validation, method="tknn", radius=radius)
    expected = brute_force(neighbour_game(train, validation, within(radius, chance)), 6)
    assert_allclose(found.values, expected, atol=1e-12)


def test_tknn_on_a_worked_example_with_a_null_player():
    train = [[0.0], [0.1], [0.2], [7.0]], [1, 1, 0, 1]
    found = valuation.of_arrays(train, validation=([[0.0]], [1]), method="tknn", radius=1)
    assert_allclose(found.values, [11 / 36, 11 / 36, -4 / 9, 0])


@pytest.mark.parametrize("method", ["knn", "tknn"])
def test_a_weight_is_so_many_copies_and_a_group_is_the_sum_of_its_rows(method):
    (features, labels), weights = labelled(7), np.array([1, 3, 0, 2, 1, 12, 1])
    owners = np.repeat(np.arange(7), weights)
    common = {"validation": labelled(20, seed=1), "method": method, "neighbours": 3}
    weighted = valuation.of_arrays((features, labels), weights=weights, **common)
    copies = valuation.of_arrays((features[owners], labels[owners]), groups=owners, **common)
    assert_allclose(np.insert(copies.values, 2, 0), weighted.values, atol=1e-12)


@pytest.mark.parametrize("method", ["knn", "tknn", "loo"])
def test_a_newcomer_gets_the_value_that_it_would_have_as_a_member(method):
    random = np.random.default_rng(0)
    rows = Examples(
        random.integers(0, 4, (30, 2)).astype(float), random.normal(size=30), np.ones(30)
    )
    settings, chosen = Settings(neighbours=3, stretch=2), valuation.METHODS[method]
    others, arriving, validation = rows[:12], rows[12:20], rows[20:]
    found = chosen.values_out_of_sample(Task(others, validation, 0), arriving, settings)
    joined = (Task(others + arriving[row : row + 1], validation, 0) for row in range(8))
    assert_allclose(
        found.values, [chosen.values(t, settings).values[-1] for t in joined], atol=1e-7
    )
