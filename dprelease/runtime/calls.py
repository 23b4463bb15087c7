"""The call that made a release, kept so that `resume` can make it again.

It holds what the curator typed and nothing that was read, as JSON. It has paths, so it is stored
at the head of the release's journal and not in the chain. Nothing in it is trusted: it names no
code, and what is rebuilt from it must have the request's digest that the chain holds.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from dprelease.errors import VerificationFailed
from dprelease.ledger.chain import Entry
from dprelease.ledger.tables import entries, journal
from dprelease.reading.databases import is_url, without_password

POSITION = -1  # before the first measurement

_AS_TEXT: dict[str, tuple[Any, Callable[[str], Any]]] = {
    "fraction": (Fraction, Fraction),
    "decimal": (Decimal, Decimal),
    "datetime": (datetime, datetime.fromisoformat),
    "date": (date, date.fromisoformat),
}


class Call(NamedTuple):
    """A family's request. `missing` names the options that were objects, such as a DataFrame."""

    family: str
    table: str | None
    max_rows: int | str | None
    where: str
    options: dict[str, Any]
    missing: list[str]


class Files(NamedTuple):
    """Where a command or a plan was going to write a release."""

    out: Path | None = None
    plot: Path | None = None


_files: ContextVar[Files | None] = ContextVar("files", default=None)


@contextmanager
def writing_to(files: Files) -> Iterator[None]:
    token = _files.set(files)
    try:
        yield
    finally:
        _files.reset(token)


def to_bytes(call: Call, files: Files | None) -> bytes:
    options, missing = {}, []
    for key, value in call.options.items():
        try:
            options[key] = _encoded(value)
        except TypeError:
            missing.append(key)
    fields = call._replace(options=options, missing=missing)._asdict()
    return json.dumps(fields | {"files": _encoded(list(files or _files.get() or Files()))}).encode()


def keep(connection: sa.Connection, calls: list[tuple[int, str | None, bytes]]) -> None:
    """Store each with its charge's number and its key as a step of a plan, as it is charged."""
    if rows := [{"charge": n, "signature": step or "", "answer": call} for n, step, call in calls]:
        connection.execute(journal.insert().values(position=POSITION), rows)


def charges_by_step(connection: sa.Connection) -> dict[str, int]:
    named = sa.select(entries.c.number).where(entries.c.name.is_not(None))
    query = sa.select(journal.c.signature, journal.c.charge).filter_by(position=POSITION)
    found = connection.execute(query.where(journal.c.charge.in_(named)))
    return {row.signature: row.charge for row in found}


def stored(connection: sa.Connection, charge: Entry) -> tuple[Call | None, Files]:
    place = {"charge": charge["number"], "position": POSITION}
    content = connection.scalar(sa.select(journal.c.answer).filter_by(**place))
    if content is None:
        return None, Files()
    try:
        fields = json.loads(content)
        paths = _decoded(fields.pop("files"))
        files = Files(*(None if path is None else Path(path) for path in paths))
        options = {key: _decoded(value) for key, value in fields["options"].items()}
        return Call(**fields | {"family": str(fields["family"]), "options": options}), files
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise VerificationFailed(
            f"The stored call of entry {charge['number']} is damaged."
        ) from None


def located(value: Any, folder: Path) -> Any:
    """`value`, with the files that it names looked for in `folder`.

    Inside a mapping or a list, other text may look like a file's name, so there it must exist.
    """

    def nested(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {key: nested(each) for key, each in part.items()}
        if type(part) in (list, tuple):
            return type(part)(map(nested, part))
        is_file = isinstance(part, str) and (is_url(part) or os.path.exists(folder / part))
        return located(part, folder) if is_file else part

    if not isinstance(value, str):
        return nested(value)
    if is_url(value) or not Path(value).suffix:
        return value
    return str(folder / os.path.expanduser(value))


def _encoded(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return without_password(str(value)) if is_url(value) else value
    if isinstance(value, list | range):
        return [_encoded(part) for part in value]
    if isinstance(value, tuple):
        return {"tuple": _encoded(list(value))}
    if isinstance(value, Mapping):
        return {"mapping": [_encoded(list(item)) for item in value.items()]}
    if isinstance(value, os.PathLike):
        return {"path": str(Path(value).expanduser().absolute())}
    for tag, (kind, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    raise TypeError


def _decoded(value: Any) -> Any:
    match value:
        case list():
            return [_decoded(part) for part in value]
        case {"tuple": parts}:
            return tuple(_decoded(parts))
        case {"mapping": items}:
            return dict(_decoded(items))
        case {"path": text}:
            return Path(text)
        case dict():
            ((tag, text),) = value.items()
            return _AS_TEXT[tag][1](text)
    return value
