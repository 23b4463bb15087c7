"""Every example, and the demo, runs to its end."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


def test_the_demo_keeps_to_its_own_folder(cli, monkeypatch):
    monkeypatch.setenv("DPRELEASE_LEDGER", str(Path("mine.db").resolve()))
    finished = cli("demo", "--folder", "scratch")
    assert finished.status == 0, finished.out
    assert "Refused" in finished.out
    assert [path.name for path in Path().iterdir()] == ["scratch"]
    assert Path("scratch/synthetic.csv").read_text().startswith("age,workclass")
    assert finished.out.strip().endswith("scratch/audit.html")
    page = Path("scratch/audit.html").read_text()
    assert all(noun in page for noun in ("table set", "JOIN visits", "regression", "survival"))
