"""Releases that are saved as a folder of files."""

from pathlib import Path


def is_folder(path: Path) -> bool:
    """A new name with a suffix of letters means a file. `tables-2019.1` is a folder."""
    return path.is_dir() or not path.suffix[1:].isalpha()
