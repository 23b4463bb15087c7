"""Synthetic linked tables, or made-up units, beside the real ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dprelease.dataset import Dataset
from dprelease.engines.stored import to_numpy
from dprelease.engines.tree import TreeSql, nodes
from dprelease.errors import InputError
from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section, mean
from dprelease.evaluation.subject import Subject
from dprelease.predicate import impossible_rules
from dprelease.reading.cells import flags
from dprelease.release import Release
from dprelease.releases.synthetic.evaluation import across
from dprelease.releases.synthetic.evaluation.across import Related, Tables
from dprelease.releases.synthetic.evaluation.overview import compare_table
from dprelease.releases.synthetic.linked.model import Model
from dprelease.releases.synthetic.linked.tree import Tree, places_of
from dprelease.schema.links import inherited
from dprelease.schema.values import decode

_MOST_LISTED = 10
_STANDS_OUT = 3  # times the distance of a resample
_KEYS = {across.SIZES: "sizes", across.ANCESTOR: "ancestors", across.SIBLINGS: "siblings"}


def compare_linked(subject: Subject, target: str | None) -> Comparison:
    release: Any = subject.release
    tree = Model.from_plain(release.state["linked"], release.schema).tree
    _check_shape(subject, tree)
    frames = release.tables if tree.schema.tables else {"": release.table}
    made = made_tables(tree, frames)
    found = compare_links(subject, real_tables(subject.data), made)
    if not tree.schema.tables:
        alone = replace(release, table=release.table.iloc[:, 1:])
        return found + compare_table(replace(subject, release=alone), target)
    target = target or subject.parameters["target"]
    targets = dict(places_of(tree.schema, target)) if target else {}
    for at, node in enumerate(tree.nodes):
        if node.table and node.columns:
            found += _named(node.table, _compare_one(subject, tree, at, made, targets.get(at)))
    return found


def _check_shape(subject: Subject, tree: Tree) -> None:
    then, now = (
        [(n.table, n.parent, [c.name for c in n.columns if c.name in names]) for n, names in pairs]
        for pairs in (
            zip(nodes(s), tree.chosen, strict=False) for s in (tree.schema, subject.data.schema)
        )
    )
    if then != now:
        raise InputError("The schema's tables have changed since this release was made.")


def _compare_one(
    subject: Subject, tree: Tree, node: int, made: Tables, target: str | None
) -> Comparison:
    """One table as if it had been released alone."""
    name, schema = tree.nodes[node].table or "", tree.schema
    places, above = {name: np.arange(len(made[name].rows))}, name
    while parent := made[above].parent:
        places[parent], above = made[above].parents[places[above]], parent
    rules = [rule.predicate for rule in tree.rules if rule.node == node]
    data = subject.data.table(name)
    ruled = {column for rule in (*rules, *impossible_rules(data.schema)) for column in rule.columns}
    wide = {
        shown: made[table].rows[column.name].take(places[table]).reset_index(drop=True)
        for shown, (table, column) in inherited(schema.tables, schema.links, name).items()
        if shown in ruled and column.name in made[table].rows
    }
    asked = {"target": None, "impossible": [r.text for r in rules if r.columns <= set(wide)]}
    alone = Release(made[name].rows, {"parameters": asked}, schema.table(name))
    return compare_table(replace(subject, release=alone, data=data), target, pd.DataFrame(wide))


def _named(table: str, found: Comparison) -> Comparison:
    return Comparison(
        [replace(m, key=f"{table}.{m.key}", label=f"{table}: {m.label}") for m in found.measures],
        [replace(s, key=f"{table}.{s.key}", title=f"{table}: {s.title}") for s in found.sections],
        [f"{table}: {note}" for note in found.notes],
        [
            Finding(f.fit, f"{table}: {f.text}", tuple(f"{table}.{key}" for key in f.measures))
            for f in found.findings
        ],
    )


def real_tables(data: Dataset) -> dict[str, Related]:
    """PRIVATE: every table as a release sees it. The units have one too, if none lists them."""
    engine = data.scope.source(data.snapshot)
    if not engine.has_records:
        raise InputError("This evaluation reads single rows, which stay on the cluster.")
    sql = TreeSql(engine, data.predicate, data.schema.unit.max_rows)
    found: dict[str, Related] = {}
    keys: list[pd.Index] = []
    for at, node in enumerate(nodes(engine.schema)):
        rows = engine.aggregate(sql.whole(at))
        cells = zip(node.columns, rows.columns, strict=False)
        columns = {c.name: decode(c, to_numpy(part), flags(part.is_null())) for c, part in cells}
        table = Related(pd.DataFrame(columns, index=range(len(rows))))
        if node.parent is not None:
            parents = keys[node.parent].get_indexer(to_numpy(rows["up"]))
            table = table._replace(parent=list(found)[node.parent], parents=parents)
        found[_name(node.table)] = table
        keys.append(pd.Index(to_numpy(rows["id"])))
    return found


def made_tables(tree: Tree, frames: Mapping[str, pd.DataFrame]) -> dict[str, Related]:
    """Where no table lists the units, they are those that have a row."""
    found: dict[str, Related] = {}
    keys: list[pd.Index] = []
    for at, node in enumerate(tree.nodes):
        names = list(tree.chosen[at])
        if node.table is None:
            tops = (
                frames[tree.nodes[c].table or ""].set_index(_by(tree, c)) for c in tree.children(0)
            )
            rows = pd.concat([top[names] for top in tops])
            rows = rows[~rows.index.duplicated()]
        else:
            rows = frames[node.table].set_index(next(iter(tree.identifiers(at))), drop=False)
        table = Related(rows[names].reset_index(drop=True))
        if node.parent is not None:
            parents = keys[node.parent].get_indexer(rows[_by(tree, at)])
            table = table._replace(parent=list(found)[node.parent], parents=parents)
        found[_name(node.table)] = table
        keys.append(rows.index)
    return found


def compare_links(subject: Subject, real: Tables, made: Tables) -> Comparison:
    if any(not len(table.rows) for table in (*real.values(), *made.values())):
        return Comparison([], notes=["A table has no rows, so links are not compared."])
    real = {name: t._replace(rows=t.rows[list(made[name].rows)]) for name, t in real.items()}
    others = {
        "distance": made,
        "linked at random": across.linked_at_random(made, subject.random),
        "of a resample": across.resampled(real, subject.random),
    }
    lines = across.distances(real, others, subject.random)
    summary = lines.groupby(["kind", "table"], sort=False)[list(others)].mean().reset_index()
    measures, findings = [], []
    for kind, part in lines.groupby("kind", sort=False):
        key = f"distance_{_KEYS[kind]}"
        measures.append(Measure(key, f"Mean distance, {kind}", mean(part["distance"])))
        clear = part[part["linked at random"] > _STANDS_OUT * part["of a resample"]]
        if len(clear):
            kept, lost = mean(clear["distance"]), mean(clear["linked at random"])
            text = (
                f"Tables of {kind}: where links matter, {kept:.0%} of the rows would have to "
                f"move, and {lost:.0%} under random links."
            )
            findings.append(Finding(kept <= lost / 2, text, (key,)))
    text = (
        "Total variation over pairs of columns that cross tables, in deciles or the commonest "
        "labels. It is set beside the same synthetic rows linked at random, and beside a resample "
        "of the real units, which shows how much is chance. Each row is paired with one sibling."
    )
    worst = lines.loc[np.argsort(lines["of a resample"] - lines["distance"])[:_MOST_LISTED]]
    sections = [
        Section("links", "Marginals across tables", text, summary),
        Section("worst_links", "The worst of them", "By how far they exceed chance.", worst),
    ]
    return Comparison(measures, sections, findings=findings)


def _name(table: str | None) -> str:
    return "(units)" if table is None else table or "rows"


def _by(tree: Tree, node: int) -> str:
    table = tree.nodes[node].table
    by = tree.schema.links[table].by if table else None
    return next(name for name, each in tree.identifiers(node).items() if by in (None, each))
