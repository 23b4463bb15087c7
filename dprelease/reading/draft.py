"""Drafting a schema from the data. What it reads is private until the curator says otherwise."""

import math
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from textwrap import indent
from typing import Any
from zoneinfo import available_timezones

import yaml

from dprelease.errors import InputError
from dprelease.reading.cells import loosely
from dprelease.reading.draft_links import Proposal, propose, several_tables
from dprelease.reading.formats import explaining_failures, is_path, open_table, settled
from dprelease.reading.linked import holds_tables
from dprelease.reading.paths import WORKBOOKS
from dprelease.reading.source import Source, Variable, is_like_data
from dprelease.reading.survey import MAX_CATEGORIES, Reading, Survey
from dprelease.reading.timestamps import zone_of
from dprelease.schema import fold, times
from dprelease.schema.schema import FileOptions
from dprelease.schema.unit import MAX_ROWS_LIMIT

_PREAMBLE = """\
# A draft. Everything in a schema is treated as public, but these types, bounds and values were
# read from the private data. Replace them with what is known without it (a code book, a form),
# then change each `from_data` to `confirmed`. Delete the columns that you will not publish from.
"""
_UNIT_CHOICE = """\
# Say what is protected, by keeping one of these:
# unit: row                            # each person has one row
# unit: {column: NAME}                 # a person has many rows; each release bounds them
# unit: {column: NAME, max_rows: 5}    # a person has many rows, of which at most 5 are kept
"""
_LINKS = """\
# The unit, keys and parents are guesses from names and values. Check that one value of the unit's
# column is one whole person, in every table.
"""
_BLANK = """\
  # Some rows hold nothing. They count as people who gave no answer if every column is `nullable`.
  # If they are only padding, delete them from the data.
"""
_NO_HEADER = """\
  # These names look like the cells of a row. If the data has no header, give it one and draft
  # again: a schema's names are published.
"""
_UNTIED = """\
  # Nothing ties these to the unit, so they are left out. Give one a `parent` if it is about people.
  # Mark it `public` only if it is already published.
"""
_LABELS_LEFT_OUT = "Its value labels are left out: they seem made from the data, and may be names."


def draft_schema(
    source: Any, *, unit: str | None = None, max_rows: int | None = None, table: str | None = None
) -> str:
    """A schema in YAML, with every column marked `from_data: unconfirmed`.

    `unit` is "row" or the column that identifies a person, who keeps at most `max_rows` rows.
    Several tables that refer to each other are drafted as linked, unless `table` picks one.
    """
    if max_rows is not None and not 1 <= max_rows <= MAX_ROWS_LIMIT:
        raise InputError(f"The row limit must be from 1 to {MAX_ROWS_LIMIT:,}.")
    identifier = [unit] if unit and fold(unit) != "row" else []
    source = settled(source)
    is_book = is_path(source) and str(source).lower().endswith(WORKBOOKS)
    with explaining_failures(source):
        if table and not holds_tables(source):
            raise InputError("--table chooses from a schema to import, a workbook or a database.")
        tables = {} if table or (unit and not identifier) else several_tables(source)
        if tables and (links := propose(tables, unit)) and (len(links.parents) > 1 or not is_book):
            unit_lines = _unit_lines(links.unit, [links.unit], max_rows)
            return _PREAMBLE + _LINKS + unit_lines + _table_lines(tables, links)
        if tables and not is_book:
            raise InputError(
                f"No column seems to tie the tables {', '.join(tables)} together. Name the column "
                "that identifies a person with --unit, or draft one table."
            )
        file = {("sheet" if is_book else "table"): table} if table else {}
        empty_rows: dict[str, Any] = {"skip_empty": bool(identifier), "count_empty": not identifier}
        opened = open_table(source, identifier, FileOptions.model_validate(file), **empty_rows)
        columns = [opened.names[number] for number in opened.find(identifier)]
        if not (lines := _column_lines(opened, columns, file)):
            raise InputError(f"{opened.label} has no named column to describe.")
    return _PREAMBLE + _unit_lines(unit, columns, max_rows) + lines


