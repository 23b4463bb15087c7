"""Lists of ranges and marginals, from a file or from Python: a workload, or questions to answer."""

import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, cast

import pandas as pd

from dprelease.errors import InputError
from dprelease.packing import digest
from dprelease.releases.common.spans import EACH, NULL, Values, locate, read_condition
from dprelease.releases.common.workload import Query, Workload
from dprelease.schema import Column, fold
from dprelease.schema.axes import Axis

MOST_QUESTIONS = 100_000
MOST_MARGINALS = 5000
LONG_AXIS = 256  # cells: nobody reads that many one by one

RangeQuery = dict[str, Values | None]
"""By column, the values to add up, or None for each of its cells. Other columns are summed over."""
Questions: TypeAlias = (
    str | os.PathLike[str] | pd.DataFrame | Sequence[Mapping[str, Any] | Sequence[str]]
)


def column_named(name: object, columns: Sequence[Column]) -> Column:
    for column in columns:
        if fold(column.name) == fold(str(name)):
            return column
    known = ", ".join(column.name for column in columns)
    raise InputError(f"This release has no column {name!r}. It is by: {known}.")


def read_question(asked: Any, columns: Sequence[Column], each: Sequence[str] = ()) -> RangeQuery:
    """A mapping of columns to conditions, or a list of columns for their marginal."""
    if not isinstance(asked, Mapping | list | tuple):
        raise InputError("A question maps columns to ranges, or lists the columns of a marginal.")
    pairs = asked.items() if isinstance(asked, Mapping) else [(name, EACH) for name in asked]
    question: RangeQuery = {}
    for name, condition in [*((name, EACH) for name in each), *pairs]:
        column = column_named(name, columns)
        if column.name in question:
            raise InputError(f"A question names {column.name!r} twice.")
        kept = isinstance(condition, str) and condition.strip() == EACH
        question[column.name] = None if kept else read_condition(column, condition)
    return question


def spelled_question(asked: Any, columns: Sequence[Column]) -> dict[str, str]:
    """Each column's condition as text, to print beside the answer."""
    written = asked if isinstance(asked, Mapping) else dict.fromkeys(asked, EACH)
    said = {column_named(name, columns).name: _spelled(part) for name, part in written.items()}
    return {column.name: said.get(column.name, "") for column in columns}


def _spelled(condition: Any) -> str:
    if isinstance(condition, tuple):
        return "..".join("" if end is None else str(end) for end in condition)
    if isinstance(condition, list):
        return "|".join(map(_spelled, condition))
    return NULL if condition is None else str(condition)


def read_rows(source: Questions, columns: Sequence[Column]) -> list[Any]:
    """The questions as they were written. A table's rows become mappings without empty cells."""
    if isinstance(source, str | os.PathLike | pd.DataFrame):
        from dprelease.reading import read_text_table

        table = read_text_table(source)
        _check_count(len(table))
        table = _with_ranges_joined(table, columns)
        rows = [{k: v for k, v in row.items() if v} for row in table.to_dict("records")]
        source = [row for row in rows if row]
    if not isinstance(source, Sequence):
        raise InputError("Give questions as a file, a DataFrame or a list.")
    _check_count(len(source))
    return list(source)


def read_questions(rows: Sequence[Any], columns: Sequence[Column]) -> list[RangeQuery]:
    questions = []
    for number, row in enumerate(rows, 1):
        try:
            questions.append(read_question(row, columns))
        except InputError as error:
            raise InputError(f"Question {number}: {error}") from None
    return questions


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_QUESTIONS:
        raise InputError(f"Give 1 to {MOST_QUESTIONS:,} questions, one a row under a header.")


def _with_ranges_joined(table: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """Columns under their own names, with `age_min` and `age_max` as one range of `age`."""
    names = [fold(str(name)) for name in table.columns]
    if len(set(names)) < len(names):
        raise InputError("The questions' header names a column twice.")
    given = dict(zip(names, (table[name] for name in table.columns), strict=True))
    joined = {c.name: given.pop(fold(c.name)) for c in columns if fold(c.name) in given}
    for column in columns:
        for gap in "_ ":
            ends = [f"{fold(column.name)}{gap}{end}" for end in ("min", "max")]
            if column.name not in joined and given.keys() & ends:
                least, greatest = (given.pop(end, "") for end in ends)
                joined[column.name] = (least + ".." + greatest).replace("..", "")
    if given:
        known = ", ".join(column.name for column in columns)
        raise InputError(
            f"The questions' header has {next(iter(given))!r}. It may name {known}, "
            "each as it is or with _min and _max."
        )
    return pd.DataFrame(joined)


def to_query(question: RangeQuery, axes: Sequence[Axis]) -> Query:
    def pick(axis: Axis) -> Any:
        if axis.column.name not in question:
            return ((0, axis.size),)
        values = question[axis.column.name]
        return None if values is None else locate(axis, values)

    return tuple(map(pick, axes))


@dataclass(frozen=True)
class Wanted:
    """A workload in terms of values, checked before the axes are settled."""

    kind: Literal["cells", "ranges", "marginals", "queries"]
    questions: Sequence[RangeQuery] = ()

    def to_json(self) -> Any:
        if not self.questions:
            return self.kind
        return {self.kind: len(self.questions), "sha256": digest(self.questions)}

    def over(self, axes: Sequence[Axis]) -> Workload:
        return Workload(self.kind, tuple(to_query(q, axes) for q in self.questions))

    def axis_sets(self, columns: Sequence[Column]) -> list[tuple[int, ...]]:
        """The marginals that it touches, for size limits."""
        questions = self.questions or [dict.fromkeys(column.name for column in columns)]
        return sorted({tuple(a for a, c in enumerate(columns) if c.name in q) for q in questions})


def is_table(workload: Questions) -> bool:
    """Whether a workload is a file or DataFrame, which must pass as a public input."""
    if isinstance(workload, str):
        word = re.fullmatch(r"cells|ranges|marginals(:\d+)?", fold(workload))
        return not word and os.path.exists(workload)
    return isinstance(workload, os.PathLike | pd.DataFrame)


def read_workload(workload: Questions, columns: Sequence[Column]) -> Wanted:
    word = fold(workload) if isinstance(workload, str) else ""
    if word in ("cells", "ranges"):
        return Wanted(cast(Any, word))
    if marginals := re.fullmatch(r"marginals(?::([1-9]\d?))?", word):
        order = min(int(marginals[1] or 2), len(columns))
        if math.comb(len(columns), order) > MOST_MARGINALS:
            raise InputError(
                f"That is more than {MOST_MARGINALS:,} marginals. Ask for smaller ones."
            )
        workload = list(itertools.combinations([column.name for column in columns], order))
    elif isinstance(workload, str) and not os.path.exists(workload):
        raise InputError(
            f"The workload {workload!r} is not cells, ranges, marginals, marginals:K or a file."
        )
    questions = read_questions(read_rows(workload, columns), columns)
    whole = all(values is None for question in questions for values in question.values())
    return Wanted("marginals" if whole else "queries", questions)


def default_workload(shape: Sequence[int], ordered: Sequence[bool], method: str) -> str:
    """Ranges if an ordered axis is too long to read cell by cell. `fourier` is for marginals."""
    if method == "fourier" and len(shape) > 3:
        return "marginals"
    long = (size >= LONG_AXIS and in_order for size, in_order in zip(shape, ordered, strict=True))
    return "ranges" if any(long) else "cells"
