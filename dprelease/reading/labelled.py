"""Stata, SPSS and SAS files, whose variables have labels and codes for a missing answer."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.errors import InputError, SourceUnavailable
from dprelease.reading.cells import cell_text, loosely, plain
from dprelease.reading.source import BATCH_CELLS, Source, Variable, numbered
from dprelease.schema import fold, times

_READERS = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".xpt": "xport"}
_MOST_LISTED = 20  # codes of a declared range
_SECOND = 10**6
# The formats that mark a number as a time, with its step. pyreadstat knows only some of them.
_STATA = {r"%-?t?d.*": times.DAY, r"%-?t[cC].*": 1000}
_STATA_PERIODS = {"h": 2, "q": 4, "m": 12, "w": 52}  # in a year
_SPSS = {r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": _SECOND}
_SAS = {
    r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY)|NLDATM|(E|B|IS)8601D[TNZX])[\d.]*": _SECOND,
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JULIAN"
    r"|NLDATE|EURDFD[DE]|(E|B|IS)8601DA)[\d.]*": times.DAY,
}

Floats = NDArray[np.float64]


def open_labelled(path: Path, listed: Mapping[str, Collection[str]], decimal: str | None) -> Source:
    """`listed` has the schema's categories, by each column's folded name."""
    read = _reader(path)
    described = read(metadataonly=True)[1]
    variables = [_Variable.of(name, described, path) for name in described.column_names]

    def blocks(columns: list[int]) -> Iterator[list[pa.Array]]:
        wanted = [variables[column] for column in columns]
        size = max(1, 2 * BATCH_CELLS // len(wanted))  # large, since each call starts at the top
        for start in count(0, size):
            cells = read(usecols=[v.name for v in wanted], row_offset=start, row_limit=size)[0]
            yield [v.cells(cells[v.name], listed.get(fold(v.name), ()), decimal) for v in wanted]
            if len(cells[wanted[0].name]) < size:
                return

    return Source(
        str(path),
        [variable.name for variable in variables],
        lambda columns: numbered(blocks(columns)),
        variables={variable.name: variable.described() for variable in variables},
    )


def _reader(path: Path) -> Callable[..., Any]:
    try:
        import pyreadstat
    except ImportError:
        raise SourceUnavailable(f"To read {path}: pip install 'dprelease[stats]'") from None
    kind = _READERS.get(path.suffix.lower(), "sas7bdat")
    options: dict[str, Any] = {"output_format": "dict", "disable_datetime_conversion": True}
    if kind not in ("por", "xport"):  # in those, every missing value comes as a gap
        options["user_missing"] = True

    def read(**more: Any) -> Any:
        try:
            cells, described = getattr(pyreadstat, f"read_{kind}")(path, **options, **more)
            catalogs = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
            if kind == "sas7bdat" and (catalog := next(filter(Path.is_file, catalogs), None)):
                described.value_labels = pyreadstat.read_sas7bcat(catalog)[1].value_labels
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise InputError(f"Cannot read {path}: {error}") from None
        return cells, described

    return read


@dataclass(frozen=True)
class _Variable:
    name: str
    label: str | None
    storage: str
    labels: dict[Any, str]  # by code
    ranges: list[tuple[Any, Any]]  # the codes that SPSS declares missing
    to_time: Callable[[Floats], Floats] | None  # as microseconds since 1970

    @classmethod
    def of(cls, name: str, described: Any, path: Path) -> "_Variable":
        storage = described.readstat_variable_types[name]
        shown = "" if storage == "string" else described.original_variable_types[name] or ""
        return cls(
            name,
            described.column_names_to_labels.get(name),
            storage,
            described.value_labels.get(described.variable_to_label.get(name), {}),
            [(ends["lo"], ends["hi"]) for ends in described.missing_ranges.get(name, ())],
            _clock(path.suffix.lower(), shown),
        )

    def described(self) -> Variable:
        missing, remark = [code for code in self.labels if self._is_missing(code)], ""
        for low, high in self.ranges:
            if low == high or (high - low < _MOST_LISTED and low == int(low)):
                missing += [low] if low == high else range(int(low), int(high) + 1)
            else:
                remark = f"The file declares {low:g} to {high:g} missing, so those are empty too."
        codes = {self._text(c): text for c, text in self.labels.items() if not self._is_missing(c)}
        if self.to_time:
            return Variable(self.label)
        return Variable(self.label, codes, tuple(dict.fromkeys(map(self._text, missing))), remark)

    def cells(self, values: list[Any], listed: Collection[str], decimal: str | None) -> pa.Array:
        """A missing code is a gap, unless the schema lists it or its label as a category."""
        if self.storage == "string" or (listed and not self.to_time):
            known = set(map(loosely, listed))
            spelled = {code: self._spelled(code, known, decimal) for code in set(values)}
            return pa.array([spelled[code] for code in values], pa.string())
        numbers = np.array([None if type(v) is str else v for v in values], dtype=np.float64)
        for low, high in self.ranges:
            numbers[(low <= numbers) & (numbers <= high)] = np.nan
        gaps = np.isnan(numbers)
        if self.to_time:
            counted = self.to_time(np.where(gaps, 0, numbers).clip(-1e15, 1e15))
            instants = counted.clip(*times.calendar()).astype(np.int64)
            return pa.array(instants, pa.timestamp("us"), mask=gaps)
        if self.storage.startswith("int"):
            return pa.array(np.where(gaps, 0, numbers).astype(np.int64), mask=gaps)
        return pa.array(numbers.astype("f4" if self.storage == "float" else "f8"), mask=gaps)

    def _spelled(self, code: Any, known: set[str], decimal: str | None) -> str:
        text = self._text(code, decimal)
        for spelling in (text, self.labels.get(code, "")):
            if loosely(spelling) in known:
                return spelling
        return "" if self._is_missing(code) else text

    def _is_missing(self, code: Any) -> bool:
        """Stata's .a to .z, and the like in SAS, come as letters among the numbers."""
        if code is None or isinstance(code, str) != (self.storage == "string"):
            return True
        return any(low <= code <= high for low, high in self.ranges)

    def _text(self, code: Any, decimal: str | None = None) -> str:
        if isinstance(code, str):
            return code if self.storage == "string" else f".{code}"
        if self.storage == "float" and code is not None:
            code = plain(pa.array([code], pa.float32()))[0].as_py()
        return cell_text(code, decimal)


