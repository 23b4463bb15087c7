"""A step's options as the arguments of its family's function."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from dprelease import releases, valuation
from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.family import Request
from dprelease.family.options import Option
from dprelease.registry import FAMILIES
from dprelease.release import Release, Terms, choose

# Looked up late, so that a plan imports only the families that it uses.
_FAMILIES: dict[str, tuple[Any, str]] = {
    "query": (releases, "query"),
    "histogram": (releases, "histogram"),
    "spatial": (releases, "spatial"),
    "series": (releases, "series"),
    "graph": (releases, "graph"),
    "graph-statistic": (releases, "graph_statistic"),
    "patterns": (releases, "patterns"),
    "synthetic": (releases, "synthetic"),
    "value": (valuation, "value"),
}
_FILE_OPTIONS = ("workload", "validation", "tables")
# A plan publishes. These give what is for the curator or for one owner.
_PRIVATE_OPTIONS = ("not_private", "owner", "owner_rows", "checkpoint", "merge")


def bind(family: str, options: Mapping[str, Any], folder: Path) -> Callable[..., Release]:
    """`function(data, **terms)` for one step."""
    steps = {each.title: each for each in FAMILIES.values() if each.in_plans}
    family, listed = choose(steps, family, "release")
    with suppress(AttributeError, ImportError):  # TRANSITION
        return _bound(listed.request, family, options, folder)
    home, name = _FAMILIES[family]
    function: Callable[..., Release] = getattr(home, name)
    types, required = _options_of(function)
    given = {key.replace("-", "_"): value for key, value in options.items()}
    if unknown := sorted(given.keys() - types.keys()):
        raise InputError(
            f"A {family} step has no option {unknown[0]!r}. It has: {', '.join(types)}."
        )
    if missing := [key for key in required if key not in given]:
        raise InputError(f"A {family} step needs `{missing[0]}`.")
    arguments = {
        key: _typed(key, _located(value, folder) if key in _FILE_OPTIONS else value, types[key])
        for key, value in given.items()
    }
    return lambda data, **terms: function(data, **arguments, **terms)


def _bound(
    request: type[Request[Release]], family: str, options: Mapping[str, Any], folder: Path
) -> Callable[..., Release]:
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
    return lambda data, **terms: request.of({**given, **terms, "data": data}).release()


def _options_of(function: Callable[..., Release]) -> tuple[dict[str, Any], list[str]]:
    hints = get_type_hints(function, localns={"Dataset": Dataset})
    types: dict[str, Any] = {}
    required: list[str] = []
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            types |= get_type_hints(get_args(hints[parameter.name])[0])
        else:
            types[parameter.name] = hints[parameter.name]
            required += [parameter.name] * (parameter.default is parameter.empty)
    hidden = {*Terms.__optional_keys__, *_PRIVATE_OPTIONS}
    return {key: kind for key, kind in types.items() if key not in hidden}, required


def _typed(key: str, value: Any, kind: Any) -> Any:
    """YAML arrives as text. One value will do where a list is wanted."""
    adapter: TypeAdapter[Any] = TypeAdapter(
        tuple[kind], config=ConfigDict(arbitrary_types_allowed=True)
    )
    try:
        return adapter.validate_python((value,))[0]
    except ValidationError as error:
        with suppress(ValidationError):
            return adapter.validate_python(([value],))[0]
        raise InputError(f"`{key}`: {error.errors()[0]['msg']}.") from None


def _located(value: Any, folder: Path) -> Any:
    if isinstance(value, Mapping):
        return {key: _located(part, folder) for key, part in value.items()}
    is_file = isinstance(value, str) and Path(value).suffix
    return str(folder / value) if is_file else value
