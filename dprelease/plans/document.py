"""A plan as it is written, and how its one epsilon is shared among its steps."""

import json
from collections.abc import Mapping
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from dprelease.documents import explain, read_yaml
from dprelease.errors import InputError
from dprelease.mechanisms.cost import exact

MAX_STEPS = 5000

PlanSource = str | PathLike[str] | Mapping[str, Any]
Amount = Annotated[Fraction, PlainValidator(exact)]


class Step(BaseModel):
    """Keys that are not named here are the options of the step's family."""

    model_config = ConfigDict(extra="allow", frozen=True)

    release: str
    dataset: str | None = None
    share: Amount | None = None
    epsilon: Amount | None = None
    table: str | None = Field(default=None, validation_alias=AliasChoices("from", "table"))
    where: str | None = None
    name: str | None = None
    purpose: str | None = None
    out: Path | None = None
    plot: Path | None = None

    @model_validator(mode="after")
    def _check_amount(self) -> Self:
        if self.share is not None and self.epsilon is not None:
            raise ValueError("give `share` or `epsilon`, not both")
        if self.share is not None and self.share <= 0:
            raise ValueError("`share` must be above 0")
        return self

    def request(self) -> object:
        """Equal for steps that differ only in their names and files, which are checked once."""
        asked = {key: value for key, value in self if key not in ("name", "out", "plot")}
        try:
            return json.dumps(asked | {key: str(asked[key]) for key in ("share", "epsilon")})
        except (TypeError, ValueError):  # an option given in Python, such as a DataFrame
            return object()


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    dataset: str
    epsilon: Amount | None = None
    delta: Amount | None = None
    table: str | None = Field(default=None, validation_alias=AliasChoices("from", "table"))
    max_rows: int | str | None = None
    where: str | None = None
    purpose: str | None = None
    allocation: str | None = None
    steps: list[Step] = Field(min_length=1, max_length=MAX_STEPS)

    def check_covers(self, price: float) -> None:
        """Refuse steps with epsilons of their own that cost more, together, than the plan's."""
        own = sum(step.epsilon or 0 for step in self.steps)
        if self.epsilon is not None and own > self.epsilon and price > self.epsilon:
            raise InputError(
                f"The plan's `epsilon` must cover all of its steps, which cost {price:g} together."
            )

    def amounts(self) -> list[tuple[Fraction, Fraction | None]]:
        """Each step's epsilon and delta. Steps with no epsilon of their own share what is left."""
        own = Fraction(sum(step.epsilon or 0 for step in self.steps))
        shares = Fraction(sum(step.share or 1 for step in self.steps if step.epsilon is None))
        if self.epsilon is None and shares:
            raise InputError("Give the plan an `epsilon` to share, or give each step its own.")
        total = own if self.epsilon is None else self.epsilon
        if total <= 0 or (shares and own >= total):
            raise InputError("The plan's `epsilon` must be above 0, and cover all of its steps.")
        each = Fraction(total - own, shares or 1)
        epsilons = [
            each * Fraction(step.share or 1) if step.epsilon is None else step.epsilon
            for step in self.steps
        ]
        total = max(total, own)  # fixed steps may add up to more, if together they cost less
        return [(e, None if self.delta is None else self.delta * e / total) for e in epsilons]


def load(source: PlanSource) -> tuple[Document, Path]:
    """The plan, and the folder that its paths start from."""
    if isinstance(source, Mapping):
        fields, folder = source, Path()
    else:
        fields, folder = read_yaml(Path(source)), Path(source).parent
    try:
        return Document.model_validate(fields), folder
    except ValidationError as error:
        raise InputError(f"The plan cannot be used.\n{explain(error)}") from None