def _table_lines(tables: dict[str, Source], links: Proposal) -> str:
    lines = ["tables:\n"]
    for name, parent in links.parents.items():
        key, entry = links.keys.get(name), ""
        if key:
            entry += _yaml_block({"key": key})
        if parent and parent.orphans:
            entry += "# Some values here are not in the parent. `init` needs them all.\n"
        if parent:
            entry += _yaml({"parent": {"table": parent.parent, "by": parent.by}})
        entry += _column_lines(tables[name], [key or "", parent.by if parent else links.unit], {})
        heading = _yaml_block({name: None}).removesuffix(" null\n")
        lines.append(indent(f"{heading}\n{indent(entry, '  ')}", "  "))
    untied = [name for name in tables if name not in links.parents]
    lines += [_UNTIED] * bool(untied)
    lines += [indent(_yaml({name: {"public": True}}), "  # ") for name in untied]
    return "".join(lines)


def _column_lines(table: Source, left_out: list[str], file: dict[str, str]) -> str:
    """`file` and `columns`, or nothing if there is no column to describe."""
    names = [name for name in table.names if name and fold(name) not in map(fold, left_out)]
    if not names:
        return ""
    surveys = [Survey.start(table.separator) for _ in names]
    blank = 0
    for batch in table.batches(table.find(names)):
        blank += 0 if batch.blank is None else int(batch.blank.sum())
        for survey, cells in zip(surveys, batch.cells, strict=True):
            survey.add(cells)
    lines = [*_file_lines(surveys, file), "columns:\n"]
    lines += [_BLANK] * bool(blank) + [_NO_HEADER] * is_like_data(table.names, ())
    for name, survey in zip(names, surveys, strict=True):
        spec, advice = _describe(survey)
        if variable := table.variables.get(name):
            if _names_people(variable, survey):
                variable = replace(variable, codes={}, remark=_LABELS_LEFT_OUT)
            spec, advice = _with_code_book(spec, survey, variable), advice or variable.remark
        lines.append(f"  # {advice}\n" if advice else "")
        lines.append(indent(_yaml({name: spec | {"from_data": "unconfirmed"}}), "  "))
    return "".join(lines)


def _yaml_block(mapping: dict[str, Any]) -> str:
    return yaml.safe_dump(mapping, allow_unicode=True)


def _yaml(mapping: dict[str, Any]) -> str:
    return yaml.safe_dump(
        mapping, sort_keys=False, default_flow_style=None, allow_unicode=True, width=96
    )


def _unit_lines(unit: str | None, column: list[str], max_rows: int | None) -> str:
    if column and max_rows is None:
        advice = (
            "# With no `max_rows` here, each release pays to find how many rows a unit keeps.\n"
        )
        return advice + _yaml({"unit": {"column": column[0]}})
    if column:
        return _yaml({"unit": {"column": column[0], "max_rows": max_rows}})
    if max_rows not in (None, 1):
        return _yaml({"unit": {"max_rows": max_rows}})
    return "unit: row\n" if unit else _UNIT_CHOICE


def _file_lines(surveys: list[Survey], file: dict[str, str]) -> list[str]:
    """`file`, with `decimal` if some column is unclear without it."""
    marks = [
        {r.reader.style.decimal for r in survey.readings if r.reader.column.type == "float"}
        for survey in surveys
    ]
    if any(s.readings and s.readings[0].reader.style.percent for s in surveys):
        file = file | {"percent": "100"}
    lines = [_yaml({"file": file})] if file else []
    if all(None in fitting for fitting in marks if fitting):
        return lines
    common = set.intersection(*filter(None, marks))
    if len(common) == 1:
        return [_yaml({"file": file | {"decimal": common.pop()}})]
    return [
        *lines,
        '# Some numbers are unclear. Say which mark is decimal:\n# file: {decimal: "."}\n',
    ]


