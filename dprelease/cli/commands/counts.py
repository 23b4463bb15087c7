"""The free commands on a stored histogram or map: `answer` and `tidy`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dprelease.cli.app import OUTSIDE, LedgerOption, app, open_ledger
from dprelease.cli.spending import (
    TABLE_FORMATS,
    EntryArgument,
    OutOption,
    PlotOption,
    check_outputs,
    deliver,
)
from dprelease.errors import InputError


@app.command(rich_help_panel=OUTSIDE)
def answer(
    entry: EntryArgument,
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range", metavar="COL=VALUES", help="Such as age=18..65 or sex=F. It may repeat."
        ),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Answer for each cell. It may repeat.")
    ] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Many at once, written as a workload.")
    ] = None,
    out: OutOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Count a range or a marginal from a stored histogram or map, at no cost."""
    from dprelease.reading import read_text_table
    from dprelease.releases.inference.answers import MODEL_BAND
    from dprelease.releases.inference.tidying import untidied_notes

    check_outputs(out, None, TABLE_FORMATS)
    release = _stored(entry, ledger)
    conditions = _conditions(ranges or [])
    if questions and (conditions or by):
        raise InputError("Give --questions, or --range and --by, but not both.")
    if by and release.family != "histogram":
        raise InputError("A map has no cells to answer by. Give --range for each side.")
    options: dict[str, Any] = {"range": conditions, "by": by or []}
    if questions:
        options = {"questions": read_text_table(questions).to_dict("split", index=False)}
    table = open_ledger(ledger).derive(release, "answer", **options).table
    asked = {"range": conditions, "by": by, "questions": questions and questions.name}
    notes = untidied_notes(release.record)  # answers come from the counts before tidying
    if getattr(release, "has_model_band", False):
        notes = [*notes, MODEL_BAND]
    deliver(release.derived(table, asked=asked, tidying={}, notes=notes), out, None)


@app.command(rich_help_panel=OUTSIDE)
def tidy(
    entry: EntryArgument,
    whole: Annotated[bool, typer.Option("--whole", help="Whole counts, none negative.")] = False,
    round_to: Annotated[int | None, typer.Option(metavar="N", help="To multiples of N.")] = None,
    suppress_below: Annotated[
        int | None, typer.Option(metavar="N", help="Leave smaller counts empty.")
    ] = None,
    out: OutOption = None,
    plot: PlotOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Get a stored histogram or map with whole, rounded or suppressed counts, at no cost."""
    release = _stored(entry, ledger)
    check_outputs(out, plot, tuple(release.formats))
    options = {"whole": whole, "round_to": round_to, "suppress_below": suppress_below}
    deliver(open_ledger(ledger).derive(release, "tidy", **options), out, plot)


def _stored(entry: str, ledger: str | None) -> Any:
    from dprelease.release.wording import noun_of

    release = open_ledger(ledger).show(entry)
    if release.family not in ("histogram", "spatial"):
        raise InputError(f"{entry!r} is a {noun_of(release.family)}, not a histogram or a map.")
    return release


def _conditions(ranges: list[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in ranges]
    conditions = {name.strip(): values for name, _, values in pairs if values.strip()}
    if len(conditions) < len(ranges):
        raise InputError("Give one --range for each column, such as age=18..65 or 'job=A|B'.")
    return conditions
