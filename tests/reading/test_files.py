"""Files as people save them give the same rows as clean ones, or a message with the cause."""

import gzip
import subprocess
import sys
from datetime import datetime

import networkx as nx
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from dprelease.engines import load, source_digest
from dprelease.errors import InputError
from dprelease.predicate import Predicate
from dprelease.reading import read_lookup, read_text_table
from dprelease.schema import Schema
from tests.reading.rows import read

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 100},
    "land": {"type": "category", "values": ["NA", "FR"]},
    "cost": {"type": "float", "nullable": True},
}
SCHEMA = Schema.from_dict({"unit": "row", "columns": COLUMNS})
ROWS = [(30, "NA", 1234.5), (41, "FR", None)]
FRAME = pd.DataFrame(ROWS, columns=list(COLUMNS))
CLEAN = "age,land,cost\n30,NA,1234.5\n41,FR,\n"


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


SAVED = {
    "clean": CLEAN,
    "no last line break": CLEAN[:-1],
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": "age  land  cost\n 30  NA    1234.5\n 41  FR\n",
    "german excel": "sep=;\nage;land;cost\n30;NA;1.234,50\n41;FR;\n",
    "title": 'Visits, by age\n"made on\n1 May",,\n\n,,\n' + CLEAN,
    "windows title": "Visits\r\n\r\n\r\n" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\nage,land,cost\n\n30,NA,1234.5\n,,\n , ,\n41,FR,\n,,\n",
    "ragged empty rows": "age,land,cost\n30,NA,1234.5\n  \n,\n41,FR,\n,,,,,\n",
    "typed": ' AGE , "Land", Cost\n30.0, "na", "1,234.5"\n 41 ,fr , \n',
    "trailing separators": "age,land,cost\n30,NA,1234.5,\n41,FR,,\n",
    "short rows": "age,land,cost\n30,NA,1234.5\n41,FR\n",
    "more columns": ',cost,"a\nb",land,age\n0,1234.5,"""hi"",\nthen",NA,30\n1,,5" nail,FR,41\n',
    "two-line name": 'age,land,cost,"a\r\nnote"\n30,NA,1234.5,x\n41,FR,,y\n',
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_to_save_the_same_table(save, way):
    assert read(save(SAVED[way]), COLUMNS) == ROWS


def test_every_format_has_the_same_fingerprint(save, tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["land"])
    FRAME.to_excel(tmp_path / "a.xlsx", startrow=2)
    sources = [
        *(tmp_path / name for name in ("a.parquet", "parts", "a.xlsx")),
        str(save(gzip.compress(CLEAN.encode()), "a.CSV.GZ")),
        FRAME.set_index("age"),
        FRAME.astype("category"),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.reindex([0, 7, 1]),
        pa.table(FRAME),
    ]
    assert {load(source, SCHEMA).fingerprint() for source in sources} == {
        load(save(CLEAN), SCHEMA).fingerprint()
    }


def test_an_irregular_row_deep_in_a_file_loses_and_repeats_nothing(save, monkeypatch):
    monkeypatch.setattr("dprelease.reading.delimited.BLOCK_BYTES", 256)
    body = [f"{age},FR,1\n,,\n" for age in range(100)]
    body[70] = "70,FR\n"
    text = "Title\nage,land,cost\n" + "".join(body)
    assert [age for age, _, _ in read(save(text), COLUMNS)] == list(range(100))
    with pytest.raises(InputError, match="line 202, column 'age'"):
        read(save(text + "x,FR,1\n"), COLUMNS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN + "\n,,\nold,FR,1\n", "line 8, column 'age': 'old' is not a number"),
        (CLEAN + "5,DE,1\n", "line 4, column 'land': 'DE' is not one of"),
        (CLEAN + "5,FR,1,5\n", "line 4: 4 cells under a header of 3"),
        ('age,land,cost,note\n1,FR,1,"oops\n2,FR,1,x\n', "line 2: a cell opens with"),
        ('age,land,cost,note\n1,FR,1,"oops\n2,FR,1,"x"\n', "line 2: a cell opens with"),
        ("age;land;cost\n1;FR;1.234\n", "line 2, column 'cost'.*file.decimal"),
        ("age;country;cost\n", "no column 'land'. Its columns are: 'age', 'country', 'cost'"),
        ("age,land,cost,AGE\n", "two columns called 'age'"),
        ("\n\n", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ((CLEAN + "1,FR,1\n" * 3000 + "1,É,1").encode("cp1252"), "not UTF-8"),
    ],
    ids=lambda value: ascii(value)[-25:],
)
def test_faults_are_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read(save(content), COLUMNS)


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz", "a.xlsx", "a.xls", "a.graphml"])
def test_a_damaged_file_is_bad_input(save, name):
    with pytest.raises(InputError, match=name):
        load(save(gzip.compress(CLEAN.encode())[:-12], name), SCHEMA)