def _describe(survey: Survey) -> tuple[dict[str, Any], str]:
    """A column's entry, and any advice to go above it."""
    readings = [reading for reading in survey.readings if reading.low is not None]
    if not readings:
        return _describe_text(survey), ""
    reading, advice = readings[0], ""
    spec: dict[str, Any]
    column = reading.reader.column
    if column.temporal:
        zone, advice = _zone(survey)
        spec = _describe_times(reading) | zone
        if spec["min"].year == 1 or spec["max"].year == 9999:
            advice = "If the year 1 or 9999 stands for no date, list that date under `missing`."
        if column.format and len(readings) > 1:
            formats = " or ".join(f'"{getattr(r.reader.column, "format", "")}"' for r in readings)
            advice = f"Day or month first? Add `format:` {formats}, and check the bounds."
        elif column.format:
            spec["format"] = column.format
    else:
        low, high = _rounded_out(reading.low, reading.high)
        spec = {"type": column.type, "min": low, "max": high}
    if survey.marks:
        spec["missing"] = sorted(survey.marks)
    return spec | ({"nullable": True} if reading.gaps or survey.marks else {}), advice


def _describe_text(survey: Survey) -> dict[str, Any]:
    values = sorted(survey.spellings.values(), key=fold)
    listed = values and not _too_many_to_list(len(values), survey)
    spec = {"type": "category", "values": values} if listed else {"type": "text"}
    return spec | ({"nullable": True} if survey.gaps else {})


def _too_many_to_list(values: int, survey: Survey) -> bool:
    """So many values may identify people."""
    return values > min(MAX_CATEGORIES, max(20, survey.rows // 2))


def _names_people(variable: Variable, survey: Survey) -> bool:
    """Stata's `encode`, R's factors and pandas label codes with a column's own texts, sorted."""
    labels = [label for label in variable.codes.values() if label]
    alphabetical = labels in (sorted(labels), sorted(labels, key=fold))
    return alphabetical and _too_many_to_list(len(labels), survey)


def _describe_times(reading: Reading) -> dict[str, Any]:
    """Whole months, so that no row's own time is a bound."""
    month = times.Period(1, "month")
    first = times.wall_clock(month.start(reading.low))
    last = times.wall_clock(month.edges(reading.high, reading.high)[-1] - 1)
    kind = "date" if reading.whole_days else "datetime"
    return {"type": kind, "min": first.date(), "max": last.date()}


def _zone(survey: Survey) -> tuple[dict[str, str], str]:
    """The column's `timezone`, and advice if that is a guess."""
    if survey.zone in available_timezones():
        return {"timezone": survey.zone}, ""
    if not survey.offsets:
        return {}, ""
    if zone := zone_of(survey.offsets.values()):
        return {"timezone": zone}, "This `timezone` fits the offsets in the data. Put in your own."
    return {}, "No one time zone fits these offsets. Days are UTC's, or give a `timezone`."


def _with_code_book(spec: dict[str, Any], survey: Survey, variable: Variable) -> dict[str, Any]:
    """A variable is a category if the file lists every value that it has."""
    codes = {loosely(code): code for code in variable.codes if code.strip()}
    if codes and survey.spellings.keys() <= codes.keys():
        spec = {"type": "category", "values": list(codes.values())}
        spec |= {"nullable": True} if survey.gaps else {}
    elif spec["type"] == "category":
        spec["values"] = list((survey.spellings | codes).values())
    labels = {code: variable.codes[code] for code in codes.values() if variable.codes[code]}
    if variable.missing:
        spec |= {"missing": [*spec.get("missing", ()), *variable.missing], "nullable": True}
    return spec | {key: v for key, v in (("label", variable.label), ("labels", labels)) if v}


def _rounded_out(low: float, high: float) -> tuple[float, float]:
    """Bounds on round numbers, so that they rarely repeat one row's value."""
    if isinstance(low, int) and high - low <= 20:
        return low, high
    if max(-low, high) > 1e18:  # rounding could leave the type's range
        return low, high
    width = high - low or abs(high) or 1
    step = Decimal(10) ** math.floor(math.log10(width) - 0.5)
    bounds = [
        (Decimal(repr(value)) / step).to_integral_value(rounding) * step
        for value, rounding in ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    ]
    first, last = (int(b) if b == int(b) else float(b) for b in bounds)
    return first, last
