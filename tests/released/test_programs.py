"""The released version's examples and tutorial run unchanged.

An example that is still the same file is left to `test_examples.py`, which runs it.
"""

import runpy
import sys
from pathlib import Path

import pytest

from tests.pages import blocks_in, run_blocks

ROOT = Path(__file__).parents[2]


def same(released, path):
    today = ROOT / path
    return today.exists() and today.read_bytes() == (released / path).read_bytes()


def test_the_examples(released, tmp_path_factory, monkeypatch, capsys):
    examples = sorted(released.glob("examples/*.py"))
    assert len(examples) == 10
    for example in examples:
        if not same(released, example.relative_to(released)):
            monkeypatch.chdir(tmp_path_factory.mktemp(example.stem))
            monkeypatch.setattr(sys, "argv", [str(example)])
            runpy.run_path(str(example), run_name="__main__")
            assert capsys.readouterr().out


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_pages_that_run(released, page, tmp_path):
    blocks = blocks_in((released / page).read_text("utf-8"))
    assert blocks
    run_blocks(blocks, tmp_path)
