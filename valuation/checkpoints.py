"""Running totals of sampled values, and the files that keep them."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dprelease.errors import InputError
from dprelease.files import write_whole
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task
from dprelease.valuation.trusted.examples import Array

NOTICE = "PRIVATE: valuation checkpoint, not differentially private. Guard it like the data."
_FORMAT = 1


def fingerprint(kind: str, task: Task, settings: Settings, *more: Array) -> str:
    """Tells one game from another, so that their samples are never mixed."""
    holdings = task.holdings()
    digest = hashlib.sha256(json.dumps([kind, task.classes, settings.game()], default=str).encode())
    for array in (
        *(task.train.features, task.train.labels, task.validation.features, task.validation.labels),
        *(holdings.data, holdings.indices, holdings.indptr, *more),
    ):
        digest.update(np.ascontiguousarray(array, dtype=float).tobytes())
    return digest.hexdigest()


@dataclass
class Tally:
    """The mean and summed squared deviations of the samples so far."""

    game: str
    mean: Array
    squares: Array
    drawn: dict[int, int] = field(default_factory=dict)
    """How many samples each seed has given."""
    history: list[tuple[int, float]] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(self.drawn.values())

    def add(self, seed: int, sample: Array) -> None:
        self.drawn[seed] = self.drawn.get(seed, 0) + 1
        surprise = sample - self.mean
        self.mean += surprise / self.count
        self.squares += surprise * (sample - self.mean)

    def absorb(self, other: Tally) -> None:
        """Add another run's samples, unless they are all here already."""
        if all(self.drawn.get(seed, 0) >= count for seed, count in other.drawn.items()):
            return
        if shared := self.drawn.keys() & other.drawn.keys():
            raise InputError(
                f"Two runs drew from sampling seed {min(shared)}, so merging them would count "
                "samples twice. Give each run its own seed, and merge the runs' own checkpoints."
            )
        share = other.count / (self.count + other.count)
        gap = other.mean - self.mean
        self.squares += other.squares + gap**2 * self.count * share
        self.mean += gap * share
        self.drawn |= other.drawn

    def std_errors(self) -> Array:
        if self.count < 2:
            return np.full(len(self.mean), np.nan)
        return np.sqrt(np.maximum(self.squares, 0) / (self.count * (self.count - 1)))

    def save(self, path: str | Path) -> None:
        """Replace the file in one step, readable by its owner alone."""
        content = {
            "notice": NOTICE,
            "format": _FORMAT,
            "game": self.game,
            "drawn": list(self.drawn.items()),
            "history": self.history,
            "mean": self.mean.tolist(),
            "squares": self.squares.tolist(),
        }
        write_whole(Path(path), json.dumps(content).encode(), private=True)

    @classmethod
    def read(cls, path: str | Path) -> Tally:
        try:
            content = json.loads(Path(path).read_text(encoding="utf-8-sig"))
            tally = cls(
                content["game"],
                np.array(content["mean"], dtype=float),
                np.array(content["squares"], dtype=float),
                {int(seed): int(count) for seed, count in content["drawn"]},
                [(int(count), float(error)) for count, error in content["history"]],
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a valuation checkpoint. Name another file.") from error
        return tally

    @classmethod
    def load(cls, path: str | Path, game: str, size: int) -> Tally:
        tally = cls.read(path)
        if tally.game != game or not tally.mean.shape == tally.squares.shape == (size,):
            raise InputError(
                f"Checkpoint {path} was made with other rows, another method or another model. "
                "Repeat that run's arguments, or name another file."
            )
        return tally
