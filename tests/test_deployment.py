"""Containers, small machines and full disks."""

import os
import resource
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from numba.core import caching

import dprelease as dp
from dprelease import releases, resources, scratch
from dprelease.engines import embedded, spill
from dprelease.errors import OutOfRoom
from dprelease.mechanisms.compiling import compiled
from tests.samples import people, register

ROOT = Path(__file__).parents[1]


def double(number):
    return 2 * number


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_loops_compile_with_no_cache_or_a_full_one(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    on_a_full_disk = compiled(double)
    with files_limited_to(0):
        assert on_a_full_disk(2) == 4
    assert compiled(double)(3) == 6
    assert list(tmp_path.rglob("*.nbc"))
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert compiled(double)(4) == 8


def test_no_loop_insists_on_its_cache():
    packages = ("dprelease", "mechanisms", "releases", "valuation")
    files = (path for package in packages for path in (ROOT / package).rglob("*.py"))
    assert [path.name for path in files if "cache=True" in path.read_text()] == ["compiling.py"]


def test_python_started_in_a_clone_finds_the_outer_packages():
    code = (
        "import sys; sys.meta_path = [f for f in sys.meta_path if 'Editable' not in repr(f)]\n"
        "import dprelease as dp; print(dp.Ledger.__name__, dp.releases.__file__)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == f"Ledger {ROOT / 'releases' / '__init__.py'}\n", done.stderr


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/jobs/one",
            {
                "jobs/one/cpu.max": "max 100000",
                "jobs/cpu.max": "250000 100000",
                "jobs/one/memory.max": "1000000000",
                "jobs/memory.max": "max",
            },
        ),
        (
            "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
            {
                "cpu/cpu.cfs_quota_us": "300000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1000000000",
            },
        ),
    ],
)
def test_threads_and_memory_follow_cgroups_unless_set(tmp_path, monkeypatch, membership, files):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (resources.threads(), resources.memory()) == (3, 10**9)
    monkeypatch.setenv("DPRELEASE_THREADS", "5")
    monkeypatch.setenv("DPRELEASE_MEMORY", "1.5 GiB")
    assert (resources.threads(), resources.memory()) == (5, 3 * 2**29)


@pytest.mark.parametrize("setting", ["DPRELEASE_THREADS", "DPRELEASE_MEMORY"])
def test_a_bad_setting_is_named_before_any_charge(ledger, tmp_path, monkeypatch, setting):
    people().to_csv(tmp_path / "people.csv", index=False)
    register(ledger, data=tmp_path / "people.csv")
    monkeypatch.setenv(setting, "plenty")
    with pytest.raises(dp.InputError, match=setting):
        releases.histogram(ledger.dataset("people"), "sex", epsilon=1)
    assert len(ledger.audit()) == 1


@pytest.mark.parametrize(("memory", "threads"), [("64GB", 16), ("2GB", 2), ("300MB", 1)])
def test_every_thread_gets_its_memory(monkeypatch, memory, threads):
    monkeypatch.setenv("DPRELEASE_THREADS", "16")
    monkeypatch.setenv("DPRELEASE_MEMORY", memory)
    with embedded.connect(":memory:", scratch.PrivateFolder(), embedded.QUERY_MEMORY) as database:
        assert database.sql("SELECT current_setting('threads')").fetchall() == [(threads,)]


def test_a_query_that_runs_out_of_memory_is_given_more():
    sql = "SELECT len(list(range)) AS n FROM range(2000000)"
    with embedded.connect(":memory:", scratch.PrivateFolder(), 10**9) as database:
        database.execute("SET memory_limit = '4MB'")
        with pytest.raises(duckdb.OutOfMemoryException):
            database.sql(sql).fetchall()
        with embedded.open_session(database) as session:
            assert session.fetch(sql)["n"].to_pylist() == [2_000_000]


LINKED = {"unit": {"column": "id"}, "tables": {"t": {"columns": {"sex": {"type": "text"}}}}}


def test_rows_on_disk_have_no_name(ledger, temporary, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 10)
    single = register(ledger)
    rows = {"t": pd.DataFrame({"id": range(50), "sex": "F"})}
    linked = ledger.register("linked", rows, dp.Schema.from_dict(LINKED), dp.Budget(1000))
    assert single.snapshot.engine()._rows.spilled
    found = releases.query(linked, "SELECT COUNT(*) AS n FROM t", epsilon=1000, max_rows=1)
    assert found.table["n"][0] == 50
    assert {stat.S_IMODE(path.stat().st_mode) for path in temporary.iterdir()} == {0o700}
    assert not [path for path in temporary.glob("*/*") if path.stat().st_size > 100]


def test_a_full_temporary_disk_is_not_taken_for_changed_data(ledger, tmp_path, monkeypatch):
    people().to_csv(tmp_path / "people.csv", index=False)
    data = register(ledger, data=tmp_path / "people.csv")
    monkeypatch.setattr(spill, "MEMORY_BYTES", 10)
    reopened = ledger.dataset("people")
    with files_limited_to(100), pytest.raises(OutOfRoom, match="TMPDIR"):
        reopened.check()
    assert data.remaining() == 1


HOLDER = """
import time
from dprelease import scratch, stopping
with stopping.orderly():
    folder = scratch.PrivateFolder()
    print(flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_what_a_signal_leaves_the_next_run_removes(temporary, cli, ending):
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        cli("--version")
        assert len(list(temporary.iterdir())) == 1, "a living process keeps its folder"
        holder.send_signal(ending)
    assert holder.returncode == -ending
    assert len(list(temporary.iterdir())) == (ending == signal.SIGKILL)
    cli("--version")
    assert not list(temporary.iterdir())


def test_a_stream_stores_little_more_than_its_results(ledger, tmp_path):
    groups = [f"g{number}" for number in range(100)]
    columns = {
        "step": {"type": "integer", "min": 0, "max": 99},
        "group": {"type": "category", "values": groups},
    }
    rows = pd.DataFrame({"step": 0, "group": groups})
    data = ledger.register("d", rows, dp.Schema(unit="row", columns=columns), dp.Budget(1))
    stream = releases.open_stream(data, "step", by="group", epsilon=1, name="s")

    def stored():
        with closing(sqlite3.connect(ledger.location)) as database:
            query = "SELECT SUM(length(content) + length(state)) FROM dprelease_outputs"
            return database.execute(query).fetchone()[0]

    stream.feed(0)
    before = stored()
    published = sum(len(stream.feed(step).to_csv()) for step in (1, 2, 3))
    assert stored() - before < 2 * published
    assert len(ledger.show("s").table) == 400
    ledger.verify()
    shutil.copy(ledger.location, damaged := tmp_path / "damaged.db")
    with closing(sqlite3.connect(damaged)) as database, database:
        database.execute("UPDATE dprelease_outputs SET state = x''")
    with pytest.raises(dp.VerificationFailed):
        dp.Ledger(damaged).verify()
