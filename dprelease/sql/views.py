"""A view: a unit-local query whose rows stand in for a table, with a schema that they keep to."""

from typing import Any

from dprelease.errors import InputError
from dprelease.schema import Schema, fold, times
from dprelease.schema.relations import UNIT, UNIT_DOMAIN
from dprelease.sql import steps, values
from dprelease.sql.binder import Binder
from dprelease.sql.extents import Extents
from dprelease.sql.listing import Lister
from dprelease.sql.results import quoted
from dprelease.sql.running import Writer
from dprelease.sql.scope import Growth, Source
from dprelease.sql.tables import tables_of
from dprelease.sql.terms import Term, call, constant, form, listed, whole

MOST_LABELS = 1_000  # of a text that can take only so many values, which then is a category


class View:
    def __init__(self, schema: Schema, name: str) -> None:
        binder = Binder(tables_of(schema), schema.views)
        try:
            rows = binder.bind(f"SELECT * FROM {quoted(name)}", final=False)
        except InputError as error:
            raise InputError(f"In the view {name!r}: {error}") from None
        if not isinstance(rows, Source) or not rows.private or binder.measurements:
            raise InputError(
                f"Each row of the view {name!r} must belong to one unit. Add the unit's column to "
                "its GROUP BY, or aggregate across units in a query."
            )
        self._rows, self._degree = rows, binder.degree
        self.one_row_a_unit = rows.growth == Growth()
        pairs = [
            (n, t)
            for n, t in zip(rows.names, rows.terms, strict=True)
            if (t.kind, t.owner) != ("key", UNIT_DOMAIN)
        ]
        if not pairs:
            raise InputError(f"The view {name!r} needs a column besides the unit's.")
        described = {label: self._described(term) for label, term in pairs}
        if len(described) < len(pairs):
            raise InputError(f"The view {name!r} has two columns of one name. Give one an alias.")
        unit = schema.unit.column or ""
        unit += "_unit" * (fold(unit) in map(fold, described))
        fields: dict[str, Any] = {
            "unit": {"column": unit, "max_rows": schema.unit.max_rows},
            "columns": {label: column for label, (column, _) in described.items()},
        }
        if rows.step.survey_weight is not None:
            weight = steps.inlined(rows.step.survey_weight)
            own = [n for n, term in pairs if steps.inlined(term) in (weight, *weight.args)]
            fields["survey_weight"] = own[0] if own else None
        self.schema = Schema.from_dict(fields)
        self._terms = [
            _kept_to(column, term)
            for column, (_, term) in zip(
                self.schema.columns.values(), described.values(), strict=True
            )
        ]

    def sql(self, session: Any) -> str:
        """Its rows as engines hold them: c0, c1 and so on, and the unit."""
        step: Any = self._rows.step
        items = [form(f"{{0}} AS c{at}", term) for at, term in enumerate(self._terms)]
        select = form(
            f"SELECT {{0}}, {{1}} AS {UNIT} FROM {{2}}", listed(*items), step.unit, step.sql
        )
        return Writer(session, cut=False, degree=self._degree)(select)

    def _described(self, term: Term) -> tuple[dict[str, Any], Term]:
        """What the schema says of a column, and the term that gives its stored values."""
        term = values.plain(term) if term.kind == "key" else term
        term = values.numeric(term) if term.kind in ("boolean", "null") else term
        origin, facts = steps.inlined(term), self._rows.facts
        extent = Extents(facts)(origin)
        column: dict[str, Any] = {"type": term.kind, "nullable": extent.nullable}
        if origin.op == "leaf" and origin.column is not None:
            column |= {"label": origin.column.label, "labels": origin.column.value_labels}
        if term.kind == "category":
            return column | {"values": term.column.labels}, term
        if term.kind == "text":
            found = Lister(facts).combinations([origin])
            labels = sorted(found[0].rows[0].drop_null().to_pylist()) if found else []
            distinct = len({fold(label) for label in labels} - {""}) == len(labels)
            if not distinct or not 0 < len(labels) <= MOST_LABELS:
                trimmed = call("nullif", "text", call("trim", "text", term), values.text(""))
                return column | {"nullable": True}, trimmed
            codes = [
                (call("=", "boolean", term, values.text(v)), whole(at))
                for at, v in enumerate(labels)
            ]
            return column | {"type": "category", "values": labels}, values.case(codes)
        for key, end in (("min", extent.low), ("max", extent.high)):
            if term.kind in values.NUMBERS and abs(end) < 2**62:
                column[key] = end
            elif term.kind in values.TIMES and times.FIRST <= end <= times.LAST:
                moment = times.wall_clock(int(end)).replace(tzinfo=None)
                column[key] = (moment.date() if term.kind == "date" else moment).isoformat()
        return column | {"type": term.kind.replace("time", "datetime")}, term


def _kept_to(column: Any, term: Term) -> Term:
    """Releases rely on a schema's bounds, so they are enforced and not just worked out."""
    if term.kind == "text":
        return term
    low, high = (
        constant(end, "float" if term.kind == "float" else "integer")
        for end in (column.low, column.high)
    )
    held = call("clamp", term.kind, term, low, high)
    held = held if column.nullable else call("coalesce", term.kind, held, low)
    return held if term.kind == "float" else call("to integer", "integer", held)
