"""The meter stops at the charge, and plans cannot get round it by mistake."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import engines
from dprelease.engines.base import Amount, Limits, RowCount, UnitCount
from dprelease.errors import MeterError
from dprelease.mechanisms import Laplace, Randomness
from dprelease.mechanisms.cost import rho_for
from dprelease.metering import TRUSTED, Allowance, Meter, Rows, Sensitivity, calibration, statistic
from dprelease.metering.meter import cells
from dprelease.metering.rows import sum_sensitivity
from dprelease.metering.secret import reveal
from dprelease.packing import digest, pack, unpack
from dprelease.predicate import Predicate
from dprelease.schema.axes import make_axis

SCHEMA = dp.Schema.from_dict(
    {
        "unit": {"column": "id", "max_rows": 5},
        "columns": {"x": {"type": "integer", "min": 0, "max": 3}, "town": {"type": "text"}},
    }
)
AXES = [make_axis(SCHEMA.column("x"))]
HALF, DELTA = Fraction(1, 2), Fraction(1, 10**6)


def rows_of(frame):
    return Rows(engines.load(frame, SCHEMA), SCHEMA, Predicate.ALWAYS)


def meter_for(epsilon=1, *, gaussian=False, keys=0, row_linear=False):
    allowance = Allowance.split(Fraction(epsilon), DELTA, gaussian=gaussian, keys=Fraction(keys))
    return Meter(allowance, row_linear=row_linear, randomness=Randomness(0))


@pytest.fixture(scope="module")
def rows():
    return rows_of(pd.DataFrame({"id": 1, "x": [0, 1] * 5, "town": "Ely"}))


@pytest.fixture
def scratch_registry():
    before = dict(TRUSTED)
    yield
    TRUSTED.clear()
    TRUSTED.update(before)


def test_one_user_with_ten_rows_keeps_five_and_the_noise_is_scaled_for_five(rows):
    counts = rows.counts(AXES)
    assert reveal(counts).sum() == 5
    assert meter_for().noise(counts, HALF).noise.scale == 10
    sigma = meter_for(gaussian=True).noise(counts, 1).noise.scale
    assert sigma == pytest.approx(5 / float(2 * rho_for(1, DELTA)) ** 0.5)


@pytest.mark.parametrize("share", [Fraction(501, 1000), 0, -1])
def test_shares_cannot_pass_the_charge(rows, share):
    meter, counts = meter_for(), rows.counts(AXES)
    meter.noise(counts, HALF)
    with pytest.raises(MeterError):
        meter.noise(counts, share)
    assert meter.left == HALF


def test_each_sub_budget_pays_only_for_its_own(rows):
    with pytest.raises(MeterError):
        meter_for().keys(rows.keys([SCHEMA.column("town")]), 1)
    with pytest.raises(MeterError):
        meter_for(keys=1).noise(rows.counts(AXES), 1)


def test_keys_and_gaussian_noise_together_cost_what_was_asked():
    cost = Allowance.split(Fraction(1), DELTA, gaussian=True, keys=Fraction(1, 4)).cost
    assert (cost.epsilon, cost.delta, cost.rho_delta) == (1, DELTA, DELTA / 2)


def test_selection_under_zcdp_stays_within_its_share():
    allowance = meter_for(gaussian=True).allowance
    spent = allowance.selector(Fraction(1), False, HALF).cost.rho / allowance.main.rho
    assert 0.4999 < spent <= HALF
    assert 0.4999 < allowance.epsilon(HALF) ** 2 / 2 / allowance.main.rho <= HALF


def test_a_row_linear_charge_refuses_statistics_that_are_not(rows):
    (units,) = rows.sums(AXES, [UnitCount()])
    for secret in (units, rows.limited_counts(AXES, Limits(groups=1))):
        with pytest.raises(MeterError, match="row-linear"):
            meter_for(row_linear=True).noise(secret, 1)


def test_each_cell_of_a_partition_has_its_own_sub_budget(rows):
    meter = meter_for()
    sub_budgets = meter.partition(rows.counts(AXES), HALF)
    assert sub_budgets.noise(np.array([0, 0, 1, -1]), HALF).noise.scale == 20
    sub_budgets.noise(np.array([-1, -1, -1, 0]), 1)
    assert (sub_budgets.left.tolist(), meter.left) == ([0.5, 0.5, 0.5, 0], HALF)
    for groups in ([0, 0, 0, 0], [-2, -1, -1, -1], [0, 0]):
        with pytest.raises(MeterError):
            sub_budgets.noise(np.array(groups), HALF)


def test_keys_come_sorted_and_a_lone_unit_is_not_among_them():
    towns = ["York"] * 50 + ["Bath"] * 50 + ["Ely"]
    rows = rows_of(pd.DataFrame({"id": range(101), "x": 0, "town": towns}))
    found = meter_for(20, keys=1).keys(rows.keys([SCHEMA.column("town")]), 1)
    assert found.keys[0].tolist() == ["Bath", "York"]


def test_sparse_vector_checks_each_statistic(rows):
    (count,) = rows.sums([], [RowCount()])
    above = meter_for(10**6).sparse_vector(1, sensitivity=5)
    assert [above(count, 9), above(count, 2)] == [False, True]
    with pytest.raises(MeterError, match="too sensitive"):
        meter_for().sparse_vector(1, sensitivity=4)(count, 0)


@pytest.mark.usefixtures("scratch_registry")
def test_a_mechanism_that_costs_more_than_its_share_is_not_run(rows):
    greedy = calibration(lambda epsilon, bound: Laplace(epsilon=2 * epsilon, sensitivity=bound.l1))
    with pytest.raises(MeterError, match="costs more"):
        meter_for().measure(greedy, cells(rows.counts(AXES)), HALF)


@pytest.mark.usefixtures("scratch_registry")
def test_private_values_stay_out_of_reprs_and_errors(rows):
    table = rows.table(["town"])
    failing = statistic(Sensitivity(l1=1))(lambda table: int(table.columns["town"][0]))
    with pytest.raises(MeterError) as caught:
        failing(table)
    assert caught.value.__context__ is None
    assert "Ely" not in f"{caught.value}{table!r}"


@pytest.mark.parametrize(
    ("quantity", "limits", "expected"),
    [
        (RowCount(), None, (5, 25, 5, 4)),
        (UnitCount(), None, (4, 4, 1, 4)),
        (RowCount(), Limits(groups=2, rows_per_group=2), (4, 8, 2, 2)),
        (RowCount(), Limits(rows_per_group=2), (5, 9, 2, 4)),
        (RowCount(), Limits(groups=1, rows_per_group=3, axes=0), (3, 9, 3, 3)),
        (Amount("x", 0, 3, centre=1, power=2), Limits(groups=1), (20, 400, 20, 1)),
    ],
)
def test_the_sensitivity_of_sums(quantity, limits, expected):
    bound = sum_sensitivity(SCHEMA, quantity, AXES, limits)
    assert (bound.l1, bound.l2_squared, bound.linf, bound.l0) == expected


def test_only_the_metering_package_reads_private_values():
    root = Path(__file__).parents[2]
    sources = [
        path
        for folder in ("dprelease", "releases", "valuation")
        for path in (root / folder).rglob("*.py")
    ]
    unwrapping = re.compile(r"\breveal\(|(?<!self)\._value\b|metering\.secret\b|\._engine\b")
    allowed = ("dprelease/metering/", "dprelease/runtime/snapshot.py")
    found = [str(p.relative_to(root)) for p in sources if unwrapping.search(p.read_text())]
    assert [path for path in found if not path.startswith(allowed)] == []


def test_packing_keeps_types_and_huge_integers():
    value = {
        "a": (1, [None, "x"], 2**80),
        "b": np.array([[2**70, None]], dtype=object),
        "c": np.arange(3),
    }
    stored = unpack(pack(value))
    assert (stored["a"], stored["b"].tolist(), stored["c"].dtype) == (
        value["a"],
        [[2**70, None]],
        np.int64,
    )
    assert digest(stored) == digest(value) != digest(value | {"c": np.arange(1, 4)})
    with pytest.raises(TypeError):
        digest(object())
