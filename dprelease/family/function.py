"""A family's Python function, made from its request."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from pydantic.fields import FieldInfo

from dprelease.family.request import Request

P = ParamSpec("P")
T = TypeVar("T")

_EXAMPLES = "Examples\n--------"


def release_function(name: str, request: Callable[P, Request[T]]) -> Callable[P, T]:
    """The function called `name`, with a parameter and its description for each field."""
    model = cast(type[Request[T]], request)
    terms = dict(Request.model_fields)
    fields = {"data": terms.pop("data")} | model.options() | terms
    parameters = sorted((_parameter(*item) for item in fields.items()), key=lambda p: p.kind)
    signature = inspect.Signature(parameters, return_annotation=model.result)

    def function(*args: P.args, **kwargs: P.kwargs) -> T:
        known = {key: value for key, value in kwargs.items() if key in fields}
        return model.of({**kwargs, **signature.bind(*args, **known).arguments}).release()

    function.__name__ = function.__qualname__ = name
    function.__module__ = model.__module__
    function.__doc__ = _docstring(model, {p.name: fields[p.name] for p in parameters})
    function.__annotations__ = {p.name: p.annotation for p in parameters} | {"return": model.result}
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY
        if field.kw_only
        else inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=inspect.Parameter.empty if field.is_required() else field.default,
        annotation=field.annotation,
    )


def _docstring(model: type[Request[Any]], fields: dict[str, FieldInfo]) -> str:
    about, heading, examples = inspect.cleandoc(model.__doc__ or "").partition(_EXAMPLES)
    described = "".join(
        f"{name}\n{textwrap.indent(textwrap.fill(field.description or '', 92), '    ')}\n"
        for name, field in fields.items()
    )
    return f"{about.rstrip()}\n\nParameters\n----------\n{described}\n{heading}{examples}"
