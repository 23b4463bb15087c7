"""What the curator knows in advance: which relations matter, and which rows cannot occur."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.errors import InputError
from dprelease.predicate import Predicate, impossible_rules, parse_rule
from dprelease.releases.synthetic.drawing import table_of
from dprelease.releases.synthetic.trusted.bins import first_grid
from dprelease.releases.synthetic.trusted.scales import possible_scales
from dprelease.schema import Column, Schema

MOST_MARGINALS = 200
WIDEST_MARGINAL = 8
MOST_RULES = 200
_PROBES = 2048


@dataclass(frozen=True)
class Hints:
    """Column names are spelled as in the schema."""

    marginals: tuple[tuple[str, ...], ...] = ()
    target: str | None = None
    impossible: tuple[Predicate, ...] = ()


def read_hints(
    schema: Schema,
    columns: Sequence[Column],
    marginals: Sequence[Sequence[str]],
    target: str | None,
    impossible: Sequence[str],
) -> Hints:
    names = [column.name for column in columns]

    def known(name: str) -> str:
        if (found := schema.column(name).name) not in names:
            raise InputError(f"{found!r} is not among the synthetic columns: {', '.join(names)}.")
        return found

    if any(isinstance(marginal, str) for marginal in marginals):
        raise InputError('Each marginal is a list of columns, as in marginals=[["age", "sex"]].')
    named = dict.fromkeys(tuple(sorted(set(map(known, marginal)))) for marginal in marginals)
    if len(named) > MOST_MARGINALS or not all(0 < len(m) <= WIDEST_MARGINAL for m in named):
        raise InputError(
            f"Name at most {MOST_MARGINALS} marginals, each of 1 to {WIDEST_MARGINAL} columns."
        )
    if len(impossible) > MOST_RULES:
        raise InputError(f"Give at most {MOST_RULES} impossible combinations; OR can join them.")
    rules = tuple(parse_rule(text, schema) for text in impossible)
    for rule in rules:
        for name in rule.columns:
            known(name)
    # A rule of the schema says nothing of rows that lack one of its columns.
    rules += tuple(r for r in impossible_rules(schema) if r.columns <= {*names} and r not in rules)
    if rules and not len(possible_rows(columns, rules)):
        raise InputError(
            "The impossible combinations leave next to no row possible. Each should describe "
            "rows that cannot occur, as in \"age < 16 AND marital = 'married'\"."
        )
    return Hints(tuple(named), None if target is None else known(target), rules)


def breaks(table: Table, rules: Sequence[Predicate]) -> NDArray[np.bool_]:
    broken = np.zeros(len(table), dtype=bool)
    for rule in rules:
        broken |= rule.mask(table.columns, table.nulls)
    return broken


def rows_at(table: Table, positions: NDArray[np.intp]) -> Table:
    columns = {name: values[positions] for name, values in table.columns.items()}
    nulls = {name: null[positions] for name, null in table.nulls.items()}
    each = np.arange(len(positions))
    return Table(columns, nulls, each, np.ones_like(each), each)


def possible_rows(columns: Sequence[Column], rules: Sequence[Predicate]) -> Table:
    """Rows that break no rule, made up from the schema alone. They are the same on every call.

    Values in a rule's columns are redrawn until it holds, so many rules can be met at once.
    """
    random = np.random.default_rng(0)
    grids = [first_grid(possible_scales(column)[0], 256) for column in columns]

    def probes() -> Table:
        codes = np.array([random.integers(bins.size, size=_PROBES) for bins in grids])
        return table_of(grids, codes, random)

    table = probes()
    for _ in range(32):
        if not breaks(table, rules).all():
            break
        fresh = probes()
        for rule in rules:
            broken = breaks(table, [rule])
            for name in rule.columns:
                table.columns[name][broken] = fresh.columns[name][broken]
                table.nulls[name][broken] = fresh.nulls[name][broken]
    return rows_at(table, np.flatnonzero(~breaks(table, rules)))
