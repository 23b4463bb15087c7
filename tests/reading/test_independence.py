"""One more row never changes how the others are read. At most, the file is refused."""

import csv
import gzip
import io
import re
import sqlite3
import warnings
from collections import Counter
from contextlib import closing

import networkx as nx
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from dprelease.errors import InputError
from dprelease.reading.quoting import Dialect
from tests.reading.rows import read

TEXT = {"type": "text", "nullable": True}
NAMES = ["id", "smoker", "notes"]
SMOKER = {"smoker": {"type": "category", "values": ["yes", "no"], "other": "?", "nullable": True}}
ALL_TEXT = dict.fromkeys(NAMES, TEXT)
TYPED = {"id": {"type": "integer"}, **SMOKER, "notes": TEXT}
HEADERLESS = {"header": NAMES}

# fmt: off
PIECES = ['"', '"', '""', ",", ";", "\t", "|", " ", "#", "# ", "\0", "\ufeff", "\x1c", "\u2028",
          "'", "sep=", "smoker", "id", "notes", "7", "7.0", "no", "a", "é", "NA", "-1", '"Big Jim',
          '5ft 11"', "teacher, retired", "a;smoker;b;c", "\\"]
# fmt: on
one_line = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
any_cell = st.lists(st.sampled_from([*PIECES, "\n", "\r\n"]), max_size=4).map("".join)
plain = st.tuples(st.sampled_from("123"), st.sampled_from(["yes", "no"]), st.sampled_from("xy"))


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def rows_or_refusal(source, columns, unit="row", **more):
    try:
        return Counter(read(source, columns, unit, **more))
    except InputError:
        return None


def assert_others_unmoved(before, after, most=1):
    if before is not None and after is not None:
        assert not before - after
        assert (after - before).total() <= most


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def saved(folder, lines, name="data.csv", end="\n"):
    content = "".join(line + end for line in lines).encode()
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


