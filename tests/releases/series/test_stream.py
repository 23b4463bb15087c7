import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.errors import DataChanged, NameTaken, VerificationFailed
from dprelease.ledger import chain
from dprelease.mechanisms import Laplace
from dprelease.runtime import results

STEP = {"step": {"type": "integer", "min": 0, "max": 4}}
USER = {"column": "user", "max_rows": 3}
EXACT = {"method": "laplace", "epsilon": 10**5, "name": "live"}


def visits(*pairs):
    return pd.DataFrame(pairs, columns=["user", "step"])


def counts(release):
    return release.table["count"].tolist()


@pytest.fixture
def users(register):
    return register(visits(), STEP, unit=USER, append_only="step")


@pytest.fixture
def events(register):
    return register({"step": [0, 1, 1, 4]}, STEP, epsilon=1)


def test_one_charge_covers_a_stream_that_survives_restarts(events, ledger):
    first = releases.open_stream(events, "step", epsilon=0.1, name="live").feed(0)
    again = releases.open_stream(events, "step", epsilon=0.1, name="live")
    assert again.next_period == 1
    found = releases.find_stream(dp.Ledger(ledger.location), "live")
    second = found.feed(1, pd.DataFrame({"step": [1]}))
    assert events.remaining().epsilon == 0.9
    assert counts(ledger.show("live")) == counts(first) + counts(second)
    assert [entry["kind"] for entry in ledger.audit()][1:] == ["charge", "feed", "update", "feed"]
    assert ledger.verify()["entries"] == 5


def test_a_period_is_never_drawn_twice(events, ledger):
    asked = {"method": "laplace", "epsilon": 0.001, "name": "live"}
    stream = releases.open_stream(events, "step", **asked)
    with ThreadPoolExecutor(3) as pool:
        racing = list(pool.map(lambda _: stream.feed(0), range(3)))
    assert sorted(release.replayed for release in racing) == [False, True, True]
    later = [stream.feed(2, catch_up=True), stream.feed(3)]
    repeats = [stream.feed(step, "not even read.csv") for step in range(4)]
    assert list(map(counts, repeats)) == list(map(counts, [racing[0], later[0], *later]))
    with pytest.raises(NameTaken):
        ledger.release_all([releases.open_stream(events, "step", **asked, dry_run=True)])
    with pytest.raises(NameTaken):
        releases.series(events, "step", **asked)


