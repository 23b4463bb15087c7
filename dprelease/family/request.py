"""The base of every family's request: the data, the terms of the spend, and the hooks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, cast

from pydantic import SkipValidation, model_validator
from pydantic.fields import FieldInfo

from dprelease.dataset import Dataset
from dprelease.family.methods import Method
from dprelease.family.options import Flag, Option, OptionSet, option
from dprelease.files import check_distinct
from dprelease.mechanisms.cost import Number
from dprelease.metering.meter import Progress
from dprelease.registry import FAMILIES
from dprelease.release import Procedure, Release, Terms
from dprelease.runtime.calls import Call, located

T = TypeVar("T")
SPENDING = "Spending"  # the heading of the terms in --help


def _term(metavar: str | None = None, kind: type = str) -> Flag:
    return Flag(metavar, panel=SPENDING, type=kind)


class Request(OptionSet, Generic[T]):
    """What a user asks for. A family subclasses it, adds its options, and writes `procedure`.

    The subclass's docstring, which ends with an `Examples` section, becomes that of its function.
    """

    result: ClassVar[type[Release]] = Release
    methods: ClassVar[Mapping[Any, Method[Any, Any]]] = {}
    evaluation: ClassVar[str | None] = "compare"  # a function of the family's `evaluation` module
    # Whether `procedure` copes with linked tables and `max_rows` by itself. If not, it is always
    # given one table with a limit on each unit's rows.
    bounds_units: ClassVar[bool] = False

    data: Dataset = option("The data set, or a selection from it.", kw_only=False, flag=None)
    # The terms are checked where they are priced, since `Dataset.release` takes them too.
    epsilon: SkipValidation[Number | None] = option(
        "What this release may spend.", default=None, flag=_term("E")
    )
    delta: SkipValidation[Number | None] = option(
        "For methods that need one. Default: this release's share of the budget's.",
        default=None,
        flag=_term("D"),
    )
    rho: SkipValidation[Number | None] = option(
        "A zCDP cost, in place of epsilon.", default=None, flag=_term("R")
    )
    max_rows: SkipValidation[int | str | None] = option(
        "Select first, then keep this many rows of each unit; `auto` pays to find the number. "
        "Default: the schema's limit, or `auto` if it has none.",
        default=None,
        flag=_term("N|auto"),
    )
    name: SkipValidation[str | None] = option(
        "Asking again under this name is free.", default=None, flag=_term("N")
    )
    purpose: SkipValidation[str | None] = option(
        "Why, for the auditor.", default=None, flag=_term("TEXT")
    )
    allocation: SkipValidation[str | None] = option(
        "The cap to spend under.", default=None, flag=_term("A")
    )
    dry_run: SkipValidation[bool] = option(
        "Only give the cost and the expected error.", default=False, flag=_term(kind=bool)
    )
    seed: SkipValidation[int | None] = option(
        "Repeatable noise, on public data only.", default=None, flag=_term("S", int)
    )
    progress: SkipValidation[Progress | None] = option(
        "Called with the work done and its total.", default=None, flag=None
    )

    @model_validator(mode="before")
    @classmethod
    def _bound_units(cls, given: Any) -> Any:
        if isinstance(data := given.get("data"), Dataset) and given.get("max_rows") is not None:
            return {**given, "data": data.bounded(given["max_rows"])}
        return given

    @model_validator(mode="before")
    @classmethod
    def _as_first_asked(cls, given: Any) -> Any:
        given = {key: part for key, part in given.items() if key != "call"}  # of another's `terms`
        data = given.get("data")
        return data.as_first_asked(given) if isinstance(data, Dataset) else given

    def procedure(self) -> Procedure[Any]:
        """Check the options against the schema, and say what to run. Whatever can fail, fails
        here: before the charge, which is never refunded.
        """
        raise NotImplementedError

    def release(self) -> T:
        """Pay for the procedure and run it, or price it in a dry run."""
        plan = self.procedure() if self.bounds_units else self._procedure_on
        return cast(T, self.data.release(plan, **self.terms))

    def _procedure_on(self, data: Dataset) -> Procedure[Any]:
        if data is self.data:
            return self.procedure()
        fields = {key: getattr(self, key) for key in type(self).model_fields} | {"data": data}
        return self.model_construct(self.model_fields_set, **fields).procedure()

    def check_output(self, path: Path) -> None:
        """Refuse, before the charge, a path to which the result could not be saved."""
        self.result.check_output(path)
        for other in vars(self).values():
            if isinstance(other, Path):
                check_distinct([other, path])

    def check_side_output(self, path: Path) -> None:
        """The same for a further table that the command derives from the result."""
        Release.check_output(path)

    def writes_release(self) -> bool:
        """Whether --out gets the stored release, so that `resume` may write it there."""
        return True

    def remarks(self, release: Release) -> list[str]:
        """What the command should tell the user besides the release's own notes."""
        return []

    @classmethod
    def has_picture(cls) -> bool:
        return cls.result.has_picture()

    @classmethod
    def for_command(cls) -> type["Request[Any]"]:
        """The request that the command makes: a subclass, if it has flags that Python lacks."""
        return cls

    @property
    def terms(self) -> Terms:
        keys = [key for key in Request.model_fields if key not in ("data", "max_rows")]
        given = {key: getattr(self, key) for key in keys} | {"call": self._call}
        return cast(Terms, {key: value for key, value in given.items() if value is not None})

    def _call(self) -> Call | None:
        """As the family's function would be called. None for a request of no family."""
        homes = {(f"{f.package}.request", f.request_class): f for f in FAMILIES.values()}
        bases = ((base.__module__, base.__name__) for base in type(self).__mro__)
        if (family := next(filter(None, map(homes.get, bases)), None)) is None:
            return None
        options = {
            key: located(getattr(self, key), Path.cwd())
            if Option.of(field).is_file
            else getattr(self, key)
            for key, field in family.request.kept_fields().items()
            if key in self.model_fields_set
        }
        data = self.data
        return Call(family.name, data.table_name, data.max_rows, data.predicate.text, options, [])

    @classmethod
    def kept_fields(cls) -> dict[str, FieldInfo]:
        """Those that the ledger keeps for `resume`. What a plan may not say can name a person."""
        terms = ("epsilon", "delta", "rho", "allocation", "seed")
        own = {key: field for key, field in cls.options().items() if Option.of(field).in_plans}
        return own | {key: Request.model_fields[key] for key in terms}

    def parameters(self, **resolved: Any) -> dict[str, Any]:
        """What the record says was asked, which is also the fingerprint that a name is held to.

        It is `resolved`, the options in the schema's own spelling, and every other option that is
        not at its default. So a new option leaves the fingerprints of stored releases alone.
        """
        changed = {
            key: getattr(self, key)
            for key, field in self.options().items()
            if key not in resolved and key != "method" and Option.of(field).recorded
            if field.is_required() or getattr(self, key) != field.default
        }
        return resolved | changed

    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        """The family's own fields: the required first, then a subclass's before its base's."""
        declared = (key for base in cls.__mro__ for key in vars(base).get("__annotations__", ()))
        fields = cls.model_fields
        own = [key for key in declared if key in fields and key not in Request.model_fields]
        return {key: fields[key] for key in sorted(own, key=lambda k: not fields[k].is_required())}
