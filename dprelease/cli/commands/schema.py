"""`schema`."""

from pathlib import Path
from typing import Annotated

import typer

from dprelease.cli.app import DATA, app
from dprelease.cli.console import print_bytes, say
from dprelease.errors import InputError
from dprelease.files import check_target, write_whole

SCHEMA_SUFFIXES = (".yaml", ".yml", ".json", ".jsonld", ".json-ld")
CONFIRM = (
    "`init` refuses it until you have made sure that they are public, and either changed each "
    "`from_data` to `confirmed` or given --confirm-public."
)


@app.command(rich_help_panel=DATA)
def schema(
    data: Annotated[
        str,
        typer.Argument(help="Any data that `init` takes, or another tool's YAML or JSON schema."),
    ],
    unit: Annotated[
        str | None,
        typer.Option(metavar="row|COLUMN", help="One row each, or the column that names a person."),
    ] = None,
    max_rows: Annotated[int | None, typer.Option(help="The most rows that one unit keeps.")] = None,
    format: Annotated[
        str | None,
        typer.Option(help="Import as smartnoise, frictionless or csvw. Default: by its keys."),
    ] = None,
    table: Annotated[str | None, typer.Option(help="One table or sheet, of several.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new file. Default: standard output.")] = None,
) -> None:
    """Draft a schema from the data, or from another tool's schema, for the curator to review."""
    if out is not None:
        check_target(out)
        if out.exists():
            raise InputError(f"{out} exists, and may have been edited. Name a new file.")
    if format or Path(data).suffix.lower() in SCHEMA_SUFFIXES:
        from dprelease.importing import import_schema

        imported = import_schema(data, format=format, table=table, unit=unit, max_rows=max_rows)
        draft = imported.to_yaml()
        warning = f"This draft's bounds and values may have come from the data. {CONFIRM}"
        remarks = [f"Imported {imported.origin}.", *(f"- {n}" for n in imported.notes), warning]
    else:
        from dprelease.reading import draft_schema

        draft = draft_schema(data, unit=unit, max_rows=max_rows, table=table)
        remarks = [f"PRIVATE: this draft's bounds and values come from the data. {CONFIRM}"]
    if out is None:
        print_bytes(draft.encode())
    else:
        write_whole(out, draft.encode(), private=True)
    say("\n".join(remarks))
