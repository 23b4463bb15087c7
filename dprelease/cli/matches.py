"""`audit --match`: which release each published file came from."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dprelease.cli.console import print_json, printable, say
from dprelease.errors import InputError, VerificationFailed
from dprelease.files import PICTURE_FORMATS
from dprelease.ledger.chain import Entry
from dprelease.ledger.status import some

if TYPE_CHECKING:
    from dprelease.ledger.matching import Match


def report_matches(
    paths: list[Path], find: Callable[[Path], list["Match"]], history: list[Entry], *, as_json: bool
) -> None:
    """Fail if any file is from no charge of `history`, once all have been tried."""
    charges = [entry["number"] for entry in history if entry["kind"] == "charge"]
    found = {
        path: [match for match in find(path) if match.charge["number"] in charges]
        for path in _files(paths)
    }
    matches = [(path, match) for path in found for match in found[path]]
    if as_json:
        print_json([_facts(*each) for each in matches])
    else:
        for each in matches:
            print(printable(_sentence(*each)))
    seen = {match.charge["number"] for _, match in matches}
    if len(found) > 1 and (rest := [f"entry {n}" for n in charges if n not in seen]):
        say(f"Paid for, but in none of these files: {some(rest)}.")
    if strangers := [str(path) for path in found if not found[path]]:
        raise VerificationFailed(
            f"No entry produced {', '.join(strangers)}. A file that was edited or sorted after its "
            "release does not match, and one from `tidy`, `sample` or `answer` needs the ledger "
            "itself."
        )


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        inside = sorted(each for each in path.rglob("[!.]*") if each.is_file())
        pictures = [each for each in inside if each.suffix.lower() in PICTURE_FORMATS]
        if len(pictures) == len(inside):
            raise InputError(f"{path} has no table to match.")
        if pictures:
            say(f"Pictures cannot be checked: {some(list(map(str, pictures)))}.")
        yield from (each for each in inside if each not in pictures)


def _facts(path: Path, match: "Match") -> dict[str, Any]:
    return match.charge | {
        "file": str(path),
        "match": match.how,
        "feed": match.feed and match.feed["number"],
        "part": match.part,
        "derived_by": match.step,
    }


def _sentence(path: Path, match: "Match") -> str:
    charge = match.charge
    name = f" ({charge['name']})" if charge.get("name") else ""
    whence = f"feed {match.feed['number']} of " if match.feed else ""
    whence += f"{match.part} of " if match.part else ""
    whence += f"derived by `{match.step}` from " if match.step else ""
    return (
        f"{path} is {whence}entry {charge['number']}{name}, {match.how}: {charge['family']} of "
        f"{charge['dataset']!r}, released by {charge['who']} at {charge['when']}."
    )