def quoted(cells, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def flat(row):
    return re.sub("[\r\n]", "", row)


@st.composite
def delimited_files(draw):
    separator = draw(st.sampled_from(",;\t| "))
    ending_oddly = st.tuples(st.just("4"), st.just("no"), one_line)
    line = st.one_of(
        plain.map(separator.join),
        ending_oddly.map(separator.join),
        st.lists(one_line, min_size=1, max_size=3).map(separator.join),
        st.tuples(any_cell, any_cell, any_cell).map(lambda cells: quoted(cells, separator)),
    )
    rows = draw(st.lists(plain.map(separator.join), max_size=3)) + draw(st.lists(line, max_size=2))
    return separator, draw(st.permutations(rows)), draw(line), draw(st.integers(0, len(rows)))


@seeded(150)
@given(
    delimited_files(),
    st.sampled_from([SMOKER, ALL_TEXT, TYPED]),
    st.sampled_from(["header", "title", "none", "comment"]),
    st.sampled_from([None, None, None, "strict", "none"]),
    st.sampled_from([("data.csv", "\n"), ("data.csv.gz", "\r\n")]),
)
@example((",", ["1,no,x", '2,no,5ft 11"'], '3,no,"Big', 0), TYPED, "header", None, ("a.csv", "\n"))
@example((",", ["1,no,x", '11"'], '3,no,"Big', 1), ALL_TEXT, "header", None, ("a.csv", "\n"))
@example((",", ['11",no,x'], '"Big', 0), ALL_TEXT, "header", None, ("a.csv", "\n"))
@example((",", ['1,no,",x"'], '3,no,"Big', 0), ALL_TEXT, "header", None, ("a.csv", "\n"))
@example((",", ["\ufeff1,no,x"], "2,no,x", 0), ALL_TEXT, "none", None, ("a.csv", "\n"))
@example((" ", ["1 no x"], "2 no a,smoker", 0), SMOKER, "header", None, ("a.csv", "\n"))
@example(("\t", ["#1\tno\tx"], "2,no,x", 1), ALL_TEXT, "none", None, ("a.csv", "\n"))
def test_delimited_files(folder, file, columns, top, quotes, way):
    separator, rows, extra, place = file
    if quotes == "none":
        extra = flat(extra)  # or it would be several rows
    # A row that leaves a quote open is only ever the added one, or that could land inside a cell.
    assume(
        all(
            len(list(Dialect(separator).reader([row, "x"], strict=False))) == 2
            for row in map(flat, rows)
        )
    )
    header = separator.join(NAMES)
    above = {"header": [header], "title": ["Survey", header], "none": [], "comment": ["# note"]}
    options = {"quotes": quotes} | (HEADERLESS if top in ("none", "comment") else {})
    before, after = (
        rows_or_refusal(saved(folder, above[top] + body, *way), columns, file=options)
        for body in (rows, [*rows[:place], extra, *rows[place:]])
    )
    # Under another separator than its own, a cell that spans lines is several rows.
    assert_others_unmoved(before, after, most=len(extra.splitlines()) or 1)


@seeded(20)
@given(st.sampled_from(["items", "fimi", "spmf"]), st.lists(one_line, max_size=3), one_line)
@example("items", ["a,b", 'c,nail 5"'], '"Big Jim')
def test_one_unit_to_a_line(folder, layout, lines, extra):
    terms = {"item": TEXT}, {"column": "basket", "max_rows": 2}
    before, after = (
        rows_or_refusal(saved(folder, body), *terms, file={"layout": layout})
        for body in (["a b,c d,e", *lines], [extra, "a b,c d,e", *lines])
    )
    assert_others_unmoved(before, after, most=2)


def as_frame(folder, rows):
    return pd.DataFrame(rows, columns=NAMES, dtype=object)


def as_arrow(folder, rows):
    return pa.table({name: [row[n] for row in rows] for n, name in enumerate(NAMES)})


def as_parquet(folder, rows):
    pq.write_table(as_arrow(folder, rows), folder / "data.parquet")
    return folder / "data.parquet"


def as_parts(folder, rows):
    parts = folder / f"parts{len(list(folder.iterdir()))}"
    pq.write_to_dataset(as_arrow(folder, rows), parts, partition_cols=["notes"])
    return parts


def as_delta(folder, rows):
    table = folder / f"delta{len(list(folder.iterdir()))}"
    pytest.importorskip("deltalake").write_deltalake(table, as_arrow(folder, rows))
    return table


def as_database(folder, rows):
    with closing(sqlite3.connect(folder / "data.sqlite")) as connection:
        as_frame(folder, rows).to_sql("people", connection, index=False, if_exists="replace")
    return folder / "data.sqlite"


def in_xml(cell):
    return re.sub("[\0\x1c]", "", cell)


def as_workbook(folder, rows):
    book = openpyxl.Workbook()
    for row in (NAMES, *rows):
        book.active.append(list(map(in_xml, row)))
    book.save(folder / "data.xlsx")
    return folder / "data.xlsx"


def as_graphml(folder, rows):
    graph = nx.DiGraph()
    for number, row in enumerate(rows):
        graph.add_edge(number, -1, **dict(zip(NAMES, map(in_xml, row), strict=True)))
    nx.write_graphml(graph, folder / "data.graphml")
    return folder / "data.graphml"


FORMATS = as_frame, as_arrow, as_parquet, as_parts, as_delta, as_database, as_workbook, as_graphml


@pytest.mark.parametrize("form", FORMATS)
@seeded(8)
@given(st.lists(plain, min_size=2, max_size=5), st.tuples(any_cell, any_cell, any_cell), st.data())
def test_other_formats_with_units(folder, form, rows, extra, data):
    """The row is a new person's, whose identifier starts like another's."""
    extra = (f"{rows[0][0]}{extra[0]}z", *extra[1:])
    place = data.draw(st.integers(0, len(rows)))
    terms = {**SMOKER, "notes": TEXT}, {"column": "id", "max_rows": 1}
    before = Counter(read(form(folder, rows), *terms))
    after = rows_or_refusal(form(folder, [*rows[:place], extra, *rows[place:]]), *terms)
    assert_others_unmoved(before, after)


ROWS = [f"{number},no,x" for number in range(50)]
TABS = [row.replace(",", "\t") for row in ROWS]


def count(folder, lines, columns=TYPED, **options):
    found = read(saved(folder, lines), columns, file=options)
    return sum("no" in row for row in found)


@pytest.mark.parametrize("first", ["77", "77\tteacher, retired", "77\tyes\tteacher, retired, 80"])
def test_a_first_row_does_not_choose_the_separator(folder, first):
    assert count(folder, [first, *TABS], ALL_TEXT, **HEADERLESS) == 50


def test_rows_that_disagree_on_the_separator_are_refused(folder):
    with pytest.raises(InputError, match="separator: tab"):
        count(folder, ["teacher, retired, 80", *TABS], ALL_TEXT, **HEADERLESS)
    assert count(folder, ["a, b, c", *TABS], ALL_TEXT, separator="tab", **HEADERLESS) == 50


def test_a_note_is_not_a_header(folder):
    assert count(folder, ["id,smoker,notes", "0,yes,asthma;smoker;obese;gout", *ROWS], SMOKER) == 50


def test_a_title_is_not_a_header(folder):
    assert count(folder, ["Visits by smoker", "id,smoker,notes", *ROWS], SMOKER) == 50


def test_a_quote_does_not_swallow_rows(folder):
    for separator in ",\t":
        lines = [line.replace(",", separator) for line in ["id,smoker,notes", *ROWS, '9,no,11"']]
        assert count(folder, lines) == 51
        lines.insert(1, separator.join(["8", "no", '"Big Jim']))
        with pytest.raises(InputError, match=r"line 2: .* next 51 lines.*quotes: none"):
            count(folder, lines)
        assert count(folder, lines, quotes="none") == 52


def test_notes_that_span_lines_are_still_read(folder):
    lines = ["id,smoker,notes", '1,no,"Dear Sir,\nred, green, blue"', '2,no,"a\n3,no,b"']
    assert count(folder, lines[:2]) == 1
    assert count(folder, lines) == 2
    with pytest.raises(InputError, match="quotes: strict"):
        count(folder, lines[::2])
    assert count(folder, lines[::2], quotes="strict") == 1
    with pytest.raises(InputError, match='line 4: a cell ends with "'):
        count(folder, [*lines[:2], '3,no,5ft 11"'])
    with pytest.raises(InputError, match="line 2"):
        count(folder, [lines[0], '1,no,5" nail'], quotes="strict")


def test_addresses_as_pandas_writes_them_are_read(folder):
    frame = pd.DataFrame({"id": range(9), "home": "1 High St\nAyr, Scotland", "smoker": "no"})
    frame.to_csv(folder / "homes.csv", index=False)
    assert read(folder / "homes.csv", SMOKER) == [("no",)] * 9


def test_a_row_that_starts_with_a_hash_is_a_row_wherever_it_stands(folder):
    hashed = [f"#{row}" for row in ROWS]
    for lines in (hashed, ["0,yes,x", *hashed], ["# note", "#id,smoker,notes", *hashed]):
        assert count(folder, lines, ALL_TEXT, **HEADERLESS) == 50
    assert count(folder, ["#person,smokes,remarks", *ROWS], **HEADERLESS) == 50
    with pytest.raises(InputError, match="line 2: a comment stands among the rows"):
        count(folder, ["0,yes,x", "# 1,no,x"], ALL_TEXT, **HEADERLESS)


def test_a_cell_does_not_choose_the_sheet(folder):
    book = openpyxl.Workbook()
    for row in (["id", "finding"], [1, "smoker"]):
        book.active.append(row)
    for row in (NAMES, [1, "no", "x"]):
        (book["People"] if "People" in book else book.create_sheet("People")).append(row)
    book.save(path := folder / "sheets.xlsx")
    with pytest.raises(InputError, match="sheet: "):
        read(path, SMOKER)
    assert read(path, SMOKER, file={"sheet": "People"}) == [("no",)]


def test_a_cell_is_not_quoted_in_a_warning(folder):
    book = openpyxl.Workbook()
    for row in (["smoker", "seen"], ["no", 123456789012]):
        book.active.append(row)
    book.active["B2"].number_format = "yyyy-mm-dd"
    book.save(path := folder / "dates.xlsx")
    with warnings.catch_warnings(action="error"):
        assert read(path, SMOKER) == [("no",)]


def test_a_category_of_a_frame_does_not_type_the_others():
    large = 2**60 + 1
    cells = pd.Categorical.from_codes([0, 1], pd.Index([large, 0.5], dtype=object))
    times = pd.Index([pd.Timestamp("2024-01-01").date(), pd.Timestamp("2024-01-02 10:00")], object)
    frame = pd.DataFrame({"x": cells, "t": pd.Categorical.from_codes([0, 1], times)})
    assert read(frame, {"x": TEXT, "t": TEXT}) == [
        (str(large), "2024-01-01"),
        ("0.5", "2024-01-02 10:00:00"),
    ]


@pytest.mark.parametrize("column", ["id", "basket"])
def test_nul_is_refused_since_pandas_and_numpy_end_text_there(column):
    frame = pd.DataFrame({"id": ["a", "b"], "basket": ["am", "pm"]})
    frame.loc[1, column] = "am\x009"
    with pytest.raises(InputError, match=f"row 2, column '{column}'.*NUL"):
        read(frame, {"basket": TEXT}, {"column": "id", "max_rows": 1})


def test_binary_identifiers_stay_distinct():
    people = pa.table({"id": [number.to_bytes(2) for number in range(600)], "smoker": ["no"] * 600})
    people = people.filter([n < 256 or n % 256 > 127 for n in range(600)])
    assert len(read(people, SMOKER, {"column": "id", "max_rows": 1})) == len(people)


@pytest.mark.parametrize("shape", ["plain", "dictionary", "list"])
def test_text_that_is_not_utf8_is_refused_unquoted_before_any_charge(folder, shape):
    cells = pa.array([b"Ayr", b"Sec\xe9ret", b"Oban"]).view(pa.string())
    if shape != "plain":
        cells = pa.ListArray.from_arrays([0, 1, 2, 3], cells) if shape == "list" else cells
        cells = cells.dictionary_encode() if shape == "dictionary" else cells
    pq.write_table(pa.table({"town": cells}), folder / "latin.parquet")
    with pytest.raises(InputError, match=r"row 2, column 'town': the cell is not UTF-8"):
        read(folder / "latin.parquet", {"town": TEXT})


def test_a_json_row_with_its_folder_s_key_leaves_the_others_theirs(tmp_path):
    part = tmp_path / "site=A" / "part-0.jsonl"
    part.parent.mkdir()
    part.write_text('{"id": 1, "site": "B"}\n{"id": 2}\n{"id": 3}\n')
    assert read(tmp_path, {"id": TEXT, "site": TEXT}) == [("1", "B"), ("2", "A"), ("3", "A")]


def test_a_key_may_be_absent_from_a_whole_json_part(tmp_path):
    for number, line in enumerate(['{"id": 1}', '{"id": 2, "notes": "x"}', '{"id": 3}']):
        (tmp_path / f"part-{number}.jsonl").write_text(line)
    assert read(tmp_path, {"id": TEXT, "notes": TEXT}) == [("1", None), ("2", "x"), ("3", None)]
    with pytest.raises(InputError, match="no column 'note'"):
        read(tmp_path, {"note": TEXT})
