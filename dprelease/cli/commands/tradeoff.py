"""`dprelease tradeoff`."""

import csv
import io
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from dprelease import arguments, disclosure, resources
from dprelease.cli import exact
from dprelease.cli.app import OUTSIDE, LedgerOption, PurposeOption, app
from dprelease.cli.console import print_bytes, progress_bar, say
from dprelease.cli.panels import panel
from dprelease.cli.spending import TABLE_FORMATS
from dprelease.files import check_distinct, write_whole

_subsets, _scoring, _output = panel("Subsets"), panel("Scoring"), panel("Output")
Names = list[str] | None


@app.command(rich_help_panel=OUTSIDE)
def tradeoff(
    data: exact.DataArgument,
    target: Annotated[str, typer.Option(metavar="COL", help="The column to predict.")],
    size: Annotated[int | None, _subsets("The partition size: attributes per subset.")] = None,
    balance: Annotated[
        float | None, _subsets("Or the trade-off number: -1 is one attribute, 1 is all.")
    ] = None,
    attributes: Annotated[Names, _subsets("Choose among these only.", metavar="COLS")] = None,
    privacy_exception: Annotated[Names, _subsets("Never all of these.", metavar="A,B")] = None,
    utility_exception: Annotated[Names, _subsets("Try these first.", metavar="A,B")] = None,
    vertical_expense: Annotated[float, _subsets("The share of subsets to try.")] = 1.0,
    horizontal_expense: Annotated[float, _scoring("The share of rows to use.")] = 1.0,
    learner: Annotated[
        str | None,
        _scoring("naive-bayes, tree, forest, linear, svm, sgd, neighbours, mlp or baseline."),
    ] = None,
    learner_option: Annotated[Names, _scoring("As in scikit-learn.", metavar="NAME=VALUE")] = None,
    metric: Annotated[str | None, _scoring("Such as accuracy, f1, roc_auc, r2 or rmse.")] = None,
    folds: Annotated[int, _scoring("Of the cross-validation.")] = 5,
    verify: Annotated[int, _scoring("Score so many of the best again on all rows.")] = 5,
    drop_incomplete: Annotated[bool, _scoring("Skip rows with gaps.", "--drop-incomplete")] = False,
    drop_duplicates: Annotated[bool, _scoring("Skip repeated rows.", "--drop-duplicates")] = False,
    seed: Annotated[int, _scoring("For the samples and folds.")] = 0,
    jobs: Annotated[int | None, _scoring("Processes. Default: one per core.")] = None,
    checkpoint: Annotated[
        Path | None, _scoring("Keep scores here, and resume from it.", metavar="FILE")
    ] = None,
    out: Annotated[Path | None, _output("The ranking: CSV, Parquet, xlsx.", metavar="FILE")] = None,
    html: Annotated[Path | None, _output("A page to sort and filter.", metavar="FILE")] = None,
    export: Annotated[
        Path | None, _output("The chosen columns' exact values, shuffled.", metavar="FILE")
    ] = None,
    print_columns: Annotated[
        bool, _output("Print only the chosen columns, for release synthetic.", "--print-columns")
    ] = False,
    rank: Annotated[int, _output("Which subset is the chosen one.", min=1)] = 1,
    categorical: exact.CategoricalOption = None,
    where: exact.WhereOption = None,
    purpose: PurposeOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Rank subsets of columns by how well they predict a target. Not differential privacy."""
    from dprelease.report.tradeoff_page import tradeoff_page

    given = exact.Input(data, where, ledger)
    for path, formats in [(out, TABLE_FORMATS), (export, TABLE_FORMATS), (html, (".html", ".htm"))]:
        given.check_output(path, formats)
    beside = Path(f"{out}.checkpoint") if out and not checkpoint else None
    check_distinct([out, export, html, checkpoint or beside])
    options = arguments.pairs(learner_option, "--learner-option", "NAME=VALUE")
    with progress_bar("Scoring subsets") as progress:
        result = disclosure.tradeoff(
            given.data,
            target,
            size=size,
            balance=balance,
            attributes=arguments.names(attributes),
            privacy_exceptions=[arguments.names([group]) for group in privacy_exception or ()],
            utility_exceptions=[arguments.names([group]) for group in utility_exception or ()],
            vertical_expense=vertical_expense,
            horizontal_expense=horizontal_expense,
            learner=learner,
            learner_options={name: _typed(value) for name, value in options.items()},
            metric=metric,
            folds=folds,
            verify=verify,
            drop_incomplete=drop_incomplete,
            drop_duplicates=drop_duplicates,
            categorical=arguments.names(categorical),
            seed=seed,
            jobs=resources.threads() if jobs is None else jobs,
            checkpoint=checkpoint or beside,
            progress=progress,
            ledger=given.ledger,
            purpose=purpose,
        )
    say(str(result))
    if out or not print_columns:
        exact.write_table(result.table, out)
    if html:
        write_whole(html, tradeoff_page(result).encode(), private=True)
    if export:
        exact.write_table(result.export(rank), export)
    if print_columns:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(result.columns(rank))
        print_bytes(line.getvalue().encode())
    if beside:
        beside.unlink(missing_ok=True)


def _typed(value: str) -> Any:
    """A number, list, true, false or None where it reads as one; otherwise the text."""
    try:
        return json.loads(value.lower().replace("none", "null"))
    except (ValueError, RecursionError):
        return value
