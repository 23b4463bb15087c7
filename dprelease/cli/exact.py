"""What the commands that work on exact rows, outside the guarantee, share."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dprelease.cli.app import ledger_location, open_ledger
from dprelease.cli.console import print_bytes
from dprelease.errors import InputError
from dprelease.files import check_target, note_input, write_whole

if TYPE_CHECKING:
    import pandas as pd

    from dprelease.dataset import Dataset

DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A data set's name, or a table or ARFF file.")
]
QuasiOption = Annotated[
    list[str], typer.Option(metavar="COLS", help="The columns that an attacker could know.")
]
SensitiveOption = Annotated[
    list[str] | None, typer.Option(metavar="COLS", help="The columns that l and t are about.")
]
CategoricalOption = Annotated[
    list[str] | None, typer.Option(metavar="COLS", help="Columns whose numbers are only codes.")
]
WhereOption = Annotated[
    str | None, typer.Option(metavar="PREDICATE", help="Only these rows of a data set, in SQL.")
]
TableOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write here: CSV, Parquet or xlsx.")
]


class Input:
    """DATA as a registered data set or else a file, and the ledger if there is one."""

    def __init__(self, text: str, where: str | None, location: str | None) -> None:
        place = ledger_location(location)
        optional = place == "dprelease.db" and not location and not os.path.exists(place)
        self.ledger = None if optional else open_ledger(location)
        known = self.ledger.datasets() if self.ledger else []
        self.data: Dataset | Path
        if self.ledger and text in known:
            whole = self.ledger.dataset(text)
            self.data = whole if where is None else whole.where(where)
        elif not os.path.exists(text):
            raise InputError(
                f"{text!r} is neither a file nor a registered data set. "
                f"Registered: {', '.join(known) or 'none'}."
            )
        elif where is not None:
            raise InputError("--where needs a schema. Register the file, and give its name.")
        else:
            self.data = note_input(Path(text))

    def check_output(self, path: Path | None, formats: Collection[str]) -> None:
        """Refuse it before any work."""
        if path:
            check_target(path, formats)


def write_table(table: "pd.DataFrame", path: Path | None) -> None:
    """The rows are exact, so a file is readable by its owner alone until they decide otherwise."""
    from dprelease.formats import to_excel, to_parquet
    from dprelease.report.pages import spreadsheet_csv

    writer = {".parquet": to_parquet, ".xlsx": to_excel}.get(path.suffix.lower() if path else "")
    content = writer(table) if writer else spreadsheet_csv(table).encode()
    if path:
        write_whole(path, content, private=True)
    else:
        print_bytes(content)
