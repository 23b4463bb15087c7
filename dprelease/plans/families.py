"""A step's options as a request of its family."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from dprelease.errors import InputError
from dprelease.family.options import Option
from dprelease.registry import FAMILIES
from dprelease.release import Release, choose


def bind(family: str, options: Mapping[str, Any], folder: Path) -> Callable[..., Release]:
    """`function(data, **terms)` for one step."""
    steps = {each.title: each for each in FAMILIES.values() if each.in_plans}
    family, listed = choose(steps, family, "release")
    request = listed.request
    fields = {key: field for key, field in request.options().items() if Option.of(field).in_plans}
    fields["max_rows"] = request.model_fields["max_rows"]
    given = {key.replace("-", "_"): value for key, value in options.items()}
    if unknown := sorted(given.keys() - fields.keys()):
        raise InputError(
            f"A {family} step has no option {unknown[0]!r}. It has: {', '.join(fields)}."
        )
    for key, field in fields.items():
        if key not in given and field.is_required():
            raise InputError(f"A {family} step needs `{key}`.")
        if key in given and Option.of(field).is_file:
            given[key] = _located(given[key], folder)
    return lambda data, **terms: cast(
        Release, request.of({**given, **terms, "data": data}).release()
    )


def _located(value: Any, folder: Path) -> Any:
    if isinstance(value, Mapping):
        return {key: _located(part, folder) for key, part in value.items()}
    is_file = isinstance(value, str) and Path(value).suffix
    return str(folder / value) if is_file else value
