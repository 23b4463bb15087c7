"""One SELECT over private rows: a unit-local step, or the first aggregate across units."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from dprelease.errors import InputError
from dprelease.schema import fold
from dprelease.schema.relations import UNIT_DOMAIN
from dprelease.sql import aggregates, clock, joins, results, steps, values
from dprelease.sql.aggregates import SUMMARIES, Aggregate, is_aggregate
from dprelease.sql.expressions import Translator
from dprelease.sql.extents import Extents
from dprelease.sql.results import Measurement, Result
from dprelease.sql.scope import Growth, Scope, Source
from dprelease.sql.steps import inlined
from dprelease.sql.terms import Term, call, form, whole
from dprelease.syntax.parsing import bare, called, own_nodes, shown

if TYPE_CHECKING:
    from dprelease.sql.binder import Binder, Definitions

MOST_AGGREGATES = 50
MOST_KEYS = 16
MOST_GROUPING_SETS = 64
ACROSS_UNITS = "Aggregate across units: ask for COUNT(*) or AVG, with GROUP BY what many share."


class Select:
    """`outer` is the scope of the row that asks, if this is a subquery in an expression."""

    def __init__(
        self,
        binder: "Binder",
        node: Any,
        items: Sequence[tuple[str, Source, Any]],
        definitions: "Definitions",
        outer: Scope | None,
    ) -> None:
        self._binder, self._node, self._definitions = binder, node, definitions
        self._names = binder.names
        self._aliases = {fold(i.alias): i.unalias() for i in node.expressions if i.alias}
        self._key_texts: dict[Term, str] = {}
        self._opened: set[str] = set()
        self.scope = Scope(outer)
        self._on_rows = Translator(self._in_row)
        self._on_groups = Translator(self._in_group)
        self.rows, self.tests = joins.join_all(
            self.scope, items, node.args.get("where"), self._condition, self._names
        )
        binder.tests += map(inlined, self.scope.using)
        self._items = self.scope.expanded(node.expressions)
        self.names = [self._name(item) for item in self._items]
        clauses = [*self._items, *filter(None, map(node.args.get, ("having", "order", "qualify")))]
        self._aggregated = any(is_aggregate(n) for part in clauses for n in own_nodes(part))
        self._keys, self._sets = self._grouping(node.args.get("group"))
        self.grouped = self._aggregated or any(map(node.args.get, ("group", "having")))
        if (
            node.args.get("distinct")
            and not self.grouped
            and not any(i.find(exp.Window) for i in self._items)
        ):
            self._keys = list(dict.fromkeys(self._on_rows(item.unalias()) for item in self._items))
            self._sets, self.grouped = [tuple(range(len(self._keys)))], True

    def _condition(self, node: Any) -> Term:
        test = self._on_rows.condition(node)
        self._binder.tests += map(inlined, values.conjuncts(test))
        return test

    def is_local(self, *, final: bool) -> bool:
        """Whether each row of the result is within one unit."""
        if not self.grouped or not self.rows.private:
            return True
        owned = [key for key in self._keys if self._is_owned(key)]
        # A unit's column that the schema lists has public values, so can be a key like any other.
        return len(self._sets) == 1 and any(key.kind == "key" or not final for key in owned)

    def shows_units(self) -> InputError:
        """The refusal of a SELECT that is to be published, but whose rows are each of one unit."""
        if owned := [text for key, text in self._key_texts.items() if key.kind == "key"]:
            return InputError(
                f"GROUP BY {owned[0]} would show single rows or units, since one unit owns each of "
                "its values. Aggregate across units: put this query in FROM, and ask for its "
                "COUNT(*), or an AVG or a QUANTILE of its figures."
            )
        items = ", ".join(map(shown, self._node.expressions))
        return InputError(f"SELECT {items:.100} would show single rows or units. {ACROSS_UNITS}")

    def local(self, *, per_unit: bool = False) -> Source:
        """The SELECT as unit-local steps. With `per_unit`, its rows are all of one unit already."""
        node, rows = self._node, self.rows
        if node.args.get("limit") or node.args.get("offset"):
            raise InputError(
                "LIMIT on rows lets one unit push out another. To keep some rows of each unit, "
                "use ROW_NUMBER() OVER (PARTITION BY the unit's column ORDER BY ...)."
            )
        if len(self._sets) > 1:
            raise InputError("ROLLUP, CUBE and GROUPING SETS work only across units.")
        terms = [self._on_groups(item.unalias()) for item in self._items]
        tests = [node.args.get(word) for word in ("having", "qualify")]
        having, qualify = (test and self._on_groups.condition(test.this) for test in tests)
        if self.grouped:
            rows, change = self._group(rows, self._keys, [*terms, *filter(None, (having, qualify))])
            terms, qualify = [change(term) for term in terms], qualify and change(qualify)
            rows = _filtered(rows, having and change(having))
        windows = _outermost([*terms, *filter(None, [qualify])], ("window",))
        if windows:
            joins.refuse_weights(rows, "be in a window")
            if (
                rows.private
                and not per_unit
                and not all(any(map(self._is_owned, w.args[1].args)) for w in windows)
            ):
                raise InputError(
                    "A window over rows lets one unit change the others. Add PARTITION BY the "
                    "unit's column, or use the window over aggregates, as in SUM(COUNT(*)) OVER ()."
                )
            if _outermost([part for w in windows for part in w.args], ("window",)):
                raise InputError("A window cannot hold another. Use a subquery.")
            rows = replace(rows, step=steps.windowed(rows.step, windows, self._names), scan=None)
            found = dict(zip(windows, rows.step.columns[-len(windows) :], strict=True))
            terms = [term.rewritten(found.get) for term in terms]
            qualify = qualify and qualify.rewritten(found.get)
        rows = _filtered(rows, qualify)
        step = steps.projected(rows.step, terms, self._names)
        renamed = dict(zip(terms, step.columns, strict=True))
        kept = rows.unique is not None and all(term in renamed for term in rows.unique)
        unique = tuple(renamed[term] for term in rows.unique or ()) if kept else None
        rows = replace(rows, step=step, names=self.names, terms=step.columns, unique=unique)
        if node.args.get("distinct") and (self._aggregated or windows):
            if rows.private and not per_unit and not any(map(self._is_owned, step.columns)):
                raise InputError(
                    "DISTINCT here would merge the rows of different units. Select the unit's "
                    "column too, or move DISTINCT to an outer query."
                )
            rows = self._group(rows, step.columns, [])[0]
            rows = replace(rows, names=self.names, terms=rows.step.columns)
        return rows

    def one_value(self) -> Term:
        """An aggregate with no GROUP BY, over the rows of the unit that asks."""
        extra = any(map(self._node.args.get, ("group", "having", "qualify", "limit", "offset")))
        if len(self._items) != 1 or not self._aggregated or extra:
            raise InputError(
                "A subquery that gives one value for each row selects one aggregate, such as "
                "MIN(x), with no GROUP BY or LIMIT."
            )
        term = self._on_groups(self._items[0].unalias())
        summaries = _outermost([term], SUMMARIES)
        stand_ins = {part: steps.named(part, self._names) for part in summaries}
        self._check_grouped(term.rewritten(stand_ins.get))
        if term.rewritten(lambda p: whole(0) if p.op == "window" else None) != term:
            raise InputError("A subquery that gives one value for each row cannot hold a window.")
        outer = self.scope.parent.unit if self.scope.parent else None
        return form("({0})", steps.subquery(self.rows.step, term, outer), kind=term.kind)

    def measured(self) -> Result:
        """The measurement, and the rest of the SELECT as post-processing."""
        keys = [self._whole_days(key) for key in self._keys]
        if len(keys) > MOST_KEYS:
            raise InputError(f"GROUP BY can have at most {MOST_KEYS} keys.")
        if any(key.kind == "key" for key in keys):
            raise self.shows_units()
        measurement = Measurement(f"noisy {next(self._names)}", self.rows, keys, self._sets)
        select = self._node.copy()
        for clause in ("joins", "where", "group", "with_", "with", "having", "from", "from_"):
            select.set(clause, None)
        pairs = list(zip(self._items, self.names, strict=True))
        for item, name in pairs:
            if (place := self._key_place(item.unalias())) is not None:
                measurement.selected[name] = keys[place]
        select.set(
            "expressions", [self._over_result(i.unalias(), measurement, n) for i, n in pairs]
        )
        if having := self._node.args.get("having"):
            select.set("where", exp.Where(this=self._over_result(having.this, measurement)))
        if qualify := self._node.args.get("qualify"):
            select.set("qualify", exp.Qualify(this=self._over_result(qualify.this, measurement)))
        order = select.args.get("order") or exp.Order(expressions=[])
        for part in order.expressions:
            part.set("this", self._over_result(self._meant(part.this, ordering=True), measurement))
        if not select.args.get("distinct") or not self._aggregated:
            select.set("distinct", None)
            order.append("expressions", exp.column("place", "noisy"))
        select.set("order", order if order.expressions else None)
        columns = [f"{letter}{at}" for letter in "kg" for at in range(len(keys))] + ["place"]
        figures = [f"a{at}" for at in range(len(measurement.aggregates))]
        listed = ", ".join([*columns, *figures, *(f"{name}_interval" for name in figures)])
        noisy = Result(
            f"SELECT {listed} FROM {results.quoted(measurement.name)}",
            columns + figures,
            [False] * len(columns) + [True] * len(figures),
            {measurement.name: measurement},
        )
        self._binder.measurements.append(measurement)
        select = select.from_(exp.var(noisy.aliased("noisy")), copy=False)
        return self._binder.finish(select, self.names, {"noisy": noisy}, self._definitions)

    def _over_result(self, tree: Any, measurement: Measurement, name: str | None = None) -> Any:
        """`tree` in terms of the keys and aggregates, of which it may add new ones."""

        def replaced(node: Any) -> Any:
            if isinstance(node, exp.Query):
                return node.copy()  # a new node, so that names inside it are left alone
            if is_aggregate(node):
                found = self._measurable(
                    node, name if name and node.parent is None else shown(node)
                )
                if found not in measurement.aggregates:
                    if len(measurement.aggregates) == MOST_AGGREGATES:
                        raise InputError(f"A SELECT can have at most {MOST_AGGREGATES} aggregates.")
                    measurement.aggregates.append(found)
                return exp.column(f"a{measurement.aggregates.index(found)}", "noisy")
            if called(node) == "grouping":
                places = [self._key_place(self._meant(part)) for part in node.expressions]
                if None in places or not places:
                    raise InputError("GROUPING takes keys of GROUP BY.")
                return exp.var(
                    f"({' + '.join(f'noisy.g{at} * {2**i}' for i, at in enumerate(places[::-1]))})"
                )
            if (place := self._key_place(node)) is not None:
                return exp.column(f"k{place}", "noisy")
            if not isinstance(node, exp.Column):
                return node
            if not node.table and fold(node.name) in self._aliases.keys() - self._opened:
                return self._through_alias(
                    node, lambda meant: exp.paren(self._over_result(meant, measurement))
                )
            self._on_rows(node)
            raise InputError(
                f"{shown(node)} would show single rows. Put it in GROUP BY or in an aggregate."
            )

        return tree.transform(replaced)

    def _key_place(self, node: Any) -> int | None:
        nodes = list(node.walk())
        if not self._keys or not any(isinstance(part, exp.Column) for part in nodes):
            return None
        if any(isinstance(part, exp.Query | exp.Window) or is_aggregate(part) for part in nodes):
            return None
        try:
            return self._keys.index(self._on_rows(node))
        except ValueError:  # also an InputError: it is no expression on rows
            return None

    def _measurable(self, node: Any, name: str) -> Aggregate:
        found = aggregates.read(node, self._on_rows)
        if found.kind in ("min", "max"):
            level = "0.01" if found.kind == "min" else "0.99"
            raise InputError(
                f"{shown(node)} gives away one unit's value. Ask for a quantile, such as "
                f"QUANTILE({shown(node.find(exp.Anonymous).expressions[0])}, "
                f"{level}), or use `dprelease bounds`."
            )
        if found.kind == "distinct" and found.args[0].owner is None:
            counted = shown(node.find(exp.Distinct).expressions[0])
            raise InputError(
                f"In {shown(node)}, many units share each value, and "
                "DISTINCT can only count privacy "
                "units or keys that one unit owns. To see which values are "
                f"common, GROUP BY {counted} "
                "with COUNT(*), and count the groups that pass a HAVING."
            )
        if found.kind in ("distinct", "quantile") and len(self._sets) > 1:
            raise InputError(
                f"{shown(node)} does not add up over groups, so cannot be rolled up. Use UNION ALL."
            )
        return replace(found, name=name)

    def _whole_days(self, key: Term) -> Term:
        if key.kind != "time" or values.stored(key) is None:
            return key
        self._binder.notes.append(
            "A time in GROUP BY stands for its day. For less, use DATE_TRUNC."
        )
        return clock.truncated("day", key)

    def _grouping(self, group: Any) -> tuple[list[Term], list[tuple[int, ...]]]:
        """The keys, and the places among them of each grouping set."""
        keys: list[Term] = []

        def sets_of(node: Any) -> list[tuple[int, ...]]:
            if isinstance(node, exp.GroupingSets):
                return [found for part in node.expressions for found in sets_of(part)]
            if not isinstance(node, exp.Rollup | exp.Cube | exp.Tuple):
                meant = self._meant(node)
                if any(map(is_aggregate, own_nodes(meant))):
                    raise InputError(f"GROUP BY cannot hold an aggregate, as in {shown(meant)}.")
                if (term := self._on_rows(meant)) not in keys:
                    keys.append(term)
                    self._key_texts[term] = shown(meant)
                return [(keys.index(term),)]
            parts = [sets_of(part)[0] for part in node.expressions]
            choices = [parts[:n] for n in range(len(parts), -1, -1)]
            if isinstance(node, exp.Cube):
                masks = itertools.islice(
                    itertools.product((1, 0), repeat=len(parts)), MOST_GROUPING_SETS + 1
                )
                choices = [list(itertools.compress(parts, mask)) for mask in masks]
            return [
                sum(chosen, ()) for chosen in choices[: 1 if isinstance(node, exp.Tuple) else None]
            ]

        given = [] if group is None else list(group.iter_expressions())
        if group is not None and group.args.get("all"):
            given = [
                item.unalias()
                for item in self._items
                if not any(is_aggregate(n) or isinstance(n, exp.Window) for n in own_nodes(item))
                and item.find(exp.Column)
            ]
        sets: list[tuple[int, ...]] = [()]
        for node in given:
            sets = [tuple(sorted({*a, *b})) for a, b in itertools.product(sets, sets_of(node))]
            if len(sets) > MOST_GROUPING_SETS:
                raise InputError(f"GROUP BY can have at most {MOST_GROUPING_SETS} grouping sets.")
        return keys, sets

    def _meant(self, node: Any, *, ordering: bool = False) -> Any:
        """What a position stands for. A bare alias comes before a column of the same name."""
        node = bare(node)
        if isinstance(node, exp.Literal) and not node.is_string:
            if not node.is_int or not 0 < int(node.name) <= len(self._items):
                raise InputError(f"There is no column {shown(node)} in the SELECT list.")
            return self._items[int(node.name) - 1].unalias()
        meant = (
            self._aliases.get(fold(node.name))
            if isinstance(node, exp.Column) and not node.table
            else None
        )
        if meant is None or (not ordering and any(map(is_aggregate, own_nodes(meant)))):
            return node
        return meant

    def _group(
        self, rows: Source, keys: Sequence[Term], terms: Sequence[Term]
    ) -> tuple[Source, Any]:
        """`rows` in groups, and what rewrites a term to work on those."""
        joins.refuse_weights(rows, "be grouped within a unit")
        inside = [part for t in terms for part in _beneath_windows(t)]
        summaries = _outermost(inside, SUMMARIES)
        step = steps.grouped(rows.step, keys, summaries, self._names)
        found = dict(zip([*keys, *summaries], step.columns, strict=True))
        found |= {key.args[0]: found[key] for key in keys if key.op == "finite"}

        def changed(term: Term) -> Term | None:
            if term.op != "window":
                return found.get(term)
            function, *rest = term.args  # the window's own function is no aggregate of the group
            function = replace(function, args=tuple(a.rewritten(changed) for a in function.args))
            return replace(term, args=(function, *(a.rewritten(changed) for a in rest)))

        def change(term: Term) -> Term:
            self._check_grouped(term := term.rewritten(changed))
            return term

        one_each = all(key.owner == UNIT_DOMAIN and self._is_owned(key) for key in keys)
        unique = tuple(step.columns[: len(keys)])
        return Source(
            step, [], [], rows.facts, Growth() if one_each else rows.growth, unique
        ), change

    def _check_grouped(self, term: Term) -> None:
        used = {part for part in term.walk() if part.op == "column"}
        for source in self.scope.sources.values():
            for name, column in zip(source.names, source.step.columns, strict=True):
                if column in used:
                    raise InputError(f"{name!r} must be in GROUP BY or in an aggregate.")

    def _is_owned(self, term: Term) -> bool:
        """A null key belongs to no unit."""
        if term.owner is None:
            return False
        return term.op == "coalesce" or not Extents(self.rows.facts)(inlined(term)).nullable

    def _name(self, item: Any) -> str:
        found = self.scope.find(item) if isinstance(item, exp.Column) else None
        return found[0] if found else results.output_name(item)

    def _through_alias(self, node: Any, use: Any) -> Any:
        name = fold(node.name)
        self._binder.count_work()
        self._opened.add(name)
        try:
            return use(self._aliases[name])
        finally:
            self._opened.remove(name)

    def _in_row(self, node: Any, translate: Translator | None = None) -> Term | None:
        if isinstance(node, exp.Column):
            if found := self.scope.find(node):
                return found[1]
            if node.table or fold(node.name) not in self._aliases.keys() - self._opened:
                raise self.scope.missing(node)
            term: Term = self._through_alias(node, translate or self._on_rows)
            return term
        if isinstance(node, exp.Window) or is_aggregate(node):
            raise InputError(
                f"{shown(node)} cannot be inside another aggregate, or in WHERE, ON or GROUP BY. A "
                "condition on it belongs in HAVING."
            )
        if isinstance(node, exp.Exists):
            return self._asked(
                node.this, lambda rows: form("EXISTS ({0})", rows(whole(1)), kind="boolean")
            )
        if isinstance(node, exp.In) and node.args.get("query"):
            return self._among((translate or self._on_rows)(node.this), node.args["query"])
        return self._scalar(node) if isinstance(node, exp.Subquery) else None

    def _in_group(self, node: Any) -> Term | None:
        if isinstance(node, exp.Window):
            return aggregates.window(node, self._on_groups)
        if is_aggregate(node):
            return aggregates.within_unit(aggregates.read(node, self._on_rows))
        if (
            self.grouped
            and isinstance(node, exp.Query | exp.Exists | exp.In)
            and node.find(exp.Query)
        ):
            inner = self._binder.select(node.find(exp.Query), self._definitions, self.scope)
            if not isinstance(inner, Result) or not isinstance(node, exp.Subquery):
                raise InputError(
                    "Move this subquery out of the SELECT that groups, to an outer WHERE."
                )
            return self._value_of(inner)
        return self._in_row(node, self._on_groups)

    def _asked(self, query: Any, build: Any) -> Term:
        inner = self._binder.select(query, self._definitions, self.scope)
        if isinstance(inner, Select) and not inner.grouped:
            rows = inner.rows
        else:
            rows = self._rows_of(inner)
        self._check_correlated(inner, rows, query)
        found: Term = build(lambda term: steps.subquery(rows.step, term, self.scope.unit))
        return found

    def _among(self, term: Term, query: Any) -> Term:
        inner = self._binder.select(query, self._definitions, self.scope)
        rows = self._rows_of(inner)
        if len(rows.terms) != 1:
            raise InputError(f"The subquery after IN must select one column: {shown(query)}.")
        if term.owner is None or term.owner != rows.terms[0].owner:
            self._check_correlated(inner, rows, query)
        left, right = values.comparable(term, rows.terms[0])
        self._binder.tests.append(inlined(call("=", "boolean", left, right)))
        return form(
            "({0} IN ({1}))",
            left,
            steps.subquery(rows.step, right, self.scope.unit),
            kind="boolean",
        )

    def _scalar(self, query: Any) -> Term:
        inner = self._binder.select(query, self._definitions, self.scope)
        if isinstance(inner, Result):
            return self._value_of(inner)
        if not isinstance(inner, Select):
            raise InputError(f"{shown(query)} gives many rows, where one value is needed.")
        self._check_correlated(inner, inner.rows, query)
        return inner.one_value()

    def _value_of(self, result: Result) -> Term:
        rows = self._binder.as_rows(result)
        if len(rows.terms) != 1:
            raise InputError("A subquery that gives one value must select one column.")
        value = call("min", rows.terms[0].kind, rows.terms[0])
        return form("({0})", steps.subquery(rows.step, value, None), kind=value.kind)

    def _rows_of(self, inner: "Select | Source | Result") -> Source:
        if isinstance(inner, Select):
            if inner.grouped and not inner._node.args.get("group") and inner._aggregated:
                raise InputError(
                    "After EXISTS or IN, an aggregate needs GROUP BY. Or compare with it by =."
                )
            return inner.local(per_unit=inner.is_correlated)
        return self._binder.as_rows(inner)

    @property
    def is_correlated(self) -> bool:
        """Whether WHERE keeps its rows to the unit of an outer row."""
        return joins.ties(self.tests, {*self.rows.step.columns})

    def _check_correlated(self, inner: Any, rows: Source, query: Any) -> None:
        if not rows.private:
            return
        joins.refuse_weights(rows, "be in a subquery")
        if not (isinstance(inner, Select) and inner.is_correlated) or self.scope.unit is None:
            raise InputError(
                f"The subquery {shown(query)} lets a row depend on the rows of other units. In its "
                f"WHERE, {joins.TIE}. Or make it an aggregate over everyone, such as an average."
            )


def _filtered(rows: Source, test: Term | None) -> Source:
    if test is None:
        return rows
    return replace(
        rows,
        step=steps.filtered(rows.step, test),
        facts=(*rows.facts, *map(inlined, values.conjuncts(test))),
    )


def _outermost(terms: Sequence[Term], ops: Sequence[str]) -> list[Term]:
    """The outermost parts with one of `ops`. What lies in a subquery belongs to that."""
    found: dict[Term, None] = {}
    for term in terms:
        if term.op in ops:
            found[term] = None
        elif not (term.op == "sql" and term.value.startswith("SELECT")):
            found |= dict.fromkeys(_outermost(term.args, ops))
    return list(found)


def _beneath_windows(term: Term) -> list[Term]:
    """The parts of `term` that are worked out for each group, before any window."""
    windows = _outermost([term], ("window",))
    rest = term.rewritten(lambda part: whole(0) if part.op == "window" else None)
    return [rest, *(part for w in windows for part in (*w.args[0].args, *w.args[1:]))]
