"""The one path by which an output reaches the disk: whole, and never in place of an input.

Three kinds of file are safe from it:

- those that a ledger knows, once this process has opened that ledger (`protect`);
- those that the running command or plan reads (`job`);
- any database, schema or plan, which is told by its content.

Files are compared by identity, so a link or another spelling of the path is the same file.
"""

import errno
import glob
import os
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from dprelease.errors import InputError

PICTURE_FORMATS = (".png", ".svg", ".pdf")
_DATABASE = re.compile(rb"SQLite format 3\0|.{8}DUCK.{0,3}\0", re.DOTALL)
_SCHEMA_OR_PLAN = re.compile(rb"^(\xef\xbb\xbf)?(unit|steps) *:", re.MULTILINE)
_SNIFFED_BYTES = 2**20

Identity = tuple[int, int]
Role = Literal["data", "table", "public table", "input"]


class KnownFile(NamedTuple):
    """A data set's file or Parquet folder, a linked table, or what it once took as an input."""

    role: Role
    dataset: str
    path: str


class _Job(NamedTuple):
    inputs: dict[Identity, Path]
    outputs: dict[Identity, Path]


_known: dict[str, list[KnownFile]] = {}  # by the ledger's address
_job: ContextVar[_Job | None] = ContextVar("job", default=None)


def protect(ledger: str, known: Iterable[KnownFile]) -> None:
    """Keep outputs off these files, for as long as the ledger at that address exists."""
    _known[ledger] = list(known)


@contextmanager
def job() -> Iterator[None]:
    """Within the block, no file may be both an input and an output, whichever comes first."""
    token = _job.set(_Job({}, {}))
    try:
        yield
    finally:
        _job.reset(token)


def note_input(path: Path) -> Path:
    """Call this on a file that is about to be read."""
    if (running := _job.get()) and (identity := _identity(path)):
        running.inputs[identity] = path
        _check_not_both(running, identity)
    return path


def matches(pattern: Path) -> list[Path]:
    """What a pattern such as visits/*.csv matches, less names that start with . or _."""
    if not re.search(r"[*?[]", str(pattern)) or os.path.exists(pattern) or "\0" in str(pattern):
        return []
    base = next(folder for folder in pattern.parents if os.path.isdir(folder))  # taken literally
    found = map(Path, glob.glob(str(pattern.relative_to(base)), root_dir=base, recursive=True))
    return sorted(base / each for each in found if not any(n[0] == "_" for n in each.parts))


def record_beside(path: Path) -> Path:
    return path.with_name(path.name + ".record.json")


def check_target(path: Path, formats: Collection[str] = ()) -> None:
    """Refuse a path that cannot or must not be written. Call this before anything is spent."""
    if formats and path.suffix.lower() not in formats:
        raise InputError(f"{path} must end in one of: {', '.join(formats)}.")
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Name a file.")
    if not os.path.isdir(path.parent):
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only.")
    if len(os.fsencode(path.name)) > 255:
        raise InputError(f"Cannot write {path}: {os.strerror(errno.ENAMETOOLONG)}.")
    if what := _known_as(path) or _recognised_as(path):
        raise InputError(f"{path} is {what}, and was left alone. Write somewhere else.")
    if (running := _job.get()) and (identity := _identity(path)):
        running.outputs[identity] = path
        _check_not_both(running, identity)


def check_distinct(paths: Iterable[Path | None]) -> None:
    """Refuse a file that is named for two purposes."""
    taken: set[Identity | str] = set()
    for path in filter(None, paths):
        key = _identity(path) or os.path.realpath(path)
        if key in taken:
            raise InputError(f"{path} is named twice, as an input or an output. Rename one.")
        taken.add(key)


def write_whole(path: Path, content: bytes | Iterable[bytes], *, private: bool = False) -> None:
    """Replace `path` in one step. A `private` file is readable by its owner alone."""
    check_target(path)
    if not private and isinstance(content, bytes) and _renewed(path, content):
        return
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        try:
            with partial.open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _renewed(path: Path, content: bytes) -> bool:
    """A file that already has this content needs only a new date, and no wait for the disk."""
    with suppress(OSError):
        if path.lstat().st_size == len(content) and path.read_bytes() == content:
            os.utime(path)
            return True
    return False


def _identity(path: str | Path) -> Identity | None:
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None


def _check_not_both(running: _Job, identity: Identity) -> None:
    paths = running.inputs.get(identity), running.outputs.get(identity)
    # Asked again, since a replaced file's identity can pass to a new one.
    if all(path and _identity(path) == identity for path in paths):
        raise InputError(f"{paths[1]} is an input here, and was left alone. Write somewhere else.")


def _known_as(path: Path) -> str | None:
    identity = _identity(path)

    @cache
    def within() -> list[tuple[Identity | None, Path]]:
        places = {Path(os.path.realpath(path)), Path(os.path.realpath(path.parent), path.name)}
        return [(_identity(f), place.relative_to(f)) for place in places for f in place.parents]

    for ledger, known in list(_known.items()):
        if os.path.isabs(ledger) and not os.path.exists(ledger):
            _known.pop(ledger, None)
            continue
        if identity and identity == _identity(ledger):
            return "the ledger"
        for role, dataset, source in known:
            found = _identity(source)
            if role == "input":
                # A release that served as an input is written again by the job that made it.
                if found and found == identity and not record_beside(Path(source)).exists():
                    return f"a schema, earlier data or another input of {dataset!r}"
            elif found and found == identity:
                return f"the data of {dataset!r}"
            elif (
                os.path.isdir(source) and any(_is_part(r) for f, r in within() if f == found)
                if found
                else _would_match(Path(source), Path(os.path.realpath(path)))
            ):
                return f"a part of the data of {dataset!r}"
            elif role != "data" and _is_second_file(Path(source), path):
                return f"named like a table of {dataset!r}"
    return None


def _is_part(inside: Path) -> bool:
    """Whether a file in a folder of Parquet parts would be read with them, or is of their log."""
    laid_out = inside.name.startswith("part-") or "=" in str(inside.parent)
    is_parquet = inside.suffix.lower() in (".parquet", ".pq")
    return laid_out or is_parquet or inside.parts[0] == "_delta_log"


def _would_match(pattern: Path, path: Path) -> bool:
    """Whether `path` is, or lies in, something that `matches` would find."""
    if not re.search(r"[*?[]", str(pattern)):
        return False
    base = next((folder for folder in pattern.parents if os.path.isdir(folder)), pattern)
    if not path.is_relative_to(base):
        return False
    wanted, given = pattern.relative_to(base).parts, path.relative_to(base).parts
    if "**" in wanted:
        return fnmatch(path.name, wanted[-1])
    return len(given) >= len(wanted) and all(map(fnmatch, given, wanted))


def _is_second_file(table: Path, path: Path) -> bool:
    """Whether a folder of linked tables would have two files for `table`."""
    names = {Path(each.name.lower().removesuffix(".gz")).stem for each in (table, path)}
    is_table = path.suffix.lower() in (".csv", ".parquet", ".xlsx")
    return is_table and len(names) == 1 and _identity(table.parent) == _identity(path.parent)


def _recognised_as(path: Path) -> str | None:
    if not os.path.isfile(path):
        return "not a regular file" if os.path.exists(path) else None
    with suppress(OSError), path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES)
        if _DATABASE.match(start):
            return "a ledger or another database"
        if path.suffix.lower() in (".yaml", ".yml") and _SCHEMA_OR_PLAN.search(start):
            return "a schema or a plan"
    return None
