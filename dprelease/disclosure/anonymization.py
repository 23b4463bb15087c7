"""Coarsen a table until it is k-anonymous, l-diverse or t-close. Not differential privacy."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from dprelease.curator import Ledger
from dprelease.disclosure.arguments import check_share, check_whole
from dprelease.disclosure.classes import Requirement, classes_of
from dprelease.disclosure.columns import Column, encode, find_columns, fold
from dprelease.disclosure.hierarchy import HierarchySource, fit_hierarchy, read_lines
from dprelease.disclosure.lattice import datafly, incognito
from dprelease.disclosure.measures import find_roles
from dprelease.disclosure.mondrian import mondrian
from dprelease.disclosure.recoding import Problem, Recoding
from dprelease.disclosure.sources import NOT_PRIVATE, Data, Source, listed, shuffled
from dprelease.errors import InputError

METHODS: dict[str, Callable[[Problem], Recoding]] = {
    "mondrian": mondrian,
    "datafly": datafly,
    "incognito": incognito,
}


@dataclass(frozen=True)
class Anonymized:
    """A coarsened table in random order, and the information that was lost."""

    table: pd.DataFrame
    method: str
    k: int  # the size of the smallest class, which may exceed what was asked
    classes: int
    suppressed_rows: int
    loss_by_column: dict[str, float]
    discernibility: int
    levels: dict[str, int] | None

    @property
    def loss(self) -> float:
        """The normalised certainty penalty: 0 if every cell is exact, 1 if none says anything."""
        return sum(self.loss_by_column.values()) / len(self.loss_by_column)

    def __str__(self) -> str:
        lines = [
            NOT_PRIVATE,
            f"{self.method.title()} kept {len(self.table):,} rows in {self.classes:,} classes of "
            f"at least {self.k:,}, and suppressed {self.suppressed_rows:,}.",
            f"Information lost: {self.loss:.1%} (discernibility {self.discernibility:,}).",
        ]
        for name, loss in self.loss_by_column.items():
            level = f", at level {self.levels[name]}" if self.levels else ""
            lines.append(f"  {name}: {loss:.1%}{level}")
        return "\n".join(lines)


def anonymize(
    data: Data,
    quasi: Sequence[str],
    *,
    k: int | None = None,
    l: int | None = None,  # noqa: E741  (the literature's name)
    t: float | None = None,
    sensitive: Sequence[str] = (),
    keep: Sequence[str] = (),
    method: str = "mondrian",
    hierarchies: Mapping[str, HierarchySource] | None = None,
    suppress: float = 0.01,
    categorical: Sequence[str] = (),
    ledger: Ledger | None = None,
    purpose: str | None = None,
) -> Anonymized:
    """Generalise the `quasi` columns until every class meets `k`, `l` and `t`.

    This is not differential privacy. The result holds only the `quasi`, `sensitive` and `keep`
    columns.

    Parameters
    ----------
    data : Dataset, DataFrame or path
        A registered data set, or a table of exact rows.
    quasi : sequence of str
        The quasi-identifiers: columns that an attacker could know.
    k : int, optional
        The fewest rows in a class.
    l : int, optional
        The fewest distinct values of each sensitive column in a class.
    t : float, optional
        The largest distance between a sensitive column's distribution in a class and in the whole
        table.
    sensitive : sequence of str
        Columns whose values an attacker should not learn.
    keep : sequence of str
        Further columns, which are copied unchanged.
    method : str
        "mondrian", "datafly" or "incognito".
    hierarchies : mapping, optional
        For a column, a file or DataFrame of lines such as `39,30-39,*`.
    suppress : float
        The share of the rows that Datafly and Incognito may drop. Mondrian drops none.
    categorical : sequence of str
        Columns whose numbers are codes without an order.
    ledger : Ledger, optional
        Where to note this use, if it knows the file or DataFrame. A registered data set's own
        ledger always gets the note.
    purpose : str, optional
        The reason, for that note.

    Examples
    --------
    >>> import pandas as pd
    >>> from dprelease import disclosure
    >>> rows = pd.DataFrame({"age": [30, 30, 41, 45], "ill": ["no", "yes", "no", "yes"]})
    >>> sorted(set(disclosure.anonymize(rows, ["age"], k=2).table["age"]))
    ['30', '[41, 45]']
    """
    method = fold(method)
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from: {', '.join(METHODS)}.")
    check_share("suppress", suppress, zero=True)
    _check_targets(k, l, t, sensitive)
    source = Source(data, ledger, purpose)
    source.warn_if_people_repeat()
    table = source.table
    quasi, sensitive = find_roles(table, quasi, sensitive)
    categorical = find_columns(table, categorical)
    shown = {*quasi, *sensitive, *find_columns(table, keep)}
    lines = _read_hierarchies(table, quasi, hierarchies or {})
    names = [name for name in table.columns if name in shown]
    asked = listed(f"{n} = {v}" for n, v in {"k": k, "l": l, "t": t}.items() if v is not None)
    table = source.examine(
        f"made a table of {listed(names)} with {method}, to {asked} on {listed(quasi)}"
    )
    known, secret = encode(table, quasi, categorical), encode(table, sensitive, categorical)
    problem = Problem(
        known,
        {c.name: fit_hierarchy(c, lines[c.name]) for c in known if c.name in lines},
        _requirement(k, l, t, secret, len(table)),
        math.floor(Fraction(str(suppress)) * len(table)),
    )
    recoding = METHODS[method](problem)
    return _assemble(table[names], problem, recoding, method)


def _check_targets(
    k: int | None, diversity: int | None, t: float | None, sensitive: Sequence[str]
) -> None:
    if k is None and diversity is None and t is None:
        raise InputError("Say what every class must meet: give k, l or t.")
    if k is not None:
        check_whole("k", k)
    if (diversity is not None or t is not None) and not len(sensitive):
        raise InputError("l and t protect a sensitive column. Name at least one.")
    if t is not None:
        check_share("t", t, zero=True, one=True)
    if diversity is not None:
        check_whole("l", diversity)


def _requirement(
    k: int | None, diversity: int | None, t: float | None, sensitive: list[Column], rows: int
) -> Requirement:
    if k is not None and k > rows:
        raise InputError(f"k = {k} is more than the table has rows. Lower it.")
    if diversity is None and t is None:
        return Requirement(k or 1, None, None, [])
    if poor := [column.name for column in sensitive if column.size < (diversity or 1)]:
        raise InputError(f"{poor[0]!r} has fewer than l = {diversity} values. Lower l.")
    return Requirement(max(k or 1, diversity or 1), diversity, t, sensitive)


def _read_hierarchies(
    table: pd.DataFrame, quasi: list[str], hierarchies: Mapping[str, HierarchySource]
) -> dict[str, pd.DataFrame]:
    named = {find_columns(table, [typed])[0]: given for typed, given in hierarchies.items()}
    if stray := [name for name in named if name not in quasi]:
        raise InputError(f"{stray[0]!r} has a hierarchy but is not a quasi-identifier. Add it.")
    return {name: read_lines(name, given) for name, given in named.items()}


def _assemble(table: pd.DataFrame, problem: Problem, recoding: Recoding, method: str) -> Anonymized:
    names = [column.name for column in problem.quasi]
    result = table.iloc[recoding.kept].reset_index(drop=True)
    suppressed = problem.rows - len(result)
    losses = {}
    for name, recoded in zip(names, recoding.columns, strict=True):
        result[name] = recoded.labels
        losses[name] = float(recoded.loss.sum() + suppressed) / problem.rows
    sizes = np.bincount(classes_of((pd.factorize(result[name])[0] for name in names), len(result)))
    return Anonymized(
        table=shuffled(result),
        method=method,
        k=int(sizes.min()),
        classes=len(sizes),
        suppressed_rows=suppressed,
        loss_by_column=losses,
        discernibility=int(sizes @ sizes) + suppressed * problem.rows,
        levels=dict(zip(names, recoding.levels, strict=True)) if recoding.levels else None,
    )
