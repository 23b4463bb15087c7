"""A family's command, made from its request."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, cast, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from dprelease.cli.app import DatasetName, LedgerOption, open_ledger
from dprelease.cli.console import progress_bar, say
from dprelease.cli.spending import OutOption, PlotOption, deliver
from dprelease.errors import InputError
from dprelease.family import Flag, Request
from dprelease.family.options import Option
from dprelease.family.request import SPENDING
from dprelease.files import PICTURE_FORMATS, check_target
from dprelease.release import Release
from dprelease.runtime.calls import Files, writing_to

_TYPED_AS_THEY_ARE = (bool, int, float, Path)


def _selection(text: str, *names: str, metavar: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=SPENDING)


def command_of(request: type[Request[Any]]) -> Callable[..., None]:
    """A function for typer, with a flag for each option. Paths are checked before the charge."""
    fields = request.options() | Request.model_fields
    flags = {key: flag for key, field in fields.items() if (flag := Option.of(field).flag)}

    def command(
        *,
        dataset: DatasetName,
        from_: Annotated[
            str | None, _selection("A table or view of linked data.", "--from", metavar="TABLE")
        ] = None,
        where: Annotated[
            str | None, _selection("Only these rows, in SQL.", metavar="PREDICATE")
        ] = None,
        out: OutOption = None,
        plot: PlotOption = None,
        ledger: LedgerOption = None,
        **typed: Any,
    ) -> None:
        given = {
            key: parse(value) if (parse := flags[key].parse) else value
            for key, value in typed.items()
            if value is not None
        }
        if plot and not request.has_picture():
            raise InputError("This kind of release has no picture. Leave out --plot.")
        data: Any = open_ledger(ledger).dataset(dataset)
        if plot:
            check_target(plot, PICTURE_FORMATS)
        data = data if from_ is None else data.table(from_)
        data = data if where is None else data.where(where)
        with progress_bar("Releasing") as progress:
            asked = request.of(given | {"data": data, "progress": progress})
            if out:
                asked.check_output(out)
            with writing_to(Files(out, plot) if asked.writes_release() else Files()):
                release = asked.release()
        for remark in asked.remarks(release):
            say(remark)
        deliver(release, out, plot)

    first, *shared, _ = inspect.signature(command).parameters.values()
    own = (_parameter(key, fields[key], flag) for key, flag in flags.items())
    return _with_parameters(command, [first, *own, *shared])


def command_around(
    function: Callable[..., Release], formats: tuple[str, ...], plots: bool
) -> Callable[..., None]:
    """The command for a `function(data, terms, ...)` whose further parameters are typer's."""
    own = list(inspect.signature(function).parameters.values())[2:]

    @functools.wraps(function)
    def command(**typed: Any) -> None:
        options = {part.name: typed.pop(part.name) for part in own}

        class Asked(Request[Release]):
            def release(self) -> Release:
                terms = self.terms
                del terms["call"]  # only a family's can be made again
                return function(self.data, terms, **options)

            def check_output(self, path: Path) -> None:
                check_target(path, formats)

            @classmethod
            def has_picture(cls) -> bool:
                return plots

        command_of(Asked)(**typed)

    first, *shared = inspect.signature(command_of(Request)).parameters.values()
    return _with_parameters(command, [first, *own, *shared])


def _with_parameters(command: Any, parameters: list[inspect.Parameter]) -> Callable[..., None]:
    command.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    command.__annotations__ = {part.name: part.annotation for part in parameters}
    return cast(Callable[..., None], command)


def _parameter(name: str, field: FieldInfo, flag: Flag) -> inspect.Parameter:
    kind = flag.type or _shell_type(field.annotation)
    repeats = get_origin(kind) is list and not flag.positional
    settings: dict[str, Any] = {
        "help": f"{flag.help or field.description}{' It may repeat.' * repeats}",
        "metavar": flag.metavar,
        "rich_help_panel": flag.panel,
    }
    if type(field.default) in (str, int, float):  # only shown: what is not typed is not passed on
        settings["help"] += f" Default: {field.default}."
    if flag.positional:
        info = typer.Argument(**settings)
    else:
        info = typer.Option(flag.name or f"--{name.replace('_', '-')}", **settings)
    default: Any = inspect.Parameter.empty
    if not field.is_required():
        default, kind = (False, kind) if kind is bool else (None, kind | None)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info]
    )


def _shell_type(annotation: Any) -> Any:
    """The field's own type if typer knows it. Anything else arrives as text."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _shell_type(parts[0])
    if origin in (Union, UnionType):
        kinds = {_shell_type(part) for part in parts if part is not NoneType}
        return kinds.pop() if len(kinds) == 1 else str
    if origin in (list, Sequence):
        return list[_shell_type(parts[0])]  # type: ignore[misc]
    return annotation if annotation in _TYPED_AS_THEY_ARE else str
