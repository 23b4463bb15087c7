"""Intervals, peaks and totals, on the series where smoothing does harm."""

import numpy as np
import pytest

from dprelease import releases
from dprelease.mechanisms import Laplace

STEPS, GROUPS = 240, 40
TIME = np.arange(STEPS)
PEAKS = TIME % 60 == 45


@pytest.fixture
def repeated(register):
    """Registers the same series for many groups, so that one release is many trials."""

    def run(counts, max_rows=1):
        step, group = np.indices((len(counts), GROUPS)).reshape(2, -1)
        rows = {"step": step, "group": group, "n": np.repeat(counts, GROUPS)}
        columns = {
            "step": {"type": "integer", "min": 0, "max": len(counts) - 1},
            "group": {"type": "integer", "min": 0, "max": GROUPS - 1},
        }
        unit = {"max_rows": max_rows}
        return register(rows, columns, unit=unit, weight="n", append_only="step")

    return run


def released(data, method, **options):
    """Each column as (steps, groups), and the record."""
    asked = {"by": "group", "epsilon": 1, "seed": 0} | options
    if method == "live":
        stream = releases.open_stream(data, "step", name="live", **asked)
        release = stream.feed(STEPS - 1, catch_up=True)
    else:
        release = releases.series(data, "step", method=method, **asked)
    table = {name: cells.to_numpy().reshape(-1, GROUPS) for name, cells in release.table.items()}
    return table, release.record


def held(table, truth, prefix=""):
    return (table[f"{prefix}low"] <= truth[:, None]) & (truth[:, None] <= table[f"{prefix}high"])


@pytest.mark.parametrize("method", ["auto", "live", "kalman", "fast", "dft", "tree", "laplace"])
@pytest.mark.parametrize("epsilon", [0.05, 1, 10])
def test_intervals_hold_on_outbreaks_steps_and_empty_days(repeated, method, epsilon):
    kinds = np.select([PEAKS, TIME < 20, TIME > 200], [1, 2, 3])
    truth = np.array([45, 105, 0, 90])[kinds]
    inside = held(released(repeated(truth, 20), method, epsilon=epsilon)[0], truth)
    assert min(inside[kinds == kind].mean() for kind in range(4)) >= 0.9


@pytest.mark.parametrize("epsilon", [20, 30])
def test_the_tree_allows_for_noise_that_is_mostly_zero(repeated, epsilon):
    truth = np.full(STEPS, 5)
    table, _ = released(repeated(truth), "tree", epsilon=epsilon)
    assert held(table, truth)[::2].mean() >= 0.94
    assert held(table, truth.cumsum(), "total_").mean() >= 0.92


@pytest.mark.parametrize("method", ["auto", "live"])
@pytest.mark.parametrize("confidence", [0.8, 0.99])
def test_intervals_are_as_wide_as_plain_noise_at_their_confidence(repeated, method, confidence):
    truth = np.full(STEPS, 1000)
    table, record = released(repeated(truth, 20), method, confidence=confidence)
    plain = Laplace(epsilon=1, sensitivity=20).error_bound(confidence)
    assert record["error"] == {"confidence": confidence, "bound": plain}
    assert (table["high"] - table["low"]).mean() < 1.1 * 2 * plain
    assert held(table, truth).mean() >= confidence - 0.01
    assert (table["model_high"] - table["model_low"]).mean() < plain


@pytest.mark.parametrize("method", ["auto", "live"])
@pytest.mark.parametrize("width", [0.1, 1, 3, 8])
def test_a_peak_of_ten_deviations_keeps_its_height(repeated, method, width):
    tops = [45, 131, 202]
    shape = sum(np.exp(-(((TIME - top) / width) ** 2) / 2) for top in tops)
    table, _ = released(repeated(np.round(200 + 283 * shape).astype(int), 20), method)
    assert table["count"][tops].mean() - 200 >= 0.92 * 283


@pytest.mark.parametrize("method", ["auto", "live"])
@pytest.mark.parametrize("truth", [0 * TIME, 60 * PEAKS, 45 + 90 * PEAKS], ids=range(3))
def test_a_groups_total_is_that_of_plain_noise_and_so_unbiased(repeated, method, truth):
    data = repeated(truth, 20)
    errors = released(data, method)[0]["count"].sum(axis=0) - truth.sum()
    assert abs(errors.mean()) < 0.35 * np.sqrt(np.mean(errors**2))  # 40 trials stray by 0.16
    if method == "auto":
        plain = released(data, "laplace")[0]["count"].sum(axis=0) - truth.sum()
        assert errors == pytest.approx(plain, abs=0.2)


def test_counts_are_negative_only_where_the_total_is(repeated):
    counts = released(repeated(0 * TIME, 20), "auto")[0]["count"]
    assert list(counts.min(axis=0) < 0) == list(counts.sum(axis=0) < 0)
