"""Refuses, before a charge, a model or scorer that plainly brings data of its own.

Both shape the published values, and the record quotes the model's parameters. So they are taken to
be public. These checks catch the usual slips, and cannot tell where a plain number came from.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator, clone

from dprelease.errors import InputError
from dprelease.schema import Column

_DEEPEST = 12
_MOST_LISTED = 10_000


def vet(model: Any, scoring: Any, columns: Sequence[Column], validation: pd.DataFrame) -> None:
    """A copy of the model is what is fitted, so only what survives copying counts."""
    model = clone(model) if isinstance(model, BaseEstimator) else None
    for part in _parts([model, scoring], _DEEPEST, {}):
        if not isinstance(part, BaseEstimator):
            continue
        name = type(part).__name__
        if any(key.endswith("_") and not key.startswith("_") for key in vars(part)):
            raise InputError(
                f"The model or scorer holds a {name} that is already fitted. What it has learnt "
                "would reach the values outside any charge. Make it an unfitted step of the model."
            )
        categories, words = (getattr(part, key, None) for key in ("categories", "vocabulary"))
        if words is not None or (
            isinstance(categories, list | tuple)
            and not all(_is_public(each, columns, validation) for each in categories)
        ):
            raise InputError(
                f"{name} lists values, and its parameters are published. Leave the list out. "
                "Categories may also be all of the schema's values, or the validation rows'."
            )


def _is_public(listed: Any, columns: Sequence[Column], validation: pd.DataFrame) -> bool:
    values = set(pd.Series(list(listed), dtype=object).dropna())
    for column in columns:
        whole = set(column.categories)
        if column.type == "integer" and column.high - column.low < _MOST_LISTED:
            whole = set(map(str, range(column.low, column.high + 1)))
        if set(map(str, values)) == whole or values <= set(validation[column.name].dropna()):
            return True
    return False


def _parts(thing: Any, depth: int, seen: dict[int, Any]) -> Iterator[Any]:
    """`thing`, and what it holds or, as the user's own function, refers to."""
    if not depth or id(thing) in seen:
        return
    seen[id(thing)] = thing
    yield thing
    for part in _held_by(thing):
        yield from _parts(part, depth - 1, seen)


def _held_by(thing: Any) -> list[Any]:
    if isinstance(thing, Mapping):
        return list(thing.values())
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if inspect.ismethod(thing):
        return [thing.__self__]
    if inspect.isfunction(thing):
        named = inspect.getclosurevars(thing)
        return [thing.__defaults__, named.nonlocals, named.globals]
    if inspect.isclass(thing) or not (callable(thing) or isinstance(thing, BaseEstimator)):
        return []
    return list(getattr(thing, "__dict__", {}).values())