def _clock(suffix: str, shown: str) -> Callable[[Floats], Floats] | None:
    if suffix == ".dta" and (period := re.fullmatch(r"%-?t([hqmw]).*", shown)):
        return partial(_period_starts, _STATA_PERIODS[period[1]])
    spss = suffix in (".sav", ".zsav", ".por")
    origin = np.datetime64("1582-10-14" if spss else "1960-01-01", "us").astype(np.int64)
    for pattern, step in (_SPSS if spss else _STATA if suffix == ".dta" else _SAS).items():
        if re.fullmatch(pattern, shown):
            return partial(_instants, int(origin), step)
    return None


def _instants(origin: int, step: int, counts: Floats) -> Floats:
    """To the millisecond, which is all that a double of seconds since 1582 is sure to hold."""
    return np.asarray((np.rint(counts * (step / 1000)) + origin // 1000) * 1000)


def _period_starts(in_a_year: int, counts: Floats) -> Floats:
    years, periods = np.divmod(counts.clip(-1e6, 1e6).astype(np.int64), in_a_year)
    months, days = (0, 7 * periods) if in_a_year == 52 else (periods * 12 // in_a_year, 0)
    starts = (12 * (years - 10) + months).astype("datetime64[M]").astype("datetime64[D]") + days
    return np.asarray(starts.astype(np.int64) * float(times.DAY))
