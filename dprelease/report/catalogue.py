"""Every method with its guarantee, and all trusted code, read from where they are declared."""

import dataclasses
import importlib
import importlib.util
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from dprelease.errors import InputError
from dprelease.family import Guarantee, Method, method
from dprelease.family.methods import ANY_UNIT, first_paragraph
from dprelease.metering import TRUSTED, Sensitivity
from dprelease.registry import FAMILIES
from dprelease.release import choose

_WITH_TRUSTED_CODE = ("dprelease.metering", "dprelease.releases", "dprelease.valuation")


@dataclass(frozen=True)
class ListedMethod:
    family: str
    method: str
    guarantee: str
    units: str
    summary: str


Methods = Mapping[Any, Method[Any, Any]]


def _functions(module: str, names: str, guarantee: Guarantee, units: str) -> Methods:
    home = importlib.import_module(module)
    return {n: method(guarantee=guarantee, units=units)(getattr(home, n)) for n in names.split()}


def _anonymizers() -> Methods:
    from dprelease.disclosure.anonymization import METHODS

    declare: Any = method(guarantee=Guarantee.NOT_PRIVATE, units="none")
    return {name: declare(function) for name, function in METHODS.items()}


def tables_of_methods() -> dict[str, Callable[[], Methods]]:
    """Each family's, and then those of the tools that stand alone. None is loaded yet."""
    found: dict[str, Callable[[], Methods]] = {
        family.title: partial(lambda family: family.request.methods, family)
        for family in FAMILIES.values()
        if family.has_methods
    }
    tools = "bounds sparse_vector median_mechanism"
    return found | {
        "query-tools": partial(_functions, "dprelease.releases", tools, Guarantee.PURE, ANY_UNIT),
        "randomize": partial(_functions, "dprelease.local", "randomize", Guarantee.LOCAL, "row"),
        "anonymize": _anonymizers,
    }


def methods(family: str | None = None) -> list[ListedMethod]:
    """Those of one family, or of all that are installed."""
    tables = tables_of_methods()
    if family is not None:
        return _listed(*choose(tables, family, "family"))
    found: list[ListedMethod] = []
    for name, table in tables.items():
        try:
            found += _listed(name, table)
        except InputError as missing_extra:
            found.append(ListedMethod(name, "", "", "", str(missing_extra)))
    return found


def _listed(family: str, table: Callable[[], Methods]) -> list[ListedMethod]:
    return [
        ListedMethod(family, name, str(each.guarantee), each.units, each.summary)
        for name, each in table().items()
    ]


@dataclass(frozen=True)
class TrustedFunction:
    """`bound` is for one record. `argument` is the start of its docstring, which proves that."""

    function: str
    kind: str
    bound: str
    argument: str


def trusted_functions() -> list[TrustedFunction]:
    """Every function that sees private values on behalf of a method."""
    if importlib.util.find_spec("diffprivlib"):
        importlib.import_module("dprelease.models")
    for name in _WITH_TRUSTED_CODE:
        package = importlib.import_module(name)
        for module in pkgutil.walk_packages(package.__path__, f"{name}."):
            importlib.import_module(module.name)
    return [
        TrustedFunction(name, entry.kind, _spelled(entry.bound), first_paragraph(entry.function))
        for name, entry in sorted(TRUSTED.items())
        if name.startswith("dprelease.")
    ]


def _spelled(bound: Any) -> str:
    if bound is None:
        return "the mechanism's own cost"
    if callable(bound):
        return f"a function of {', '.join(inspect.signature(bound).parameters)}"
    if not isinstance(bound, Sensitivity):
        return f"stability {bound}"
    declared = dataclasses.asdict(bound)
    monotone = ["monotone"] * declared.pop("monotone")
    return ", ".join([f"{norm} {n}" for norm, n in declared.items() if n is not None] + monotone)
