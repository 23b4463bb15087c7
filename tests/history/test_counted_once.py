"""A saving that needs rows to stay in place is refused, unrecorded, once one has moved."""

import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from tests.samples import people, register, stepwise

STEP = {"step": {"type": "integer", "min": 0, "max": 4}}
SCHEMA = dp.Schema.from_dict({"unit": "row", "columns": STEP})


@pytest.fixture
def file(tmp_path):
    def write(*steps):
        pd.DataFrame({"step": steps}).to_csv(tmp_path / "d.csv", index=False)
        return tmp_path / "d.csv"

    return write


def stream_of(ledger, path, schema=SCHEMA):
    data = ledger.register("d", path, schema, dp.Budget(10**5))
    return releases.open_stream(data, "step", method="laplace", epsilon=10**5, name="s")


@pytest.mark.parametrize("unit", ["row", {"max_rows": 2}])
@pytest.mark.parametrize(
    ("before", "after"), [((0, 0), (0, 1)), ((0,), (1,)), ((0, 0, 2), (0, 1, 2))]
)
def test_a_row_whose_time_was_corrected_is_not_counted_again(ledger, file, unit, before, after):
    stream = stream_of(ledger, file(*before), dp.Schema(unit=unit, columns=STEP))
    stream.feed(0)
    history = ledger.audit()
    file(*after)
    with pytest.raises(dp.DataChanged, match="counted twice"):
        stream.feed(1)
    assert ledger.audit() == history
    file(*before)
    assert stream.feed(1).table["count"].tolist() == [0]


def test_an_update_between_feeds_does_not_hide_a_moved_row(ledger, file):
    stream = stream_of(ledger, file(0, 0, 1))
    stream.feed(0)
    stream.feed(1, pd.DataFrame({"step": [1]}))
    ledger.update("d", file(0, 1, 2))
    with pytest.raises(dp.DataChanged, match="counted twice"):
        stream.feed(2)


def test_feeds_may_bring_a_window_and_rows_late_for_an_empty_step(ledger, file):
    stream = stream_of(ledger, file(0))
    fed = [(0,), (0,), (0, 1, 2), (2, 3), (4, 4)]
    counts = [stream.feed(step, file(*rows)).table["count"][0] for step, rows in enumerate(fed)]
    assert counts == [1, 0, 1, 1, 2]


def test_late_rows_are_vouched_for_once(ledger, file):
    stream = stream_of(ledger, file(0))
    stream.feed(0)
    stream.feed(1, file(0, 0, 1), late_rows=True)
    stream.feed(2)
    assert "curator's word" in " ".join(stream.so_far().record["notes"])


def test_a_feed_that_cannot_be_read_quotes_no_cell(ledger, file):
    stream = stream_of(ledger, file(0))
    with pytest.raises(dp.InputError, match="cannot be read") as caught:
        stream.feed(0, file(0, "Ann has HIV"))
    assert "HIV" not in f"{caught.value} {caught.value.__context__}"


@pytest.mark.parametrize("raised_max", [False, True])
def test_append_only_versions_do_not_share_a_budget_over_a_moved_row(ledger, file, raised_max):
    def schema(last):
        return dp.Schema(unit="row", append_only="step", columns={"step": STEP["step"] | last})

    data = ledger.register("d", file(0, 9), schema({"max": 4}), dp.Budget(1))
    releases.histogram(data.where("step >= 1 AND step <= 4"), "step", method="flat", epsilon=1)
    moved = (file(0, 9), schema({"max": 9})) if raised_max else (file(0, 0), None)
    history = ledger.audit()
    with pytest.raises(dp.DataChanged, match="--corrected"):
        ledger.update("d", moved[0], schema=moved[1])
    assert ledger.audit() == history
    newer = ledger.update("d", moved[0], schema=moved[1], corrected=True)
    assert newer.where("step = 0").remaining() == 0


def test_registering_other_rows_cannot_keep_a_saving(ledger):
    register(ledger).where("age < 40").release(stepwise(1), epsilon=1)
    assert register(ledger).where("age >= 40").remaining() == 1
    with pytest.raises(dp.DataChanged, match="`update`"):
        register(ledger, data=people(41))


def test_registering_other_rows_cannot_finish_a_release_on_them(ledger):
    def interrupt(step, value):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        register(ledger).release(stepwise(2, interrupt), epsilon=1, name="n")
    with pytest.raises(dp.DataChanged, match="release 'n'"):
        register(ledger, data=people(41))
    assert len(register(ledger).release(stepwise(2), epsilon=1, name="n").table) == 2
