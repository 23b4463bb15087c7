"""Parallel composition, against brute force over every cell and every possible unit."""

import itertools
import json
import random
from fractions import Fraction as F

import pytest

from dprelease.accounting import Accountant, Budget, BudgetExceeded, Periods, Region, Spend, Totals
from dprelease.accounting import overlap as search
from dprelease.accounting.values import Ranges, Texts
from dprelease.mechanisms.cost import Cost

DOMAINS = {"a": [0, 1, 2, 3], "b": [0, 1, 2, None], "town": ["x", "y", "unnamed", None]}
CELLS = [dict(zip(DOMAINS, cell, strict=True)) for cell in itertools.product(*DOMAINS.values())]


def box(**spans):
    return Region([{column: Ranges.of([span]) for column, span in spans.items()}])


def some_values(rng, column):
    null = None in DOMAINS[column] and rng.random() < 0.4
    if column == "town":
        return Texts(frozenset(rng.sample("xy", rng.randint(0, 2))), rng.random() < 0.4, null)
    codes = [v for v in DOMAINS[column] if v is not None and rng.random() < 0.45]
    return Ranges.of([(code, code) for code in codes], null=null)


def some_region(rng):
    shapes = [rng.sample(list(DOMAINS), rng.randint(1, 3)) for _ in range(rng.randint(1, 3))]
    return Region({column: some_values(rng, column) for column in shape} for shape in shapes)


def some_spends(rng, count):
    return [
        Spend(Cost.pure(F(rng.randint(1, 9), 8)), some_region(rng), row_linear=rng.random() < 0.6)
        for _ in range(count)
    ]


def charged(spends, limit=1000, **options):
    accountant = Accountant(Budget(limit), **options)
    accountant.charge(*spends)
    return accountant


def load(accountant):
    return accountant.usage()["loads"]["epsilon"]


def test_overlapping_partitions():
    terms = [(0.3, box(age=(0, 39))), (0.5, box(age=(40, 100))), (0.2, box(sex=(0, 0)))]
    accountant = charged([Spend(Cost.pure(e), region) for e, region in terms], 1)
    assert accountant.remaining() == F(3, 10)
    assert accountant.remaining(box(age=(0, 39), sex=(1, 1))) == F(7, 10)


@pytest.mark.parametrize(
    ("terms", "options", "expected"),
    [
        ({}, {}, 0.5),
        ({}, {"parallel": False}, 0.8),
        ({}, {"max_rows": 3}, 0.8),
        ({"row_linear": True}, {"max_rows": 3}, 0.5),
        ({"whole_units": True}, {"max_rows": 3}, 0.5),
    ],
)
def test_two_disjoint_months(terms, options, expected):
    spends = [Spend(Cost.pure(e), box(month=(m, m)), **terms) for m, e in enumerate([0.3, 0.5])]
    assert load(charged(spends, **options)) == expected


def test_one_row_can_trigger_a_whole_delta():
    accountant = Accountant(Budget(1, 1e-3), max_rows=3)
    for month in range(5):
        accountant.charge(Spend(Cost.gaussian(1, 1e-4), box(month=(month, month)), row_linear=True))
    assert (load(accountant), accountant.usage()["loads"]["delta"]) == (1, 3e-4)


def test_a_refusal_explains_a_unit_that_spans_regions():
    accountant = charged([Spend(Cost.pure(0.6), box(a=(0, 0)), row_linear=True)], 1, max_rows=2)
    with pytest.raises(BudgetExceeded, match="One row of a unit"):
        accountant.check(Spend(Cost.pure(0.6), box(a=(1, 1))))


def test_versions_add_up():
    accountant = charged([Spend(Cost.pure(0.4), box(a=(v, v)), version=v) for v in (0, 1)], 1)
    assert accountant.remaining() == F(1, 5)
    assert accountant.remaining(box(a=(0, 0))) == F(3, 5)
    assert accountant.remaining(box(a=(0, 0)), version=2) == F(1, 5)


def test_an_empty_region_is_free_but_not_unlimited():
    accountant = charged([Spend(Cost.pure(1), Region.NOTHING)] * 3, 1)
    assert accountant.remaining() == 1
    assert not accountant.fits(Spend(Cost.pure(2), Region.NOTHING))


