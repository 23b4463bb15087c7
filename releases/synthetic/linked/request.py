"""A request for linked tables, or for one table with made-up units: checked, then planned."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dprelease.arguments import whole_number
from dprelease.dataset import Dataset
from dprelease.engines.tree import nodes
from dprelease.errors import InputError
from dprelease.metering import Meter, Rows
from dprelease.release import Output, Procedure, choose
from dprelease.releases.synthetic.hints import Hints, read_hints
from dprelease.releases.synthetic.linked import references
from dprelease.releases.synthetic.linked.fit import Fitted, Plan, fit
from dprelease.releases.synthetic.linked.references import Reference
from dprelease.releases.synthetic.linked.tree import Tree, label, places_of
from dprelease.releases.synthetic.methods import METHODS
from dprelease.releases.synthetic.one_table import check_columns, keys_share, rule_notes, text_notes
from dprelease.releases.synthetic.result import (
    MOST_ROWS,
    LinkedSynthetic,
    Synthetic,
    held_tables,
    most_rows,
)
from dprelease.schema import Schema

if TYPE_CHECKING:
    from dprelease.releases.synthetic.request import SyntheticRequest

MOST_TABLES = 20


def procedure(request: "SyntheticRequest") -> Procedure[Any]:
    data, schema = request.data, request.data.schema
    _check_unit(schema)
    name, method = choose(METHODS, request.method)
    if (request.marginals or request.target) and not method.traits.guided:
        raise InputError(f"Method {name} cannot use marginals or a target. `auto` can.")
    chosen = _chosen(schema, request.columns)
    tree = Tree(schema, chosen, request.impossible, _references(data, chosen, request.references))
    columns = [column for node in tree.nodes for column in node.columns]
    has_delta = data.offers_delta(request.terms)
    check_columns(columns, has_delta=has_delta)
    most = MOST_ROWS if schema.tables else most_rows(len(columns) + 1)
    count = None if request.rows is None else whole_number(request.rows, "rows", 1, most)
    plan = Plan(tree, method, _hints(tree, request.marginals, request.target), schema.unit.max_rows)
    tables = tree.headers()
    return Procedure(
        result=LinkedSynthetic if schema.tables else Synthetic,
        method=name,
        parameters=request.parameters(
            columns=tables if schema.tables else tables[""],
            rows=count,
            marginals=list(map(list, request.marginals)),
            target=request.target,
            impossible=list(request.impossible),
            references={_title(tree, name): each.to for name, each in tree.references.items()},
        ),
        columns=next(iter(tables.values())),
        run=partial(_run, plan, count),
        gaussian=has_delta,
        keys=keys_share(columns),
        row_linear=False,
        bounds_units=True,
    )


def _check_unit(schema: Schema) -> None:
    if schema.unit.column is None:
        raise InputError(
            f"This data set protects {schema.unit.describe()}, with no column that says which rows "
            "are one unit's. Leave out --units."
        )
    if schema.unit.per or schema.weight:
        raise InputError("Made-up units need a schema with neither `per` nor `weight`.")
    if len(schema.links) > MOST_TABLES:
        raise InputError(f"At most {MOST_TABLES} private tables are made together. Use --from.")


def _chosen(schema: Schema, names: Sequence[str] | None) -> list[list[str]]:
    named = None if names is None else {p for name in names for p in places_of(schema, name)}
    return [
        [column.name for column in node.columns if named is None or (at, column.name) in named]
        for at, node in enumerate(nodes(schema))
    ]


def _references(
    data: Dataset, chosen: list[list[str]], given: Sequence[str]
) -> dict[str, Reference]:
    columns = {
        (at, column.name): column
        for at, node in enumerate(nodes(data.schema))
        for column in node.columns
        if column.name in chosen[at]
    }
    found = {place: references.found_by_name(data, column) for place, column in columns.items()}
    for text in given:
        name, equals, to = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(
                f"Write a reference as COLUMN=TABLE.KEY, or COLUMN=none; not {text!r}."
            )
        for place in filter(columns.get, places_of(data.schema, name)):
            found[place] = (
                None if to.lower() == "none" else references.named(data, columns[place], to)
            )
    return {label(*place): reference for place, reference in found.items() if reference}


def _hints(tree: Tree, marginals: Sequence[Sequence[str]], target: str | None) -> list[Hints]:
    """Each table's own. Relations across tables are chosen privately."""
    named: list[list[list[str]]] = [[] for _ in tree.nodes]
    for marginal in marginals:
        if isinstance(marginal, str):
            raise InputError(
                'Each marginal is a list of columns, as in marginals=[["age", "sex"]].'
            )
        places = [dict(places_of(tree.schema, name)) for name in marginal]
        homes = [at for at in range(len(named)) if all(at in each for each in places)]
        if not homes:
            raise InputError(
                f"The marginal of {', '.join(marginal)} spans a parent and its child. Name columns "
                "of one: the relations between the two are chosen privately."
            )
        for at in homes:
            named[at].append([each[at] for each in places])
    targets = {} if target is None else dict(places_of(tree.schema, target))
    hints = []
    for at, node in enumerate(tree.nodes):
        rules = [rule.predicate.text for rule in tree.rules if rule.node == at and rule.is_local]
        every = {column.name: column for column in nodes(tree.schema)[at].columns}
        asked = named[at], targets.get(at), list(dict.fromkeys(rules))
        schema = Schema(unit="row", columns=every) if any(asked) else None
        hints.append(read_hints(schema, node.columns, *asked) if schema else Hints())
    return hints


