"""Jobs that version 0.1.0 ran keep running, unless one unit could decide what is recorded."""

import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.reading.quoting import Spans
from tests.history.test_counted_once import file, stream_of  # noqa: F401
from tests.samples import charges, people, register, stepwise


def interrupted(data):
    def interrupt(step, value):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        data.release(stepwise(2, interrupt), epsilon=0.5, name="n")


def test_registering_growing_rows_makes_versions_whose_spends_add(ledger):
    register(ledger).where("age < 40").release(stepwise(1), epsilon=0.25)
    with pytest.warns(dp.PrivacyWarning, match="`update` every time"):
        newer = register(ledger, data=people(50))
    assert newer.where("age >= 40").remaining() == 0.75


@pytest.mark.parametrize("change", [-2, -1, 1, 2])
def test_the_rows_of_one_unit_never_make_a_version(ledger, change):
    def rows(units):
        return pd.DataFrame({"id": [*range(units)] * 3, "x": 0})

    columns = {"x": {"type": "integer", "min": 0, "max": 1}}
    terms = dp.Schema(unit={"column": "id", "max_rows": 3}, columns=columns), dp.Budget(1)
    releases.histogram(ledger.register("d", rows(9), *terms).where("x = 0"), "x", epsilon=1)
    history = ledger.audit()
    if abs(change) == 1:
        with pytest.raises(dp.DataChanged):
            ledger.register("d", rows(9 + change), *terms)
    else:
        ledger.register("d", rows(9 + change), *terms)
    assert len(ledger.audit()) - len(history) == abs(change) - 1


def test_an_update_that_changes_no_row_forfeits_nothing(ledger):
    interrupted(register(ledger))
    ledger.update("people", people(40))
    data = ledger.update("people", people(40))
    assert len(data.release(stepwise(2), epsilon=0.5, name="n").table) == 2
    assert data.remaining() == 0.5


def test_a_retry_on_rows_one_unit_apart_is_refused_and_not_recorded(ledger):
    interrupted(register(ledger))
    with pytest.raises(dp.ReleaseLost, match="earlier rows"):
        ledger.update("people", people(41)).release(stepwise(2), epsilon=0.5, name="n")
    assert [entry["status"] for entry in charges(ledger)] == ["unfinished"]
    ledger.update("people", people(40)).release(stepwise(2), epsilon=0.5, name="n")
    assert [entry["status"] for entry in charges(ledger)] == ["done"]


def test_each_day_may_replace_the_registered_file(ledger, file):  # noqa: F811
    stream, counts = stream_of(ledger, file(0, 0)), []
    for step, rows in enumerate([2, 1, 0, 3]):
        file(*[step] * rows)
        counts.append(stream.feed(step).table["count"][0])
    assert counts == [2, 1, 0, 3]


def test_late_rows_draw_a_warning_and_change_no_published_step(ledger, file):  # noqa: F811
    stream = stream_of(ledger, file(0, 0))
    stream.feed(0)
    with pytest.warns(dp.PrivacyWarning, match="counted twice"):
        stream.feed(1, file(0, 0, 0, 1))
    assert stream.so_far().table["count"].tolist() == [2, 1]


def test_a_file_that_was_registered_before_quotes_were_checked_is_still_read(ledger, tmp_path):
    (path := tmp_path / "d.csv").write_text('id,home,x\n1,"High St\nAyr, Fife",1\n')
    schema = dp.Schema(unit="row", columns={"x": {"type": "integer", "min": 0, "max": 1}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Spans, "check", lambda *given: None)
        ledger.register("d", path, schema, dp.Budget(1))
    with pytest.warns(dp.PrivacyWarning, match="as when it was registered"):
        assert ledger.dataset("d").check().rows == 1
