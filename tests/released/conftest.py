import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

RELEASED = "447f1c1"


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The released commit's files, with its folders laid out as the one package they install as."""
    command = ["git", "archive", RELEASED]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip(f"This checkout lacks commit {RELEASED}.")
    assert archive.returncode == 0, archive.stderr
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(folder)
    for part in ("mechanisms", "releases", "valuation"):
        (folder / part).rename(folder / "dprelease" / part)
    return folder
