"""Nothing public about a handle gives its exact values, or lowers its noise."""

import copy
import dataclasses
import pickle
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import engines
from dprelease.engines.base import Limits, UnitCount
from dprelease.errors import MeterError
from dprelease.mechanisms import Laplace
from dprelease.metering import (
    TRUSTED,
    Allowance,
    Meter,
    Records,
    Rows,
    Sensitivity,
    Statistic,
    calibration,
)
from dprelease.metering.meter import cells
from dprelease.predicate import Predicate
from dprelease.schema.axes import make_axis
from tests.privacy.cases.metering import releasing

COUNT = 731
SCHEMA = dp.Schema.from_dict(
    {"unit": "row", "columns": {"x": {"type": "integer", "min": 0, "max": 1}}}
)
FRAME = pd.DataFrame({"x": [0] * COUNT})
AXES = [make_axis(SCHEMA.column("x"))]


def new_meter(epsilon=1):
    return Meter(Allowance.pure(Fraction(epsilon)), row_linear=False)


def laplace(epsilon, bound):
    return Laplace(epsilon=epsilon, sensitivity=bound.l1)


@pytest.fixture(scope="module")
def rows():
    return Rows(engines.load(FRAME, SCHEMA), SCHEMA, Predicate.ALWAYS).bind(object())


@pytest.fixture(params=["rows", "records", "statistic", "meter", "partition", "calibration"])
def handle(request, rows):
    yield {
        "rows": rows,
        "records": rows.counts(AXES),
        "statistic": cells(rows.counts(AXES)),
        "meter": new_meter(),
        "partition": new_meter().partition(Records(np.array([COUNT]), (), True, 1), 1),
        "calibration": calibration(laplace),
    }[request.param]
    del TRUSTED[f"{__name__}.laplace"]


@pytest.mark.parametrize(
    "way",
    [
        copy.copy,
        copy.deepcopy,
        pickle.dumps,
        vars,
        dataclasses.astuple,
        dataclasses.asdict,
        dataclasses.replace,
        list,
        lambda handle: handle.__getstate__(),
    ],
)
def test_a_handle_cannot_be_taken_apart(handle, way):
    with pytest.raises((TypeError, MeterError)):
        way(handle)


def test_public_attributes_are_read_only_and_hold_no_exact_value(handle):
    for name in (name for name in dir(handle) if not name.startswith("_")):
        shown = repr(getattr(handle, name)).split(" at 0x")[0]
        assert str(COUNT) not in shown
        with pytest.raises(AttributeError):
            setattr(handle, name, None)


def test_a_bound_cannot_be_lowered(rows):
    measured = cells(rows.counts(AXES))
    object.__setattr__(measured.sensitivity, "l1", 0)
    assert measured.sensitivity.l1 == 1
    for secret in (measured, [measured]):
        with pytest.raises(MeterError, match="wrapped again"):
            Statistic(secret, (), True, Sensitivity(l1=Fraction(1, 10**9)))


def test_an_allowance_cannot_be_raised():
    meter = new_meter()
    object.__setattr__(meter.allowance.main, "epsilon", Fraction(10**6))
    assert meter.noise(Records(np.array([COUNT]), (), True, 1), 1).noise.scale == 1


def test_only_a_registered_calibration_builds_a_mechanism():
    counts = cells(Records(np.array([COUNT]), (), True, 1))
    with pytest.raises(AttributeError):
        new_meter().measure(SimpleNamespace(name="own", build=laplace), counts, 1)


@pytest.mark.parametrize(
    "secret",
    [
        lambda rows: rows.counts(AXES),
        lambda rows: cells(rows.counts(AXES)),
        lambda rows: rows.limited_counts(AXES, Limits(groups=1)),
        lambda rows: rows.sums(AXES, [UnitCount()])[0],
        lambda rows: rows.bind(None).counts(AXES),
    ],
)
def test_a_method_cannot_bring_a_meter_of_its_own(secret, tmp_path):
    data = dp.Ledger(tmp_path / "ledger.db").register("data", FRAME, SCHEMA, dp.Budget(1))
    release = releasing(lambda meter, rows: new_meter(10**6).noise(secret(rows), 1).values)
    with pytest.raises(MeterError, match="meter"):
        release(data, epsilon=1)
