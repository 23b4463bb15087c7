"""`dprelease methods` leaves nothing out, and its guarantees are what releases charge."""

import json
import subprocess
import sys

import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.family import Guarantee
from dprelease.report import catalogue
from tests.privacy.sources import ROOT, modules_with

NUMBER = {"type": "integer", "min": 0, "max": 15}
REQUESTS = {
    "query": lambda data, **terms: releases.query(data, "SELECT count(*) FROM t", **terms),
    "histogram": lambda data, **terms: releases.histogram(data, "a", **terms),
    "spatial": lambda data, **terms: releases.spatial(data, "a", "b", **terms),
    "series": lambda data, **terms: releases.series(data, "a", **terms),
    "synthetic": releases.synthetic,
    "graph": releases.graph,
    "graph-statistic": lambda data, method, **t: releases.graph_statistic(data, method, **t),
}


def register(ledger, unit, delta=0):
    names = "ab" if "edge" in unit or "node" in unit else "abcd"
    schema = dp.Schema(unit=unit, columns=dict.fromkeys(names, NUMBER))
    rows = pd.DataFrame([range(5)], columns=[*"abcd", "who"])
    return ledger.register("t", rows, schema, dp.Budget(1, delta))


def price(data, method, **terms):
    try:
        asked = {"method": method.method, "epsilon": 1, "dry_run": True, **terms}
        return REQUESTS[method.family](data, **asked).record["cost"]
    except dp.InputError:
        return None


def test_no_table_of_methods_is_left_out():
    listed = [table().keys() for table in catalogue.tables_of_methods().values()]
    missing = [
        f"{module.__name__}.{name}"
        for module in modules_with(r"^[A-Z_]*(METHODS|STATISTICS)\b")
        for name, table in vars(module).items()
        if name.endswith(("METHODS", "STATISTICS")) and isinstance(table, dict)
        if table.keys() not in listed
    ]
    assert not missing


def test_every_method_has_a_summary_of_its_own(cli):
    listed = json.loads(cli("methods", "--json").out)
    assert {entry["family"] for entry in listed} == set(catalogue.tables_of_methods())
    summaries = [(entry["family"], entry["summary"]) for entry in listed]
    assert len(set(summaries)) == len(summaries)
    assert [entry for entry in listed if not 10 < len(entry["summary"]) <= 100] == []


@pytest.mark.parametrize("family", ["query", "histogram", "spatial", "series", "synthetic"])
def test_delta_is_needed_and_used_only_where_that_is_said(ledger, family):
    data = register(ledger, {"column": "who", "max_rows": 3}, delta=1e-6)
    for method in catalogue.methods(family):
        assert (price(data, method, delta=0) is None) == (method.guarantee == Guarantee.NEEDS_DELTA)
        assert method.guarantee != Guarantee.PURE or not price(data, method)["delta"]


@pytest.mark.parametrize("unit", ["edge", "node"])
def test_a_graph_method_takes_the_units_that_are_listed(ledger, unit):
    data = register(ledger, {unit: ["a", "b"]})
    for method in catalogue.methods("graph") + catalogue.methods("graph-statistic"):
        assert (price(data, method) is not None) == (unit in method.units)


def test_one_family_is_listed_in_any_case_and_an_unknown_one_is_refused(cli):
    lines = cli("methods", "Anonymize").out.splitlines()[1:]
    assert len(lines) == 3
    assert all("NOT private" in line for line in lines)
    refused = cli("methods", "charts")
    assert refused.status == 2
    assert "histogram" in refused.err


def test_a_fresh_process_lists_every_trusted_function_with_its_bound():
    command = [sys.executable, "-m", "dprelease", "methods", "--trusted", "--json"]
    listed = json.loads(subprocess.run(command, capture_output=True, check=True, cwd=ROOT).stdout)
    list(modules_with(r"^@(statistic|transform|calibration|derived)\b"))
    bounds = {entry["function"]: entry["bound"] for entry in listed}
    assert set(bounds) == {name for name in catalogue.TRUSTED if name.startswith("dprelease.")}
    assert bounds["dprelease.releases.graph.trusted.measures.node_degrees"] == "l1 2"
    assert all(entry["argument"] for entry in listed)
