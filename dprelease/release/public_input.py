"""An input that the guarantee takes to be public, as the ledger describes it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class PublicInput:
    """Get one from `Dataset.public_input`, which refuses private rows."""

    role: str  # such as "joined table"
    name: str | None
    file: str | None  # without its folder; None for a DataFrame
    rows: int | None  # None for a file that is not a table
    columns: tuple[str, ...]
    sha256: str  # of a table's cells, whatever their order and format; otherwise of the bytes
    lists_units: bool = False  # it is matched to the unit's column, so it is a list of people
    source: Any = field(default=None, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        described = {key: value for key, value in vars(self).items() if key != "source"}
        return described | {"columns": list(self.columns)}
