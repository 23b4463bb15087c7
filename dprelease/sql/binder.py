"""Takes a query apart into unit-local steps, measurements, and post-processing."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from sqlglot import exp

from dprelease.errors import InputError
from dprelease.schema import fold
from dprelease.schema.relations import UNIT_DOMAIN
from dprelease.sql import results, steps, values
from dprelease.sql.extents import Extents
from dprelease.sql.joins import outer_degree, refuse_weights
from dprelease.sql.results import Measurement, Result
from dprelease.sql.scope import Growth, Scope, Source, expanded
from dprelease.sql.selects import ACROSS_UNITS, Select
from dprelease.sql.steps import inlined
from dprelease.sql.tables import Scan, Table, public_table
from dprelease.sql.terms import Term, call, whole
from dprelease.syntax.parsing import only, parse, shown

MOST_TABLES = 32  # uses of tables, with each CTE and view written out
MOST_WORK = 2_000  # uses of aliases and CTEs
_ACROSS_SIDES = (
    "{} here would compare the rows of different units. Select the unit's column on both sides, "
    "with no ORDER BY or LIMIT; or aggregate each side first."
)
_CLAUSES = (
    "expressions", "from", "from_", "joins", "where", "group", "having", "qualify", "order",
    "limit", "offset", "distinct", "with", "with_",
)  # fmt: skip


@dataclass(eq=False)
class Definition:
    """A CTE or view. One that is noisy is measured once, however often it is used."""

    query: Any
    columns: Sequence[str]
    earlier: "Definitions"
    result: Result | None = None


Definitions = Mapping[str, Definition]


class Binder:
    """`made_up` gives a noisy table of the right types, for parts that later ones depend on.

    Without it, as for a view, no public row is known in advance, and the engine does all the work.
    """

    SINGLE_UNITS = f"The result would show single rows or units. {ACROSS_UNITS}"

    def __init__(
        self,
        tables: Mapping[str, Table],
        views: Mapping[str, str] = {},
        made_up: Callable[[Measurement], pa.Table] | None = None,
    ) -> None:
        self._tables, self._views, self._made_up = tables, views, made_up
        self._work = 0
        self.tree: Any = None
        self.names = (f"v{number}" for number in itertools.count())
        self.scans: list[Scan] = []
        self.measurements: list[Measurement] = []  # each after those that it depends on
        self.notes: list[str] = []
        self.tests: list[Term] = []  # every comparison that rows must pass, inlined
        self.degree = 1  # the most tables of a unit's rows that are multiplied together

    def bind(self, text: str, *, final: bool, every_row: bool = False) -> Source | Result:
        """A `final` query is to be published. With `every_row`, its result keeps every row."""
        fields = (field.name for table in self._tables.values() for field in table.fields)
        words = {*self._tables, *map(fold, self._views), *map(fold, fields)}
        views: dict[str, Definition] = {}
        for name, sql in self._views.items():
            views[fold(name)] = Definition(self._view(parse(sql, words), views), (), dict(views))
        self.tree = parse(text, words)
        for clause in ("having", "qualify", "order", "limit", "offset") * every_row:
            self.tree.set(clause, None)
        found = self.query(self.tree, views, final=final)
        if final and not isinstance(found, Result):
            raise InputError(self.SINGLE_UNITS)
        return found

    def query(self, node: Any, definitions: Definitions, *, final: bool = False) -> Source | Result:
        found = self.select(node, definitions, None, final=final)
        if final and isinstance(found, Select):
            raise found.shows_units()
        return found.local() if isinstance(found, Select) else found

    def select(
        self, node: Any, definitions: Definitions, outer: Scope | None, *, final: bool = False
    ) -> Select | Source | Result:
        """A SELECT that is unit-local is left open, since a subquery needs only parts of it."""
        while isinstance(node, exp.Subquery):
            only(node, "this", "alias")
            node = node.this
        if not isinstance(node, exp.Select | exp.SetOperation):
            raise InputError(f"A SELECT is needed in place of {shown(node)}.")
        definitions = self._with(node, definitions)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, definitions, final)
        only(node, *_CLAUSES)
        if node.args.get("distinct") and node.args["distinct"].args.get("on"):
            raise InputError(
                "In place of DISTINCT ON, write QUALIFY ROW_NUMBER() OVER (PARTITION BY ... "
                "ORDER BY ...) = 1."
            )
        if any(join.method for join in node.args.get("joins") or ()):
            raise InputError("In place of a NATURAL or ASOF JOIN, write JOIN with ON or USING.")
        first, joins = node.args.get("from_") or node.args.get("from"), node.args.get("joins") or []
        if joins and not first:
            raise InputError("A JOIN needs a FROM before it.")
        items = [(*self._item(p.this, definitions), p) for p in ([first] if first else []) + joins]
        public = [(alias, part) for alias, part, _ in items if isinstance(part, Result)]
        in_engine = items and (self._made_up is None or _asks_outside(node, public, outer))
        if len(public) == len(items) and not in_engine:
            return self._public(node, public, definitions)
        select = Select(
            self, node, [(a, self.as_rows(part), j) for a, part, j in items], definitions, outer
        )
        correlated = _asks_outside(node, [(a, p) for a, p, _ in items], outer)
        degree = select.rows.growth.degree + correlated * outer_degree(node, outer)
        self.degree = max(self.degree, degree)
        if select.is_local(final=final) or correlated:
            return select
        return select.measured()

    def as_rows(self, part: Source | Result) -> Source:
        """A public or noisy result as a table that private rows may meet."""
        if isinstance(part, Source):
            return part
        if isinstance(part, _WholeTable):
            return replace(self._scanned(part.table), names=part.names)
        if part.is_noisy and self._made_up is None:
            raise InputError("A view cannot aggregate across units. Do that in a query.")
        rows = part.run(self._made_up or pa.table).select(range(len(part.names)))
        noisy = part if part.is_noisy else None
        return self._scanned(public_table("", rows.rename_columns(list(part.names)), result=noisy))

    def finish(
        self,
        select: Any,
        names: Sequence[str],
        sources: Mapping[str, Result],
        definitions: Definitions,
    ) -> Result:
        def bind(query: Any) -> Result:
            found = self.query(query, definitions, final=True)
            if not isinstance(found, Result):
                raise InputError(self.SINGLE_UNITS)
            return found

        inputs = {name: part for source in sources.values() for name, part in source.inputs.items()}
        return results.finished(select, names, sources, bind, inputs)

    def count_work(self) -> None:
        self._work += 1
        if self._work > MOST_WORK:
            raise InputError("The query is too large, once its aliases and CTEs are written out.")

    def _view(self, tree: Any, earlier: Definitions) -> Any:
        """A schema does not know its data set's name, so in a view any name means its table."""
        own = next((n for n, t in self._tables.items() if t.relation and not t.relation.name), None)
        known = {*earlier, *(fold(cte.alias) for cte in tree.find_all(exp.CTE))}
        for table in tree.find_all(exp.Table) if own is not None else ():
            if isinstance(table.this, exp.Identifier) and fold(table.name) not in known:
                table.set(
                    "alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy())
                )
                table.set("this", exp.to_identifier(own))
        return tree

    def _with(self, node: Any, definitions: Definitions) -> Definitions:
        clause = node.args.get("with_") or node.args.get("with")
        if clause:
            only(clause, "expressions")
        for cte in clause.expressions if clause else ():
            definition = Definition(cte.this, cte.alias_column_names, definitions)
            definitions = {**definitions, fold(cte.alias): definition}
        return definitions

    def _item(self, node: Any, definitions: Definitions) -> tuple[str, Source | Result]:
        """The alias and the rows of one item of a FROM clause."""
        if isinstance(node, exp.Subquery):
            found = self.query(node, definitions)
            return fold(node.alias) or next(self.names), _renamed(found, node.alias_column_names)
        if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
            raise InputError(f"{shown(node)} is not the plain name of a table.")
        only(node, "this", "alias")
        name = fold(node.name)
        if definition := definitions.get(name):
            self.count_work()
            found = definition.result or _renamed(
                self.query(definition.query, definition.earlier), definition.columns
            )
            definition.result = found if isinstance(found, Result) else None
        elif table := self._tables.get(name):
            found = (
                self._scanned(table)
                if table.private
                else _whole(table, list(self._tables).index(name))
            )
        else:
            own = " or ".join(f"FROM {t.name}" for t in self._tables.values() if t.private)
            raise InputError(
                f"{name!r} is not a public table, nor part of this data set: "
                f"write {own:.200}. If it "
                f"is already published, give it with --table {name}=FILE, or "
                "with `tables` in Python. "
                "Never give a table about people that way: nothing would protect it."
            )
        return fold(node.alias_or_name), _renamed(found, node.alias_column_names)

    def _scanned(self, table: Table) -> Source:
        if len(self.scans) == MOST_TABLES:
            raise InputError(f"A query can read at most {MOST_TABLES} tables, counting each use.")
        self.scans.append(scan := Scan(table))
        step = scan.step(self.names)
        names = [field.name for field in table.fields]
        key = table.relation.key if table.relation and table.private else None
        unique = (step.columns[names.index(key)],) if key else None
        one_each = not table.has_units or (unique is not None and unique[0].owner == UNIT_DOMAIN)
        faults = {fold(field.name): field.fault for field in table.fields if field.fault}
        terms = [scan.value(column) for column in step.columns]
        return Source(step, names, terms, (), Growth(0 if one_each else 1), unique, scan, faults)

    def _public(
        self, node: Any, items: list[tuple[str, Result]], definitions: Definitions
    ) -> Result:
        select, sources = node.copy(), dict(items)
        select.set("with_", None)
        select.set("with", None)
        joins = select.args.get("joins") or []
        first = select.args.get("from_") or select.args.get("from")
        for part, (alias, result) in zip([first, *joins], items, strict=False):
            part.set("this", exp.var(result.aliased(alias)))
        merged = {fold(name.name) for join in joins for name in join.args.get("using") or ()}
        columns = expanded(select.expressions, {a: r.names for a, r in items}, merged)
        select.set("expressions", columns)
        return self.finish(
            select, [results.output_name(item) for item in columns], sources, definitions
        )

    def _set_operation(self, node: Any, definitions: Definitions, final: bool) -> Source | Result:
        only(node, "this", "expression", "distinct", "order", "limit", "offset", "with", "with_")
        left, right = (
            self.query(side, definitions, final=final) for side in (node.this, node.expression)
        )
        rest = {
            key: node.args[key].copy() for key in ("order", "limit", "offset") if node.args.get(key)
        }
        if isinstance(left, Result) and isinstance(right, Result):
            both = results.combined(node, left, right)
            select = exp.Select(expressions=[exp.Star()], **rest).from_("t")
            return self._public(select, [("t", both)], definitions) if rest else both
        word = node.key.upper()
        if isinstance(left, Result) or isinstance(right, Result) or rest:
            raise InputError(_ACROSS_SIDES.format(word))
        if node.args.get("distinct"):
            return self._distinct_rows(word, left, right)
        if word != "UNION":
            raise InputError(f"On rows, {word} ALL cannot be used. Write {word}, or use EXISTS.")
        return self._stacked(left, right)

    def _distinct_rows(self, word: str, left: Source, right: Source) -> Source:
        """UNION, INTERSECT or EXCEPT: each distinct row of a unit, by the sides that hold it."""
        both = self._stacked(
            *(
                replace(side, names=[*side.names, ""], terms=[*side.terms, whole(at)])
                for at, side in enumerate((left, right))
            )
        )
        refuse_weights(both, f"be in {word}")
        *keys, side = both.terms
        owners = [None if Extents()(inlined(key)).nullable else key.owner for key in keys]
        if both.private and all(owner is None for owner in owners):
            raise InputError(_ACROSS_SIDES.format(word))
        ends = [call(end, "integer", side) for end in ("min", "max")]
        step = steps.grouped(both.step, keys, ends, self.names)
        *columns, first, last = step.columns
        kept = {"INTERSECT": ("<", first, last), "EXCEPT": ("=", last, whole(0))}
        step = steps.filtered(step, values.compare(*kept[word])) if word in kept else step
        step = steps.projected(step, columns, self.names)
        growth = Growth() if {*owners} == {UNIT_DOMAIN} else both.growth
        return Source(step, left.names, step.columns, (), growth, step.columns)

    def _stacked(self, left: Source, right: Source) -> Source:
        if (
            len(left.terms) != len(right.terms)
            or left.step.carried.keys() != right.step.carried.keys()
        ):
            raise InputError("The two sides of UNION ALL differ in their columns or their weights.")
        try:
            pairs = [values.unified(pair) for pair in zip(left.terms, right.terms, strict=True)]
        except values.Mistyped:
            raise InputError("The two sides of UNION ALL differ in their types.") from None
        sides = [
            steps.projected(s.step, [p[at] for p in pairs], self.names)
            for at, s in enumerate((left, right))
        ]
        step = steps.stacked(sides, self.names)
        columns = tuple(
            replace(
                c,
                column=c.column if c.kind == "key" else None,
                owner=a.owner if a.owner == b.owner else None,
                origin=call("either", c.kind, inlined(a), inlined(b)),
            )
            for c, (a, b) in zip(step.columns, pairs, strict=True)
        )
        one, other = left.growth, right.growth
        growth = Growth(
            max(one.degree, other.degree), one.copies + other.copies, one.lookups + other.lookups
        )
        return Source(replace(step, columns=columns), left.names, columns, (), growth)


@dataclass(frozen=True, eq=False)
class _WholeTable(Result):
    """A public table as it is, which the engine may already hold."""

    table: Table


def _whole(table: Table, number: int) -> Result:
    names, name = [field.name for field in table.fields], f"public {number}"
    return _WholeTable(f'SELECT * FROM "{name}"', names, [False] * len(names), {name: table}, table)


def _renamed(found: Any, columns: Sequence[str]) -> Any:
    if len(columns) > len(found.names):
        raise InputError(f"There are more names than columns in ({', '.join(columns):.100}).")
    return replace(found, names=[*columns, *found.names[len(columns) :]]) if columns else found


def _asks_outside(node: Any, items: Sequence[tuple[str, Any]], outer: Scope | None) -> bool:
    """Whether a subquery names a column of the row that asks."""
    own = {
        (table, fold(name)) for alias, part in items for name in part.names for table in ("", alias)
    }
    clauses = [
        part for part in node.iter_expressions() if not isinstance(part, exp.From | exp.With)
    ]
    columns = [c for part in clauses for c in part.find_all(exp.Column) if not c.is_star]
    return outer is not None and any(
        (fold(c.table), fold(c.name)) not in own and outer.find(c) for c in columns
    )
