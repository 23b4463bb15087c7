"""A release that has been checked against the schema and is ready to be priced and run."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Generic, TypeVar

import pandas as pd

from dprelease.errors import InputError
from dprelease.metering import Allowance, Meter, Rows
from dprelease.release.public_input import PublicInput
from dprelease.release.result import Release
from dprelease.release.wording import PLAIN_GUARANTEE

R = TypeVar("R", bound=Release)
M = TypeVar("M")


@dataclass(frozen=True)
class Output:
    """What a plan computes, from noisy values alone."""

    table: pd.DataFrame
    details: dict[str, Any] = field(default_factory=dict)  # small JSON, merged into the record
    state: dict[str, Any] = field(default_factory=dict)  # arrays for later, free questions


@dataclass(frozen=True, kw_only=True)
class Procedure(Generic[R]):
    result: type[R]
    method: str
    parameters: dict[str, Any]  # small JSON that tells this request from every other
    columns: Sequence[str]
    run: Callable[[Meter, Rows], Output]
    rehearse: Callable[[Rows], None] | None = None  # before the charge, so it may read no row
    gaussian: bool = False  # the main sub-budget is zCDP, which needs delta
    keys: Fraction = Fraction(0)  # the share of epsilon that finds keys, which needs delta
    row_linear: bool = True  # enforced by the meter; False only costs more under `where`
    needs_records: bool = False  # reads single rows, which a cluster's engine does not hand over
    bounds_units: bool = False  # is given all of each unit's rows, and pays for whole units
    cells: int = 8  # about how many figures get noise: the more, the lower `auto` bounds a unit
    external: bool = False  # another library's mechanism: never composed in parallel
    expected_error: Callable[[Allowance], dict[str, Any]] | None = None  # for dry runs
    guarantee: str = PLAIN_GUARANTEE
    public_inputs: Sequence[PublicInput] = ()  # recorded, but no part of the request's digest

    def __post_init__(self) -> None:
        for name, count in Counter(self.columns).items():
            if count > 1:
                raise InputError(f"The result would have two columns called {name!r}.")


def choose(options: Mapping[str, M], name: str, what: str = "method") -> tuple[str, M]:
    """The key and entry that `name` means in a family's table, in any letter case."""
    key = str(name).strip().lower()
    if key not in options:
        raise InputError(f"There is no {what} {name!r} here. Choose from: {', '.join(options)}.")
    return key, options[key]
