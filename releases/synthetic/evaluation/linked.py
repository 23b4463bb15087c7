"""Synthetic linked tables, or made-up units, beside the real ones."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dprelease.dataset import Dataset
from dprelease.engines.stored import to_numpy
from dprelease.engines.tree import TreeSql, nodes
from dprelease.errors import InputError
from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section, mean
from dprelease.evaluation.subject import Subject
from dprelease.reading.cells import flags
from dprelease.releases.synthetic.evaluation import across
from dprelease.releases.synthetic.evaluation.across import Related, Tables
from dprelease.releases.synthetic.linked.tree import Tree
from dprelease.schema.values import decode

_MOST_LISTED = 10
_STANDS_OUT = 3  # times the distance of a resample
_KEYS = {across.SIZES: "sizes", across.ANCESTOR: "ancestors", across.SIBLINGS: "siblings"}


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
    """Made-up keys count up from 1, though a table of at most one row to a parent skips some."""
    found: dict[str, Related] = {}
    keys: list[pd.Index] = []
    for at, node in enumerate(tree.nodes):
        names = list(tree.chosen[at])
        if node.table is None:
            tops = (frames[tree.nodes[c].table or ""].set_index(_by(tree, c)) for c in tree.children(0))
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
