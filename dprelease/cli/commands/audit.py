"""`audit`, `record` and `registry-entry`: the history, and evidence of it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from dprelease.cli.app import (
    AUDIT,
    DatasetName,
    JsonOption,
    LedgerOption,
    PurposeOption,
    app,
    ledger_location,
    open_ledger,
)
from dprelease.cli.console import print_bytes, print_json, print_table, say
from dprelease.cli.matches import report_matches
from dprelease.errors import BudgetExceeded, Error, InputError
from dprelease.files import check_distinct, check_target, note_input, write_whole
from dprelease.ledger.evidence import Evidence
from dprelease.ledger.history import unfinished_in
from dprelease.ledger.status import left_of, unfinished_lines
from dprelease.report.audit.updates import WHY_REVEALING, all_numbers, revealing_updates
from dprelease.report.audit.wording import listed, what


def _file(text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="FILE", help=text)


FromOption = Annotated[Path | None, _file("Read this export, in place of a ledger.", "--from")]


@app.command(rich_help_panel=AUDIT)
def audit(
    name: Annotated[str | None, typer.Argument(help="One data set. Default: all.")] = None,
    as_json: JsonOption = False,
    html: Annotated[Path | None, _file("Write the report, as one page.")] = None,
    csv: Annotated[Path | None, _file("Write the history, for a spreadsheet.")] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check the chain and every price.")
    ] = False,
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="An earlier head hash, which must be there.")
    ] = None,
    export: Annotated[Path | None, _file("Write the whole chain, to verify elsewhere.")] = None,
    match: Annotated[
        list[Path] | None,
        _file("Say which release produced this file, or each in this folder. It may repeat."),
    ] = None,
    source: FromOption = None,
    ledger: LedgerOption = None,
) -> None:
    """List, report on, verify or export everything that was registered, spent and noted."""
    if name and source is None and _is_export(name, ledger):
        source, name = Path(name), None
    listing = not (html or csv or verify or export or match)
    if listing and source is None and head is None:
        history = open_ledger(ledger).audit(name)
        _warn_if_revealing(history)
        _print_history(history, as_json)
        return
    _check_outputs([html, csv, export], [source, *(match or ())], ledger)
    evidence = _evidence(source, ledger, head)
    history = evidence.audit(name)
    say(f"Verified {len(evidence.entries):,} entries. Head hash: {evidence.head}")
    _warn_if_revealing(evidence.entries if export else history)
    if html:
        from dprelease.report.audit import audit_page

        write_whole(html, audit_page(evidence, name))
    if csv:
        from dprelease.report.audit import audit_csv

        write_whole(csv, audit_csv(history))
    if export:
        evidence.save(export)
        if name and (others := [other for other in evidence.accounts if other != name]):
            say(f"The chain runs through every data set, so {export} also has: {listed(others)}.")
    if match:
        find = evidence.match if source else open_ledger(ledger).match
        report_matches(match, find, history, as_json=as_json)
    elif listing or as_json:
        _print_history(history, as_json)


@app.command(rich_help_panel=AUDIT)
def record(
    name: DatasetName,
    description: Annotated[
        str, typer.Argument(metavar="WHAT", help="What was published, without its values.")
    ],
    exact: Annotated[
        bool, typer.Option("--exact", help="It has no differential privacy, so no cost.")
    ] = False,
    epsilon: Annotated[str | None, typer.Option(metavar="E", help="What it cost.")] = None,
    delta: Annotated[str | None, typer.Option(metavar="D", help="Its delta, if any.")] = None,
    rho: Annotated[str | None, typer.Option(metavar="R", help="Its cost in zCDP.")] = None,
    noise_multiplier: Annotated[
        str | None, typer.Option(metavar="S", help="DP-SGD: its noise, over the clipping norm.")
    ] = None,
    sampling_rate: Annotated[
        str | None, typer.Option(metavar="Q", help="DP-SGD: a unit's chance to be in a batch.")
    ] = None,
    steps: Annotated[str | None, typer.Option(metavar="N", help="DP-SGD: its batches.")] = None,
    release_name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A retry with it is free.")
    ] = None,
    tool: Annotated[str | None, typer.Option(help="The software that drew its noise.")] = None,
    purpose: PurposeOption = None,
    allocation: Annotated[str | None, typer.Option(help="The cap to spend under.")] = None,
    ledger: LedgerOption = None,
) -> None:
    """Record an exact figure, or another tool's release, that came from the same data."""
    given = {"epsilon": epsilon, "delta": delta, "rho": rho, "tool": tool, "allocation": allocation}
    given |= {"noise_multiplier": noise_multiplier, "sampling_rate": sampling_rate, "steps": steps}
    given["release_name"] = release_name
    terms: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if exact == bool(terms):
        raise InputError(
            "Give either --exact alone, for something with no differential privacy, or the "
            "--epsilon or --rho that it cost (for DP-SGD: --noise-multiplier, --sampling-rate and "
            "--steps)."
        )
    opened = open_ledger(ledger)
    if exact:
        number = opened.record_exact(name, description, purpose=purpose)
        say(f"Recorded as entry {number}. No budget covers it, and the audit will flag it.")
        return
    before = opened.budget(name)
    try:
        number = opened.record_release(name, description, purpose=purpose, **terms)
    except BudgetExceeded:
        say("If it is already published, raise the limit with `update`, or record it as --exact.")
        raise
    after = opened.budget(name)
    again = number <= (before["last"] or {}).get("entry", 0)
    say(f"{'Already charged' if again else 'Charged'} as entry {number}. {left_of(after)}")
    if after["limit"]["mode"] != before["limit"]["mode"]:
        say("It needed the whole budget in one piece, so epsilons now simply add (mode basic).")


