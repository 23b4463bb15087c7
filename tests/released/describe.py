"""Prints as JSON what the importable dprelease offers. It runs under the released version too.

Functions are inspected, not read from source, since many are generated or imported lazily.
"""

import importlib
import inspect
import json
import pkgutil
import sys
import typing

import typer

import dprelease

ANY_DEFAULT = "..."


def exported():
    """The path of every name in a package's `__all__`."""
    found = pkgutil.walk_packages(dprelease.__path__, "dprelease.")
    for name in ["dprelease", "dprelease.errors", *(each.name for each in found if each.ispkg)]:
        for offered in getattr(importlib.import_module(name), "__all__", ()):
            yield f"{name}:{offered}"


def python(paths):
    """A description of each `module:name` that exists."""
    found = {}
    for path in paths:
        module, name = path.split(":")
        scope = {}
        try:
            exec(f"from {module} import {name}", scope)
        except ImportError:
            continue
        found[path] = _described(scope[name])
    return found


def _described(value):
    if inspect.isclass(value):
        ours = [base for base in value.__mro__ if base.__module__.startswith("dprelease")]
        names = {n for base in ours for n in (*vars(base), *vars(base).get("__annotations__", ()))}
        members = {
            name: _described(member) if callable(member) and inspect.isroutine(member) else {}
            for name in names
            if not name.startswith(("_", "model_"))
            for member in [getattr(value, name, None)]
        }
        if ours and inspect.isfunction(value.__init__) and not hasattr(value, "model_fields"):
            members["__init__"] = _described(value.__init__)
        return {"members": members}
    if inspect.isroutine(value):
        return {"parameters": list(_parameters(value))}
    return {}


def _parameters(function):
    for name, parameter in inspect.signature(function).parameters.items():
        default, kind = parameter.default, parameter.kind.name
        annotation = parameter.annotation
        if isinstance(annotation, str) and annotation.startswith("Unpack["):
            annotation = eval(annotation, inspect.unwrap(function).__globals__)
        if kind == "VAR_KEYWORD" and typing.get_origin(annotation) is typing.Unpack:
            (keywords,) = typing.get_args(annotation)
            yield from ((key, "KEYWORD_ONLY", ANY_DEFAULT) for key in keywords.__annotations__)
        elif default is parameter.empty:
            yield name, kind, None
        else:
            plain = isinstance(default, str | int | float | None)
            yield name, kind, repr(default) if plain else ANY_DEFAULT


def commands():
    """Each command's flags, and the number of its positional arguments."""
    entry = importlib.import_module("dprelease.cli.entry")
    importlib.import_module("dprelease.cli.commands")
    for each in pkgutil.iter_modules(sys.modules["dprelease.cli.commands"].__path__):
        importlib.import_module(f"dprelease.cli.commands.{each.name}")
    return dict(_walk(typer.main.get_command(entry.app), "dprelease"))


def _walk(command, path):
    options = [each for each in command.params if each.param_type_name == "option"]
    flags = sorted(flag for each in options for flag in (*each.opts, *each.secondary_opts))
    yield path, {"arguments": len(command.params) - len(options), "flags": " ".join(flags)}
    if hasattr(command, "list_commands"):
        context = typer.Context(command)
        for name in sorted(command.list_commands(context)):
            yield from _walk(command.get_command(context, name), f"{path} {name}")


if __name__ == "__main__":
    wanted = commands() if sys.argv[1] == "commands" else python([*exported(), *sys.argv[2:]])
    print(json.dumps(wanted, indent=1))
