"""Temporary places for private rows. Only their owner can read them, and none outlasts its use."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dprelease.errors import OutOfRoom

if TYPE_CHECKING:
    from filelock import BaseFileLock

NO_ROOM = "Cannot write temporary files. Point TMPDIR at a writable folder on a disk with room."
_PREFIX = "dprelease-rows-"
_LOCKED = "locked"  # made once the lock is held, so that a new folder is not taken for a dead one

_removers: list["weakref.finalize[..., PrivateFolder]"] = []


class PrivateFolder:
    """Goes with this object or this process. If that is killed, `remove_abandoned` finds it."""

    def __init__(self) -> None:
        remove_abandoned()
        with needing_room():
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
            lock = _lock(self.path)
            remover = weakref.finalize(self, _remove, self.path, lock, os.getpid())
            _removers[:] = [*(each for each in _removers if each.alive), remover]
            lock.acquire()
            (self.path / _LOCKED).touch()


def remove_own() -> None:
    """For a process that is about to end without running its exit handlers."""
    for remover in _removers:
        remover()


def remove_abandoned() -> None:
    """Remove this user's folders whose process has died, and so let go of their lock."""
    with suppress(OSError):  # there may be no temporary folder at all
        for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError):  # which a lock that is held raises too
                if not path.is_symlink() and _is_own(path) and (path / _LOCKED).exists():
                    with _lock(path).acquire(blocking=False):
                        shutil.rmtree(path)


@contextmanager
def needing_room() -> Iterator[None]:
    """Tell a failure to write temporary files from a fault in the data."""
    try:
        yield
    except OSError:
        raise OutOfRoom(NO_ROOM) from None


def _is_own(path: Path) -> bool:
    return os.name != "posix" or path.stat().st_uid == os.geteuid()


def _lock(folder: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(folder / "lock", thread_local=False)


def _remove(path: Path, lock: "BaseFileLock", owner: int) -> None:
    if os.getpid() == owner:  # not in a forked child
        lock.release()
        shutil.rmtree(path, ignore_errors=True)