def test_a_feed_that_fails_before_its_commit_shows_nothing_and_can_be_retried(events, monkeypatch):
    stream = releases.open_stream(events, "step", epsilon=1, name="live")
    with monkeypatch.context() as patched:
        patched.setattr(results, "append", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            stream.feed(0)
    assert stream.so_far().table.empty
    assert not stream.feed(0).replayed


def test_verification_catches_a_period_that_was_fed_twice(events, ledger):
    releases.open_stream(events, "step", epsilon=1, name="live").feed(0)
    fed = ledger.audit()[-1]
    again = {key: value for key, value in fed.items() if key not in ("number", "hash", "previous")}
    with ledger._store.writing() as connection:
        chain.append(connection, "data", "feed", again)
    with pytest.raises(VerificationFailed, match="next steps"):
        ledger.verify()


def test_a_stream_gets_no_parallel_composition(events):
    releases.open_stream(events.where("step < 2"), "step", epsilon=1, name="live")
    assert events.where("step > 2").remaining() == 0


def test_rows_cannot_get_a_second_budget_through_a_stream(ledger):
    schema = dp.Schema.from_dict({"unit": "row", "columns": STEP})
    ours, theirs, fed = (pd.DataFrame({"step": [0] * n}) for n in (1, 2, 3))
    data = ledger.register("ours", ours, schema, dp.Budget(epsilon=1))
    ledger.register("theirs", theirs, schema, dp.Budget(epsilon=1))
    stream = releases.open_stream(data, "step", epsilon=1, name="live")
    with pytest.raises(dp.InputError, match="already registered as 'theirs'"):
        stream.feed(0, theirs)
    stream.feed(0, fed)
    with pytest.raises(dp.InputError, match="already registered as 'ours'"):
        ledger.register("again", fed, schema, dp.Budget(epsilon=1))


def test_a_limit_holds_across_periods(users):
    stream = releases.open_stream(users, "step", **EXACT)
    history = visits(*[(1, step) for step in range(5) for _ in range(2)])
    fed = [counts(stream.feed(step, history[history["step"] <= step])) for step in range(5)]
    assert fed == [[2], [1], [0], [0], [0]]


def test_a_feed_without_the_history_is_refused_and_leaves_no_trace(users, ledger):
    stream = releases.open_stream(users, "step", **EXACT)
    stream.feed(0, visits((1, 0), (1, 0)))
    before = ledger.audit()
    with pytest.raises(DataChanged, match="whole history"):
        stream.feed(1, visits((1, 1), (1, 1)))
    assert ledger.audit() == before
    assert counts(stream.feed(1, visits((1, 0), (1, 0), (1, 1), (1, 1)))) == [1]


def test_late_rows_need_the_curators_word_and_use_up_the_limit(users, ledger):
    stream = releases.open_stream(users, "step", **EXACT)
    stream.feed(0, visits((1, 0)))
    late = visits((1, 0), (1, 0), (1, 1), (1, 1))
    with pytest.raises(DataChanged, match="--late-rows"):
        stream.feed(1, late)
    stream.feed(1, late, late_rows=True)
    assert counts(stream.so_far()) == [1, 1]
    assert ledger.audit()[-1]["late_rows"]


def test_an_order_of_arrival_takes_late_rows_on_nobodys_word(register):
    columns = STEP | {"arrival": {"type": "integer"}}
    rows = visits((1, 0), (1, 0), (1, 1), (1, 1), (1, 2)).assign(arrival=range(5))
    data = register(rows[:1], columns, unit=USER, append_only="arrival")
    stream = releases.open_stream(data, "step", **EXACT)
    assert counts(stream.feed(0)) + counts(stream.feed(1, rows[:4])) == [1, 1]
    with pytest.raises(DataChanged, match="unchanged"):
        stream.feed(2, rows.assign(arrival=range(5, 0, -1)), late_rows=True)


@pytest.mark.parametrize("method", ["laplace", "tree"])
def test_neighbours_lose_no_more_than_was_paid_however_late_their_rows(
    register, monkeypatch, method
):
    """Sums the real loss, from the exact values that reach the noise in every feed."""
    seen = []

    def record(noise, values, randomness):
        seen.append(values.ravel() / noise.scale)
        return values

    monkeypatch.setattr(Laplace, "__call__", record)
    draw = random.Random(0)
    for trial in range(2):
        rows = visits(*[(user, draw.randrange(5)) for user in (1, 2) for _ in range(7)])
        arrives = rows["step"] + [draw.choice([-1, 0, 0, 2]) for _ in rows.index]
        measured = []
        for kept in ([1, 2], [2]):
            name = f"{trial} {kept}"
            data = register(visits(), STEP, unit=USER, append_only="step", name=name)
            stream = releases.open_stream(data, "step", method=method, epsilon=1, name=name)
            for step in range(5):
                stream.feed(step, rows[rows["user"].isin(kept) & (arrives <= step)], late_rows=True)
            measured.append(np.concatenate(seen))
            seen.clear()
        assert 0 < np.abs(measured[0] - measured[1]).sum() <= 1 + 1e-9


@pytest.mark.parametrize("method", ["auto", "kalman", "fast", "tree"])
def test_feeding_in_pieces_gives_what_one_run_would(counted, monkeypatch, method):
    def known_noise(noise, values, randomness):
        return values + values % 17

    monkeypatch.setattr(Laplace, "__call__", known_noise)
    data = counted([100 + 90 * (step % 7) for step in range(30)], 5, append_only="step")
    tables = []
    for name, stops in (("whole", [29]), ("pieces", [0, 1, 2, 6, 7, 15, 16, 29])):
        stream = releases.open_stream(data, "step", method=method, epsilon=1, name=name)
        for stop in stops:
            stream.feed(stop, catch_up=True)
        tables.append(stream.so_far().table)
    pd.testing.assert_frame_equal(*tables)


def test_which_streams_need_the_history(register):
    days = {"day": {"type": "datetime", "min": "2024-01-01", "max": "2024-01-10"}}
    empty = {"user": [], "day": []}
    daily = register(empty, days, unit=USER | {"per": "day", "time": "day"}, append_only="day")
    whole = register(empty, days, unit=USER | {"max_rows": 10}, append_only="day", name="whole")
    cases = [
        (daily, {}, False),
        (daily, {"every": "week"}, False),
        (daily, {"every": "6h"}, True),
        (daily, {"method": "tree"}, True),
        (whole, {}, True),
        (whole, {"per_step": 1}, False),
        (whole, {"per_step": 2}, True),
        (whole, {"per_step": 2, "method": "fast", "samples": 5}, False),
    ]
    for number, (data, options, expected) in enumerate(cases):
        stream = releases.open_stream(data, "day", epsilon=1, name=f"s{number}", **options)
        assert stream.needs_history == expected, options


def test_what_cannot_be_a_stream_spends_nothing(register):
    data = register(visits(), STEP, unit=USER, epsilon=1)
    for options, message in [
        ({"name": "live"}, "append_only: step"),
        ({}, "needs a name"),
        ({"name": "live", "method": "dft"}, "cannot be a stream"),
    ]:
        with pytest.raises(dp.InputError, match=message):
            releases.open_stream(data, "step", epsilon=1, **options)
    assert data.remaining() == 1


def test_the_schema_may_end_later_but_not_change_what_is_read(register, ledger):
    def schema(last, pages):
        columns = {"step": STEP["step"] | {"max": last}, "page": {"type": "category"}}
        columns["page"]["values"] = pages
        return dp.Schema.from_dict({"unit": "row", "columns": columns})

    rows = pd.DataFrame({"step": [0, 1, 7], "page": "a"})
    data = ledger.register("data", rows, schema(4, ["a", "b"]), dp.Budget(epsilon=10**5))
    stream = releases.open_stream(data, "step", by="page", **EXACT)
    ledger.update("data", rows, schema=schema(9, ["b", "a"]))
    with pytest.raises(DataChanged, match="schema has changed"):
        stream.feed(0, rows)
    ledger.update("data", rows, schema=schema(9, ["a", "b"]))
    assert counts(stream.feed(4, rows, catch_up=True)) == [1, 0, 1] + [0] * 7


def test_the_commands_from_opening_to_the_end_of_the_horizon(cli, tmp_path):
    log = tmp_path / "v.csv"
    log.write_text("user,day\nsecret-id,2024-01-01\n")
    (tmp_path / "v.yaml").write_text(
        "unit: {column: user, max_rows: 2}\nappend_only: day\n"
        "columns:\n  day: {type: date, min: 2024-01-01, max: 2024-01-03}\n"
    )
    cli("init", "v", "v.csv", "--schema", "v.yaml", "--epsilon", 1000)
    asked = "stream open v --time day --method laplace --epsilon 1000 --name live".split()  # noqa: SIM905
    assert "Dry run" in cli(*asked, "--dry-run").out
    assert "all rows so far" in cli(*asked).err
    assert cli("stream", "feed", "live", "2024-01-01").out.endswith("2024-01-01,1,1,1\n")
    log.write_text(log.read_text() + "secret-id,2024-01-02\nsecret-id,2024-01-03\n")
    skipped = cli("stream", "feed", "live", "2024-01-03")
    assert (skipped.status, "has not been fed 2024-01-02" in skipped.err) == (2, True)
    assert cli("stream", "next", "live").out.startswith("2024-01-02")
    assert cli("stream", "feed", "live", "2024-01-03", "--catch-up", "--plot", "v.png").status == 0
    assert "outside the horizon" in cli("stream", "feed", "live", "2024-01-04").err
    assert cli("stream", "next", "live").out == ""
    shown = cli("show", "live")
    assert [line.split(",")[1] for line in shown.out.splitlines()] == ["count", "1", "1", "0"]
    assert "3 of 3 steps fed" in shown.err
    assert "2024-01-02 to 2024-01-03" in cli("audit").out
    assert cli("audit", "--verify").status == 0
    assert b"secret-id" not in (tmp_path / "dprelease.db").read_bytes()
