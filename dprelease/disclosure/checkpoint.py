"""A file of finished scores, a line each, from which an interrupted search goes on."""

import json
from contextlib import suppress
from pathlib import Path

from dprelease.disclosure.scoring import Scores
from dprelease.disclosure.subsets import Subset
from dprelease.errors import InputError
from dprelease.files import write_whole

_FIRST_LINE = b"dprelease tradeoff checkpoint 1: exact scores from private data, do not publish"


class Checkpoint:
    """The scores of one experiment. Lines of other data or other settings are ignored."""

    def __init__(self, path: Path | None, fingerprint: str) -> None:
        self._path, self._fingerprint = path, fingerprint
        self.scores: dict[Subset, Scores] = {}
        if path is None:
            return
        if not path.is_file() or not path.stat().st_size:
            write_whole(path, _FIRST_LINE, private=True)
        with path.open("rb") as lines:
            if lines.readline(len(_FIRST_LINE)) != _FIRST_LINE:
                raise InputError(
                    f"{path} is not a checkpoint, and was left alone. Name a new file."
                )
            for line in lines:
                with suppress(ValueError, TypeError):  # a line cut short by the interruption
                    owner, subset, scores = json.loads(line)
                    if owner == fingerprint:
                        self.scores[tuple(subset)] = scores

    def add(self, subset: Subset, scores: Scores) -> None:
        self.scores[subset] = scores
        # The break comes first, so that a line that was cut short spoils no other.
        self._append(b"\n" + json.dumps([self._fingerprint, subset, scores]).encode())

    def _append(self, text: bytes) -> None:
        if self._path is None:
            return
        try:
            with self._path.open("ab") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from error
