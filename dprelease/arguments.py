"""Reading the arguments that many functions and commands take."""

import csv
import operator
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dprelease.errors import InputError

LARGEST_WHOLE = 10**15


def whole_number(value: Any, name: str, least: int, most: int = LARGEST_WHOLE) -> int:
    """`value` as an int, whether it came from Python or as text from a plan."""
    try:
        number = int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        number = least - 1
    if isinstance(value, bool) or not least <= number <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}.")
    return number


def names(options: Iterable[str] | None) -> list[str]:
    """Column names from repeated options, or lists with commas. Quote a name that has one."""
    lists = csv.reader([option.replace("\n", ",").replace("\r", "") for option in options or ()])
    return [name.strip() for listed in lists for name in listed if name.strip()]


def pairs(options: Iterable[str] | None, flag: str, form: str) -> dict[str, str]:
    found = {}
    for option in options or ():
        name, _, value = option.partition("=")
        if not value or name in found:
            raise InputError(f"Write {flag} {form}, once for each name; not {option!r}.")
        found[name.strip()] = value.strip()
    return found


def named_files(options: Iterable[str] | None) -> dict[str, Path]:
    """`[NAME=]FILE` options. A file without a name is called by its stem."""
    given = [option.split("=", 1) for option in options or ()]
    return {f[0] if len(f) > 1 else Path(f[0]).name.split(".")[0]: Path(f[-1]) for f in given}
