"""Rows that cannot occur: by the rules that were given, and by those that the real rows suggest."""

import numpy as np
import pandas as pd

from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section
from dprelease.evaluation.subject import Array, Subject
from dprelease.predicate import Predicate, impossible_rules, parse_rule
from dprelease.releases.synthetic.evaluation.marginals import Coded
from dprelease.releases.synthetic.evaluation.relations import MOST_LISTED, Marginal, Pairs
from dprelease.releases.synthetic.linked.arrays import encoded

_EXPECTED = 10  # real rows in a cell if two columns were unrelated; with none, it seems ruled out


def given(subject: Subject, made: pd.DataFrame) -> Comparison:
    """The schema's rules as they are now, so one that was added after the release counts too."""
    schema = subject.data.schema
    asked = [parse_rule(text, schema) for text in subject.parameters.get("impossible", ())]
    every = {rule.text: rule for rule in (*impossible_rules(schema), *asked)}.values()
    rules = [rule for rule in every if rule.columns <= set(made)]
    if not rules:
        return Comparison([])
    broken, lines = np.zeros(len(made), dtype=bool), []
    for rule in rules:
        real = subject.records(sorted(rule.columns))
        breaking = _breaking(subject, rule, made)
        broken |= breaking
        share = np.average(rule.mask(real.columns, real.nulls), weights=real.weight)
        lines.append((rule.text, int(breaking.sum()), 100 * breaking.mean(), 100 * share))
    table = pd.DataFrame(lines, columns=["rule", "released rows", "released %", "real %"])
    text = "The impossible combinations of the schema and of the release, and the rows that match."
    reading = f"{broken.sum():,} of them break" if broken.any() else "none breaks"
    return Comparison(
        [Measure("impossible_rows", "Rows that break a rule", broken.mean(), is_share=True)],
        [Section("rules", "Rows that break a rule", text, table)],
        findings=[
            Finding(
                not broken.any(), f"Reading single rows: {reading} a rule.", ("impossible_rows",)
            )
        ],
    )


def _breaking(subject: Subject, rule: Predicate, made: pd.DataFrame) -> Array:
    rows = encoded(made, {name: subject.column(name) for name in rule.columns})
    return rule.mask(rows.columns, rows.nulls)


def apparent(columns: list[Coded], pairs: Pairs, marginal: Marginal) -> Comparison:
    odd, lines = np.zeros(len(columns[0].made), dtype=bool), []
    for pair in pairs:
        (real, made, _), (first, second) = marginal(pair), (columns[at] for at in pair)
        expected = np.outer(real.sum(axis=1), real.sum(axis=0)) / real.sum()
        ruled_out = (real == 0) & (expected >= _EXPECTED)
        if count := int(made[ruled_out].sum()):
            odd |= ruled_out[first.made, second.made]
            one, other = np.unravel_index((made * ruled_out).argmax(), made.shape)
            example = f"{first.labels[one]}; {second.labels[other]}"
            lines.append((f"{first.name}, {second.name}", 100 * count / len(odd), example))
    table = pd.DataFrame(lines, columns=["columns", "released %", "commonest such values"])
    text = (
        "Pairs of values that no real row has, though unrelated columns would give "
        f"{_EXPECTED} rows or more. If one cannot occur, and that is public knowledge, list it "
        "under `impossible`. A rule that is read off this page is itself a fact about the rows."
    )
    worst = table.sort_values("released %", ascending=False)[:MOST_LISTED]
    return Comparison(
        [Measure("unseen_rows", "Rows with values that never go together", odd.mean(), True)],
        [Section("unseen", "Values that never go together", text, worst)] if lines else [],
    )
