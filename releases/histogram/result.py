"""A released histogram, and all that it gives at no further cost."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.release import Release
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.labels import printable
from dprelease.releases.common.questions import (
    Questions,
    RangeQuery,
    read_question,
    read_questions,
    read_rows,
    spelled_question,
    to_query,
)
from dprelease.releases.common.sampling import values_in
from dprelease.releases.common.workload import Query
from dprelease.releases.histogram.counts import Counts
from dprelease.releases.histogram.grouping import cells_apart, restore_axis
from dprelease.releases.histogram.intervals import Errors
from dprelease.releases.histogram.model_band import ModelBand
from dprelease.releases.histogram.task import MOST_CELLS
from dprelease.releases.inference.answers import Answer, stated_error
from dprelease.releases.inference.tidying import Tidying, sample_cells
from dprelease.schema import Column
from dprelease.schema.axes import KeyAxis

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Histogram(Release, family="histogram"):
    """One row per cell, the first column slowest.

    Answers come from the counts before any tidying. A condition is a value, a pair (least,
    greatest) with None for an open end, a list of those, or text such as "18..65" or "A|B".
    """

    weighted = True

    @property
    def has_model_band(self) -> bool:
        """Whether `low` and `high` rest on a model, as those of `auto` on ranges once did."""
        return isinstance(self._counts.errors, ModelBand)

    def count(self, /, **conditions: Any) -> Answer:
        """The rows that meet all conditions, as in `count(age=(18, 65), sex="F")`."""
        query = self._query(read_question(conditions, self._columns))
        if None in query:
            raise InputError("For a count of each value, use `marginal`.")
        counts, bounds, _ = self._counts.sums(query)
        answer = Answer(*(printable(part).item() for part in (counts, *(bounds or ()))))
        return answer.described(self._counts.confidence, self.has_model_band)

    def marginal(self, by: str | Sequence[str], /, **conditions: Any) -> pd.DataFrame:
        """The histogram by fewer columns, in this one's order, of the rows that meet conditions."""
        question = read_question(conditions, self._columns, [by] if isinstance(by, str) else by)
        return self._counts.table(self._query(question))

    def answer(self, questions: Questions) -> pd.DataFrame:
        """Answers to a file or list in the form of a workload, each beside its conditions."""
        rows = read_rows(questions, self._columns)
        queries = [self._query(question) for question in read_questions(rows, self._columns)]
        parts, listed = [], 0
        for row, query in zip(rows, queries, strict=True):
            parts.append(self._answer_rows(row, query))
            listed += len(parts[-1]["count"])
            if listed > MOST_CELLS:
                raise InputError(f"Those questions have more than {MOST_CELLS:,} answers.")
        return pd.DataFrame({key: np.concatenate([p[key] for p in parts]) for key in parts[0]})

    def tidy(
        self, *, whole: bool = False, round_to: int | None = None, suppress_below: int | None = None
    ) -> Self:
        """The same release with its counts tidied in this way only, and a record that says so."""
        tidying = Tidying(whole=whole, round_to=round_to, suppress_below=suppress_below)
        counts = self._counts
        table = counts.tidied(tidying)
        error = stated_error(table, counts.confidence, counts.interval_names)
        record = tidying.recorded(self.record) | {"error": error}
        state = self.state | {"cells": counts.cells}
        return dataclasses.replace(self, table=table, record=record, state=state)

    def sample(self, rows: int | None = None, *, seed: int | None = None) -> pd.DataFrame:
        """Made-up rows, spread evenly within each bin. By default, the estimated number of them."""
        random = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))
        counts = self._counts
        chosen = sample_cells(counts.without_negatives().ravel(), rows, random)
        places = chosen if counts.places is None else counts.places[chosen]
        cells = np.unravel_index(places, np.maximum(counts.shape, 1))
        columns = [values_in(*pair, random) for pair in zip(counts.axes, cells, strict=True)]
        return pd.concat(columns, axis=1)

    @cached_property
    def _counts(self) -> Counts:
        if self.order is not None:
            raise InputError("A dry run has no counts.")
        state = self.state
        axes = [restore_axis(axis, self.schema) for axis in state["axes"]]
        return Counts(
            axes,
            state["cells"] if "cells" in state else self.table["count"].to_numpy(copy=True),
            state["errors"] and Errors.restore(state["errors"]),
            state["places"],
            self.record["parameters"].get("confidence", CONFIDENCE),
            state.get("apart") or [cells_apart(axis) for axis in axes],
        )

    @property
    def _columns(self) -> list[Column]:
        return [axis.column for axis in self._counts.axes]

    def _query(self, question: RangeQuery) -> Query:
        for axis in self._counts.axes:
            values = question.get(axis.column.name)
            if isinstance(axis, KeyAxis) and values and (lost := set(values.keys) - set(axis.keys)):
                raise InputError(
                    f"{min(lost)!r} is not among the values of {axis.column.name!r} that were "
                    "common enough to publish, so this release cannot count it."
                )
        return to_query(question, self._counts.axes)

    def _answer_rows(self, asked: Any, query: Query) -> dict[str, Any]:
        counts, bounds, places = self._counts.sums(query)
        counts = printable(counts)
        said = spelled_question(asked, self._columns)
        left, texts = np.arange(len(counts)) if places is None else places, {}
        for axis, pick in zip(self._counts.axes[::-1], query[::-1], strict=True):
            name = axis.column.name
            if pick is None:
                left, cells = np.divmod(left, max(axis.size, 1))
                texts[name] = axis.labels(cells).astype("string").fillna("null").to_numpy(object)
            else:
                texts[name] = np.full(len(counts), said[name], dtype=object)
        ends = zip(self._counts.interval_names, map(printable, bounds or ()), strict=False)
        return dict(reversed(texts.items())) | {"count": counts} | dict(ends)

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.histogram.plot import draw_histogram

        draw_histogram(figure, self._counts, self)
