"""The `query` and `bounds` releases: their options, checks and prices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any

from pydantic import SkipValidation

from dprelease.arguments import named_files
from dprelease.errors import InputError
from dprelease.family import Flag, Request, Whole, option, release_function
from dprelease.ledger.history import charge_called
from dprelease.metering import Meter, Rows
from dprelease.metering.unit_totals import UnitLimits
from dprelease.release import Output, Procedure, Terms, choose
from dprelease.release.terms import allowance_for
from dprelease.releases.common.weights import weight_notes
from dprelease.releases.queries import accuracy, extent
from dprelease.releases.queries.design import Design, Setting
from dprelease.releases.queries.methods import METHODS
from dprelease.releases.queries.plan import QueryPlan
from dprelease.releases.queries.result import Bounds, QueryResult
from dprelease.releases.queries.statement import Statement
from dprelease.syntax.parsing import reads_alike

CONFIDENCE = 0.95
_WORTH_DELTA = 0.1  # Gaussian noise must cut the errors by about this share


def _errors(given: list[str]) -> Any:
    if all("=" in text for text in given):
        return dict(text.rsplit("=", 1) for text in given) or None
    if len(given) > 1:
        raise InputError("Give --error once for all columns, or as COLUMN=X for each.")
    return given[0]


class QueryRequest(Request[QueryResult]):
    """Answer one SQL query, with an interval for each figure. Epsilon is for the whole query.

    A single table has the data set's name, and linked tables their own.

    Examples
    --------
    >>> sql = "SELECT sex, COUNT(*) AS n, AVG(age) AS age FROM people GROUP BY sex"
    >>> releases.query(people, sql, epsilon=0.5).table
    """

    result = QueryResult
    methods = METHODS
    bounds_units = True

    sql: SkipValidation[str] = option(
        "The query, in DuckDB's dialect.", kw_only=False, flag=Flag("SQL", positional=True)
    )
    tables: SkipValidation[Mapping[str, Any] | None] = option(
        "Public files or DataFrames that it may join, by name.",
        default=None,
        flag=Flag(
            "[NAME=]FILE",
            "--table",
            type=list[str],
            parse=named_files,
            help="A public table to join.",
        ),
        is_file=True,
    )
    max_groups: Annotated[int | None, Whole(1)] = option(
        "Keep this many groups of each unit, for less noise.", default=None, flag=Flag("N")
    )
    max_rows_per_group: Annotated[int | None, Whole(1)] = option(
        "Count at most this many rows of a unit in each group.", default=None, flag=Flag("N")
    )
    confidence: float = option(
        "How often an interval holds the truth.", default=CONFIDENCE, flag=Flag("P")
    )
    error: SkipValidation[float | Mapping[str, float] | None] = option(
        "In place of epsilon: the half-width wanted of every interval, or of those named.",
        default=None,
        flag=Flag("[COLUMN=]X", type=list[str], parse=_errors),
        recorded=False,
    )
    group_size: SkipValidation[float | None] = option(
        "A guess at the rows in a group, for the error of a mean or a spread.",
        default=None,
        flag=Flag("N", type=float),
        recorded=False,
    )
    method: str = option("The noise: auto, laplace or gaussian.", default="auto", flag=Flag("M"))

    def procedure(self) -> Procedure[QueryResult]:
        return self._chosen()[1]

    def release(self) -> QueryResult:
        statement, procedure, terms = self._chosen()
        data = self.data.where(statement.where) if statement.where.text else self.data
        return data.release(procedure, **terms)

    def _chosen(self) -> tuple[Statement, Procedure[QueryResult], Terms]:
        """The procedure that errs least, and its terms."""
        if not 0.5 <= self.confidence <= 0.999999:
            raise InputError("`confidence` is a share from 0.5 to 0.999999, such as 0.9.")
        earlier = self._asked_before()
        sql = earlier["parameters"]["sql"] if earlier else self.sql
        statement = Statement(sql, self.data, {} if self.tables is None else self.tables)
        size = (
            None
            if self.group_size is None
            else accuracy.positive(self.group_size, "A group's size")
        )
        terms, method = self.terms, choose(METHODS, self.method)[1]
        noises = method.run(offers_delta=self.data.offers_delta(terms))
        noises = noises[-1:] if self.rho is not None else noises
        if earlier and self.method == "auto" and self.rho is None:
            noises = tuple(n for n in noises if n == (earlier["method"] == "gaussian")) or noises
        plans = self._plans(statement, narrows=method.traits and self.error is None)
        if earlier and "public_inputs" not in earlier:  # it is of format 1
            statement.keep_predicate(earlier["where"])
        options = [
            (plan, self._procedure(plan, gaussian, size)) for gaussian in noises for plan in plans
        ]

        def best(offer: Terms) -> tuple[Procedure[QueryResult], list[tuple[float, bool]]]:
            found = [
                (p, plan.foresee(allowance_for(p, offer, self.data.budget))) for plan, p in options
            ]
            return min(
                found, key=lambda one: accuracy.overall(one[1]) + _WORTH_DELTA * one[0].gaussian
            )

        def at(epsilon: Fraction) -> Terms:
            return {**terms, "epsilon": epsilon}

        if self.error is not None:
            if self.epsilon is not None or self.rho is not None:
                raise InputError("Give epsilon or an error, not both: each follows from the other.")
            terms = at(
                accuracy.least_epsilon(
                    lambda e: best(at(e))[1], plans[0].aggregates, self.error, size
                )
            )
        return statement, best(terms)[0], terms

    def _asked_before(self) -> Mapping[str, Any] | None:
        """The charge under this name, if its query is this one in another layout or letter case.

        Its text and its choice of noise are kept, so that the request is found to be the same.
        """
        if not isinstance(self.name, str) or not isinstance(self.sql, str):
            return None
        with self.data.snapshot.store.reading() as connection:
            found = charge_called(connection, self.name)
        stored = found["parameters"]["sql"] if found and found.get("family") == "query" else None
        return found if stored and reads_alike(stored, self.sql) else None

    def _plans(self, statement: Statement, *, narrows: bool) -> list[QueryPlan]:
        limits, cut = limits_of(self.data, self.max_groups, self.max_rows_per_group)
        settings = [
            Setting(m, statement.facts(m), self.data.schema, limits, cut)
            for m in statement.measurements
        ]
        layouts = [setting.layouts(narrows=narrows) for setting in settings]
        return [
            QueryPlan(
                statement,
                [Design(s, own[choice], narrows) for s, own in zip(settings, layouts, strict=True)],
                self.confidence,
                (self.max_groups, self.max_rows_per_group),
            )
            for choice in (0, -1)[: max(map(len, layouts))]
        ]

    def _procedure(
        self, plan: QueryPlan, gaussian: bool, size: float | None
    ) -> Procedure[QueryResult]:
        statement, unit = plan.statement, self.data.schema.unit
        gaussian = gaussian and plan.keys < 1

        def run(meter: Meter, rows: Rows) -> Output:
            found = plan.run(meter, rows)
            found.details["notes"] += _weight_notes(plan)
            if unit.per and any(aggregate.kind == "distinct" for aggregate in plan.aggregates):
                found.details["notes"].append(
                    f"COUNT(DISTINCT) counts each {unit.column} once in every {unit.per}."
                )
            error = accuracy.describe(plan, meter.allowance, size)
            return replace(found, details={"error": error} | found.details)

        return Procedure(
            result=QueryResult,
            method="gaussian" if gaussian else "laplace",
            parameters=self.parameters(
                sql=statement.text,
                tables=statement.digests,
                max_groups=self.max_groups,
                max_rows_per_group=self.max_rows_per_group,
                columns=list(statement.result.names),
                figures=statement.result.figure_names,
            ),
            columns=statement.column_names,
            run=run,
            rehearse=plan.rehearse,
            gaussian=gaussian,
            keys=plan.keys,
            row_linear=all(design.row_linear for design in plan.designs),
            bounds_units=limits_of(self.data, None, None)[1] is None,
            expected_error=lambda allowance: accuracy.describe(plan, allowance, size),
            public_inputs=list(statement.public_inputs.values()),
        )


def _weight_notes(plan: QueryPlan) -> list[str]:
    schema = plan.statement.schema
    if not any(m.rows.step.survey_weight for m in plan.statement.measurements):
        return []
    tables = [schema.table(name) for name in schema.links] or [schema]
    return [note for table in tables for note in weight_notes(table)][:1]


def limits_of(
    data: Any, groups: int | None, rows_per_group: int | None
) -> tuple[UnitLimits, int | None]:
    """The query's own limits, and the schema's `max_rows` if that holds."""
    cut = data.schema.max_rows if data.max_rows is None and data.schema.unit.bounded else None
    groups, rows_per_group = (
        None if cut and (n or cut) >= cut else n for n in (groups, rows_per_group)
    )
    if (groups or rows_per_group) and data.schema.unit.column is None:
        raise InputError("A unit's groups and rows can be limited only if the unit has a `column`.")
    return UnitLimits(
        groups, rows_per_group, data.max_rows if isinstance(data.max_rows, int) else None
    ), cut


class BoundsRequest(Request[Bounds]):
    """Round bounds that hold all but the rarest values, to be written into the schema.

    Examples
    --------
    >>> releases.bounds(visits, "cost", epsilon=0.1).table
    """

    result = Bounds
    evaluation = "compare_bounds"

    columns: SkipValidation[str | Sequence[str]] = option(
        "Columns of type integer or float. They share epsilon equally.",
        kw_only=False,
        flag=Flag("COLUMN...", type=list[str], positional=True),
    )

    def procedure(self) -> Procedure[Bounds]:
        names = [self.columns] if isinstance(self.columns, str) else list(self.columns)
        return extent.bounds_procedure(self.data.schema, names)


query = release_function("query", QueryRequest)
bounds = release_function("bounds", BoundsRequest)
