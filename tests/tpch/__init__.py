"""TPC-H's tables, schema and queries, for tests and benchmarks."""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SCHEMA = HERE / "schema.yaml"
_TEXT = (HERE / "queries.sql").read_text(encoding="utf-8")
QUERIES = {int(n): sql for n, sql in re.findall(r"^-- Q(\d+)\n(.*?;)", _TEXT, re.M | re.S)}
LISTING_PEOPLE = (3, 10, 18)
ANSWERED = [number for number in QUERIES if number not in LISTING_PEOPLE]


def generate(folder, scale):
    """Writes a Parquet file for each table, unless the folder has them."""
    if not (folder / "lineitem.parquet").exists():
        program = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([program, "parquet", "-s", str(scale), "--output-dir", folder], check=True)
    return folder
