"""Values that were computed from a noisy summary, beside the exact ones."""

from typing import Any

from dprelease import valuation
from dprelease.errors import InputError
from dprelease.evaluation.answers import beside
from dprelease.evaluation.comparison import Comparison, Finding, Measure
from dprelease.evaluation.subject import Subject
from dprelease.valuation.study import Study

_GOOD_RANKING = 0.8


def compare(subject: Subject, *, validation: Any = None) -> Comparison:
    release, asked = subject.release, subject.parameters
    if not asked["by"] or asked["settings"]["model"]:
        raise InputError(
            "Only the values of groups under the built-in models can be evaluated. For exact "
            "values to compare with, use `dprelease value --not-private`."
        )
    if validation is None:
        raise InputError("Give the valuation's rows again, with --validation or `validation`.")
    for name in (asked["target"], asked["by"], *asked["features"]):
        subject.column(name)
    request = {key: asked[key] for key in ("target", "by")} | {
        "validation": validation,
        "method": release.record["method"],
    }
    study = Study(release.schema, options=asked["settings"], **request)
    if study.parameters["validation_sha256"] != asked["validation_sha256"]:
        raise InputError("These are not the validation rows that the values were made with.")
    exact = valuation.value(subject.data, not_private=True, **request, **asked["settings"]).table
    table = release.table
    bands = [("model_low", "model_high"), ("low", "high")]
    interval = next((band for band in bands if band[0] in table.columns[1:]), None)
    found = beside(table, exact, [table.columns[0]], {"value": interval}, subject.confidence)
    varied = min(table["value"].nunique(), exact["value"].nunique()) > 1
    agreement = table["value"].corr(exact["value"], "spearman") if varied else float("nan")
    ranks = Measure("rank_correlation", "Rank correlation", float(agreement))
    text = f"Ranking the groups: the rank correlation with exact values is {ranks.text}."
    finding = Finding(bool(agreement >= _GOOD_RANKING), text, (ranks.key,))
    notes = ["The intervals judged here are the model's."] * (interval == bands[0])
    return found + Comparison([ranks], notes=notes, findings=[finding] * varied)
