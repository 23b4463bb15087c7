"""The choices that a valuation takes, checked before any work or charge."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict

from pydantic import PlainValidator, SkipValidation, ValidationInfo, model_validator

from dprelease.errors import InputError
from dprelease.family import Flag, Listed, OptionSet, Whole, option
from dprelease.files import check_target

Progress = Callable[[float, float], None]


class Options(TypedDict, total=False):
    """The keywords that every valuation function takes. `Settings` describes them."""

    model: Any
    scoring: Any
    penalty: float
    min_rows: int
    neighbours: int
    radius: float | None
    stretch: float
    learning_rate: float | None
    alpha: float
    beta: float
    truncation: float
    permutations: int | None
    tolerance: float
    sampling_seed: int
    workers: int | None
    checkpoint: str | Path | None
    merge: Sequence[str | Path]
    progress: Progress | None


def _number(wanted: str, fits: Callable[[float], bool]) -> PlainValidator:
    """Text becomes a float. A number stays as it is, since stored fingerprints spell it so."""

    def check(given: Any, info: ValidationInfo) -> Any:
        with suppress(ValueError):
            number = float(given) if isinstance(given, str) else given
            if number is None or (isinstance(number, Real) and fits(float(number))):
                return number
        raise InputError(f"{info.field_name} must be {wanted}, not {given!r}.")

    return PlainValidator(check)


_POSITIVE = _number("a number above 0", lambda number: 0 < number < math.inf)
_FRACTION = _number("at least 0 and below 1", lambda number: 0 <= number < 1)
_STRETCH = _number("from 0 to 1,000", lambda number: 0 <= number <= 1000)
MODELS, _NEAR, _SAMPLING = (
    Flag(panel=panel) for panel in ("Models", "knn and tknn", "Methods that sample")
)


class Settings(OptionSet):
    model: Any = option(
        "A scikit-learn estimator, or its class's name. Default: built-in logistic or linear "
        "regression. Its parameters are published, so must not come from the private rows.",
        default=None,
        flag=MODELS,
    )
    scoring: Any = option("A scikit-learn scorer, or its name.", default=None, flag=MODELS)
    penalty: Annotated[float, _POSITIVE] = option(
        "The built-in models add penalty·‖w‖²/2 to their summed loss, the intercept included. "
        "A data set's valuation chooses it from the validation rows, in place of the default.",
        default=1.0,
        flag=MODELS,
    )
    min_rows: Annotated[int, Whole(1)] = option(
        "The fewest rows that the estimator can fit. Fewer score as none do.",
        default=1,
        flag=MODELS,
    )
    neighbours: Annotated[int, Whole(1)] = option("K.", default=10, flag=_NEAR)
    radius: Annotated[float | None, _POSITIVE] = option(
        "Default: from the validation rows.", default=None, flag=_NEAR
    )
    stretch: Annotated[float, _STRETCH] = option(
        "How much more a distance counts in the direction in which the validation labels change. "
        "0 is plain distance. A data set's valuation takes 5 in place of the default.",
        default=0.0,
        flag=_NEAR,
    )
    permutations: Annotated[int | None, Whole(1)] = option(
        "The most samples to draw.", default=None, flag=_SAMPLING
    )
    tolerance: Annotated[float, _FRACTION] = option(
        "Sampling stops when the typical standard error is this share of the typical value.",
        default=0.1,
        flag=_SAMPLING,
    )
    truncation: Annotated[float, _FRACTION] = option(
        "tmc stops fitting once the score is within this share of the full one.",
        default=0.01,
        flag=_SAMPLING,
    )
    learning_rate: Annotated[float | None, _POSITIVE] = option(
        "For gradient. Default: searched for.", default=None, flag=_SAMPLING
    )
    alpha: Annotated[float, _POSITIVE] = option(
        "For beta. The higher, the more small coalitions count.", default=16.0, flag=_SAMPLING
    )
    beta: Annotated[float, _POSITIVE] = option(
        "For beta. The higher, the more large coalitions count.", default=1.0, flag=_SAMPLING
    )
    sampling_seed: Annotated[int, Whole(0, 2**128)] = option(
        "Seeds the permutations, never the noise. Runs that are to be merged need different ones.",
        default=0,
        flag=_SAMPLING,
    )
    workers: Annotated[int | None, Whole(1)] = option(
        "Processes to use. Default: all cores, once a run proves long enough to gain from them.",
        default=None,
        flag=_SAMPLING,
    )
    checkpoint: str | Path | None = option(
        "A private file in which to save, and from which to resume.",
        default=None,
        flag=replace(_SAMPLING, metavar="FILE", type=Path),
        in_plans=False,
    )
    merge: Listed[str | Path] = option(
        "Checkpoints whose samples are added.",
        default=(),
        flag=replace(_SAMPLING, metavar="FILE", type=list[Path]),
        in_plans=False,
    )
    progress: SkipValidation[Progress | None] = option(
        "Called with the work done and its total.", default=None, flag=None
    )

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if self.checkpoint is not None:
            check_target(Path(self.checkpoint))
        for path in self.merge:
            if not Path(path).is_file():
                raise InputError(f"There is no checkpoint {path} to merge.")
        return self

    def is_changed(self, key: str) -> bool:
        return bool(getattr(self, key) != type(self).model_fields[key].default)

    def unrecorded(self) -> Self:
        """The same choices, for a further run that must leave the checkpoints alone."""
        return self.model_copy(update={"checkpoint": None, "merge": ()})

    def game(self) -> dict[str, Any]:
        """The choices that say what is valued, as opposed to how long it is sampled."""
        shape = {"alpha": float(self.alpha), "beta": float(self.beta)}
        return {key: number for key, number in shape.items() if self.is_changed(key)} | {
            "model": _describe(self.model),
            "scoring": _describe(self.scoring),
            "penalty": float(self.penalty),
            "min_rows": int(self.min_rows),
            "neighbours": int(self.neighbours),
            "radius": self.radius,
            "stretch": float(self.stretch),
            "learning_rate": self.learning_rate,
            "truncation": float(self.truncation),
        }


def _describe(choice: Any) -> str | None:
    """Text that names a model or scorer, and is the same in every process."""
    if choice is None or isinstance(choice, str):
        return choice
    text = getattr(choice, "__qualname__", None) or " ".join(repr(choice).split())
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)
