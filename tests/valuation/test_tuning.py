import numpy as np
import pytest

from dprelease.valuation.trusted.examples import Examples
from dprelease.valuation.tuning import acceptable_loss, steady_penalty


def test_the_acceptable_loss_is_a_standard_error_above_the_best_unless_that_forgoes_much():
    losses = np.array([[3.0, 3, 3, 3], [0, 2, 0, 2]])
    assert acceptable_loss(losses, untrained=100) == pytest.approx(1.5)
    assert acceptable_loss(losses, untrained=2) == pytest.approx(1.1)


@pytest.mark.parametrize("classes", [0, 2])
def test_noisier_labels_get_a_stronger_penalty(classes):
    random = np.random.default_rng(0)
    features, noise = random.normal(size=(200, 20)), random.normal(size=200)

    def penalty(spread):
        targets = features[:, 0] + spread * noise
        labels = (targets > 0).astype(int) if classes else targets
        return steady_penalty(Examples(features, labels, np.ones(200)), classes)

    assert penalty(3) >= 8 * penalty(0.01)
