"""Rank small sets of attributes by how well they predict a target. Not differential privacy."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from dprelease.curator import Ledger
from dprelease.disclosure.arguments import check_share, check_whole
from dprelease.disclosure.checkpoint import Checkpoint
from dprelease.disclosure.classes import classes_of
from dprelease.disclosure.columns import Column, Ints, encode, find_columns, fold
from dprelease.disclosure.learners import NAIVE_BAYES
from dprelease.disclosure.scoring import (
    CLASSIFICATION,
    LOWER_IS_BETTER,
    REGRESSION,
    Experiment,
    Scores,
    as_features,
    score,
)
from dprelease.disclosure.sources import NOT_PRIVATE, Data, Source, listed, shuffled
from dprelease.disclosure.subsets import Subset, choose_subsets, size_for
from dprelease.errors import InputError

MOST_CLASSES = 100
_FEW_VALUES = 10  # a numeric target with no more than these is taken as classes
_WORTH_PROCESSES = 8  # seconds of work; each process takes a few to load its libraries

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Tradeoff:
    """Subsets of attributes, best first. `table` has a row of scores for each."""

    table: pd.DataFrame
    subsets: list[tuple[str, ...]]
    target: str
    learner: str
    metric: str
    baseline: float  # the metric when no attribute is used
    rows_used: int
    rows: int
    _source: Source = field(repr=False)

    def columns(self, rank: int = 1) -> list[str]:
        """The attributes at this rank, and the target: what `releases.synthetic` takes."""
        if not 1 <= rank <= len(self.subsets):
            raise InputError(f"The rank must be from 1 to {len(self.subsets)}, not {rank}.")
        return [*self.subsets[rank - 1], self.target]

    def export(self, rank: int = 1) -> pd.DataFrame:
        """Those columns' exact values, in random order. A registered data set's ledger notes it."""
        columns = self.columns(rank)
        # Which subset has a rank was found from the rows, so the note must not name it.
        named = columns if len(self.subsets) == 1 else [f"the subset at rank {rank}", self.target]
        self._source.note(f"exported the exact values of {listed(named)}, shuffled")
        return shuffled(self._source.table[columns])

    def __str__(self) -> str:
        best = self.table.iloc[0]
        verified = best.get(f"verified_{self.metric}")
        return (
            f"{NOT_PRIVATE}\nSubsets tried: {len(self.subsets):,}, with {self.learner} on "
            f"{self.rows_used:,} of {self.rows:,} rows.\nBest for {self.target}: "
            f"{best['attributes']}, with {self.metric} {best[self.metric]:.4g}"
            + ("" if verified is None else f" ({verified:.4g} on all rows)")
            + f". Without any attribute it is {self.baseline:.4g}."
        )


def tradeoff(
    data: Data,
    target: str,
    *,
    size: int | None = None,
    balance: float | None = None,
    attributes: Sequence[str] = (),
    privacy_exceptions: Sequence[Sequence[str]] = (),
    utility_exceptions: Sequence[Sequence[str]] = (),
    vertical_expense: float = 1.0,
    horizontal_expense: float = 1.0,
    learner: str | None = None,
    learner_options: Mapping[str, Any] | None = None,
    metric: str | None = None,
    folds: int = 5,
    verify: int = 5,
    drop_incomplete: bool = False,
    drop_duplicates: bool = False,
    categorical: Sequence[str] = (),
    seed: int = 0,
    jobs: int = 1,
    checkpoint: str | PathLike[str] | None = None,
    progress: Progress | None = None,
    ledger: Ledger | None = None,
    purpose: str | None = None,
) -> Tradeoff:
    """Cross-validate a learner on subsets of `size` attributes, and rank them by `metric`.

    This is not differential privacy.

    Parameters
    ----------
    data : Dataset, DataFrame or path
        A registered data set, or a table of exact rows.
    target : str
        The column to predict.
    size : int, optional
        How many attributes a subset has.
    balance : float, optional
        The trade-off number, in place of `size`: -1 is one attribute, and 1 is all.
    attributes : sequence of str
        The columns to choose from. By default, all but the target.
    privacy_exceptions : sequence of sequences of str
        Sets of attributes that no subset may hold whole.
    utility_exceptions : sequence of sequences of str
        Subsets that hold one of these sets are tried first.
    vertical_expense : float
        The share of the subsets that is tried.
    horizontal_expense : float
        The share of the rows that is used.
    learner : str, optional
        The name of the model to cross-validate.
    learner_options : mapping, optional
        Its parameters.
    metric : str, optional
        The name of the score to rank by.
    folds : int
        The number of cross-validation folds.
    verify : int
        If rows were left out, this many of the best subsets are scored again on all rows, and
        ordered by that.
    drop_incomplete : bool
        Leave out rows that have an empty cell.
    drop_duplicates : bool
        Leave out repeated rows.
    categorical : sequence of str
        Columns whose numbers are codes without an order.
    seed : int
        Fixes the sampling and the folds.
    jobs : int
        How many subsets are scored at once.
    checkpoint : path, optional
        Scores are saved here as they finish, and taken from it on the next call.
    progress : callable, optional
        Told how many subsets are done, and of how many.
    ledger : Ledger, optional
        Where to note this use, if it knows the file or DataFrame. A registered data set's own
        ledger always gets the note.
    purpose : str, optional
        The reason, for that note.

    Examples
    --------
    >>> import pandas as pd
    >>> from dprelease import disclosure
    >>> rows = pd.DataFrame({"age": range(40), "town": ["Ayr", "Oban"] * 20})
    >>> rows["retired"] = rows["age"] > 19
    >>> len(disclosure.tradeoff(rows, "retired", size=1).table)
    2
    """
    check_share("The vertical expense", vertical_expense, one=True)
    check_share("The horizontal expense", horizontal_expense, one=True)
    for name, value, least in [("folds", folds, 2), ("verify", verify, 0), ("jobs", jobs, 1)]:
        check_whole(name, value, least)
    check_whole("seed", seed, 0)
    source = Source(data, ledger, purpose)
    [target] = find_columns(source.table, [target])
    names = [n for n in find_columns(source.table, attributes or source.table) if n != target]
    subsets = choose_subsets(
        len(names),
        _size(size, balance, len(names)),
        forbidden=_positions(source.table, names, privacy_exceptions),
        favoured=_positions(source.table, names, utility_exceptions),
        share=vertical_expense,
        seed=seed,
    )
    categorical = find_columns(source.table, categorical)
    # Unless the target is a category, the default learner depends on its values.
    default = NAIVE_BAYES if source.table[target].dtype == "category" else "the default learner"
    asked = fold(learner or default)
    source.examine(f"ranked, by how well {asked} predicts {target}, subsets of {listed(names)}")
    *inputs, output = encode(source.table, [*names, target], categorical)
    metric = _metric(metric, output)
    learner = fold(learner or ("tree" if metric in REGRESSION else NAIVE_BAYES))
    rows = _usable_rows(inputs, output, drop_incomplete, drop_duplicates)
    whole = Experiment(
        features=as_features(inputs)[rows],
        categories=[0 if column.ordered else column.size for column in inputs],
        target=(as_features([output])[:, 0] if metric in REGRESSION else output.codes)[rows],
        classes=() if metric in REGRESSION else output.labels,
        learner=learner,
        options=learner_options or {},
        folds=folds,
        seed=seed % 2**32,
    )
    whole.model(subsets[0])  # refuses an unknown learner or option
    sample = whole.sample(max(2, math.ceil(horizontal_expense * len(rows))))
    search = _Search(metric, jobs, Path(checkpoint) if checkpoint else None, progress)
    scores = search.run(sample, subsets)
    if len(sample.target) < len(rows):
        scores = search.verify(whole, scores, verify)
    named = [tuple(names[index] for index in subset) for subset in scores]
    return Tradeoff(
        table=_table(named, list(scores.values()), metric),
        subsets=named,
        target=target,
        learner=learner,
        metric=metric,
        baseline=score(sample.without_learning(), subsets[0])[1][metric],
        rows_used=len(sample.target),
        rows=len(rows),
        _source=source,
    )


def ranked(scores: Mapping[Subset, Scores], metric: str) -> dict[Subset, Scores]:
    """Best first; ties keep the order of the columns."""
    sign = 1 if metric in LOWER_IS_BETTER else -1
    return dict(sorted(scores.items(), key=lambda item: (sign * item[1][metric], item[0])))


@dataclass(frozen=True)
class _Search:
    metric: str
    jobs: int
    checkpoint: Path | None
    progress: Progress | None

    def run(self, experiment: Experiment, subsets: Sequence[Subset]) -> dict[Subset, Scores]:
        saved = Checkpoint(self.checkpoint, experiment.fingerprint())
        pending = [subset for subset in subsets if subset not in saved.scores]
        results = self._score_all(experiment, pending) if pending else ()
        for done, result in enumerate(results, len(subsets) - len(pending) + 1):
            saved.add(*result)
            if self.progress:
                self.progress(done, len(subsets))
        return ranked({subset: saved.scores[subset] for subset in subsets}, self.metric)

    def _score_all(
        self, experiment: Experiment, subsets: Sequence[Subset]
    ) -> Iterator[tuple[Subset, Scores]]:
        """Score the subsets, in parallel only if the first was slow enough to repay that."""
        first, *rest = subsets
        _, scores = score(experiment, first)
        yield first, scores
        long = scores["seconds"] * len(rest) >= _WORTH_PROCESSES
        workers = max(1, min(self.jobs, len(rest), joblib.cpu_count())) if long else 1
        yield from joblib.Parallel(workers, return_as="generator_unordered")(
            joblib.delayed(score)(experiment, subset) for subset in rest
        )

    def verify(
        self, whole: Experiment, scores: dict[Subset, Scores], count: int
    ) -> dict[Subset, Scores]:
        top = {
            subset: scores[subset] | {f"verified_{self.metric}": again[self.metric]}
            for subset, again in self.run(whole, list(scores)[:count]).items()
        }
        return top | {subset: found for subset, found in scores.items() if subset not in top}


def _size(size: int | None, balance: float | None, attributes: int) -> int:
    if not attributes:
        raise InputError("There is no attribute beside the target.")
    if size is None and balance is not None:
        return size_for(balance, attributes)
    if size is None or balance is not None:
        raise InputError("Give either the size of a subset or the trade-off number (balance).")
    check_whole("size", size)
    if size > attributes:
        raise InputError(f"The size can be at most {attributes}, the number of attributes.")
    return size


def _positions(
    table: pd.DataFrame, names: list[str], exceptions: Sequence[Sequence[str]]
) -> list[frozenset[int]]:
    groups = [find_columns(table, exception) for exception in exceptions]
    if strangers := [name for group in groups for name in group if name not in names]:
        raise InputError(f"An exception names {strangers[0]!r}, which is not among the attributes.")
    return [frozenset(map(names.index, group)) for group in groups if group]


def _metric(typed: str | None, target: Column) -> str:
    default = "r2" if target.kind == "number" and target.size > _FEW_VALUES else "accuracy"
    metric = fold(typed or default).replace("-", "_")
    if metric not in (known := CLASSIFICATION + REGRESSION):
        raise InputError(f"There is no metric {typed!r}. Choose from: {', '.join(known)}.")
    if metric in REGRESSION and target.kind != "number":
        raise InputError(f"{metric} needs numbers, which {target.name!r} is not. Try accuracy.")
    if metric in CLASSIFICATION and target.size > MOST_CLASSES:
        raise InputError(
            f"{target.name!r} has over {MOST_CLASSES} classes. Group them, or for numbers use r2."
        )
    return metric


def _usable_rows(
    inputs: list[Column], target: Column, drop_incomplete: bool, drop_duplicates: bool
) -> Ints:
    columns = [*inputs, target]
    usable = np.ones(len(target.codes), bool)
    for column in columns if drop_incomplete else [target]:
        usable &= (np.array(column.labels, object) != "")[column.codes]
    if drop_duplicates:
        usable &= (
            ~pd.Series(classes_of((c.codes for c in columns), len(usable))).duplicated().values
        )
    if len(np.unique(target.codes[usable])) < 2:
        raise InputError(f"The usable rows need at least two different values of {target.name!r}.")
    return np.flatnonzero(usable)


def _table(subsets: list[tuple[str, ...]], scores: list[Scores], metric: str) -> pd.DataFrame:
    table = pd.DataFrame(scores)
    leading = [name for name in (f"verified_{metric}", metric) if name in table]
    table = table[leading + [name for name in table if name not in leading]]
    table.insert(0, "attributes", [listed(subset) for subset in subsets])
    table.insert(0, "rank", range(1, len(table) + 1))
    return table