def _title(tree: Tree, name: str) -> str:
    node, _, column = name.partition(".")
    return f"{tree.title(int(node))}.{column}"


def _run(plan: Plan, count: int | None, meter: Meter, rows: Rows) -> Output:
    fitted = fit(plan, meter, rows)
    model, notes = fitted.model, _notes(plan, fitted)
    units = min(count or round(fitted.units), model.most_units)

    def progress(done: float) -> None:
        meter.progress(0.9 + done / 10, 1)

    state = {"linked": model.to_plain()}
    if count and not plan.tree.schema.tables:
        tables = {"": model.draw_rows(count, meter.random, progress)}
    else:
        tables = model.draw(units, meter.random, progress)
        if units < (count or round(fitted.units)):
            notes.append(f"One release holds only {units:,} of these units. Sample further ones.")
    first = next(iter(tables.values()))
    details = {"rows": len(first), "noisy_unit_count": round(fitted.units), "notes": notes}
    if plan.tree.schema.tables:
        held, described = held_tables(tables)
        return Output(first, details | described | {"units": units}, state | held)
    return Output(first, details, state)


def _notes(plan: Plan, fitted: Fitted) -> list[str]:
    tree = plan.tree
    notes = [
        "Every row and every identifier is made up: a number here is no real unit's. Relations "
        "that the method did not measure may be lost."
    ]
    if plan.limit:
        notes.append(f"Each real unit kept at most {plan.limit:,} rows of a table, by max_rows.")
    limits = [
        f"{most:,} {tree.title(at)}"
        for at, most in fitted.most_children.items()
        if not tree.nodes[at].single
    ]
    if limits and not plan.limit:
        notes.append(
            f"A made-up parent has at most {', '.join(limits)}: twice a bound that was found "
            "privately. With few units or a small epsilon that runs low, and --max-rows N sets it."
        )
    notes += [
        f"Each {_title(tree, name)} is a value of the public {each.to}."
        for name, each in tree.references.items()
    ]
    found = (
        c
        for at, node in enumerate(tree.nodes)
        for c in node.columns
        if label(at, c.name) not in tree.references
    )
    for part in fitted.model.parts:
        ruled = [] if part.sizes else rule_notes(part.synthesizer)
        notes += [f"In {tree.title(part.node)}: {note}" for note in ruled]
    return notes + text_notes(list(found))
