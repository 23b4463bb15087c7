"""`query`: from SQL to a plan that is checked, priced and run."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from numbers import Integral
from typing import Any, NamedTuple, Unpack

from dprelease.dataset import Dataset
from dprelease.engines.base import Limits
from dprelease.errors import InputError
from dprelease.metering import Meter, Rows
from dprelease.release import Output, Procedure, Terms
from dprelease.release.procedure import choose
from dprelease.release.terms import allowance_for
from dprelease.releases.queries import accuracy, output
from dprelease.releases.queries.blocks import layouts
from dprelease.releases.queries.design import Design
from dprelease.releases.queries.result import QueryResult
from dprelease.releases.queries.scope import Scope
from dprelease.releases.queries.statement import Statement

_WORTH_DELTA = 0.1  # Gaussian noise must cut the errors by about this share


class Method(NamedTuple):
    summary: str
    gaussian: tuple[bool, ...]


METHODS = {
    "auto": Method("Gaussian noise if delta is offered and it errs less; else Laplace.", ()),
    "laplace": Method("Laplace noise, which needs no delta.", (False,)),
    "gaussian": Method("Gaussian noise: best for many aggregates, or many groups a unit.", (True,)),
}


def query(
    data: Dataset,
    sql: str,
    *,
    tables: Mapping[str, Any] | None = None,
    max_groups: int | None = None,
    max_rows_per_group: int | None = None,
    error: float | Mapping[str, float] | None = None,
    group_size: float | None = None,
    method: str = "auto",
    **terms: Unpack[Terms],
) -> QueryResult:
    """Answer one SELECT, whose table has the data set's name. Epsilon is for the whole query.

    `tables` maps names to public files or DataFrames that it may join. `max_groups` and
    `max_rows_per_group` cut each unit further, for less noise. `error`, in place of epsilon, is the
    half-width wanted of every 95% interval, or of those named; for means and spreads it needs
    `group_size`, a guess at the rows in a group.
    """
    scope = Scope(data, {} if tables is None else tables)
    statement = Statement(sql, scope, data.predicate)
    limits = _limits(data, max_groups, max_rows_per_group)
    size = None if group_size is None else accuracy.positive(group_size, "A group's size")
    parameters = {
        "sql": sql.strip(),
        "tables": scope.digests(),
        "max_groups": max_groups,
        "max_rows_per_group": max_rows_per_group,
        "columns": statement.names,
        "figures": output.figure_names(statement),
    }
    noises = choose(METHODS, method)[1].gaussian or _noises_on_offer(data, terms)
    designs = [
        Design(data.schema, statement, limits, blocks, gaussian)
        for gaussian in noises
        for blocks in layouts(statement.aggregates)
    ]
    inputs = list(scope.public_inputs.values())
    plans = {d: replace(_plan(d, parameters, size), public_inputs=inputs) for d in designs}
    output.rehearse(statement)

    def best(offer: Terms) -> tuple[Design, list[float]]:
        margins = {d: d.margins(allowance_for(plans[d], offer, data.budget)) for d in designs}
        return min(
            margins.items(), key=lambda d: accuracy.overall(d[1]) + _WORTH_DELTA * d[0].gaussian
        )

    def at(epsilon: Fraction) -> Terms:
        return {**terms, "epsilon": epsilon}

    if error is not None:
        if terms.get("epsilon") is not None or terms.get("rho") is not None:
            raise InputError("Give epsilon or an error, not both: each follows from the other.")
        aggregates = statement.aggregates
        terms = at(accuracy.least_epsilon(lambda e: best(at(e))[1], aggregates, error, size))
    return data.where(statement.where).release(plans[best(terms)[0]], **terms)


def _noises_on_offer(data: Dataset, terms: Terms) -> tuple[bool, ...]:
    if terms.get("rho") is not None:
        return (True,)
    return (False, True) if data.offers_delta(terms) else (False,)


def _limits(data: Dataset, groups: Any, rows: Any) -> Limits | None:
    given = [limit for limit in (groups, rows) if limit is not None]
    if any(isinstance(n, bool) or not isinstance(n, Integral) or int(n) < 1 for n in given):
        raise InputError("A limit on a unit's groups or rows is a whole number from 1 up.")
    most = data.schema.max_rows
    if all(limit >= most for limit in given):
        return None
    if data.schema.unit.column is None:
        raise InputError("A unit's groups and rows can be limited only if the unit has a `column`.")
    return Limits(*(None if n is None else min(int(n), most) for n in (groups, rows)))


def _plan(design: Design, parameters: dict[str, Any], size: float | None) -> Procedure[QueryResult]:
    statement, unit = design.statement, design.schema.unit
    if design.keys == 1:
        design = replace(design, gaussian=False)

    def run(meter: Meter, rows: Rows) -> Output:
        answers = design.measure(meter, rows)
        notes = list(answers.notes)
        if unit.per and any(aggregate.kind == "units" for aggregate in statement.aggregates):
            notes.append(f"COUNT(DISTINCT) counts each {unit.column} once in every {unit.per}.")
        details = {"error": accuracy.describe(design, meter.allowance, size), "notes": notes}
        return Output(output.tabulate(statement, answers), details)

    return Procedure(
        result=QueryResult,
        method="gaussian" if design.gaussian else "laplace",
        parameters=parameters,
        columns=output.column_names(statement),
        run=run,
        gaussian=design.gaussian,
        keys=design.keys,
        row_linear=design.row_linear,
        expected_error=lambda allowance: accuracy.describe(design, allowance, size),
    )
