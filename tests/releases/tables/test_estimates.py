"""The estimates and their variances, beside dense linear algebra on the joint table."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from dprelease.metering import Allowance
from dprelease.releases.tables import conditioning
from dprelease.releases.tables.conditioning import Conditioned
from dprelease.releases.tables.design import Design
from dprelease.releases.tables.estimation import Estimator
from dprelease.releases.tables.layout import Layout
from dprelease.releases.tables.tabulation import Tabulation, Totals
from dprelease.schema import Schema

SIZES = {"a": 7, "b": 3, "c": 2, "d": 5}
SCHEMA = Schema.from_dict(
    {
        "unit": "row",
        "columns": {c: {"type": "integer", "min": 0, "max": n - 1} for c, n in SIZES.items()},
    }
)
PLAIN = [{"by": list(by)} for by in ("ab", "bc", "ac", "bcd", "d")]
TANGLED = [
    {"by": ["a", "c"]},
    {"by": ["a:0,1,4,6", "b", "d"], "importance": 5},
    {"by": ["d:1,3,4", "a:0,2,6"]},
    {"by": ["b"], "where": "a >= 4 AND c = 1"},
    {"by": ["c", "d"], "where": "a < 1 OR b = 2 OR d = 0"},
    {"by": []},
]
GAUSSIAN = Allowance.split(Fraction(1), Fraction(1, 10**6), gaussian=True, keys=Fraction(0))
LAPLACE = Allowance.pure(Fraction(1))


def design_of(tables, schema=SCHEMA):
    return Design(schema, [Layout.of(f"t{n}", t, schema) for n, t in enumerate(tables)], [])


def cells_of(design, counts):
    lattice = design.workload.lattice
    tops = [table.marginal(lattice) for table in design.tables]
    parts = [
        t.matrix(lattice.examples(m)) @ counts[m] for t, m in zip(design.tables, tops, strict=True)
    ]
    return np.concatenate(parts)


@pytest.mark.parametrize("gaussian", [True, False])
@pytest.mark.parametrize("fixed_cells", [[], [0, 3, 4]])
def test_estimates_are_unbiased_and_have_the_stated_variance(gaussian, fixed_cells):
    design, random = design_of(TANGLED), np.random.default_rng(0)
    lattice, measurements = design.workload.lattice, design.measurements(gaussian)
    atoms = {d: np.arange(len(h.levels[0])) for d, h in enumerate(lattice.hierarchies)}
    joint = random.integers(9, size=math.prod(map(len, atoms.values())))
    truth = [table.matrix(atoms) @ joint for table in design.tables]
    exact = [
        Tabulation(lattice.shape(m.marginal), [lattice.groups(m.marginal)]).matrix(atoms) @ joint
        for m in measurements
    ]
    variances = random.uniform(1, 9, len(measurements))
    cells = np.array(fixed_cells, dtype=int)
    fixed = [Totals(design.tables[0], cells, truth[0][cells])]
    model = Conditioned(Estimator(design.workload, measurements, variances), fixed)
    centre = cells_of(design, model.estimates(exact))
    assert centre == pytest.approx(np.concatenate(truth))

    summed = np.zeros(len(centre))
    for number, counts in enumerate(exact):
        for nudge in np.eye(len(counts)):
            moved = [*exact[:number], counts + nudge, *exact[number + 1 :]]
            summed += variances[number] * (cells_of(design, model.estimates(moved)) - centre) ** 2
    assert np.concatenate(model.variances(design.tables)) == pytest.approx(summed, abs=1e-7)


def test_many_fixed_cells_give_the_same_estimates_with_wider_intervals(monkeypatch):
    design, random = design_of(PLAIN), np.random.default_rng(0)
    measurements = design.measurements(True)
    estimator = Estimator(design.workload, measurements, np.ones(len(measurements)))
    noisy = [random.normal(size=design.workload.lattice.size(m.marginal)) for m in measurements]
    fixed = [Totals(table, np.arange(3), np.zeros(3)) for table in design.tables[:3]]
    found = []
    for most in (1000, 0):
        monkeypatch.setattr(conditioning, "MOST_EXACT", most)
        model = Conditioned(estimator, fixed)
        variances = np.concatenate(model.variances(design.tables))
        found.append((cells_of(design, model.estimates(noisy)), variances))
    assert found[1][0] == pytest.approx(found[0][0], abs=1e-6)
    assert (found[1][1] >= found[0][1]).all()


def test_gaussian_noise_reaches_the_lower_bound_of_all_linear_strategies():
    """The bound is the squared sum of the workload's singular values (Li and Miklau 2013)."""
    design = design_of(PLAIN)
    atoms = {d: np.arange(size) for d, size in enumerate(SIZES.values())}
    workload = np.vstack([table.matrix(atoms).toarray() for table in design.tables])
    singular = np.linalg.svd(workload, compute_uv=False)
    least = singular.sum() ** 2 / workload.shape[1] / (2 * float(GAUSSIAN.main.rho))
    assert design.total_variance(GAUSSIAN) == pytest.approx(least, rel=1e-4)


def test_coarser_bins_cost_about_as_much_as_a_column_of_their_own():
    separate = design_of([{"by": ["a", "c"]}, {"by": ["b", "d"]}]).total_variance(GAUSSIAN)
    shared = design_of([{"by": ["a", "c"]}, {"by": ["a:0,1,4,6", "d"]}]).total_variance(GAUSSIAN)
    assert shared < 1.05 * separate


def test_laplace_noise_merges_tables_that_overlap():
    tables = [{"by": list(by)} for by in itertools.combinations("abcd", 2)]
    tables += [{"by": [column]} for column in "abcd"]
    design = design_of(tables)
    separate = 2 * len(tables) ** 2 * sum(table.size for table in design.tables)
    assert design.total_variance(LAPLACE) < separate / 1.5**2
    assert sum(m.share for m in design.measurements(False)) == 1


@pytest.mark.parametrize("allowance", [GAUSSIAN, LAPLACE])
def test_importance_shifts_accuracy(allowance):
    even = design_of([{"by": ["a", "b"]}, {"by": ["c", "d"]}]).margins(allowance)
    tilted = design_of([{"by": ["a", "b"]}, {"by": ["c", "d"], "importance": 9}]).margins(allowance)
    assert tilted[1].max() < even[1].min()
    assert tilted[0].min() > even[0].max()