def test_other_things_that_are_not_data(tmp_path, save, monkeypatch):
    monkeypatch.setattr("dprelease.reading.delimited.MAX_LINE", 50)
    for source in (tmp_path / "absent.csv", tmp_path, [1, 2], "nul\0", save("x" * 99)):
        with pytest.raises(InputError):
            load(source, SCHEMA)


def test_names_stay_text(save, tmp_path):
    save("age,land,cost\n1,FR,1\n", "a1.csv")
    assert read(save(CLEAN, "a[1]*'\".csv"), COLUMNS) == ROWS
    name = 'x"; DROP TABLE stored; --'
    assert read(pd.DataFrame({name: [1]}), {name: {"type": "integer"}}) == [(1,)]


def test_a_header_alone_is_an_empty_table(save):
    assert read(save("age,land,cost"), COLUMNS) == read(save("age;land;cost\n"), COLUMNS) == []


def test_a_file_without_a_header(save):
    options = {"header": ["age", "land", "cost"]}
    assert read(save("30, NA, 1234.5\n41, FR,\n"), COLUMNS, file=options) == ROWS
    assert (
        read(save("# From\tTo\n# a, b, c\n30\tNA\t1234.5\n41\tFR\t\n"), COLUMNS, file=options)
        == ROWS
    )


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Visits"], [], ["Zip", "Day"], [1234, datetime(2024, 1, 2)], [], ["x", "2 Jan"]):
        sheet.append(row)
    sheet["A4"].number_format = "00000"
    book.save(path := tmp_path / "book.xlsx")
    assert read(path, {"zip": {"type": "text"}}) == [("01234",), ("x",)]
    with pytest.raises(InputError, match="sheet 'Data', row 6, column 'day'"):
        read(path, {"day": {"type": "date"}})
    with pytest.raises(InputError, match="no sheet 'May'"):
        read(path, {"zip": {"type": "text"}}, file={"sheet": "May"})


def test_graphs(tmp_path):
    graph = nx.MultiDiGraph([(2, 1, {"kind": "a"}), (1, 2, {"kind": "a"}), (3, 3), (0, 3)])
    nx.write_graphml(graph, tmp_path / "g.graphml")
    node = {"type": "integer", "min": 0, "max": 3}
    columns = {"u": node, "v": node, "kind": {"type": "text", "nullable": True}}
    for source in (graph, tmp_path / "g.graphml"):
        assert sorted(read(source, columns, {"edge": ["u", "v"]})) == [(0, 3, None), (1, 2, "a")]
    assert source_digest(graph) != source_digest(nx.path_graph(3))


