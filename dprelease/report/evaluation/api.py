"""`evaluate`: a release beside the real rows, by its family's own measures."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, cast

import pandas as pd

from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.evaluation.comparison import Comparison, Section, ratio
from dprelease.evaluation.subject import Subject
from dprelease.ledger.history import find_charge
from dprelease.registry import FAMILIES
from dprelease.release import Release
from dprelease.release.wording import noun_of
from dprelease.report.evaluation.result import Evaluation
from dprelease.runtime.results import fetch


def evaluate(
    data: Dataset,
    release: Release | str | int,
    *,
    target: str | None = None,
    tables: Mapping[str, Any] | None = None,
    validation: Any = None,
    purpose: str | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Evaluation:
    """PRIVATE: compare a release with the real rows.

    It costs no budget, and is noted in the ledger without its content.

    Parameters
    ----------
    data
        The data set that it was made from.
    release
        The release, or its name or number.
    target
        The column that classifiers of a synthetic table predict.
    tables
        A query's public tables again, since the ledger does not store them.
    validation
        A valuation's validation rows again.
    purpose
        Why, for the auditor.
    progress
        Called with the work done and its total.

    Examples
    --------
    >>> dp.evaluate(people, "ages").save("ages.html")
    """
    release = _checked(data, release)
    record = release.record
    compare = _comparison_of(record["family"])
    given = {"target": target, "tables": tables, "validation": validation}
    options = {key: value for key, value in given.items() if value is not None}
    if unused := sorted(options.keys() - inspect.signature(compare).parameters.keys()):
        raise InputError(f"Leave out `{unused[0]}`: this {noun_of(record['family'])} takes none.")
    whole = Dataset(data.snapshot)
    rows = whole.table(record["table"]) if record.get("table") else whole
    rows = rows.where(record["where"]) if record["where"] else rows
    rows = rows.bounded(record["max_rows"]) if record.get("max_rows") else rows
    activity = f"Not differential privacy: entry {record['entry']} was compared with the real rows"
    noted = whole.note(activity, purpose=purpose)  # first: a failure tells of the rows too
    found = compare(Subject(release, rows, progress or (lambda done, total: None)), **options)
    comparison = Comparison([], notes=_drift(release, whole)) + found
    comparison += Comparison([], [_cut_off(rows)])
    return Evaluation(release, comparison, noted)


def _comparison_of(name: str) -> Callable[..., Comparison]:
    family = FAMILIES.get(name)
    function = family.request.evaluation if family else None
    if family is None or function is None:
        raise InputError(f"There are no measures for a {name} release.")
    return cast(Callable[..., Comparison], getattr(family.module("evaluation"), function))


def _checked(data: Dataset, release: Release | str | int) -> Release:
    if not isinstance(data, Dataset):
        raise InputError("Give the data set first, as in evaluate(ledger.dataset(NAME), release).")
    if not isinstance(release, Release):
        with data.snapshot.store.reading() as connection:
            release = fetch(connection, find_charge(connection, release), replayed=True)
    if release.order is not None:
        raise InputError("A dry run has nothing to evaluate.")
    if release.family != release.record["family"] or "cost" not in release.record:
        raise InputError("Only a stored release can be evaluated. Give its name or number.")
    if release.record["dataset"] != data.name:
        raise InputError(f"That release is of {release.record['dataset']!r}, not {data.name!r}.")
    return release


def _drift(release: Release, data: Dataset) -> list[str]:
    then, now = release.record["version"], data.snapshot.profile["version"]
    if then == now or release.family == "series-stream":  # each feed is a new version
        return []
    return [
        f"The release is of version {then} of the data, and is compared with version {now}. "
        "What has changed since then counts as error."
    ]


def _cut_off(data: Dataset) -> Section:
    found = data.check()
    counts = {"rows over a unit's max_rows, left out": found.rows_cut}
    counts |= {f"{name}: values clamped to the bounds": n for name, n in found.clamped.items()}
    counts |= {f"{name}: unlisted values put under other": n for name, n in found.unlisted.items()}
    rows = [(what, n, 100 * ratio(n, found.rows)) for what, n in counts.items() if n]
    text = "Here, real means the rows as releases see them: clamped, and cut to each unit's limit. "
    text += (
        "Against the source, the release is also off by these, counted over the whole data set."
        if rows
        else "That changed nothing, so all of the error above is the method's."
    )
    table = pd.DataFrame(rows, columns=["what", "rows", "% of all rows"])
    return Section("cut_off", "What the schema cut off", text, table)
