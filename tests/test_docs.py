"""Every code block of the docs runs, and every link in them leads somewhere."""

import json
import re
from pathlib import Path

import pytest

from tests import stages
from tests.engines.conftest import spark  # noqa: F401
from tests.ledger.conftest import new_postgres, postgres_url  # noqa: F401
from tests.pages import blocks_in, prose_of, run_blocks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
JOBS = ["README.md", "publishing.md", "monthly.md", "nightly.md", "auditing.md"]
# tests/family/test_worked_example.py runs the first. The blocks of the second run tests.
RUN_ELSEWHERE = ["architecture.md", "privacy-tests.md"]
REFERENCE = [page for page in PAGES if page.name not in JOBS + RUN_ELSEWHERE]
URL = re.compile(r"postgresql://[^\s`]+")


def blocks_of(path, database=None):
    """Whatever database a page names, its code is given a scratch one."""
    text = (ROOT / path).read_text(encoding="utf-8")
    return [b._replace(code=URL.sub(database or "no-url", b.code)) for b in blocks_in(text)]


def run_page(path, folder, database=None):
    run_blocks(blocks_of(path, database), folder)


def start_in(session, folder):
    """Java's working folder is fixed when it starts, but Hadoop's can move."""
    hadoop = session._jvm.org.apache.hadoop.fs
    files = hadoop.FileSystem.get(session._jsc.hadoopConfiguration())
    files.setWorkingDirectory(hadoop.Path(str(folder)))
    return session


def spent(cli, name, ledger):
    return json.loads(cli("budget", name, "--json", "--ledger", ledger).out)["spent"]["epsilon"]


def test_the_readme(tmp_path, cli):
    run_page("README.md", tmp_path)
    assert (tmp_path / "first" / "tables.xlsx").stat().st_size
    assert spent(cli, "clinic", "first/dprelease.db") == 0.6


def test_an_office_publishes_files_that_its_export_confirms(tmp_path, cli):
    run_page("docs/publishing.md", tmp_path)
    assert spent(cli, "census", "office/dprelease.db") == 1
    matched = cli("audit", "--from", "office/evidence.json", "--match", "office/public")
    assert matched.status == 0, matched.err
    assert "tables.xlsx is" in matched.out
    assert "synthetic.csv is" in matched.out


def test_a_hospital_reports_each_month(tmp_path, cli):
    run_page("docs/monthly.md", tmp_path)
    assert spent(cli, "clinic", "hospital/dprelease.db") == 0.9
    assert len(list(tmp_path.glob("hospital/*-2024-*.csv"))) == 6


def test_a_nightly_job_on_spark(tmp_path, cli, spark, postgres_url):  # noqa: F811
    start_in(spark, tmp_path / "nightly")
    run_page("docs/nightly.md", tmp_path, database=postgres_url)
    status = json.loads(cli("budget", "visits", "--json", "--ledger", postgres_url).out)
    assert (status["spent"]["epsilon"], status["lifetime"]["epsilon"]) == (1, 2)
    assert len(list(tmp_path.glob("nightly/wards-*.csv"))) == 2


def test_an_auditor_confirms_what_was_spent(tmp_path):
    run_page("docs/auditing.md", tmp_path)
    assert "epsilon 0.5" in (tmp_path / "curator" / "audit.html").read_text()


@pytest.mark.parametrize("page", REFERENCE, ids=lambda page: page.name)
def test_reference(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    codes = [block.code for block in blocks_in(page.read_text(encoding="utf-8"))]
    database = request.getfixturevalue("postgres_url") if any(map(URL.search, codes)) else None
    blocks = blocks_of(page, database)
    names = stages.prepare(page.stem, blocks, database)
    if any("spark." in code for code in codes):
        names["spark"] = start_in(request.getfixturevalue("spark"), tmp_path)
    run_blocks(blocks, tmp_path, names)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    text = prose_of(page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
