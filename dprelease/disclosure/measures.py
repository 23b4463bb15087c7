"""How easily the rows of a table can be told apart. Not differential privacy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dprelease.curator import Ledger
from dprelease.disclosure.arguments import check_share
from dprelease.disclosure.classes import Spread, classes_of, shares_of
from dprelease.disclosure.columns import Column, Ints, encode, find_columns
from dprelease.disclosure.sources import NOT_PRIVATE, Data, Source, listed
from dprelease.errors import InputError


@dataclass(frozen=True)
class Diversity:
    """What the worst class reveals of one sensitive column."""

    l: int  # noqa: E741  (the literature's name)
    entropy_l: float
    t: float


@dataclass(frozen=True)
class Risk:
    """Exact figures about a table, for the curator only."""

    rows: int
    classes: int
    k: int
    unique_rows: int
    threshold: float
    rows_at_risk: int
    sensitive: dict[str, Diversity]
    unique_rows_without: dict[str, int]  # were this quasi-identifier left out

    @property
    def highest_risk(self) -> float:
        """The chance of picking the right row for the most exposed person."""
        return 1 / self.k

    @property
    def average_risk(self) -> float:
        """The share of rows that an attacker who tried them all would match."""
        return self.classes / self.rows

    @property
    def table(self) -> pd.DataFrame:
        """Every figure, as the columns `measure`, `column` and `value`."""
        overall = ("rows", "classes", "k", "unique_rows", "rows_at_risk")
        lines = [(m, "", getattr(self, m)) for m in (*overall, "highest_risk", "average_risk")]
        for name, diversity in self.sensitive.items():
            lines += [(measure, name, value) for measure, value in vars(diversity).items()]
        lines += [("unique_rows_without", *item) for item in self.unique_rows_without.items()]
        lines.append(("differentially_private", "", 0))
        return pd.DataFrame(lines, columns=["measure", "column", "value"], dtype=object)

    def __str__(self) -> str:
        lines = [
            NOT_PRIVATE,
            f"{self.rows:,} rows fall into {self.classes:,} classes that share their "
            f"quasi-identifiers. The smallest has {self.k:,}, so k = {self.k}.",
            f"{self.unique_rows:,} rows ({self.unique_rows / self.rows:.1%}) are unique, and "
            f"{self.rows_at_risk:,} have a risk above {self.threshold * 100:g}%.",
            "Someone who knows that a person is in the table picks their row with a chance of "
            f"{self.average_risk:.1%} on average and {self.highest_risk:.1%} at worst.",
        ]
        lines += [
            f"{name}: l = {found.l}, entropy l = {found.entropy_l:.2f}, t = {found.t:.3f}."
            for name, found in self.sensitive.items()
        ]
        return "\n".join(lines)


def risk(
    data: Data,
    quasi: Sequence[str],
    *,
    sensitive: Sequence[str] = (),
    threshold: float = 0.2,
    categorical: Sequence[str] = (),
    ledger: Ledger | None = None,
    purpose: str | None = None,
) -> Risk:
    """Measure k-anonymity, l-diversity, t-closeness and the risk of re-identification.

    This is not differential privacy. A row's risk is one over the number of rows that share its
    quasi-identifiers.

    Parameters
    ----------
    data : Dataset, DataFrame or path
        A registered data set, or a table of exact rows.
    quasi : sequence of str
        The quasi-identifiers: columns that an attacker could know.
    sensitive : sequence of str
        Columns whose values an attacker should not learn.
    threshold : float
        Rows with a higher risk are counted as at risk.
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
    >>> disclosure.risk(rows, ["age"]).unique_rows
    2
    """
    check_share("threshold", threshold, one=True)
    source = Source(data, ledger, purpose)
    source.warn_if_people_repeat()
    table = source.table
    quasi, sensitive = find_roles(table, quasi, sensitive)
    categorical = find_columns(table, categorical)
    table = source.examine(f"measured the risk in {listed([*quasi, *sensitive])}")
    known, secret = encode(table, quasi, categorical), encode(table, sensitive, categorical)
    return measure(known, secret, threshold)


def find_roles(
    table: pd.DataFrame, quasi: Sequence[str], sensitive: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The quasi-identifiers and the sensitive columns, as the table spells them."""
    quasi, sensitive = find_columns(table, quasi), find_columns(table, sensitive)
    if not quasi:
        raise InputError("Name at least one quasi-identifier: a column an attacker could know.")
    if both := [name for name in quasi if name in sensitive]:
        raise InputError(f"{both[0]!r} cannot be both a quasi-identifier and sensitive.")
    return quasi, sensitive


def measure(quasi: Sequence[Column], sensitive: Sequence[Column], threshold: float) -> Risk:
    rows = len(quasi[0].codes)
    classes = classes_of((column.codes for column in quasi), rows)
    sizes = np.bincount(classes)
    return Risk(
        rows=rows,
        classes=len(sizes),
        k=int(sizes.min()),
        unique_rows=int((sizes == 1).sum()),
        threshold=threshold,
        rows_at_risk=int(sizes[1 / sizes > threshold].sum()),
        sensitive={column.name: _diversity(classes, column) for column in sensitive},
        unique_rows_without={column.name: _unique_without(column, quasi) for column in quasi},
    )


def _diversity(classes: Ints, column: Column) -> Diversity:
    spread = Spread(classes, column, np.arange(len(classes)), None)
    return Diversity(
        l=int(spread.distinct().min()),
        entropy_l=round(float(spread.entropy_l().min()), 12),
        t=abs(round(float(spread.distance(shares_of(column)).max()), 12)),
    )


def _unique_without(dropped: Column, quasi: Sequence[Column]) -> int:
    others = (column.codes for column in quasi if column is not dropped)
    return int((np.bincount(classes_of(others, len(dropped.codes))) == 1).sum())
