"""A FROM clause and its WHERE, with the check that private rows meet only within a unit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from dprelease.errors import InputError
from dprelease.schema import fold
from dprelease.sql import steps, values
from dprelease.sql.scope import Growth, Scope, Source
from dprelease.sql.steps import Names, inlined
from dprelease.sql.terms import TRUE, Term, call
from dprelease.syntax.parsing import called, only, shown
from dprelease.syntax.vocabulary import AGGREGATES

TIE = "set the unit's column, or a key of one table, equal to the column that holds it in the other"


def join_all(
    scope: Scope,
    items: Sequence[tuple[str, Source, Any]],
    where: Any,
    condition: Callable[[Any], Term],
    names: Names,
) -> tuple[Source, list[Term]]:
    """The rows of `items`, each an alias, its rows and its join; and the tests that they passed."""
    (alias, first, _), *rest = items
    scope.add(alias, first)
    step, links = first.step, []
    tests: list[Term] = []
    narrowing: dict[str, list[Term]] = {alias: []}  # the tests that each table's rows must pass
    for alias, source, join in rest:
        kind, earlier = _kind(join), list(scope.sources)
        if step.unit and source.private:
            refuse_weights(source, "be joined to other private rows")
        scope.add(alias, source)
        scope.own_unit = step.unit or source.step.unit
        on = _join_tests(scope, earlier, alias, join, condition)
        # The ON of an outer join drops no row of the side that it keeps.
        narrowing[alias] = []
        for name in [alias] * (kind in ("INNER", "LEFT")) + earlier * (kind in ("INNER", "RIGHT")):
            narrowing[name] += on
        own = {*source.step.columns}
        links += [test for test in on if kind == "INNER" or not own.isdisjoint(test.walk())]
        if kind == "INNER":
            step, tests = steps.joined(step, source.step, kind, TRUE, names), tests + on
            continue
        if tests:
            step, tests = steps.filtered(step, values.junction("AND", tests)), []
        left, right = (source.step, step) if kind == "RIGHT" else (step, source.step)
        if (right.unit and not left.unit) or (kind == "FULL" and left.unit and not right.unit):
            raise InputError(
                f"{shown(join)} keeps public rows that no private row "
                "matches, which tells of every "
                "unit. Use JOIN: groups from a public table are all listed, with or without rows."
            )
        step = steps.joined(
            left, right, kind.replace("RIGHT", "LEFT"), values.junction("AND", on), names
        )
        for name in [alias] * (kind != "RIGHT") + earlier * (kind != "LEFT"):
            scope.sources[name] = _optional(scope.sources[name])
    scope.own_unit = step.unit
    tests += values.conjuncts(condition(where.this)) if where else []
    if tests:
        step = steps.filtered(step, values.junction("AND", tests))
    sources = list(scope.sources.values())
    check_tied(scope, links + tests)
    facts = [inlined(test) for test in tests]
    private = [source for source in sources if source.private]
    padded = any(_kind(join) in ("RIGHT", "FULL") for *_, join in rest)
    scan = private[0].scan if len(private) == 1 and not padded else None
    if scan is not None:
        scan.facts += facts
    facts += [fact for source in sources for fact in source.facts]
    unique = first.unique if not rest else None
    passed = [(s, (links if s.private else narrowing[a]) + tests) for a, s in scope.sources.items()]
    return Source(step, [], [], tuple(facts), _growth(passed), unique, scan), tests


def check_tied(scope: Scope, tests: Sequence[Term]) -> None:
    """Refuse a join whose tests would let the rows of two units meet."""
    apart = {alias: {*s.step.columns} for alias, s in scope.sources.items() if s.private}
    tied = apart.pop(next(iter(apart))) if apart else set()
    while found := next((a for a, columns in apart.items() if ties(tests, tied, columns)), None):
        tied |= apart.pop(found)
    if apart:
        raise InputError(
            f"The join with {next(iter(apart))!r} could pair the rows of different units. In ON or "
            f"WHERE, {TIE}. To compare with everyone else, join to an aggregate of that table."
        )


def ties(tests: Sequence[Term], one: set[Term], other: set[Term] | None = None) -> bool:
    """Whether a test equates a key in `one` with the same key in `other`, or else outside."""
    return any(
        a.owner is not None
        and a.owner == b.owner
        and a in one
        and (b in other if other else b not in one)
        for test in tests
        if test.op == "="
        for a, b in (test.args, test.args[::-1])
    )


def refuse_weights(source: Source, doing: str) -> None:
    if source.step.weight is not None:
        raise InputError(f"Rows with a `weight` cannot {doing}. Give each a row of its own.")


def _kind(join: Any) -> str:
    only(join, "this", "on", "using", "side", "kind")
    if join.kind not in ("", "INNER", "OUTER", "CROSS") or (join.kind == "OUTER" and not join.side):
        raise InputError(f"In place of {join.kind} JOIN, use JOIN, LEFT JOIN or EXISTS.")
    return str(join.side or "INNER")


def _join_tests(
    scope: Scope, earlier: list[str], alias: str, join: Any, condition: Callable[[Any], Term]
) -> list[Term]:
    on = join.args.get("on")
    if on and join.side and on.find(exp.Query):
        raise InputError("The ON of an outer join cannot hold a subquery. Move it to the table.")
    tests = values.conjuncts(condition(on)) if on else []
    for name in join.args.get("using") or ():
        *lefts, right = (scope.own(exp.column(name.name, table)) for table in (*earlier, alias))
        left = scope.merged.get(fold(name.name)) or next(
            (found[1] for found in lefts if found), None
        )
        if left is None or right is None:
            raise InputError(f"USING needs the column {name.name!r:.60} on both sides.")
        tests.append(values.compare("=", left, right[1]))
        scope.using.append(tests[-1])
        if join.side == "FULL":
            both = values.unified([left, right[1]])
            left = Term(
                "coalesce",
                tuple(both),
                both[0].kind,
                None,
                left.column if both[0].kind == "key" else None,
                left.owner,
            )
        scope.merged[fold(name.name)] = right[1] if join.side == "RIGHT" else left
    return tests


def _optional(source: Source) -> Source:
    """The side of an outer join that may be missing."""
    origins = [inlined(term) for term in source.terms]
    if source.scan is not None and all(
        t.op == "leaf" and t.value.scan is source.scan for t in origins
    ):
        source.scan.optional = True
        return replace(source, facts=())

    def maybe(term: Term) -> Term | None:
        if term.op != "column":
            return None
        return replace(term, origin=call("maybe", term.kind, inlined(term)))

    return replace(source, terms=[term.rewritten(maybe) for term in source.terms], facts=())


def _growth(passed: Sequence[tuple[Source, Sequence[Term]]]) -> Growth:
    """The least of the bounds that come from starting at each private source.

    Each source comes with the tests that its rows pass. A row-linear price rests on the lookups.
    """
    sources = [source for source, _ in passed]
    equal = [list(_equalities(source, tests)) for source, tests in passed]

    def starting_at(root: int) -> Growth:
        growth, known = sources[root].growth, {*sources[root].step.columns}
        rest = [at for at in range(len(sources)) if at != root]
        while rest:
            fixed = {at: [own for own, needs in equal[at] if needs <= known] for at in rest}
            single = {at: _is_unique(sources[at], fixed[at]) for at in rest}
            rest.remove(at := max(rest, key=lambda i: (single[i], bool(fixed[i]))))
            source = sources[at]
            known |= {*source.step.columns}
            more = source.growth
            if not source.private:
                more = Growth(lookups=(tuple(map(inlined, fixed[at])) if source.scan else (),))
            if not single[at]:
                growth = Growth(
                    growth.degree + more.degree,
                    growth.copies * more.copies,
                    growth.lookups + more.lookups,
                )
        return growth

    roots = [at for at, source in enumerate(sources) if source.private] or [0]
    return min(map(starting_at, roots), key=lambda growth: (growth.degree, growth.copies))


def _equalities(source: Source, tests: Sequence[Term]) -> Iterator[tuple[Term, set[Term]]]:
    """Each term of `source` alone that a test equates with another, and the other's columns."""
    for test in tests:
        for sides in (test.args, test.args[::-1]) if test.op == "=" else ():
            own, other = ({part for part in side.walk() if part.op == "column"} for side in sides)
            if own and own <= {*source.step.columns}:
                yield sides[0], other


def _is_unique(source: Source, terms: Sequence[Term]) -> bool:
    return source.unique is not None and {*source.unique} <= {*terms}


def outer_degree(subquery: Any, outer: Scope | None) -> int:
    """By how many more tables' rows a correlated subquery multiplies what the engine must hold.

    A plain EXISTS or sum only passes over the pairs of rows. These others keep them.
    """
    keeps = any(
        (isinstance(node, exp.Query) and node is not subquery)
        or isinstance(node, exp.Group | exp.Distinct | exp.Window)
        or AGGREGATES.get(called(node)) == "quantile"
        for node in subquery.walk()
    )
    degree = 0
    while outer is not None:
        degree += max((s.growth.degree for s in outer.sources.values()), default=0)
        keeps = keeps or outer.parent is not None
        outer = outer.parent
    return degree * keeps
