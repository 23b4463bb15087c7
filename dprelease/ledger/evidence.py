"""A verified history, which can leave the ledger as one file and be verified again anywhere.

The file holds the chain and nothing else: no output, path or digest of the data.
"""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dprelease.errors import InputError, VerificationFailed
from dprelease.files import write_whole
from dprelease.ledger import chain
from dprelease.ledger.accounts import AccountState
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import with_outcomes
from dprelease.ledger.verify import verify_history

if TYPE_CHECKING:
    from dprelease.ledger.matching import Match

FORMAT, VERSION = "dprelease audit", 2
MOST_BYTES = 2**29


@dataclass(frozen=True, repr=False)
class Evidence:
    """Get one from `Ledger.evidence()` or `Evidence.load(path)`, which both verify it."""

    entries: list[Entry]
    accounts: dict[str, AccountState]  # worked out from the entries

    def __repr__(self) -> str:
        return f"<Evidence of {len(self.entries)} entries, head {self.head}>"

    @property
    def books(self) -> dict[str, AccountState]:
        """The former name of `accounts`."""
        return self.accounts

    @property
    def head(self) -> str:
        """The last entry's hash, which covers every entry before it."""
        return str(self.entries[-1]["hash"]) if self.entries else chain.START

    @classmethod
    def load(cls, path: str | PathLike[str], *, head: str | None = None) -> Self:
        """Read an export, and verify it. `head` is a hash that was kept from an earlier time."""
        document = _read(Path(path))
        evidence = cls(document["entries"], verify_history(document["entries"], head))
        if document.get("head") != evidence.head:
            raise VerificationFailed(f"{path} does not end at its own head hash: it was cut short.")
        return evidence

    def save(self, path: str | PathLike[str]) -> None:
        """Export as JSON, one entry to a line. The chain runs through every data set."""
        about = json.dumps({"format": FORMAT, "version": VERSION, "head": self.head})
        lines = ",\n".join(map(json.dumps, self.entries))
        write_whole(Path(path), f'{about[:-1]}, "entries": [\n{lines}\n]}}\n'.encode())

    def datasets(self, name: str | None = None) -> list[str]:
        """All of them, or just `name` if it is one."""
        if name is not None and name not in self.accounts:
            known = ", ".join(self.accounts) or "none"
            raise InputError(f"The history has no data set {name!r}. It has: {known}.")
        return list(self.accounts) if name is None else [name]

    def audit(self, name: str | None = None) -> list[Entry]:
        """As `Ledger.audit`."""
        wanted = set(self.datasets(name))
        return with_outcomes([entry for entry in self.entries if entry["dataset"] in wanted])

    def match(self, path: str | PathLike[str]) -> list["Match"]:
        """The releases that produced this file, going by the hashes in the chain."""
        from dprelease.ledger.matching import match

        return match(self.entries, path)


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MOST_BYTES or not path.is_file():
            raise InputError(f"An export is a file of at most {MOST_BYTES >> 20} MB; not {path}.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        if FORMAT.encode() in content[:100]:
            raise VerificationFailed(f"{path} is damaged or was cut short.") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not an export. `dprelease audit --export FILE` writes one.")
    if document.get("version") not in range(1, VERSION + 1):
        raise InputError(f"{path} is from another version of dprelease. Upgrade to read it.")
    if not isinstance(document.get("entries"), list):
        raise VerificationFailed(f"{path} has no list of entries.")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a repeated key a person might read the first, while the hash covers only the last."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError
    return mapping