@pytest.mark.parametrize(
    ("layout", "text", "items"),
    [
        ("fimi", "4 5 \n\n# note\n4 5\n", [("4", 0), ("5", 1)]),
        ("spmf", "@ITEM=4=x\n4 5 -1 <3> 6 -1 -2\n4 5 -1 6 -1 -2", [("4", 0), ("5", 0), ("6", 1)]),
        ("items", 'whole milk,"a, b",,\nwhole milk , "a, b"\n', [("whole milk", 0), ("a, b", 1)]),
    ],
)
def test_one_unit_to_a_line(save, layout, text, items):
    columns = {"item": {"type": "text"}, "position": {"type": "integer"}}
    unit = {"column": "basket", "max_rows": len(items)}
    assert read(save(text), columns, unit, file={"layout": layout}) == items * 2


def test_removing_a_line_does_not_change_what_other_lines_keep(save):
    lines = [" ".join(f"{line}.{item}" for item in range(9)) for line in range(9)]
    terms = {"item": {"type": "text"}}, {"column": "basket", "max_rows": 2}
    whole, rest = (
        read(save("\n".join(part)), *terms, file={"layout": "fimi"}) for part in (lines, lines[1:])
    )
    assert whole[2:] == rest


def test_the_engine_keeps_its_own_copy():
    frame = pd.DataFrame({"x": [1.0, 2.0], "n": [1, 1]})
    schema = Schema.from_dict({"unit": "row", "columns": {"x": {"type": "float"}}, "weight": "n"})
    engine = load(frame, schema)
    frame.loc[0, ["x", "n"]] = 9
    table = engine.records(Predicate.ALWAYS, ["x"])
    assert (table.columns["x"].tolist(), table.weight.tolist()) == ([1, 2], [1, 1])


def test_digests_notice_any_change(save, tmp_path):
    assert source_digest(save(CLEAN)) == source_digest(save(CLEAN, "copy.csv"))
    assert source_digest(FRAME) == source_digest(FRAME.copy())
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["land"])
    before = source_digest(tmp_path / "parts")
    (tmp_path / "parts/land=FR").rename(tmp_path / "parts/land=DE")
    frames = [FRAME, FRAME[:1], FRAME.assign(land="NA"), FRAME.assign(more=[1, "a"])]
    others = [*frames, tmp_path / "parts", save(CLEAN + "\n")]
    assert len({before, *map(source_digest, others)}) == len(others) + 1


@pytest.mark.parametrize(
    "text",
    [
        "code,name\n01,NA\n2,\n",
        "Codes, 2024\n\ncode;name;\n01; NA;\n;;\n2;;\n",
        "Codes,\ncode,name\n01,NA\n2,\n",
    ],
)
def test_tables_without_a_schema(save, text):
    assert read_text_table(save(text)).to_dict("list") == {"code": ["01", "2"], "name": ["NA", ""]}


def test_tables_without_a_header_or_with_one_column(save):
    assert read_text_table(save("39;30,39;*\n7;*\n"), header=False).to_numpy().tolist() == [
        ["39", "30,39", "*"],
        ["7", "*", ""],
    ]
    assert read_text_table(save("town\nNew York\nAyr\n")).town.tolist() == ["New York", "Ayr"]


def test_lookups(save):
    assert read_lookup(save("A0,x\nB1,y\na0,X\n")) == {"A0": "x", "B1": "y"}
    for text, message in (("a,x\nA,y\n", "two different values"), ("a,b,c\n", "two columns")):
        with pytest.raises(InputError, match=message):
            read_lookup(save(text))


def test_a_small_histogram_loads_nothing_that_it_does_not_use(cli, tmp_path):
    (tmp_path / "x.csv").write_text("x\n1\n2\n")
    (tmp_path / "x.yaml").write_text("unit: row\ncolumns: {x: {type: integer, min: 0, max: 200}}")
    cli("init", "t", "x.csv", "--schema", "x.yaml", "--epsilon", 1)
    program = (
        "import sys, dprelease.cli as cli\n"
        "assert not cli.main('release histogram t --by x --epsilon 1 --out h.csv'.split())\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    heavy = "scipy.sparse scipy.linalg scipy.special sqlglot jinja2 rich numba openpyxl matplotlib"
    assert set(heavy.split()) & set(done.stdout.decode().split()) == set()