@pytest.mark.parametrize("seed", range(60))
def test_the_peak_is_exact_and_stays_a_bound_when_cut_short(seed, monkeypatch):
    rng = random.Random(seed)
    weights = {some_region(rng): F(rng.randint(1, 20), 7) for _ in range(rng.randint(1, 14))}
    heaviest = max(sum(w for region, w in weights.items() if cell in region) for cell in CELLS)
    assert search.max_overlap(weights) == heaviest
    for limit in (0, 60, 150):
        monkeypatch.setattr(search, "WORK_LIMIT", limit)
        assert heaviest <= search.max_overlap(weights) <= sum(weights.values())


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("max_rows", [1, 2, 3])
def test_no_possible_unit_pays_more_than_the_load(seed, max_rows):
    spends = some_spends(random.Random(seed), 5)
    kinds_of_row = {tuple(cell in spend.region for spend in spends) for cell in CELLS}

    def paid(unit):
        inside = map(sum, zip(*unit, strict=True))
        return sum(
            spend.cost.epsilon * (F(rows, max_rows) if spend.row_linear else min(rows, 1))
            for spend, rows in zip(spends, inside, strict=True)
        )

    worst = max(map(paid, itertools.combinations_with_replacement(kinds_of_row, max_rows)))
    found = load(charged(spends, max_rows=max_rows))
    assert worst == found if max_rows == 1 else worst <= found


@pytest.mark.parametrize("seed", range(40))
def test_remaining_is_the_most_that_fits(seed):
    rng = random.Random(seed)
    periods = rng.choice([None, Periods("a", [0, 2, 3, 4])])
    spends = some_spends(rng, 6)
    accountant = charged(spends, 7, max_rows=rng.randint(1, 3), periods=periods)
    region = some_region(rng)
    left = accountant.remaining(region)
    assert accountant.fits(Spend(Cost.pure(left), region, row_linear=True))
    assert not accountant.fits(Spend(Cost.pure(left + F(1, 10**20)), region, row_linear=True))


@pytest.mark.parametrize("seed", range(15))
def test_remaining_fits_even_when_the_search_is_cut_short(seed, monkeypatch):
    monkeypatch.setattr(search, "WORK_LIMIT", 100)
    rng = random.Random(seed)
    accountant, region = charged(some_spends(rng, 14), 16), some_region(rng)
    assert accountant.fits(Spend(Cost.pure(accountant.remaining(region)), region, row_linear=True))


@pytest.mark.parametrize("seed", range(20))
def test_each_period_bears_the_load_of_its_own_cells(seed):
    spends = some_spends(random.Random(seed), 6)
    accountant = charged(spends, periods=Periods("a", [0, 2, 3, 4]))
    expected = [
        max(sum(s.cost.epsilon for s in spends if c in s.region) for c in CELLS if c["a"] in times)
        for times in ([0, 1], [2], [3])
    ]
    assert [loss.epsilon for loss in accountant.period_loads()] == expected
    assert (load(accountant), accountant.lifetime().epsilon) == (max(expected), sum(expected))


def test_merged_groups_restore_the_same_state():
    spends = some_spends(random.Random(0), 8) * 3
    rows = {}
    for spend in spends:
        rows[spend.group] = rows.get(spend.group, Totals()) + Totals.of(spend.cost)
    restored = Accountant(Budget(1000), max_rows=2)
    for group, totals in json.loads(json.dumps({g: t.to_json() for g, t in rows.items()})).items():
        restored.restore(group, Totals.from_json(totals))
    assert len(rows) <= 8
    assert restored.usage() == charged(spends, max_rows=2).usage()


@pytest.mark.parametrize("seed", range(30))
def test_set_operations(seed):
    rng = random.Random(seed)
    for column, domain in DOMAINS.items():
        one, other = some_values(rng, column), some_values(rng, column)
        for value in domain:
            assert (value in one & other) == (value in one and value in other)
            assert (value in one | other) == (value in one or value in other)
            assert (value in one - other) == (value in one and value not in other)
    region = some_region(rng)
    assert Region.from_json(json.loads(json.dumps(region.to_json()))) == region
    assert Region(reversed(region.boxes)) == region


def test_a_region_with_too_many_boxes_grows():
    diagonal = Region(b for i in range(40) for b in box(a=(i, i), b=(i, i)).boxes)
    assert diagonal == box(a=(0, 39), b=(0, 39))
