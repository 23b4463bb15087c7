"""What an interrupted query of format 1 has drawn, now that no method asks its questions."""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any

import sqlglot
from sqlglot import exp

from dprelease.metering.allowance import WHOLE, Shares

_SUMS = (exp.Sum, exp.Avg, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop)
_QUANTILES = (exp.Median, exp.Quantile, exp.PercentileCont, exp.PercentileDisc)


def never_drawn(sql: str, columns: Collection[str], answers: Sequence[Any]) -> Shares:
    """A lower bound on the shares that were left after these `answers`.

    Version 0.1.0 found keys first, if at all, with all of their sub-budget; that answer is a tuple.
    It divided the main sub-budget into n equal shares. Each block of sums took one, and gave one
    answer of two dimensions. Each quantile took one, and gave three answers of one dimension. So k
    shares were begun, and at most k / m was drawn for any m ≤ n.
    """
    arrays = [answer for answer in answers if not isinstance(answer, tuple)]
    quantiles = sum(array.ndim == 1 for array in arrays)
    begun = len(arrays) - quantiles + math.ceil(quantiles / 3)
    drawn = min(WHOLE, Fraction(begun, max(1, _fewest_shares(sql, columns))))
    return Shares(main=1 - drawn, keys=Fraction(len(arrays) == len(answers)))


def _fewest_shares(sql: str, columns: Collection[str]) -> int:
    """Counts only what surely had a share of its own, among the plain aggregates that are selected.

    Each private column that was summed had a block, and COUNT(*) needed some block. COUNT(DISTINCT)
    had a further one. Each column's quantiles had at least one share.
    """
    try:
        selected = sqlglot.parse_one(sql, read="duckdb").expressions
    except sqlglot.errors.SqlglotError:
        return 1
    selected = [each.transform(_known_function) for each in selected]
    renamed = {each.alias.lower() for each in selected if not each.find(exp.AggFunc)}
    private = {name.lower() for name in columns} - renamed
    calls = [each.unalias() for each in selected]

    def distinct_columns(kinds: tuple[Any, ...]) -> int:
        arguments = [call.this for call in calls if isinstance(call, kinds)]
        names = {a.name.lower() for a in arguments if isinstance(a, exp.Column) and not a.table}
        return len(names & private)

    counted = {type(call.this) for call in calls if isinstance(call, exp.Count)}
    blocks = max(distinct_columns(_SUMS), exp.Star in counted) + (exp.Distinct in counted)
    return blocks + distinct_columns(_QUANTILES)


def _known_function(node: Any) -> Any:
    is_var = isinstance(node, exp.Anonymous) and node.name.lower() == "var"
    return exp.Variance(this=node.expressions[0]) if is_var else node
