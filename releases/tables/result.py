"""A released set of tables, and the files that it is saved as."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from dprelease import formats
from dprelease.errors import InputError
from dprelease.files import check_target, write_whole
from dprelease.release import Release
from dprelease.releases.common.folders import is_folder
from dprelease.releases.tables.layout import Layout

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECORD = "record.json"
MOST_CELLS_DIGESTED = 100_000  # more would slow a release that is never saved as a workbook
_FIGURES = 4  # count, estimate, low and high


def _workbook(release: "TableSet") -> bytes:
    from dprelease.releases.tables.workbook import workbook

    return workbook(release)


class TableSet(Release, family="tables"):
    """`tables` has each table by its name. `table` has them all, one under another."""

    weighted = True
    formats: ClassVar[dict[str, Callable[[Any], bytes]]] = Release.formats | {".xlsx": _workbook}

    @cached_property
    def layouts(self) -> list[Layout]:
        listed = [dict(table) for table in self.record["parameters"]["spec"]["tables"]]
        return [Layout.of(table.pop("name"), table, self.schema) for table in listed]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each has its `by` columns, `count`, `estimate`, `low` and `high`."""
        if self.order is not None:
            raise InputError("A dry run has no tables.")
        ends = np.cumsum([layout.size for layout in self.layouts])[:-1]
        figures = [
            np.split(part.to_numpy(), ends) for _, part in self.table.iloc[:, -_FIGURES:].items()
        ]
        return {
            layout.name: layout.frame(*parts)
            for layout, *parts in zip(self.layouts, *figures, strict=True)
        }

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    @property
    def title(self) -> str:
        return str(
            self.record["parameters"]["spec"].get("title", f"Tables of {self.record['dataset']}")
        )

    @classmethod
    def check_output(cls, path: Path) -> None:
        if not is_folder(path):
            if path.suffix.lower() not in cls.formats:
                raise InputError(f"{path} must be a folder, or end in: {', '.join(cls.formats)}.")
            super().check_output(path)
        elif path.is_dir():
            check_target(path / RECORD)
        elif os.path.lexists(path):
            raise InputError(f"{path} is a file. Name a folder, or a workbook that ends in .xlsx.")
        else:
            check_target(path)

    def digests(self) -> dict[str, str]:
        from dprelease.releases.tables.sheets import sheets

        if len(self.table) > MOST_CELLS_DIGESTED:
            return {}
        cells = formats.cells_of({sheet.name: sheet.values() for sheet in sheets(self)})
        return {"the workbook": hashlib.sha256(formats.to_csv(cells)).hexdigest()}

    def targets(self, path: Path) -> list[Path]:
        return targets_of(self.layouts, path)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a workbook, one long CSV or Parquet file, or a folder of `TABLE.csv` files."""
        path = Path(path)
        if self.order is not None or not is_folder(path):
            super().save(path)
            return
        self.check_output(path)
        path.mkdir(exist_ok=True)
        for target in self.targets(path):
            check_target(target)
        record = json.dumps(self.record, indent=2, ensure_ascii=False) + "\n"
        write_whole(path / RECORD, record.encode())
        for target, table in zip(self.targets(path), self.tables.values(), strict=True):
            write_whole(target, formats.to_csv(table))

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.tables.plot import draw_tables

        draw_tables(figure, self)


def targets_of(layouts: Sequence[Layout], path: Path) -> list[Path]:
    """The files that saving these tables to `path` would write, if they fit there."""
    if is_folder(path):
        return [path / f"{layout.name}.csv" for layout in layouts]
    if path.suffix.lower() == ".xlsx":
        from dprelease.releases.tables.sheets import check_fit

        check_fit(layouts)
    return [path]


def stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """`table`, every column that any table is by, and the four figures."""
    labels, figures = [], []
    for table in tables.values():
        first = list(table.columns).index("count")
        figures.append(table.iloc[:, first : first + _FIGURES])
        part = table.drop(columns=figures[-1].columns)
        labels.append(part.astype({n: "Int64" for n in part if part[n].dtype.kind == "i"}))
    whole = pd.concat(labels, ignore_index=True)

    def unused(name: str) -> str:
        return unused(f"{name}_") if name in whole else name

    names = pd.Series(np.repeat(list(tables), [len(t) for t in tables.values()]), dtype="string")
    whole.insert(0, unused("table"), names)
    for number, name in enumerate(("count", "estimate", "low", "high")):
        whole[unused(name)] = np.concatenate([each.iloc[:, number] for each in figures])
    return whole
