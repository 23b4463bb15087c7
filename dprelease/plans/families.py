"""A step's options as a request of its family."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic.fields import FieldInfo

from dprelease.errors import InputError
from dprelease.family.options import Option
from dprelease.registry import FAMILIES, Family
from dprelease.release import Release, choose
from dprelease.runtime.calls import located


def bind(family: str, options: Mapping[str, Any], folder: Path) -> Callable[..., Release]:
    """`function(data, **terms)` for one step."""
    family, listed = choose(_steps(), family, "release")
    request = listed.request
    fields = _fields(request)
    given = {key.replace("-", "_"): value for key, value in options.items()}
    if unknown := sorted(given.keys() - fields.keys()):
        raise InputError(
            f"A {family} step has no option {unknown[0]!r}. It has: {', '.join(fields)}."
        )
    for key, field in fields.items():
        if key not in given and field.is_required():
            raise InputError(f"A {family} step needs `{key}`.")
        if key in given and Option.of(field).is_file:
            given[key] = located(given[key], folder)
    return lambda data, **terms: cast(
        Release, request.of({**given, **terms, "data": data}).release()
    )


def reads_files(family: str, options: Mapping[str, Any]) -> bool:
    """Whether a step's request may depend on a file. So may one that is not understood."""
    if (listed := _steps().get(family.strip().lower())) is None:
        return True
    fields = _fields(listed.request)
    given = (fields.get(key.replace("-", "_")) for key in options)
    return any(field is None or Option.of(field).is_file for field in given)


def _steps() -> dict[str, Family]:
    return {each.title: each for each in FAMILIES.values() if each.in_plans}


@cache
def _fields(request: Any) -> dict[str, FieldInfo]:
    own = {key: field for key, field in request.options().items() if Option.of(field).in_plans}
    return own | {"max_rows": request.model_fields["max_rows"]}
