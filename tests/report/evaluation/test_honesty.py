"""Bias, the worst group's coverage, charts that show them, and the audit's error figure."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from dprelease import releases
from dprelease.evaluation import charts, honesty
from dprelease.release.wording import method_of
from dprelease.report.audit import wording
from dprelease.report.evaluation import evaluate


def test_a_smoothed_series_is_found_wrong_on_its_outbreaks(register):
    counts = np.where(np.arange(730) % 50 == 7, 105, np.random.default_rng(0).poisson(45, 730))
    columns = {"day": {"type": "integer", "min": 0, "max": 729}}
    data = register(
        pd.DataFrame({"day": range(730), "n": counts}), columns, {"max_rows": 20}, weight="n"
    )
    release = releases.series(data, "day", epsilon=1, seed=0)
    found = evaluate(data, release)
    assert found.measures["worst_coverage"] > 0.85
    assert any("run low" in text for text in found.not_fit_for)
    assert any(text.startswith("Saying how sure") for text in found.fit_for)
    table = release.table
    modelled = table.assign(low=table["model_low"], high=table["model_high"])
    found = evaluate(data, dataclasses.replace(release, table=modelled))
    assert found.measures["worst_coverage"] < 0.5 < 0.85 < found.measures["coverage"]
    assert any(text.startswith("Saying how sure") for text in found.not_fit_for)


def test_a_category_that_runs_high_is_named(register):
    data = register()
    release = releases.histogram(data, ["age", "sex"], method="flat", epsilon=1, seed=0)
    assert not any("Sums" in text for text in evaluate(data, release).not_fit_for)
    table = release.table.assign(count=release.table["count"] + np.tile([0, 3], 100))
    found = evaluate(data, dataclasses.replace(release, table=table))
    worst = found.tables["by_group"].iloc[0]
    assert (worst["group"], round(worst["bias"])) == ("sex = M", 3)
    assert found.measures["bias"] == pytest.approx(1.5, abs=0.3)


def test_sound_noise_is_seldom_called_faulty():
    random, faults = np.random.default_rng(0), 0
    for _ in range(30):
        real = random.poisson(500, 400)
        noisy = real + random.laplace(0, 10, 400)
        found = honesty.judge(real, noisy, noisy - 30, noisy + 30, noun="cells", confidence=0.95)
        faults += not all(finding.fit for finding in found.findings)
    assert faults <= 1


def test_one_wrong_figure_among_a_few_is_not_hidden():
    found = honesty.judge([40, 41, 42, 43], [40, 41, 42, 86], noun="means", confidence=0.95)
    assert [(each.fit, each.text) for each in found.findings] == [
        (True, "3 of the 4 means: off by up to 0%."),
        (False, "1 of the 4 means: off by up to 100%."),
    ]


def test_bars_show_the_values_most_in_error_and_say_so():
    real = np.arange(40.0, 0, -1)
    axes = Figure().subplots()
    charts.bars(axes, [f"v{n}" for n in range(40)], real, np.where(real == 3, 9, real))
    assert {"v0", "v37"} <= {label.get_text() for label in axes.get_yticklabels()}
    assert "12 of 40" in axes.get_xlabel()


def test_a_spike_neither_flattens_the_rest_nor_is_averaged_away():
    real = np.where(np.arange(5000) == 17, 9000.0, 5)
    axes = Figure().subplots()
    charts.steps(axes, np.arange(5001.0), real, real)
    assert axes.get_yscale() == "symlog"
    assert max(axes.lines[0].get_ydata()) == 9000


TERMS = {"epsilon": 0.5, "seed": 0}
RELEASES = {
    "histogram": lambda data: releases.histogram(data, ["age:6", "sex"], **TERMS),
    "ranges": lambda data: releases.histogram(data, "age", workload="ranges", **TERMS),
    "flat": lambda data: releases.histogram(data, "age", method="flat", **TERMS),
    "series": lambda data: releases.series(data, "day", confidence=0.999, **TERMS),
    "sums": lambda data: releases.series(data, "day", sum="cost", method="laplace", **TERMS),
    "patterns": lambda data: releases.patterns(data, item="sex", confidence=0.9, **TERMS),
}


def audited(ledger):
    charge = next(entry for entry in ledger.audit() if entry["kind"] == "charge")
    return charge, wording.error(charge.get("outcome") or charge)


@pytest.mark.parametrize("name", RELEASES)
def test_the_audit_states_the_margin_of_the_table(register, ledger, visits, name):
    data = register(
        pd.concat([visits.assign(patient=visits["patient"] + 400 * n) for n in range(9)]),
        unit={"column": "patient", "max_rows": 2},
    )
    release = RELEASES[name](data)
    margin, sure = audited(ledger)[1].removeprefix("±").split(" (")
    halves = (release.table["high"] - release.table["low"]) / 2
    assert float(margin.replace(",", "")) == pytest.approx(halves.median(), rel=0.15)
    assert sure == {"series": "99.9", "patterns": "90"}.get(name, "95") + "% sure)"


def test_the_audit_states_a_graph_statistics_confidence(register, ledger):
    node = {"type": "integer", "min": 0, "max": 99}
    edges = pd.DataFrame({"a": range(99), "b": range(1, 100)})
    data = register(edges, {"a": node, "b": node}, {"edge": ["a", "b"]})
    line = releases.graph_statistic(data, "edges", confidence=0.99, **TERMS).table.iloc[0]
    assert audited(ledger)[1] == f"±{line['high'] - line['edges']} (99% sure)"


def test_a_median_is_not_said_to_have_laplace_noise(register, ledger):
    data = register()
    release = releases.query(data, "SELECT MEDIAN(age) AS m FROM t", **TERMS)
    used = {each["name"] for each in release.record["noise"]}
    assert set(method_of(release.record).split(" and ")) == used != {"laplace"}
    assert f"by {method_of(release.record)}" in wording.what(audited(ledger)[0])
    assert "by laplace (" in releases.query(data, "SELECT COUNT(*) FROM t", **TERMS).summary()