@app.command(rich_help_panel=AUDIT)
def registry_entry(
    entry: Annotated[str, typer.Argument(help="A release's name, or its number in the audit.")],
    curator: Annotated[str, typer.Option(help="The organisation that publishes it.")],
    region: Annotated[str, typer.Option(help="The region that the data describes.")],
    curator_type: Annotated[
        str | None, typer.Option(help="Government, Industry or Nonprofit.")
    ] = None,
    author: Annotated[
        list[str] | None, typer.Option(help="Who wrote this entry. Default: the curator.")
    ] = None,
    intended_use: Annotated[str | None, typer.Option(help="Default: its purpose.")] = None,
    sector: Annotated[str | None, typer.Option(help="Such as Healthcare or Government.")] = None,
    published: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="Default: the day of its charge.")
    ] = None,
    out: Annotated[Path | None, _file("Default: standard output.")] = None,
    source: FromOption = None,
    ledger: LedgerOption = None,
) -> None:
    """Describe a release for the OpenDP deployments registry, in YAML."""
    from dprelease.report import audit as report

    _check_outputs([out], [source], ledger)
    content = report.registry_entry(
        _evidence(source, ledger, None),
        entry,
        curator=curator,
        region=region,
        authors=author or (),
        curator_type=curator_type,
        intended_use=intended_use,
        sector=sector,
        published=published,
    ).encode()
    if out:
        write_whole(out, content)
    else:
        print_bytes(content)


def _warn_if_revealing(history: list[dict[str, Any]]) -> None:
    if telling := revealing_updates(history):
        say(f"Warning: unsafe to hand on: {all_numbers(telling)}. {WHY_REVEALING}")


def _is_export(name: str, ledger: str | None) -> bool:
    """Whether NAME is a file, and no data set's name, as in `audit --verify export.json`."""
    if not os.path.isfile(name):
        return False
    location = ledger_location(ledger)
    has_ledger = "://" in location or os.path.exists(location)
    return not has_ledger or name not in open_ledger(ledger).datasets()


def _evidence(source: Path | None, ledger: str | None, head: str | None) -> Evidence:
    return Evidence.load(source, head=head) if source else open_ledger(ledger).evidence(head=head)


def _check_outputs(
    outputs: list[Path | None], inputs: list[Path | None], ledger: str | None
) -> None:
    if any(outputs):
        with suppress(Error):  # an export needs no ledger, but one that is here knows its files
            open_ledger(ledger)
    for path in filter(None, inputs):
        note_input(path)
    for path in filter(None, outputs):
        check_target(path)
    check_distinct(outputs)


def _print_history(history: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(history)
    else:
        header = ("entry", "when", "who", "data set", "what", "epsilon", "delta", "name", "purpose")
        print_table(header, map(_row, history))
        for line in unfinished_lines(unfinished_in(history)):
            say(line)


def _row(entry: dict[str, Any]) -> list[object]:
    cost = entry["cost"] if entry["kind"] == "charge" else {}
    amounts = [f"{cost[key]:g}" if cost.get(key) else "" for key in ("epsilon", "delta")]
    if cost and cost["epsilon"] is None:
        amounts[0] = f"rho {cost['rho']:g}"
    stamp = [entry[key] for key in ("number", "when", "who", "dataset")]
    return [*stamp, what(entry), *amounts, entry.get("name") or "", entry.get("purpose") or ""]
