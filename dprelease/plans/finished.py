"""Recognising a finished plan by how its steps are written, which is quicker than checking them."""

import json
from collections import Counter
from collections.abc import Callable
from functools import cache

from dprelease import __version__
from dprelease.dataset import Dataset
from dprelease.errors import ReleaseLost
from dprelease.ledger import chain
from dprelease.ledger.history import outcomes_of
from dprelease.ledger.store import Store
from dprelease.ledger.tables import entries
from dprelease.plans.document import Document
from dprelease.plans.families import reads_files
from dprelease.release import Release
from dprelease.runtime import calls, results


def step_keys(
    document: Document, period: str | None, dataset: Callable[[str], Dataset]
) -> list[str | None]:
    """A digest of all that decides each step's request and name, unless a file or object does."""

    @cache
    def setting(name: str) -> str:
        profile = dataset(name).snapshot.profile
        terms = [profile.get(key) for key in ("schema", "budget", "column_order", "table_order")]
        shared = [document.table, document.max_rows, document.where, document.allocation]
        return chain.sha256(json.dumps([__version__, name, terms, shared, period]).encode())

    keys: list[str | None] = []
    repeats: Counter[str] = Counter()
    for step, amounts in zip(document.steps, document.amounts(), strict=True):
        request = step.request()
        if not isinstance(request, str) or reads_files(step.release, step.model_extra or {}):
            keys.append(None)
            continue
        text = json.dumps([setting(step.dataset or document.dataset), request, step.name])
        text += repr(amounts)
        repeats[text] += 1
        keys.append(chain.sha256(f"{text} {repeats[text]}".encode()))
    return keys


def stored_releases(store: Store, keys: list[str | None]) -> list[Release] | None:
    """The result of each step, if every one has its own."""
    if None in keys:
        return None
    with store.reading() as connection:
        paid = calls.charges_by_step(connection)
        if not paid.keys() >= set(keys):
            return None
        numbers = [paid[key or ""] for key in keys]
        found = {c["number"]: c for c in chain.among(connection, entries.c.number, numbers)}
        charges = [found[number] for number in numbers]
        if len(outcomes_of(connection, charges)) < len(charges):
            return None
        fetched = results.fetch_each(connection, charges, replayed=True)
    released = [each for each in fetched if not isinstance(each, ReleaseLost)]
    return released if len(released) == len(fetched) else None
