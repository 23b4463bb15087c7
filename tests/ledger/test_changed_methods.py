"""A method that changed since its release was interrupted gets only what was never drawn."""

import sqlite3
from contextlib import closing, suppress
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease.packing import pack, unpack
from dprelease.schema.axes import make_axis
from tests.privacy.cases.metering import releasing
from tests.samples import register

HALF, QUARTER = Fraction(1, 2), Fraction(1, 4)


def counts(rows, column):
    return rows.counts([make_axis(rows.schema.column(column))])


def asking(*steps, stop=None):
    """A method that measures each (column, share), and is interrupted before step `stop`."""

    def measure(meter, rows):
        seen = [meter.random.integers(9)]
        for column, share in steps[:stop]:
            seen.append(meter.noise(counts(rows, column), share).values[0])
        if stop is not None:
            raise KeyboardInterrupt
        return seen

    return releasing(measure)


def run(data, release, **terms):
    with suppress(KeyboardInterrupt):
        return release(data, epsilon=1, name="n", **terms)


def epsilons(ledger):
    stored = [each["mechanism"] for each in ledger.measurements("n")]
    return [mechanism and Fraction(mechanism["epsilon"]) for mechanism in stored]


def as_format_1(ledger):
    with closing(sqlite3.connect(ledger.location)) as connection, connection:
        connection.create_function("unlabelled", 1, lambda stored: pack(unpack(stored)))
        connection.execute("UPDATE dprelease_journal SET answer = unlabelled(answer)")


@pytest.fixture
def ledger(tmp_path):
    return dp.Ledger(tmp_path / "ledger.db")


@pytest.fixture
def data(ledger):
    return register(ledger, epsilon=2, delta=1e-6)


def test_it_runs_on_the_rest_and_says_so(ledger, data):
    run(data, asking(("sex", QUARTER), ("sex", HALF), stop=1))
    record = run(data, asking(("age", 1))).record
    assert epsilons(ledger) == [QUARTER, 1 - QUARTER]
    assert record["restarted"]["undrawn_share"] == "3/4"
    assert "75.0% of its charge" in record["notes"][0]
    assert data.remaining() == 1
    ledger.verify()


def test_a_second_attempt_that_is_interrupted_goes_on_where_it_stopped(ledger, data):
    run(data, asking(("sex", HALF), stop=1))
    run(data, asking(("age", HALF), ("age", HALF), stop=1))
    finished = run(data, asking(("age", HALF), ("age", HALF)))
    assert epsilons(ledger) == [HALF, QUARTER, QUARTER]
    assert finished.table["value"][1] == ledger.measurements("n")[1]["answer"][0]
    assert finished.record["restarted"]["undrawn_share"] == "1/2"


def test_a_method_that_changes_twice_stays_within_the_charge(ledger, data):
    run(data, asking(("sex", HALF), stop=1))
    run(data, asking(("age", HALF), stop=1))
    run(data, asking(("sex", 1)))
    assert epsilons(ledger) == [HALF, QUARTER, QUARTER]


def test_a_charge_that_is_all_drawn_buys_nothing_more(ledger, data):
    run(data, asking(("sex", 1), stop=1))
    with pytest.raises(dp.ReleaseLost, match="measurements"):
        run(data, asking(("age", 1)))
    assert epsilons(ledger) == [1]


def test_the_same_questions_in_another_order_get_their_answers(ledger, data):
    run(data, asking(("sex", HALF), ("age", HALF), stop=2))
    finished = run(data, asking(("age", HALF), ("sex", HALF)))
    sex, age = (each["answer"][0] for each in ledger.measurements("n"))
    assert finished.table["value"].tolist()[1:] == [age, sex]


def test_a_partition_has_drawn_what_its_most_measured_cell_has(ledger, data):
    def measure(meter, rows):
        cells = meter.partition(counts(rows, "sex"), 1)
        cells.noise(np.array([0, -1]), HALF)
        cells.noise(np.array([-1, 0]), QUARTER)
        raise KeyboardInterrupt

    run(data, releasing(measure))
    run(data, asking(("age", 1)))
    assert epsilons(ledger) == [HALF, QUARTER, HALF]


def test_keys_are_found_once_and_gaussian_noise_shares_rho(ledger):
    schema = dp.Schema.from_dict({"unit": "row", "columns": {"town": {"type": "text"}}})
    data = ledger.register(
        "towns", pd.DataFrame({"town": ["Ely"] * 99}), schema, dp.Budget(1, 1e-6)
    )

    def measuring(share):
        def measure(meter, rows):
            found = meter.keys(rows.keys([schema.column("town")]), 1)
            meter.noise(rows.counts([]), share)
            if share < 1:
                raise KeyboardInterrupt
            return found.counts

        return releasing(measure, keys=HALF, gaussian=True)

    run(data, measuring(QUARTER))
    run(data, measuring(1))
    keys, first, second = (each["mechanism"] for each in ledger.measurements("n"))
    assert keys["name"] == "thresholded-keys"
    assert Fraction(second["rho"]) == 3 * Fraction(first["rho"])


def test_rows_of_format_1_are_priced_by_their_signatures(ledger, data):
    run(data, asking(("sex", QUARTER), ("age", Fraction(1, 10)), stop=2))
    as_format_1(ledger)
    run(data, asking(("sex", QUARTER), ("age", HALF)))
    rest = Fraction(13, 20)
    assert epsilons(ledger) == [None, None, rest / 4, rest / 2]


def test_a_row_of_format_1_that_cannot_be_priced_counts_as_all_that_was_left(ledger, data):
    run(data, asking(("sex", QUARTER), stop=1))
    as_format_1(ledger)
    with pytest.raises(dp.ReleaseLost):
        run(data, asking(("age", QUARTER)))
    assert epsilons(ledger) == [None]
