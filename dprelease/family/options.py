"""Declaring an option of a request, once, for Python, the command line and plans."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeAlias, TypeVar, dataclass_transform

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
)
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, PydanticUndefined, core_schema

from dprelease.arguments import LARGEST_WHOLE, whole_number
from dprelease.errors import InputError

T = TypeVar("T")

METHOD = "The algorithm. `dprelease methods` lists them."  # describes any family's `method`


@dataclass(frozen=True)
class Flag:
    """How an option is typed on the command line, where that does not follow from its field."""

    metavar: str | None = None
    name: str | None = None  # such as "--marginal"; by default the field's name
    panel: str | None = None  # its heading in --help
    type: Any = None  # what the shell gives, such as list[str]; by default as near as may be
    parse: Callable[[Any], Any] | None = None  # from that to the field's value
    positional: bool = False
    help: str | None = None  # where the description speaks of Python's forms


@dataclass(frozen=True)
class Option:
    flag: Flag | None
    in_plans: bool
    is_file: bool
    recorded: bool

    @staticmethod
    def of(field: FieldInfo) -> "Option":
        (found,) = (part for part in field.metadata if isinstance(part, Option))
        return found


def option(
    description: str,
    *,
    default: Any = PydanticUndefined,
    kw_only: bool = True,
    flag: Flag | None = Flag(),
    in_plans: bool = True,
    is_file: bool = False,
    recorded: bool = True,
) -> Any:
    """A field of a `Request`.

    Parameters
    ----------
    description
        For `help()`, `--help` and the reference.
    default
        Without one, the option is required.
    kw_only
        False lets Python give it by position.
    flag
        Its form on the command line, or None for no flag.
    in_plans
        False keeps it out of plans, which only publish.
    is_file
        Whether text with a suffix names a file, which a plan looks for beside itself.
    recorded
        False keeps it out of the record and the fingerprint, for what cannot change the result.
    """
    field = Field(default, description=description, kw_only=kw_only)
    field.metadata.append(Option(flag, in_plans, is_file, recorded))
    return field


@dataclass_transform(kw_only_default=True, field_specifiers=(option,))
class OptionSet(BaseModel):
    """Fields made by `option`, which type checkers read as they read pydantic's `Field`."""

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid", frozen=True)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """The model, or an `InputError` that names the first option at fault."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise _complaint(error.errors()[0]) from None


def _complaint(problem: Any) -> InputError:
    key = problem["loc"][0] if problem["loc"] else ""
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return cause
    if problem["type"] == "extra_forbidden":
        return InputError(f"This release takes no option {key!r}.")
    if key == "data":
        return InputError("Give the data set first, as in ledger.dataset(NAME).")
    return InputError(f"`{key}`: {problem['msg']}.")


@dataclass(frozen=True)
class Whole:
    """The limits of a whole number, as in `Annotated[int | None, Whole(1, 2048)]`."""

    least: int
    most: int = LARGEST_WHOLE

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        def check(value: Any, info: Any) -> int | None:
            if value is None:
                return None
            return whole_number(value, info.field_name, self.least, self.most)

        return core_schema.with_info_before_validator_function(check, handler(kind))


@dataclass(frozen=True)
class Between:
    """The limits of any number, as in `Annotated[float, Between(0, 1)]`. Both are allowed."""

    least: float
    most: float

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        def check(value: Any, info: Any) -> float | None:
            with suppress(TypeError, ValueError, OverflowError):
                if value is None:
                    return None
                if not isinstance(value, bool) and self.least <= float(value) <= self.most:
                    return float(value)
            limits = f"{self.least:,} to {self.most:,}"
            raise InputError(f"{info.field_name} must be a number from {limits}.")

        return core_schema.with_info_before_validator_function(check, handler(kind))


def _as_list(given: Any) -> list[Any]:
    return list(given) if hasattr(given, "__iter__") and not isinstance(given, str) else [given]


Listed: TypeAlias = Annotated[Sequence[T], BeforeValidator(_as_list)]
"""Any iterable, or one value alone."""
